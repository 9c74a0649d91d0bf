"""The cohort table: each column's quartiles or levels, and its blanks, for some sets of rows side by side."""

from typing import Self

import numpy as np
import polars as pl
from msgspec import Struct

from costfit.assess.estimates import Numbers
from costfit.assess.tallies import largest_levels
from costfit.columns.encoding import enum_codes
from costfit.support.arrays import Floats, Ints, Mask
from costfit.support.limits import FEWEST_PEOPLE
from costfit.support.numerics import sum_by, weighted_quantile

MAX_LEVELS = 12
FIRST_ROWS = 100  # these nearly always hold enough people, which saves counting them all
QUARTILES = np.array([0.25, 0.5, 0.75])


class Counted(Struct):
    """One entry for each of the cohort's groups."""

    cases: Numbers
    shares: Numbers


class CohortLevel(Counted):
    level: str


class CohortColumn(Struct):
    column: str
    missing: Counted
    quartiles: list[tuple[float, float, float] | None]
    """For a number. None where too few people have a value."""
    levels: list[CohortLevel]


class CohortGroup(Struct):
    name: str
    rows: int
    cases: float


class Cohort(Struct):
    groups: list[CohortGroup]
    columns: list[CohortColumn]
    columns_not_shown: int


class Rows(Struct, frozen=True):
    """Some rows of a table, with their weights."""

    table: pl.DataFrame
    places: Ints
    weight: Floats
    cases: Floats
    person: Ints | None
    """Who each row is, where people have several."""

    def where(self, own: Mask) -> Self:
        person = None if self.person is None else self.person[own]
        return type(self)(self.table, self.places[own], self.weight[own], self.cases[own], person)

    def are_enough(self, own: Mask) -> bool:
        """Whether these rows are of enough people to be quoted. Only a whole weight counts copies."""
        rows = np.flatnonzero(own)
        return self._are_enough(rows[:FIRST_ROWS]) or self._are_enough(rows)

    def _are_enough(self, rows: Ints) -> bool:
        cases = self.cases[rows]
        if np.where(cases % 1, 1, cases).sum() < FEWEST_PEOPLE:
            return False
        return self.person is None or len(np.unique(self.person[rows])) >= FEWEST_PEOPLE

    def count(self, cell: Ints, cells: int) -> tuple[Numbers, Numbers]:
        """The cases in each cell, and its share of the weight."""
        weight = sum_by(cell, self.weight, cells)
        shares = (weight / weight.sum()).tolist() if len(cell) else [None] * cells
        return sum_by(cell, self.cases, cells).tolist(), shares


def cohort_column(name: str, groups: list[Rows]) -> CohortColumn:
    """The first group is the whole training table, which settles the levels that are named."""
    if groups[0].table[name].dtype == pl.Float64:
        values = [rows.table[name].to_numpy()[rows.places] for rows in groups]
        _, missing = _counted(groups, [np.isnan(each).astype(np.int64) for each in values], 2)
        return CohortColumn(name, missing, list(map(_quartiles, values, groups)), [])
    levels, codes = enum_codes(groups[0].table[name])
    largest, _ = largest_levels(
        np.bincount(codes, groups[0].weight, len(levels) + 1)[:-1].astype(float), MAX_LEVELS
    )
    named = [levels[code] for code in largest if groups[0].are_enough(codes == code)]
    cells = [_cells(rows.table[name], named)[rows.places] for rows in groups]
    *counts, rest, missing = _counted(groups, cells, len(named) + 2)
    lines = [CohortLevel(each.cases, each.shares, level) for level, each in zip(named, counts, strict=True)]
    if any(rest.cases):
        lines.append(CohortLevel(rest.cases, rest.shares, "(remaining levels)"))
    return CohortColumn(name, missing, [], lines)


def _cells(column: pl.Series, named: list[str]) -> Ints:
    """Each row's place among the named levels. After them come all other levels, and then blanks."""
    (levels, codes), place = enum_codes(column), {level: k for k, level in enumerate(named)}
    return np.array([*(place.get(level, len(named)) for level in levels), len(named) + 1])[codes]


def _counted(groups: list[Rows], cells: list[Ints], count: int) -> list[Counted]:
    cases, shares = zip(*(rows.count(it, count) for rows, it in zip(groups, cells, strict=True)), strict=True)
    return [Counted([it[k] for it in cases], [it[k] for it in shares]) for k in range(count)]


def _quartiles(values: Floats, rows: Rows) -> tuple[float, float, float] | None:
    if not (present := ~np.isnan(values)).any():
        return None
    low, median, high = weighted_quantile(values[present], rows.weight[present], QUARTILES)
    if not (rows.are_enough(values <= low) and rows.are_enough(values >= high)):
        return None

    def rounded(value: float) -> float:
        """To three digits, or more in a narrow range, since it may be one person's value."""
        size = min(abs(value), high - low)
        return round(float(value), 2 - int(np.floor(np.log10(size)))) if size else float(value)

    return rounded(low), rounded(median), rounded(high)
