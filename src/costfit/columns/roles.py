"""What the user has said about the columns, and how weights, times and subgroups are read."""

from collections.abc import Iterable, Mapping, Sequence
from itertools import combinations
from typing import Any, Self

import numpy as np
import polars as pl
from msgspec import Struct, field
from msgspec.structs import replace

from costfit.columns.calendar import find_part, part_name
from costfit.columns.decision_inputs import find_amount
from costfit.columns.inference import looks_like_dates
from costfit.columns.labels import Labels
from costfit.columns.response import ResponseReader
from costfit.columns.sample import Sample
from costfit.columns.schema import CategoryRule
from costfit.errors import CostfitError
from costfit.support.arrays import Floats
from costfit.tables.cells import quote
from costfit.tables.dates import read_dates
from costfit.tables.levels import as_category
from costfit.tables.numbers import read_numbers
from costfit.tables.table import Table

_SINGLE = ("target", "group", "weight", "time", "baseline", "acted", "trial")
_LISTS = ("drop", "categorical", "numeric", "subgroup", "trend_only")
_TAKE_PARTS = ("drop", "categorical")
_CLASHES = (
    ("target", "time"),
    ("acted", "time"),
    ("trial", "time"),
    ("target", "drop"),
    ("target", "subgroup"),
    ("categorical", "numeric"),
)


class Roles(Struct, frozen=True):
    target: str
    positive: object = None
    group: str | None = None
    weight: str | None = None
    time: str | None = None
    drop: Sequence[str] = ()
    categorical: Sequence[str] = ()
    numeric: Sequence[str] = ()
    subgroup: Sequence[str] = ()
    surveyed: bool = False
    """Whether `weight` was given as --sampling-weight."""
    baseline: str | None = None
    acted: str | None = None
    trial: str | None = None
    decision_inputs: Mapping[str, str] = field(default_factory=dict)
    """The numbers that `predict` needs beside the features, such as costs, each with its flag."""
    reader: ResponseReader = field(default_factory=ResponseReader)
    score: str | None = None
    """The column that an audit judges, which is read as numbers."""
    trend_only: Sequence[str] = ()
    """Dates that get no weekday, month or hour. Any other column may be named too, to no effect."""
    exclude: Sequence[str] = ()
    labels: Labels = field(default_factory=Labels)
    """Those of --labels, by which a rule of `exclude` may name a code."""

    def resolve(self, table: Table) -> Self:
        """The same roles, with each name spelled as in the table."""
        columns = {
            role: tuple(
                (_find_with_parts if role in _TAKE_PARTS else Table.find_all)(table, getattr(self, role))
            )
            for role in _LISTS
        }
        single = {role: table.find(name) for role in _SINGLE if (name := getattr(self, role)) is not None}
        companions = tuple(each._replace(name=table.find(each.name)) for each in self.reader.companions)
        resolved: dict[str, Any] = columns | single
        columns |= {role: (name,) for role, name in single.items()}
        columns |= {each.role: (each.name,) for each in companions}
        exclusive = (*(role for role in _SINGLE if role != "time"), *(each.role for each in companions))
        # The column of --time must be known beforehand.
        known_later = [
            (each.role, "time") for each in companions if each.flag not in self.decision_inputs.values()
        ]
        for first, second in (*combinations(exclusive, 2), *known_later, *_CLASHES):
            if both := set(columns.get(first, ())) & set(columns.get(second, ())):
                flags = " and ".join(map(self.flag, (first, second)))
                raise CostfitError(f"Column {quote(min(both))} is given to both {flags}. Choose one.")
        for name, flag in self.decision_inputs.items():
            if (find_amount(table, name, flag),) == columns["target"]:
                raise CostfitError(f"Column {quote(name)} is given to both --target and {flag}. Choose one.")
        return replace(self, reader=replace(self.reader, companions=companions), **resolved)

    def flag(self, role: str) -> str:
        """The flag that gave a column this role."""
        return "--sampling-weight" if role == "weight" and self.surveyed else f"--{role}"

    def weighted_by(self, weight: str | None, sampling_weight: str | None) -> Self:
        """The same roles, with whichever kind of weight was given."""
        if sampling_weight is None:
            return replace(self, weight=weight)
        if weight is not None:
            raise CostfitError(
                "--weight counts copies of a row, and --sampling-weight says how many people it represents. "
                "Give one of them."
            )
        return replace(self, weight=sampling_weight, surveyed=True)

    def special(self) -> dict[str, str]:
        """The role of each column that is not a feature because it has another job."""
        own = {name: role for role in reversed(_SINGLE) if (name := getattr(self, role)) is not None}
        return {each.name: each.role for each in self.reader.companions} | own


def _find_with_parts(table: Table, names: Iterable[object] | str) -> list[str]:
    """As `Table.find_all`, which knows no names like `admitted (weekday)`."""
    found = []
    for name in [names] if isinstance(names, str) else names:
        for each in [name] if table.matches(name) or find_part(table, name) else str(name).split(","):
            found.append(part_name(table, *part) if (part := find_part(table, each)) else table.find(each))
    return list(dict.fromkeys(found))


def read_weights(table: Table, column: str | None) -> Floats:
    if column is None:
        return np.ones(len(table))
    numbers = read_numbers(table, column)
    if (faulty := ~(np.isfinite(numbers.values) & (numbers.values >= 0))).any():
        raise CostfitError(
            f"{table.place(column, faulty)}, but a weight must be a finite number, not missing and not "
            "negative. Correct it, or give the row a weight of 0 to leave it out."
        )
    return numbers.checked(table, column).to_numpy(writable=True)


def read_baseline(table: Table, column: str) -> Floats:
    """NaN where a row has no score."""
    numbers = read_numbers(table, column)
    if numbers.stray.any():
        raise CostfitError(
            f"{table.place(column, numbers.stray)}, but --baseline needs numbers. Empty the cell if there is "
            "no score, or number the grades from the lowest risk to the highest."
        )
    return numbers.checked(table, column).to_numpy(writable=True)


def read_times(table: Table, column: str) -> pl.Series:
    """Dates in days, or numbers as they are; null where a row has no time."""
    read = read_dates(table, column) if looks_like_dates(table, column) else read_numbers(table, column)
    times = read.checked(table, column)
    if read.stray.any() or times.is_null().all():
        raise CostfitError(
            f"{table.place(column, read.stray if read.stray.any() else times.is_null())}, but --time needs "
            "numbers, or dates like 2024-01-31. Correct it, or choose another column."
        )
    return times


def with_subgroups(
    sample: Sample, table: Table, rules: Sequence[CategoryRule], names: Sequence[str] = ()
) -> Sample:
    """With the levels by which results are broken down, under the rules' own names or other `names`."""
    columns = {
        name: as_category(rule.levels(table, rule.name).cast(pl.String).fill_null("(missing)"))
        for rule, name in zip(rules, names or [rule.name for rule in rules], strict=True)
    }
    return replace(sample, subgroups=pl.DataFrame(columns) if columns else None)
