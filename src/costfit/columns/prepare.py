"""From a table and the user's flags to rows that are ready to be modelled."""

from dataclasses import dataclass, replace
from functools import partial

import numpy as np
import polars as pl
from msgspec import structs

from costfit.columns.amounts import amount_rules
from costfit.columns.date_parts import guess_parts, part_notices
from costfit.columns.describe import ColumnReading, Extent, TableCounts, row_notices
from costfit.columns.implausible import implausible_values
from costfit.columns.inference import Evidence, Guess, as_numbers, category_rule, doubts, guess_column
from costfit.columns.roles import Roles
from costfit.columns.rows import UsableRows, read_rows, weighted_rows
from costfit.columns.sample import Sample
from costfit.columns.schema import DateRule, Schema, reading_notices
from costfit.columns.target import Target, infer_classes, infer_ending, infer_target
from costfit.columns.value_labels import guess_labelled, with_labelled_event
from costfit.errors import CostfitError, Notice
from costfit.support.arrays import Floats, Ints
from costfit.support.limits import MAX_LEVELS
from costfit.tables.cells import quote, quote_some
from costfit.tables.header import blank_rows
from costfit.tables.levels import similar_levels
from costfit.tables.table import Table

__all__ = ["ColumnReading", "Prepared", "Roles", "Target", "prepare", "prepare_like"]


@dataclass(frozen=True)
class Prepared:
    sample: Sample
    schema: Schema
    target: Target
    columns: tuple[ColumnReading, ...]
    notices: tuple[Notice, ...]
    inferred_columns: tuple[ColumnReading, ...] = ()
    """`columns` before counts were added. A cluster infers from a sample, and counts in all rows."""
    inferred_notices: tuple[Notice, ...] = ()
    """Those of `notices` that a cluster does not count again."""


def prepare(table: Table, roles: Roles) -> Prepared:
    """Work out what each column of a training table means, and read it so."""
    roles = with_labelled_event(table, roles.resolve(table))
    weighted, weight = _checked_weighted_rows(table, roles)
    cases = Evidence(weighted, np.ones(len(weight)) if roles.surveyed else weight)
    if roles.duration is not None:
        target, about_target = infer_ending(weighted, roles.target, roles.positive, roles.competing)
        target = structs.replace(target, duration=roles.duration, horizon=roles.horizon)
    elif roles.classes is None:
        target, about_target = infer_target(cases, roles.target, roles.positive, roles.quantity)
    else:
        target, about_target = infer_classes(weighted, roles.target, roles.positive, roles.classes), []
    about_target += target.label_notices(weighted)
    rows = _read_whole_table(weighted, weight, roles, target)
    evidence = Evidence(rows.table, rows.sample.cases, roles.weight, roles.group is not None)
    special = roles.special()
    names = [name for name in table.frame.columns if name not in special]
    guesses = dict(zip(names, rows.table.for_columns(partial(_guess, evidence, roles), names), strict=True))
    parts = guess_parts(evidence, roles, guesses)
    in_order = (each for name in table.frame.columns for each in (guesses.get(name), *parts.get(name, ())))
    schema = Schema(
        tuple(guess.rule for guess in in_order if guess and guess.rule),
        amount_rules(rows.table, roles.amounts),
    )
    if not schema.columns:
        raise _nothing_to_learn_from(table, guesses)
    rows = rows.with_features(schema, roles, training=True)
    sample = rows.sample
    _check_levels(table, sample.features)

    extents = {values.name: Extent.of(values) for values in sample.features}
    groups = len(sample) if sample.group is None else sample.group.max() + 1
    counts = TableCounts(extents, sample.weight.sum(), sample.surveyed, groups)
    about_columns = [notice for guess in guesses.values() for notice in guess.notices]
    about_columns += doubts(guesses) + part_notices(parts) + _implausible_values(sample, schema, target)
    similar = similar_levels(sample.features)
    notices = (
        *table.notices,
        *about_target,
        *row_notices(rows.findings),
        *about_columns,
        *counts.constant_columns(),
        *similar,
        # The guesses have reported these two already, with examples.
        *reading_notices(rows.findings, skip=["stray_words", "century_assumed"]),
    )
    readings = (_inferred(name, special.get(name), target, guesses) for name in table.frame.columns)
    inferred = tuple(each for own in readings for each in _with_parts(own, parts.get(own.name, [])))
    columns = tuple(map(counts.describe, inferred))
    return Prepared(
        sample, schema, target, columns, notices, inferred, (*about_target, *about_columns, *similar)
    )


