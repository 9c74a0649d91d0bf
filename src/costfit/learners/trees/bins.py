"""Numbers as ranks among weighted quantiles.

LightGBM's own bins count rows, not weights, and take tiny values for 0. Ranks are the same at any scale.
"""

import sys
from dataclasses import dataclass
from typing import Self

import numpy as np
import polars as pl
from numpy.typing import NDArray

from costfit.columns.encoding import Encoding
from costfit.columns.sample import Sample
from costfit.learners.trees.scorer import read_columns
from costfit.support.arrays import Floats, Ints

MAX_BINS = 250
GRID_SHARES = np.linspace(0.01, 0.99, 33)


@dataclass(frozen=True)
class NumberBins:
    thresholds: Floats
    """Bin k holds the values above threshold k − 1, up to threshold k. The last one has no end."""
    grid: tuple[float, ...]
    """Values that rows have, spread evenly over all but the outer 1% of them."""

    @classmethod
    def learn(cls, values: Floats, weight: Floats) -> Self:
        present = ~np.isnan(values)
        distinct, place = np.unique(values[present], return_inverse=True)
        if len(distinct) < 2:
            return cls(np.array([sys.float_info.max]), tuple(distinct.tolist()))
        reached = np.cumsum(np.bincount(place, weight[present]))

        def at(shares: Floats) -> NDArray[np.intp]:
            return np.unique(np.searchsorted(reached, (shares - 1e-12) * reached[-1]))

        ends = np.arange(len(distinct))
        if len(distinct) > MAX_BINS:
            # A value that many rows share is kept apart from its neighbours on both sides.
            ends = at(np.arange(1, MAX_BINS) / MAX_BINS)
            crowded = np.flatnonzero(np.diff(reached, prepend=0) > 2 * reached[-1] / MAX_BINS)
            ends = np.union1d(ends, crowded[crowded > 0] - 1)
        ends = ends[ends < len(distinct) - 1]
        grid = distinct[at(GRID_SHARES)]
        thresholds = np.append(distinct[ends] / 2 + distinct[ends + 1] / 2, sys.float_info.max)
        return cls(thresholds, tuple((grid if len(grid) > 1 else distinct[[0, -1]]).tolist()))

    def ranks(self, values: Floats | Ints) -> Floats:
        return np.where(np.isnan(values), np.nan, np.searchsorted(self.thresholds, values))


@dataclass(frozen=True)
class TableBins:
    """How a table becomes the small whole numbers that LightGBM sees."""

    encoding: Encoding
    numbers: tuple[NumberBins, ...]

    @classmethod
    def learn(cls, encoding: Encoding, sample: Sample) -> Self:
        columns = (sample.features.get_column(number.name).to_numpy() for number in encoding.numbers)
        return cls(encoding, tuple(NumberBins.learn(values, sample.weight) for values in columns))

    def matrix(self, features: pl.DataFrame) -> NDArray[np.float32]:
        """The rows, and a spare one. Unless it sees a blank level, LightGBM gives the rarest one no bin."""
        columns = read_columns(self.encoding, features)
        matrix = np.zeros((features.height + 1, len(columns)), dtype=np.float32, order="F")
        matrix[-1, len(self.numbers) :] = np.nan
        for place, column in enumerate(columns):
            is_number = place < len(self.numbers)
            matrix[:-1, place] = self.numbers[place].ranks(column.values) if is_number else column.values
        return matrix
