"""From a table and the user's flags to rows that are ready to be modelled."""

from collections import Counter
from dataclasses import dataclass, replace
from functools import partial

import numpy as np
import polars as pl

from costfit.columns.inference import Evidence, Guess, as_numbers, category_rule, doubts, guess_column
from costfit.columns.roles import Roles, read_groups, read_subgroups, read_times, read_weights
from costfit.columns.sample import Sample
from costfit.columns.schema import DateRule, Findings, Schema, reading_notices
from costfit.columns.target import Target, infer_target, list_labels, merged_spellings, near_misses
from costfit.columns.unreal import unreal_values
from costfit.errors import CostfitError, Notice
from costfit.support.arrays import Floats
from costfit.support.limits import MAX_LEVELS
from costfit.tables.cells import count_rows, quote, quote_some
from costfit.tables.header import blank_rows
from costfit.tables.levels import similar_levels
from costfit.tables.table import Table

__all__ = ["ColumnReading", "Prepared", "Roles", "Target", "prepare", "prepare_like"]


@dataclass(frozen=True)
class ColumnReading:
    """How one column was read, for the report."""

    name: str
    role: str
    """number, category, date, target, group, weight, time or left out."""
    detail: str
    missing: int


@dataclass(frozen=True)
class Prepared:
    sample: Sample
    schema: Schema
    target: Target
    columns: tuple[ColumnReading, ...]
    notices: tuple[Notice, ...]


@dataclass(frozen=True)
class _Rows:
    """The rows that count, with all but their features."""

    table: Table
    sample: Sample
    notices: list[Notice]


def prepare(table: Table, roles: Roles) -> Prepared:
    """Work out what each column of a training table means, and read it so."""
    roles = roles.resolve(table)
    counted = _counted_rows(table, roles)
    cases = replace(counted, weight=np.ones(len(counted.table))) if roles.surveyed else counted
    target, notices = infer_target(cases, roles.target, roles.positive, roles.quantity)
    rows = _usable_rows(counted, roles, target)
    evidence = Evidence(rows.table, rows.sample.cases, roles.weight, roles.group is not None)
    special = roles.special()
    names = [name for name in table.frame.columns if name not in special]
    guesses = dict(zip(names, rows.table.for_columns(partial(_guess, evidence, roles), names), strict=True))
    schema = Schema(tuple(guess.rule for guess in guesses.values() if guess.rule))
    if not schema.columns:
        raise _nothing_to_learn_from(table, guesses)
    features, findings = schema.read(rows.table, training=True)
    _check_levels(table, features)
    sample = replace(rows.sample, features=features)
    notices = [*table.notices, *notices, *rows.notices]
    notices += [notice for guess in guesses.values() for notice in guess.notices]
    notices += doubts(guesses) + _unreal_values(sample, schema, target)
    notices += _constant_columns(features) + similar_levels(features)
    notices += reading_notices(_not_yet_reported(findings))
    kinds = {rule.name: str(rule.__struct_config__.tag) for rule in schema.columns}
    columns = tuple(
        _describe_special(name, special[name], sample, target)
        if name in special
        else _describe(name, kinds.get(name), guesses[name].detail, features)
        for name in table.frame.columns
    )
    return Prepared(sample, schema, target, columns, tuple(notices))


def prepare_like(table: Table, roles: Roles, prepared: Prepared) -> Prepared:
    """Read a test table by the training table's rules. It may lack the group and weight columns."""
    group, weight = (name if name and table.matches(name) else None for name in (roles.group, roles.weight))
    absent = [name for name, found in ((roles.group, group), (roles.weight, weight)) if name and not found]
    subgroups = [] if prepared.sample.subgroups is None else prepared.sample.subgroups.columns
    roles = Roles(prepared.target.name, group=group, weight=weight, surveyed=roles.surveyed).resolve(table)
    roles = replace(roles, subgroup=subgroups)
    rows = _usable_rows(_counted_rows(table, roles), roles, prepared.target)
    features, findings = prepared.schema.read(rows.table)
    sample = replace(rows.sample, features=features)
    notices = [*rows.notices, *reading_notices(findings)]
    notices += _unreal_values(sample, prepared.schema, prepared.target)
    if absent:
        message = f"There is no column {quote_some(absent)}, so rows count as unweighted or independent."
        notices.append(Notice("missing_column", message, "Add it if that is not so."))
    notices = [replace(notice, message=f"In {table.name}: {notice.message}") for notice in notices]
    return replace(prepared, sample=sample, notices=(*table.notices, *notices))


def _guess(evidence: Evidence, roles: Roles, column: str) -> Guess:
    if column in roles.drop:
        return Guess(None, "dropped as asked")
    if column in roles.categorical:
        return Guess(category_rule(evidence.table, column), "as asked")
    if column in roles.numeric:
        return as_numbers(evidence.table, column)
    return guess_column(evidence, column)


def _counted_rows(table: Table, roles: Roles) -> Evidence:
    """Without the rows that are as good as absent: blank ones, and those of weight 0."""
    table = table.keep(~blank_rows(table.frame))
    if not len(table):
        raise CostfitError(f"{table.name} has a header and no rows. Give a table with data.")
    weight = read_weights(table, roles.weight)
    if not weight.any():
        raise CostfitError(
            f"Every weight in column {quote(roles.weight)} of {table.name} is 0. Correct them."
        )
    return Evidence(table.keep(pl.Series(weight > 0)), weight[weight > 0])