def prepare_like(table: Table, roles: Roles, prepared: Prepared) -> Prepared:
    """Read a test table by the training table's rules. It may lack the group and weight columns."""
    group, weight = (name if name and table.matches(name) else None for name in (roles.group, roles.weight))
    absent = [name for name, found in ((roles.group, group), (roles.weight, weight)) if name and not found]
    subgroups = [] if prepared.sample.subgroups is None else prepared.sample.subgroups.columns
    schema, target = prepared.schema, prepared.target
    roles = Roles(
        target.name,
        group=group,
        weight=weight,
        surveyed=roles.surveyed,
        baseline=roles.baseline,
        amounts=roles.amounts,
        exposure=roles.exposure,
        amount_loss=roles.amount_loss,
        duration=roles.duration,
    )
    roles = replace(roles.resolve(table), subgroup=subgroups)
    weighted, weights = _checked_weighted_rows(table, roles)
    rows = _read_whole_table(weighted, weights, roles, target).with_features(schema, roles, training=False)
    notices = target.label_notices(weighted) + row_notices(rows.findings) + reading_notices(rows.findings)
    notices += _implausible_values(rows.sample, schema, target)
    if absent:
        message = f"There is no column {quote_some(absent)}, so rows count as unweighted or independent."
        notices.append(Notice("missing_column", message, "Add it if that is not so."))
    notices = [replace(notice, message=f"In {table.name}: {notice.message}") for notice in notices]
    return replace(prepared, sample=rows.sample, notices=(*table.notices, *notices))


def _guess(evidence: Evidence, roles: Roles, column: str) -> Guess:
    if column in roles.drop:
        return Guess(None, "dropped as asked")
    if column in roles.categorical:
        return Guess(category_rule(evidence.table, column), "as asked")
    if column in roles.numeric:
        return as_numbers(evidence.table, column)
    return (guess_labelled if column in evidence.table.value_labels else guess_column)(evidence, column)


def _checked_weighted_rows(table: Table, roles: Roles) -> tuple[Table, Floats]:
    weighted, weight = weighted_rows(table, roles)
    if len(weighted):
        return weighted, weight
    if blank_rows(table.frame).all():
        raise CostfitError(f"{table.name} has a header and no rows. Give a table with data.")
    raise CostfitError(f"Every weight in column {quote(roles.weight)} of {table.name} is 0. Correct them.")


def _read_whole_table(table: Table, weight: Floats, roles: Roles, target: Target) -> UsableRows:
    """`read_rows`, then what needs all rows: checks, group numbers and the scale of sampling weights."""
    rows = read_rows(table, weight, roles, target)
    sample, labels = rows.sample, rows.group_labels
    target.check_variation(rows.table, sample.y)
    if labels is not None:
        if labels.is_null().all():
            raise CostfitError(
                f"Column {quote(roles.group)} of {table.name} is empty. Choose another --group."
            )
        sample = replace(sample, group=_group_numbers(labels))
    if sample.baseline is not None and np.isnan(sample.baseline).all():
        raise CostfitError(
            f"Column {quote(roles.baseline)} of {table.name} is empty. Choose another --baseline."
        )
    if roles.surveyed:
        sample = replace(sample, weight=sample.weight / sample.weight.mean())
    return replace(rows, sample=sample)


def _group_numbers(labels: pl.Series) -> Ints:
    """In the order of the labels. A row without a label is a group of its own."""
    group = labels.to_physical().cast(pl.Int64).fill_null(-1).to_numpy(writable=True)
    alone = group < 0
    group[alone] = group.max() + 1 + np.arange(alone.sum())
    return group


def _check_levels(table: Table, features: pl.DataFrame) -> None:
    for name, kind in features.schema.items():
        if isinstance(kind, pl.Enum) and len(kind.categories) > MAX_LEVELS:
            raise CostfitError(
                f"Column {quote(name)} of {table.name} has {len(kind.categories):,} levels, and the limit is "
                f"{MAX_LEVELS:,}. Merge rare levels, or pass the column to --group or --drop."
            )


def _nothing_to_learn_from(table: Table, guesses: dict[str, Guess]) -> CostfitError:
    reasons = "".join(f" {quote(name)}: {guess.detail}." for name, guess in list(guesses.items())[:5])
    return CostfitError(
        f"{table.name} has no column left to predict from.{reasons} "
        "Add a column, or keep one with --categorical or --numeric."
    )


def _implausible_values(sample: Sample, schema: Schema, target: Target) -> list[Notice]:
    columns = {target.name: sample.y} if target.is_measured else {}
    columns |= {values.name: values.to_numpy() for values in sample.features if values.dtype.is_float()}
    columns |= sample.amounts | ({} if sample.duration is None else {str(target.duration): sample.duration})
    return implausible_values(columns, {rule.name for rule in schema.columns if isinstance(rule, DateRule)})


def _inferred(name: str, role: str | None, target: Target, guesses: dict[str, Guess]) -> ColumnReading:
    if role is not None:
        details = {
            "target": target.description,
            "exposure": "predictions are in proportion to it; no predictor",
            "duration": "how long each case was followed; no predictor",
            "time": "the latest rows validate",
            "baseline": "the score in use today; no predictor",
        }
        return ColumnReading(name, role, details.get(role, ""))
    rule = guesses[name].rule
    return ColumnReading(name, str(rule.__struct_config__.tag) if rule else "left out", guesses[name].detail)


def _with_parts(column: ColumnReading, parts: list[Guess]) -> list[ColumnReading]:
    detail = "; ".join([column.detail, *(each.detail for each in parts if each.rule is None)])
    own = [ColumnReading(each.rule.name, "date part", each.detail) for each in parts if each.rule]
    return [replace(column, detail=detail), *own]
