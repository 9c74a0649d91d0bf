"""Rows summed by value or by cell, and what the cells explain. A weight of 3 counts as three copies."""

from typing import Self, TypedDict

import numpy as np
import polars as pl
from msgspec import Struct

from costfit.assess.estimates import Numbers
from costfit.columns.encoding import MISSING_LEVEL, enum_codes
from costfit.columns.sample import Sample
from costfit.support.arrays import Floats, Ints
from costfit.support.numerics import distinct_places, rounded_ends, weighted_quantile


class Tally(Struct, frozen=True):
    """The distinct values in rising order, with the weight and the weighted target at each."""

    values: Floats
    weight: Floats
    total: Floats
    position: Ints
    """Each row's place in `values`."""

    @classmethod
    def of(cls, values: Floats, y: Floats, weight: Floats) -> Self:
        distinct, position = distinct_places(values)
        return cls(distinct, *cell_sums(position, y, weight, len(distinct)), position)

    def equal_bins(self, count: int) -> Ints:
        """Each row's bin among at most `count` of about equal weight, numbered from 0 without gaps."""
        bins = np.floor(midranks(self.weight) * count + 1e-9).clip(max=count - 1)
        return distinct_places(bins)[1][self.position]


def cell_sums(cell: Ints, y: Floats, weight: Floats, cells: int = 0) -> tuple[Floats, Floats]:
    """Σ weight and Σ weight · y in each cell."""
    return np.bincount(cell, weight, cells).astype(float), np.bincount(cell, weight * y, cells).astype(float)


def midranks(weight: Floats) -> Floats:
    """For each of some rising values, the share of the weight below it plus half of its own."""
    return (np.cumsum(weight) - weight / 2) / weight.sum()


def level_codes(column: pl.Series) -> tuple[Ints, list[str]]:
    """Each row's level as a number, and the levels' names. Missing values are the last level."""
    names, codes = enum_codes(column)
    return codes, [*names, MISSING_LEVEL]


def largest_levels(size: Floats, most: int) -> tuple[Ints, Ints]:
    """The levels to show, in their own order, and the small ones to pool so that `most` lines suffice."""
    order = np.argsort(-size, kind="stable")[: np.count_nonzero(size)]
    shown = len(order) if len(order) <= most else most - 1
    return np.sort(order[:shown]), order[shown:]


def bin_edges(values: Floats, weight: Floats, count: int, trim: float = 0.0) -> Floats:
    """Edges of equal width from the `trim` quantile to its mirror; whole numbers sit mid-bin."""
    low, high = weighted_quantile(values, weight, np.array([trim, 1 - trim]))
    if low == high:
        low, high = values.min(), values.max()
    if high - low < 1e6 and np.all(values == np.round(values)):
        low, high = np.floor(low), np.ceil(high)
        width = np.ceil((high - low + 1) / count)
        return low - 0.5 + width * np.arange(np.ceil((high - low + 1) / width) + 1)
    if low == high:
        return low + np.array([-0.05, 0.05]) * abs(low)
    return np.linspace(*rounded_ends(low, high), count + 1)


class Histogram(TypedDict):
    edges: Numbers
    counts: Numbers
    beyond: Numbers
    extent: Numbers


def histogram(values: Floats, weight: Floats, edges: Floats) -> Histogram:
    """The weight in each bin. Values beyond the edges count in the outer bins, and in `beyond` too."""
    bins = np.searchsorted(edges[1:-1], values, side="right")
    return {
        "edges": edges.tolist(),
        "counts": np.bincount(bins, weight, len(edges) - 1).tolist(),
        "beyond": [float(weight @ (values < edges[0])), float(weight @ (values > edges[-1]))],
        "extent": list(rounded_ends(values.min(), values.max())),
    }


def sides(tally: Tally) -> tuple[tuple[Floats, Floats], tuple[Floats, Floats]]:
    """(weight, total) below and above each cut between neighbouring values."""
    below = np.cumsum(tally.weight)[:-1], np.cumsum(tally.total)[:-1]
    above = np.cumsum(tally.weight[::-1])[-2::-1], np.cumsum(tally.total[::-1])[-2::-1]
    return below, above


def explained_by_cut(tally: Tally) -> Floats:
    """For each cut, Σ total² / weight over its two sides: the larger, the smaller the squared error."""
    return np.sum([total**2 / weight for weight, total in sides(tally)], axis=0)


def cut_cells(values: Floats, cut: float) -> Ints:
    """0 up to the cut, 1 above it, and 2 where the value is missing."""
    return np.where(np.isnan(values), 2, values > cut)


def explained_share(cell: Ints, sample: Sample) -> float:
    """The adjusted R² of the cells' means. Cells that are nearly as many as the cases explain nothing."""
    y, weight = sample.y, sample.weight
    centred = y - np.average(y, weights=weight)
    size, total = cell_sums(cell, centred, weight)
    cases, cells, spread = np.maximum(sample.cases, 1).sum(), np.count_nonzero(size), weight @ centred**2
    if spread == 0 or cells > cases / 2:
        return 0.0
    left = max(float(spread - total @ (total / np.where(size > 0, size, 1))), 0.0)
    return float(1 - left / spread * (cases - 1) / (cases - cells))
