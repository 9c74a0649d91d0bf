"""Working out what the columns mean, on one worker, from rows drawn out of every partition.

The levels and the counts that this sample showed are then completed from all rows.
"""

from collections.abc import Collection
from functools import partial

import numpy as np
import polars as pl
from msgspec import Struct
from msgspec.structs import replace

from costfit.columns.describe import Extent, TableCounts, row_notices
from costfit.columns.encoding import LevelWeights, NumberSummary
from costfit.columns.exclusions import count_excluded, unmatched_notices, without_excluded
from costfit.columns.inference import category_rule
from costfit.columns.known_levels import pooling_notices
from costfit.columns.prepare import TOLD_BY_GUESSES, Prepared, prepare
from costfit.columns.response import Response
from costfit.columns.roles import Roles
from costfit.columns.rows import read_rows
from costfit.columns.sample import Sample
from costfit.columns.schema import OTHER, CategoryRule, Schema, reading_notices
from costfit.columns.target_labels import has_label
from costfit.sources.cluster.folds import chance
from costfit.sources.cluster.layout import Block, Layout, Types, sample_rows
from costfit.sources.cluster.reading import BlockReader
from costfit.sources.cluster.rounds import Pool
from costfit.sources.cluster.source import ClusterSource
from costfit.support.arrays import Ints, Mask
from costfit.support.limits import FEWEST_PEOPLE, MAX_CLASSES
from costfit.tables.cells import is_blank
from costfit.tables.notation import TEXT_TYPES, Notation, marks_shown, shows_mark, shows_order
from costfit.tables.numbers import read_numbers
from costfit.tables.table import Table

_LABELS_A_PIECE = 8  # a target with more is a quantity, or needs --positive
_UNAMBIGUOUS_DATES = {True: "31/01/2000", False: "01/31/2000"}
_SALT = 2**41  # arbitrary; makes this draw independent of folds and other samples


class Survey(Struct, frozen=True):
    reading: BlockReader
    prepared: Prepared
    """Without its rows. Its counts are those of the rows that were looked at."""
    complete: bool
    """Whether those were all rows."""
    categories: tuple[str, ...]
    """Those whose other levels are worth finding: most of their rows were not pooled."""


def survey(pool: Pool, layout: Layout, header: Table, roles: Roles) -> Survey:
    """One round, or two from a sample. `header` is the table without its rows, and spells `roles`."""
    rate = sample_rows(len(layout.types)) / layout.rows
    draw = partial(_draw, layout.types, header.notation, roles, rate)
    found: Survey = pool.add_up(layout.shards, draw, then=partial(_infer, header, roles, rate >= 1))
    if found.complete:
        return found
    reading = _with_all_levels(pool, layout, found.reading, found.categories)
    return replace(found, reading=reading, prepared=replace(found.prepared, schema=reading.schema))


def notation_of(frame: pl.DataFrame, given: Notation) -> Notation:
    """The table's decimal marks and date order, as patterns like 9.999,99 so that no data is sent on."""
    shapes = []
    for cells in frame:
        if cells.dtype in TEXT_TYPES:
            text = cells.alias("").cast(pl.String).unique()
            dates = [date for first, date in _UNAMBIGUOUS_DATES.items() if shows_order(text, first).any()]
            dates += ["01.01.2000"] * Notation(cells.to_frame()).has_dotted_dates(cells.name)
            text = text.filter(text.str.contains(r"^[^\p{L}]*[.,]\d[^\p{L}]*$"))
            # A leading zero is kept: 0,125 cannot be thousands.
            text = text.str.replace_all(r"(^|[^\d.,])0", "${1}o").str.replace_all(r"\d", "9")
            numbers = text.str.replace_all("o", "0").unique().sort()
            shapes.append(pl.Series(cells.name, [*numbers, *dates], pl.String))
    height = max(map(len, shapes), default=0)
    padded = {own.name: own.alias("").extend_constant(None, height - len(own)) for own in shapes if len(own)}
    return replace(given, head=pl.DataFrame(padded))


def _draw(types: Types, notation: Notation, roles: Roles, rate: float, block: Block) -> list[tuple]:
    drawn = []
    for piece in block.pieces:
        table = piece.read(types, notation)
        rows = piece.rows_of(table)
        taken = chance(rows, _SALT) < rate
        if not taken.all():
            taken[_rows_to_include(table, roles, taken)] = True
        drawn.append((table.frame[np.flatnonzero(taken)], rows[taken]))
    return drawn