def _usable_rows(counted: Evidence, roles: Roles, target: Target) -> _Rows:
    """Leave out the rows with no target or no time."""
    table = counted.table
    notices = []
    if target.task == "classification":
        notices = merged_spellings(table, roles.target) + near_misses(table, roles.target, target)
    y = target.read(table)
    times = None if roles.time is None else read_times(table, roles.time)
    usable = y.is_not_null()
    if y.has_nulls():
        notices.append(_missing_target(table, roles.target, y))
    if times is not None and (undated := int((usable & times.is_null()).sum())):
        message = f"Left out {count_rows(undated)} with no time in column {quote(roles.time)}."
        notices.append(Notice("missing_time", message, "Fill those cells in to use the rows."))
        usable &= times.is_not_null()
    table, y = table.keep(usable), y.filter(usable)
    _check_variation(table, roles.target, target, y)
    group, about_groups = (None, []) if roles.group is None else read_groups(table, roles.group)
    weight = counted.weight[usable.to_numpy()]
    sample = Sample(
        features=pl.DataFrame(),
        y=_array(y),
        weight=weight / weight.mean() if roles.surveyed else weight,
        surveyed=roles.surveyed,
        group=group,
        time=None if times is None else _array(times.filter(usable)),
        subgroups=read_subgroups(table, roles.subgroup),
    )
    return _Rows(table, sample, notices + about_groups)


def _array(values: pl.Series) -> Floats:
    return values.to_numpy(writable=True)


def _missing_target(table: Table, column: str, y: pl.Series) -> Notice:
    cells = table.cells(column).filter(y.is_null()).drop_nulls().unique().sort()
    found = f" (the cells hold {quote_some(cells)})" if len(cells) else ""
    message = f"Left out {count_rows(y.null_count())} with no target in column {quote(column)}{found}."
    return Notice("missing_target", message, "If a blank means that nothing happened, fill it in.")


def _check_variation(table: Table, column: str, target: Target, y: pl.Series) -> None:
    where = f"Column {quote(column)} of {table.name}"
    if y.is_empty():
        raise CostfitError(f"{where} has no value that can be read as a target. Check the column.")
    if y.n_unique() > 1:
        return
    if target.task == "regression":
        raise CostfitError(
            f"{where} is {y[0]:g} in every row, so there is nothing to predict. Check --target."
        )
    raise CostfitError(
        f"{where} has only one class, with the labels {list_labels(table, column)}. "
        "Rows with and without the event are both needed: check --target and --positive."
    )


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


def _is_constant(values: pl.Series) -> bool:
    if values.has_nulls():
        return values.null_count() == len(values)
    if isinstance(values.dtype, pl.Enum):
        return len(values.dtype.categories) == 1
    return bool(np.ptp(values.to_numpy()) == 0)


def _constant_columns(features: pl.DataFrame) -> list[Notice]:
    if not (constant := [values.name for values in features if _is_constant(values)]):
        return []
    subject = (
        f"Column {quote(constant[0])} is" if len(constant) == 1 else f"Columns {quote_some(constant, 20)} are"
    )
    message = f"{subject} the same in every row that counts, and cannot affect a prediction."
    return [Notice("constant_column", message, "Leave such columns out with --drop.")]


def _unreal_values(sample: Sample, schema: Schema, target: Target) -> list[Notice]:
    columns = {target.name: sample.y} if target.task == "regression" else {}
    columns |= {values.name: values.to_numpy() for values in sample.features if values.dtype.is_float()}
    return unreal_values(columns, {rule.name for rule in schema.columns if isinstance(rule, DateRule)})


def _not_yet_reported(findings: Findings) -> Findings:
    """Guesses have reported stray words and centuries already, with examples."""
    return Counter(
        {key: count for key, count in findings.items() if key[0] not in ("stray_words", "century_assumed")}
    )


def _describe(name: str, kind: str | None, detail: str, features: pl.DataFrame) -> ColumnReading:
    if kind is None:
        return ColumnReading(name, "left out", detail, 0)
    values = features.get_column(name)
    if _is_constant(values):
        extent = "empty" if values.has_nulls() else "constant"
    elif isinstance(values.dtype, pl.Enum):
        count = len(values.dtype.categories)
        extent = f"{count:,} level{'s' * (count != 1)}"
    else:
        numbers = values.to_numpy()
        extent = "" if kind == "date" else f"from {np.nanmin(numbers):.6g} to {np.nanmax(numbers):.6g}"
    return ColumnReading(name, kind, "; ".join(filter(None, (extent, detail))), values.null_count())


def _describe_special(name: str, role: str, sample: Sample, target: Target) -> ColumnReading:
    if role == "target":
        detail = "a quantity" if target.positive is None else f"the event is {quote(target.positive)}"
        return ColumnReading(name, role, detail, 0)
    if role == "group" and sample.group is not None:
        return ColumnReading(name, role, f"{sample.group.max() + 1:,} groups, each kept whole", 0)
    if role == "weight":
        return ColumnReading(name, role, describe_weights(sample.surveyed, sample.weight.sum()), 0)
    return ColumnReading(name, role, "the latest rows validate", 0)


def describe_weights(surveyed: bool, total: float) -> str:
    return "sampling weights; each row is one case" if surveyed else f"adding up to {total:,.6g}"
