"""What an encoding is learned from, exactly and over all rows: levels, moments and quantiles."""

from collections import Counter
from collections.abc import Callable
from typing import Any, Self

import numpy as np
from msgspec import Struct

from costfit.columns.encoding import QUANTILE_SHARES, NumberSummary, Summaries, weigh_levels
from costfit.errors import CostfitError
from costfit.solvers.design.sums import Moments
from costfit.sources.cluster.reading import Selection, Typed
from costfit.sources.cluster.rounds import add_each
from costfit.support.arrays import Floats, Ints
from costfit.support.limits import MAX_LEVELS
from costfit.tables.cells import quote

CELLS = 64  # each round settles 6 of the 64 bits of a value

_LARGEST = np.iinfo(np.int64).max


class Probe(Struct, frozen=True):
    """For each bracket: the weight up to each cut, and the nearest values at or within its two ends."""

    weight: Floats
    least: Ints
    greatest: Ints

    def __add__(self, other: Self) -> Self:
        least, greatest = np.minimum(self.least, other.least), np.maximum(self.greatest, other.greatest)
        return type(self)(self.weight + other.weight, least, greatest)


class SortedColumn(Struct, frozen=True):
    """One block's values of one column."""

    ranks: Ints
    reached: Floats | None
    """The weight of the first 0, 1, 2… values; None where each weighs 1."""

    @classmethod
    def of(cls, values: Floats, weight: Floats) -> Self:
        if (weight == 1).all():
            return cls(_as_ranks(np.sort(values)), None)
        order = np.argsort(values)
        return cls(_as_ranks(values[order]), np.append(0, np.cumsum(weight[order])))

    def probe(self, brackets: Ints) -> Probe:
        count = np.searchsorted(self.ranks, _cuts(brackets), side="right")
        weight = count.astype(np.float64) if self.reached is None else self.reached[count]
        first, last = np.searchsorted(self.ranks, brackets[:, 0]), count[:, -1] - 1
        least, greatest = np.full(len(first), _LARGEST), np.full(len(first), -_LARGEST)
        inside = first <= last
        least[inside], greatest[inside] = self.ranks[first[inside]], self.ranks[last[inside]]
        return Probe(weight, least, greatest)


def find_quantiles(
    ranges: Floats, totals: Floats, shares: Floats, probe: Callable[[list[Ints]], list[Probe]]
) -> Floats:
    """A row of exact quantiles for each column, as `numerics.weighted_quantile` defines them.

    Each quantile is known to lie in a bracket. A round cuts every bracket into cells and asks how much weight
    lies up to each cut; the cell in which the quantile's share is reached becomes the next bracket. Floats
    are cut as the integers that have their order, so eleven rounds suffice whatever the values are.

    A column has its least and greatest value in `ranges`, and its weight in `totals`. `probe` is one round.
    """
    # Where a share falls exactly between two values, the searches from just below and above it differ.
    wanted = np.outer(totals, np.concatenate([shares - 1e-12, shares + 1e-12]))
    brackets = np.repeat(_as_ranks(ranges)[:, None, :], wanted.shape[1], axis=1)
    while (is_open := brackets[..., 0] < brackets[..., 1]).any():
        asked = [
            np.unique(own[rows], axis=0, return_inverse=True)
            for own, rows in zip(brackets, is_open, strict=True)
        ]
        for column, found in enumerate(probe([distinct for distinct, _ in asked])):
            rows, place = is_open[column], asked[column][1]
            own = Probe(found.weight[place], found.least[place], found.greatest[place])
            brackets[column, rows] = _narrowed(brackets[column, rows], wanted[column, rows], own)
    lower, upper = np.split(_flip_negatives(brackets[..., 0]).view(np.float64), 2, axis=1)
    return lower / 2 + upper / 2


def _narrowed(brackets: Ints, wanted: Floats, found: Probe) -> Ints:
    cuts, rows = _cuts(brackets), np.arange(len(brackets))
    # Rounding, or a share of 0 or 1, must not lead to a cell beyond the values.
    reached = (found.weight >= wanted[:, None]) & (cuts >= found.least[:, None])
    cell = np.argmax(reached | (cuts >= found.greatest[:, None]), axis=1)
    low = np.where(cell > 0, cuts[rows, cell - 1] + 1, brackets[:, 0])
    return np.column_stack([np.maximum(low, found.least), np.minimum(cuts[rows, cell], found.greatest)])