def _rows_to_include(table: Table, roles: Roles, taken: Mask) -> Ints:
    """Rows that a random sample might miss: one for each label of the target, one where each column is
    filled, and one for each decimal mark and date order that a column shows.
    """
    labels = table.cells(roles.target)
    if roles.weight is not None:
        weight = read_numbers(table, roles.weight).checked(table, roles.weight)
        labels = labels.zip_with((weight > 0).fill_null(False), labels.clear(len(labels)))
    # A class may have several spellings.
    most = 4 * MAX_CLASSES if roles.reader.has_labels else _LABELS_A_PIECE
    found = [labels.arg_unique().head(most).to_numpy()]
    if len(found[0]) == _LABELS_A_PIECE and roles.positive is not None:
        event = has_label(table, roles.target, roles.positive)
        found.append((event & labels.is_not_null()).arg_true().head(1).to_numpy())
    for cells in table.frame:
        if not cells.dtype.is_nested():
            needed = [~is_blank(cells.alias(""))]
            if cells.dtype in TEXT_TYPES:
                text = cells.alias("").cast(pl.String)
                missed = marks_shown(text) - marks_shown(text.filter(pl.Series(taken)))
                needed += [shows_mark(text, mark) for mark in sorted(missed)]
                needed += [shows_order(text, day_first) for day_first in (True, False)]
            found += [
                rows.arg_true().head(1).to_numpy() for rows in needed if not rows.to_numpy()[taken].any()
            ]
    return np.concatenate(found).astype(np.int64)


def _infer(header: Table, roles: Roles, complete: bool, drawn: list[tuple]) -> Survey:
    frames, places = zip(*drawn, strict=True)
    frame = pl.concat(frames, rechunk=True)
    notation = notation_of(frame, header.notation)
    name = header.name if complete else f"{header.name} (a sample of its rows)"
    table = Table(frame, name, header.notices, np.concatenate(places), replace(header.notation, head=frame))
    prepared = prepare(table, roles, complete)
    roles = replace(roles, group=prepared.group)
    table, _ = without_excluded(table, prepared.exclusions)
    rows = read_rows(
        table, roles, prepared.target, Schema((), measures=prepared.schema.measures), training=True
    )
    group = None if roles.group is None else category_rule(rows.table, roles.group)
    unit = float(rows.sample.weight.mean()) if roles.surveyed else 1.0
    reading = BlockReader(
        dict(frame.schema),
        notation,
        roles,
        prepared.target,
        prepared.schema,
        group,
        unit,
        prepared.subgroups,
        prepared.exclusions,
    )
    sampled = [
        replace(notice, message=f"In a sample of the rows: {notice.message}")
        for notice in prepared.inferred_notices
    ]
    typed = (prepared.sample.features, prepared.sample.subgroups)
    levels = (each for own in typed if own is not None for each in own if isinstance(each.dtype, pl.Enum))
    categories = tuple(it.name for it in levels if 2 * (it.cast(pl.String) == OTHER).sum() <= it.count())
    no_rows = Sample(pl.DataFrame(), Response(np.empty(0)), np.empty(0))
    prepared = replace(prepared, sample=no_rows, inferred_notices=(*header.notices, *sampled))
    return Survey(reading, prepared, complete, categories)


def _with_all_levels(pool: Pool, layout: Layout, reading: BlockReader, names: Collection[str]) -> BlockReader:
    """One round, for the categories with these names."""
    schema = reading.schema
    rules = {
        rule.name: replace(rule, pooled=False)
        for rule in (*reading.subgroups, *schema.columns)
        if isinstance(rule, CategoryRule) and rule.name in names
    }
    if not rules:
        return reading
    open_reading = replace(reading, schema=replace(schema, columns=(*rules.values(),)))
    count = partial(_people, open_reading, {name: rule.known for name, rule in rules.items()})
    found = pool.add_up(layout.shards, count, _together, then=_new_levels)

    def completed(rule: CategoryRule) -> CategoryRule:
        new, pooled = found.get(rule.name, ([], False))
        return replace(rule, known=tuple(sorted([*rule.known, *new])), pooled=pooled)

    columns = (
        completed(it) if isinstance(it, CategoryRule) and it.name in rules else it for it in schema.columns
    )
    subgroups = (completed(it) if it.name in rules else it for it in reading.subgroups)
    return replace(reading, schema=replace(schema, columns=tuple(columns)), subgroups=tuple(subgroups))


def _people(reading: BlockReader, known: dict[str, tuple[str, ...]], block: Block) -> pl.DataFrame:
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


def recount(prepared: Prepared, source: ClusterSource) -> Prepared:
    """The same columns and notices, with the figures of the whole table."""
    findings, census = source.findings(), source.census
    extents = {name: _extent(each, findings["missing", name]) for name, each in source.summaries().items()}
    counts = TableCounts(extents, census.weight, source.surveyed, census.groups, source.groups_are_estimated)
    notices = (
        *unmatched_notices(prepared.exclusions, findings),
        *row_notices(findings),
        *prepared.inferred_notices,
        *pooling_notices(findings),
        *counts.constant_columns(prepared.exclusions),
        # The survey may have missed rare stray words.
        *reading_notices(findings, skip=TOLD_BY_GUESSES),
    )
    columns = tuple(map(counts.describe, prepared.inferred_columns))
    excluded = count_excluded(prepared.exclusions, findings)
    return replace(prepared, columns=columns, notices=notices, excluded=excluded, findings=findings)


def _extent(summary: NumberSummary | LevelWeights, missing: int) -> Extent:
    if not isinstance(summary, NumberSummary):
        return Extent(missing, len(summary) - (None in summary))
    bounds = summary.quantiles[0], summary.quantiles[-1]
    return Extent(missing, bounds=None if summary.missing_share == 1 else bounds)
