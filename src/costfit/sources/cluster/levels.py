"""Completing the levels that a sample showed with those that enough people have in the whole table."""

from collections.abc import Collection
from dataclasses import replace
from functools import partial

import numpy as np
import polars as pl
from msgspec import structs

from costfit.columns.inference import FEWEST_PEOPLE
from costfit.columns.schema import CategoryRule
from costfit.sources.cluster.layout import Block, Layout
from costfit.sources.cluster.reading import Reading
from costfit.sources.cluster.rounds import Pool


def with_all_levels(pool: Pool, layout: Layout, reading: Reading, names: Collection[str]) -> Reading:
    """One round, for the categories with these names."""
    schema = reading.schema
    rules = {
        rule.name: structs.replace(rule, pooled=False)
        for rule in (*reading.subgroups, *schema.columns)
        if isinstance(rule, CategoryRule) and rule.name in names
    }
    if not rules:
        return reading
    open_reading = replace(reading, schema=structs.replace(schema, columns=(*rules.values(),)))
    count = partial(_people, open_reading, {name: rule.known for name, rule in rules.items()})
    found = pool.add_up(layout.shards, count, _together, then=_new_levels)

    def completed(rule: CategoryRule) -> CategoryRule:
        new, pooled = found.get(rule.name, ([], False))
        return structs.replace(rule, known=tuple(sorted([*rule.known, *new])), pooled=pooled)

    columns = (
        completed(it) if isinstance(it, CategoryRule) and it.name in rules else it for it in schema.columns
    )
    subgroups = (completed(it) if it.name in rules else it for it in reading.subgroups)
    return replace(
        reading, schema=structs.replace(schema, columns=tuple(columns)), subgroups=tuple(subgroups)
    )


def _people(reading: Reading, known: dict[str, tuple[str, ...]], block: Block) -> pl.DataFrame:
    """Some of the people at each level that is not known yet. A row without a group may be several."""
    typed, _ = reading.read(block)
    cases = typed.sample.cases
    people = np.where(cases % 1 == 0, cases, 1.0) if reading.group is None else np.ones(len(typed))
    rows = (
        pl.DataFrame({"level": levels.cast(pl.String), "key": typed.key, "people": people})
        .filter(~pl.col("level").is_in(known[levels.name]))
        .with_columns(column=pl.lit(levels.name))
        for levels in typed.sample.features
    )
    return _together(*rows)


def _together(*parts: pl.DataFrame) -> pl.DataFrame:
    return pl.concat(parts).unique().group_by("column", "level").head(FEWEST_PEOPLE)


def _new_levels(rows: pl.DataFrame) -> dict[str, tuple[list[str], bool]]:
    """For each column, the levels of enough people, and whether there are others."""
    levels = rows.group_by("column", "level").agg(enough=pl.sum("people") >= FEWEST_PEOPLE)
    columns = levels.group_by("column").agg(pl.col("level").filter("enough"), ~pl.col("enough").all())
    return {name: (new, pooled) for name, new, pooled in columns.rows()}
