"""From a table and the user's flags to rows that are ready to be modelled."""

from functools import partial

import numpy as np
import polars as pl
from msgspec import Struct, field
from msgspec.structs import replace

from costfit.columns.blanks import blank_notices, measure_rules, with_placeholders
from costfit.columns.date_parts import guess_parts, part_notices
from costfit.columns.decision_inputs import decision_input_rules, read_decision_inputs
from costfit.columns.describe import ColumnReading, Extent, TableCounts, row_notices
from costfit.columns.exclusions import (
    Excluded,
    Exclusion,
    count_excluded,
    no_row_left,
    read_exclusions,
    unmatched_notices,
    without_excluded,
)
from costfit.columns.inference import (
    Evidence,
    Guess,
    as_identifier,
    as_numbers,
    category_rule,
    doubts,
    guess_column,
)
from costfit.columns.known_levels import pooling_notices, with_known_levels
from costfit.columns.people import (
    Ids,
    are_places,
    find_ids,
    group_numbers,
    id_numbers,
    site_labels,
    with_group,
)
from costfit.columns.placeholders import implausible_values
from costfit.columns.roles import Roles, with_subgroups
from costfit.columns.rows import UsableRows, read_rows, weighted_rows
from costfit.columns.sample import Sample
from costfit.columns.schema import CategoryRule, NumberRule, Schema, empty_placeholders, reading_notices
from costfit.columns.target import Target
from costfit.columns.value_labels import guess_labelled
from costfit.errors import CostfitError, Findings, Notice
from costfit.support.arrays import Floats
from costfit.support.limits import MAX_LEVELS
from costfit.tables.cells import quote, quote_some
from costfit.tables.header import blank_rows
from costfit.tables.table import Table

TOLD_BY_GUESSES = ("century_assumed", "placeholder_value")


class Prepared(Struct, frozen=True):
    sample: Sample
    schema: Schema
    target: Target
    columns: tuple[ColumnReading, ...]
    notices: tuple[Notice, ...]
    group: str | None = None
    """The column of --group or, without one, that of ids which repeat."""
    subgroups: tuple[CategoryRule, ...] = ()
    inferred_columns: tuple[ColumnReading, ...] = ()
    """`columns` before counts were added. A cluster infers from a sample, and counts in all rows."""
    inferred_notices: tuple[Notice, ...] = ()
    """Those of `notices` that a cluster does not count again."""
    exclusions: tuple[Exclusion, ...] = ()
    excluded: list[Excluded] = field(default_factory=list)
    rows_read: int = 0
    findings: Findings = field(default_factory=Findings)


