"""Which subgroups are served differently from the rest, beyond what chance gives among so many.

Each level is set against all other rows by a t test, with the larger of the resampled and the pooled
variance. A gap is `clear` if its p-value is below 0.05 after Holm's method. A shortfall in the first
measure that stands out by its resampled interval alone is listed too, as one to watch.
"""

from collections.abc import Iterator, Mapping, Sequence
from typing import Generic, Literal, TypeVar

import numpy as np
import polars as pl
from msgspec import UNSET, Struct, UnsetType
from msgspec.structs import replace
from scipy.special import stdtr

from costfit.assess.estimates import Interval
from costfit.assess.resampling import Z_95, Resamples
from costfit.assess.tallies import largest_levels, level_codes
from costfit.support.arrays import Floats, Ints
from costfit.support.numerics import variance_of

MAX_LEVELS = 60  # of a subgroup column; enough for states or wards, and it bounds the time
MIN_CASES = 10  # on each side of a comparison; with fewer, its mean is far from normal
STANDS_OUT = 1.28  # pooled standard errors: a one-sided chance of 10%, so that 0% against 1% is passed over
FALSE_ALARM_RATE = 0.05  # for all comparisons of a report together


class SubgroupLine(Struct):
    level: str
    cases: float
    few: bool
    cost: Interval


class Gap(Struct):
    level: str
    measure: str
    own: float
    rest: float
    worse: bool
    p_value: float
    clear: bool


Line = TypeVar("Line", bound=SubgroupLine, covariant=True)


class Subgroup(Struct, Generic[Line]):
    column: str
    levels: Sequence[Line]
    everyone: Line
    gaps: list[Gap]
    comparisons: int
    is_input: bool | UnsetType = UNSET


class GapMeasure(Struct, frozen=True):
    """The mean of `values` over the rows where `among` is 1."""

    values: Floats
    among: Floats
    worse: Literal["lower", "higher", "further from 0"]


def levels_of(column: pl.Series, weight: Floats) -> Iterator[tuple[str, Ints]]:
    """The rows of each level that occurs. Past MAX_LEVELS, the smallest are pooled."""
    codes, names = level_codes(column)
    kept, pooled = largest_levels(np.bincount(codes, weight, len(names)).astype(float), MAX_LEVELS)
    for code in kept:
        yield names[code], np.flatnonzero(codes == code)
    if len(pooled):
        yield f"({len(pooled):,} smaller levels)", np.flatnonzero(np.isin(codes, pooled))


class Breakdown(Struct, frozen=True):
    """The rows of each level of one column, and what is compared between them."""

    levels: Mapping[str, Ints]
    measures: Mapping[str, GapMeasure]
    resamples: Resamples


def find_gaps(columns: Mapping[str, Breakdown]) -> tuple[dict[str, list[Gap]], int]:
    """Each column's gaps, and the number of comparisons that their p-values allow for, by Holm's method.

    Listed are the gaps that chance does not explain, and those shortfalls in the first measure that would
    stand out if they had been the only comparison.
    """
    found = [
        (gap, column, stands_out)
        for column, own in columns.items()
        for name in own.measures
        for gap, stands_out in _compare(own, name)
    ]
    found.sort(key=lambda each: each[0].p_value)
    gaps: dict[str, list[Gap]] = {column: [] for column in columns}
    adjusted = 0.0
    for rank, (gap, column, stands_out) in enumerate(found):
        adjusted = max(adjusted, min(1.0, (len(found) - rank) * gap.p_value))
        clear, foremost = bool(adjusted < FALSE_ALARM_RATE), next(iter(columns[column].measures))
        if clear or (stands_out and gap.worse and gap.measure == foremost):
            gaps[column].append(replace(gap, p_value=adjusted, clear=clear))
    return gaps, len(found)


def _compare(column: Breakdown, name: str) -> list[tuple[Gap, bool]]:
    """Each level against all other rows in one measure, and whether that gap stands out."""
    levels, measure, resamples = column.levels, column.measures[name], column.resamples
    cell = np.empty(len(measure.values), np.int64)
    for number, rows in enumerate(levels.values()):
        cell[rows] = number
    among, weight = measure.among, resamples.weight * measure.among
    if not weight.any() or resamples.bundles < 2:
        return []
    part, whole = (resamples.total_by(v, cell, len(levels)) for v in (measure.values * among, among))
    with np.errstate(invalid="ignore"):  # a resample may miss a small level
        own, rest = part / whole, (part.sum(1, keepdims=True) - part) / (whole.sum(1, keepdims=True) - whole)
    cases = np.bincount(cell, resamples.cases * among, len(levels))
    spread = variance_of(measure.values, weight)
    gaps = []
    for k, level in enumerate(levels):
        if min(cases[k], cases.sum() - cases[k]) < MIN_CASES or spread == 0:
            continue
        # Resampling a small level with few flags understates its error, so the pooled spread sets a floor.
        moved = own[1:, k] - rest[1:, k]
        resampled = moved[np.isfinite(moved)].var()
        variance = max(resampled, spread * (1 / cases[k] + 1 / (cases.sum() - cases[k])))
        mine, others = own[0, k], rest[0, k]
        worse = {"lower": mine < others, "higher": mine > others}.get(measure.worse, abs(mine) > abs(others))
        p_value = 2 * stdtr(min(resamples.bundles, cases[k]) - 1, -abs(mine - others) / np.sqrt(variance))
        stands_out = abs(mine - others) > max(Z_95 * np.sqrt(resampled), STANDS_OUT * np.sqrt(variance))
        gaps.append((Gap(level, name, mine, others, bool(worse), p_value, clear=False), stands_out))
    # Two levels make one comparison.
    return [max(gaps, key=lambda each: each[0].worse)] if len(levels) == 2 and gaps else gaps
