"""Weighted means and spreads that add up without losing digits."""

from dataclasses import dataclass
from functools import reduce
from operator import add
from typing import Any, Self

import numpy as np

from costfit.support.arrays import Floats


@dataclass(frozen=True)
class Moments:
    """For each column of some rows: Σ v, the mean, and Σ v·(x − mean)². The arrays have one shape.

    The squares of a constant column are exactly 0, however its rows were split and added.
    """

    weight: Floats
    mean: Floats
    squares: Floats

    @classmethod
    def around(cls, anchor: Floats, weight: Floats, gaps: Floats, squared_gaps: Floats) -> Self:
        """From Σ v, Σ v·d and Σ v·d², where d is the distance from `anchor`, one of the column's values."""
        shift = gaps / np.where(weight > 0, weight, 1)
        squares = np.maximum(squared_gaps - shift * gaps, 0)
        return cls(np.broadcast_to(weight, shift.shape), anchor + shift, squares)

    @classmethod
    def side_by_side(cls, *blocks: Self) -> Self:
        """The columns of several blocks, one after another."""
        fields = zip(*((block.weight, block.mean, block.squares) for block in blocks), strict=True)
        return cls(*(np.concatenate(arrays, axis=-1) for arrays in fields))

    def __add__(self, other: Self) -> Self:
        """The moments of both sets of rows together (Chan, Golub and LeVeque, 1979)."""
        weight = self.weight + other.weight
        share = other.weight / np.where(weight > 0, weight, 1)
        gap = other.mean - self.mean
        mean = np.where(self.weight > 0, self.mean + share * gap, other.mean)
        return type(self)(weight, mean, self.squares + other.squares + self.weight * share * gap * gap)

    def __getitem__(self, index: Any) -> Self:
        return type(self)(self.weight[index], self.mean[index], self.squares[index])

    @property
    def deviation(self) -> Floats:
        """The standard deviation, with divisor Σ v."""
        return np.sqrt(self.squares / self.weight)

    def total(self) -> Self:
        """Given one row for each fold, the moments of all folds together."""
        return reduce(add, (self[k] for k in range(len(self.mean))))

    def leaving_out(self, left_out: Any) -> Self:
        """Given one row for each fold, one row for all but each fold named; −1 leaves none out."""
        kept = np.arange(len(self.mean))[:, None] != left_out
        masked = (
            type(self)(np.outer(mask, weight), np.outer(np.ones(len(mask)), mean), np.outer(mask, squares))
            for mask, weight, mean, squares in zip(kept, self.weight, self.mean, self.squares, strict=True)
        )
        return reduce(add, masked)