def prepare(table: Table, roles: Roles, whole: bool = True) -> Prepared:
    """Work out what each column of a training table means, and read it so. It is `whole`, or a sample."""
    roles = roles.resolve(table)
    rows_read = len(table)
    exclusions, about_rules = read_exclusions(table, roles)
    table, counted = _included(table, exclusions)
    weighted, weight = _checked_weighted_rows(table, roles)
    ids = find_ids(weighted, roles)
    roles, about_ids = with_group(weighted, roles, ids, whole)
    written = Evidence(weighted, np.ones(len(weight)) if roles.surveyed else weight)
    measures = measure_rules(written, roles)
    weighted = empty_placeholders(weighted, measures)
    target, about_target = roles.reader.infer(replace(written, table=weighted), roles.target, roles.positive)
    about_target += target.label_notices(weighted)
    rows = _read_whole_table(weighted, roles, target, Schema(()), training=True)
    evidence = _evidence(rows, roles, ids)
    special = roles.special()
    names = [name for name in table.frame.columns if name not in special or name == roles.time]
    guess = partial(_guess, evidence, roles, {each.column: each for each in ids}, rows.sample.y)
    guesses = dict(zip(names, rows.table.for_columns(guess, names), strict=True))
    unsure = {name: each for name, each in guesses.items() if name not in roles.numeric}
    guesses |= roles.reader.revise(evidence, target, rows.sample.response, unsure)
    parts = guess_parts(evidence, roles, guesses)
    in_order = (each for name in table.frame.columns for each in (guesses.get(name), *parts.get(name, ())))
    schema = Schema(
        tuple(guess.rule for guess in in_order if guess and guess.rule),
        decision_input_rules(rows.table, {**roles.decision_inputs, **roles.reader.flags}, roles.numeric),
        measures,
    )
    if not schema.columns:
        raise _nothing_to_learn_from(table, guesses)
    rows = rows.with_features(schema, roles, training=True)
    subgroups = tuple(
        with_known_levels(
            evidence, category_rule(rows.table, name), rows.sample.y, name not in roles.categorical
        )[0]
        for name in roles.subgroup
    )
    sample = with_subgroups(rows.sample, rows.table, subgroups)
    _check_levels(table, sample.features)

    extents = {values.name: Extent.of(values) for values in sample.features}
    groups = len(sample) if sample.group is None else sample.group.max() + 1
    counts = TableCounts(extents, sample.weight.sum(), sample.surveyed, groups)
    about_columns = [notice for guess in guesses.values() for notice in guess.notices]
    about_columns += doubts(guesses) + part_notices(parts) + about_ids
    about_columns += _implausible_values(rows, roles, target, schema, training=True)
    about_columns += blank_notices(written.table, measures) + blank_notices(rows.table, schema.columns)
    notices = (
        *table.notices,
        *about_rules,
        *unmatched_notices(exclusions, counted),
        *about_target,
        *row_notices(rows.findings),
        *about_columns,
        *pooling_notices(rows.findings),
        *counts.constant_columns(exclusions),
        # The guesses have reported these already.
        *reading_notices(rows.findings, skip=["stray_words", *TOLD_BY_GUESSES]),
    )
    readings = (_inferred(name, roles, target, guesses) for name in table.frame.columns)
    inferred = tuple(each for own in readings for each in _with_parts(own, parts.get(own.name, [])))
    columns = tuple(map(counts.describe, inferred))
    return Prepared(
        sample,
        schema,
        target,
        columns,
        notices,
        roles.group,
        subgroups,
        inferred,
        (*about_rules, *about_target, *about_columns),
        exclusions,
        count_excluded(exclusions, counted),
        rows_read,
        rows.findings,
    )


def prepare_like(table: Table, roles: Roles, prepared: Prepared) -> Prepared:
    """Read a test table by the training table's rules. It may lack the group and weight columns."""
    group, weight = (it if it and table.matches(it) else None for it in (prepared.group, roles.weight))
    absent = [name for name, found in ((prepared.group, group), (roles.weight, weight)) if name and not found]
    schema, target = prepared.schema, prepared.target
    shared = {name: getattr(roles, name) for name in ("surveyed", "baseline", "decision_inputs", "reader")}
    roles = Roles(target.name, group=group, weight=weight, **shared).resolve(table)
    table, _ = _included(table, prepared.exclusions)
    weighted = empty_placeholders(_checked_weighted_rows(table, roles)[0], schema.measures)
    rows = _read_whole_table(weighted, roles, target, schema, training=False)
    notices = target.label_notices(weighted) + target.new_label_notices(weighted)
    notices += row_notices(rows.findings) + reading_notices(rows.findings) + pooling_notices(rows.findings)
    notices += _implausible_values(rows, roles, target, schema, training=False)
    if absent:
        message = f"There is no column {quote_some(absent)}, so rows count as unweighted or independent."
        notices.append(Notice("missing_column", message, "Add it if that is not so."))
    notices = [replace(notice, message=f"In {table.name}: {notice.message}") for notice in notices]
    evidence = _evidence(rows, roles, find_ids(weighted, roles))
    subgroups = [
        with_known_levels(
            evidence,
            replace(rule, name=table.find(rule.name), pooled=False),
            rows.sample.y,
            merge=False,
        )[0]
        for rule in prepared.subgroups
    ]
    sample = with_subgroups(rows.sample, rows.table, subgroups, [rule.name for rule in prepared.subgroups])
    return replace(prepared, sample=sample, notices=(*table.notices, *notices))


def _included(table: Table, exclusions: tuple[Exclusion, ...]) -> tuple[Table, Findings]:
    table, counted = without_excluded(table, exclusions)
    if counted.total() and not len(table):
        raise no_row_left(table.name, count_excluded(exclusions, counted))
    return table, counted


