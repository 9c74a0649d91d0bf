"""Exact weighted quantiles of values that are spread over many blocks.

Each quantile is known to lie in a bracket. A round cuts every bracket into cells and asks how much weight
lies up to each cut; the cell in which the quantile's share is reached becomes the next bracket. Floats are
cut as the integers that have their order, so eleven rounds suffice whatever the values are.
"""

from collections.abc import Callable
from dataclasses import dataclass
from typing import Self

import numpy as np

from costfit.support.arrays import Floats, Ints

CELLS = 64  # each round settles 6 of the 64 bits of a value

_LARGEST = np.iinfo(np.int64).max


@dataclass(frozen=True)
class Probe:
    """For each bracket: the weight up to each cut, and the nearest values at or within its two ends."""

    weight: Floats
    least: Ints
    greatest: Ints

    def __add__(self, other: Self) -> Self:
        least, greatest = np.minimum(self.least, other.least), np.maximum(self.greatest, other.greatest)
        return type(self)(self.weight + other.weight, least, greatest)


@dataclass(frozen=True)
class SortedColumn:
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
    """A row of quantiles for each column, as `numerics.weighted_quantile` defines them.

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