def _cuts(brackets: Ints) -> Ints:
    """The last rank of each cell. Unsigned arithmetic, since a bracket may be wider than any int64."""
    low, high = brackets.view(np.uint64).T[..., None]
    width, steps = high - low, np.arange(1, CELLS + 1, dtype=np.uint64)
    return (low + width // CELLS * steps + width % CELLS * steps // CELLS).view(np.int64)


def _as_ranks(values: Floats) -> Ints:
    """Integers in the order of the floats. Adding 0 makes −0 into 0."""
    return _flip_negatives((values + 0.0).view(np.int64))


def _flip_negatives(bits: Ints) -> Ints:
    return bits ^ ((bits >> 63) & _LARGEST)


class _Number(Struct, frozen=True):
    moments: Moments
    """Of the values that are present."""
    least: float
    greatest: float
    missing_weight: float

    @classmethod
    def of(cls, values: Floats, weight: Floats, missing_weight: float) -> Self:
        anchor = np.asarray(values[0] if len(values) else 0.0)
        gaps = values - anchor
        moments = Moments.around(anchor, weight.sum(), weight @ gaps, weight @ gaps**2)
        return cls(moments, values.min(initial=np.inf), values.max(initial=-np.inf), missing_weight)

    def __add__(self, other: Self) -> Self:
        least, greatest = min(self.least, other.least), max(self.greatest, other.greatest)
        return type(self)(
            self.moments + other.moments, least, greatest, self.missing_weight + other.missing_weight
        )

    def summary(self, quantiles: Floats) -> NumberSummary:
        weight = float(self.moments.weight)
        variance = float(self.moments.squares) / (weight or 1)
        missing_share = self.missing_weight / (weight + self.missing_weight)
        return NumberSummary(quantiles, float(self.moments.mean), variance, missing_share)


class _Columns(Struct, frozen=True):
    """One block's totals, and its sorted numbers for the quantile search."""

    totals: dict[str, Any]
    """A `_Number`, or a Counter of the weight at each level."""
    numbers: list[SortedColumn]

    @classmethod
    def of(cls, typed: Typed) -> Self:
        columns, weight = cls({}, []), typed.sample.weight
        for column in typed.sample.features:
            if not column.dtype.is_float():
                columns.totals[column.name] = Counter(weigh_levels(column, weight))
                continue
            values, own, missing = column.to_numpy(), weight, 0.0
            if column.has_nulls():
                absent = np.isnan(values)
                values, own, missing = values[~absent], weight[~absent], float(weight[absent].sum())
            columns.totals[column.name] = _Number.of(values, own, missing)
            columns.numbers.append(SortedColumn.of(values, own))
        return columns

    def probe(self, brackets: list[Ints]) -> list[Probe]:
        return [number.probe(each) for number, each in zip(self.numbers, brackets, strict=True)]


def summarise(selection: Selection, add_up: Callable[..., Any]) -> Summaries:
    """`columns.encoding.summarise` on a cluster: one round, then more to find the quantiles."""
    columns = selection.working_copy(_Columns.of)
    totals = add_up(lambda block: (own := columns(block)) and own.totals, _add_totals)
    numbers = {name: total for name, total in totals.items() if isinstance(total, _Number)}
    weights = np.array([number.moments.weight for number in numbers.values()], dtype=np.float64)
    ranges = np.array([[number.least, number.greatest] for number in numbers.values()]).reshape(-1, 2)
    ranges[weights == 0] = 0

    def probe(brackets: list[Ints]) -> Any:
        return add_up(lambda block: (own := columns(block)) and own.probe(brackets), add_each)

    quantiles = dict(zip(numbers, find_quantiles(ranges, weights, QUANTILE_SHARES, probe), strict=True))
    return {
        name: total.summary(quantiles[name]) if name in numbers else dict(total)
        for name, total in totals.items()
    }


def _add_totals(first: dict[str, Any], second: dict[str, Any]) -> dict[str, Any]:
    totals = {name: total + second[name] for name, total in first.items()}
    for name, total in totals.items():
        if isinstance(total, Counter) and len(total) - (None in total) > MAX_LEVELS:
            raise CostfitError(
                f"Column {quote(name)} has more than {MAX_LEVELS:,} levels, which is the limit. "
                "Merge rare levels, or pass the column to --group or --drop."
            )
    return totals