def _evidence(rows: UsableRows, roles: Roles, ids: list[Ids]) -> Evidence:
    sample = rows.sample
    numbers = [
        id_numbers(rows.table, each.column) for each in ids if each.repeat and each.column != roles.group
    ]
    if sample.group is not None and not are_places(roles.group, sample.group):
        numbers.append(sample.group)
    totals = roles.reader.totals(sample.response)
    return Evidence(rows.table, sample.cases, roles.weight, tuple(numbers), totals)


def _guess(evidence: Evidence, roles: Roles, ids: dict[str, Ids], y: Floats, column: str) -> Guess:
    """With what a rule learns from training's values: its levels, or its placeholders."""
    if column in roles.drop:
        return Guess(None, "dropped as asked")
    if column == roles.time:
        return as_numbers(evidence.table, column, evidence)
    if column in ids and column not in roles.categorical:
        way_out = "rename it" if ids[column].certain else "pass it to --categorical or --numeric"
        return as_identifier(column, f"If it does not name people, {way_out}.")
    guess = _guess_kind(evidence, roles, column)
    if isinstance(guess.rule, CategoryRule):
        rule, notices = with_known_levels(evidence, guess.rule, y, merge=column not in roles.categorical)
        return replace(guess, rule=rule, notices=(*guess.notices, *notices))
    if isinstance(guess.rule, NumberRule) and column not in roles.numeric:
        return replace(guess, rule=with_placeholders(evidence, guess.rule, column == roles.score))
    return guess


def _guess_kind(evidence: Evidence, roles: Roles, column: str) -> Guess:
    if column in roles.categorical:
        return Guess(category_rule(evidence.table, column), "as asked")
    if column in roles.numeric or column == roles.score:
        return as_numbers(evidence.table, column, evidence)
    return (guess_labelled if column in evidence.table.value_labels else guess_column)(evidence, column)


def _checked_weighted_rows(table: Table, roles: Roles) -> tuple[Table, Floats]:
    weighted, weight = weighted_rows(table, roles)
    if len(weighted):
        return weighted, weight
    if blank_rows(table.frame).all():
        raise CostfitError(f"{table.name} has a header and no rows. Give a table with data.")
    raise CostfitError(f"Every weight in column {quote(roles.weight)} of {table.name} is 0. Correct them.")


def _read_whole_table(
    table: Table, roles: Roles, target: Target, schema: Schema, training: bool
) -> UsableRows:
    """`read_rows`, then what needs all rows: checks, group numbers and the scale of sampling weights."""
    rows = read_rows(table, roles, target, schema, training=training)
    sample, labels = rows.sample, rows.group_labels
    target.check_variation(rows.table, sample.y, sample.response.events_suffice)
    if labels is not None:
        if labels.is_null().all():
            raise CostfitError(
                f"Column {quote(roles.group)} of {table.name} is empty. Choose another --group."
            )
        sample = replace(sample, group=group_numbers(labels), sites=site_labels(rows.table, roles, labels))
    if sample.baseline is not None and np.isnan(sample.baseline).all():
        raise CostfitError(
            f"Column {quote(roles.baseline)} of {table.name} is empty. Choose another --baseline."
        )
    if roles.surveyed:
        sample = replace(sample, weight=sample.weight / sample.weight.mean())
    return replace(rows, sample=sample)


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


def _implausible_values(
    rows: UsableRows, roles: Roles, target: Target, schema: Schema, training: bool
) -> list[Notice]:
    """In the columns where an odd value cannot be made a blank. A placeholder there is refused."""
    columns = {target.name: rows.sample.y} if target.is_measured else {}
    flags = {
        name: flag for name, flag in roles.reader.flags.items() if flag not in roles.decision_inputs.values()
    }
    companions, _ = read_decision_inputs(rows.table, flags, schema, training)
    return implausible_values(columns | rows.sample.decision_inputs | companions)


def _inferred(name: str, roles: Roles, target: Target, guesses: dict[str, Guess]) -> ColumnReading:
    if role := roles.special().get(name):
        details = {
            "target": target.description,
            **{each.role: f"{each.detail}; no predictor" for each in roles.reader.companions},
            "acted": "who got the action; no predictor",
            "trial": "who was drawn to get the action; no predictor",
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
