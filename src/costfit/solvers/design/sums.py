"""All that the methods for tall tables ask of the rows: a few kinds of sum.

Every answer can be pickled, and the answers of two sets of rows add up with `+` to the answer of both.
So the rows may be split over the machines of a cluster.

Coefficients here belong to the columns z = (x − centre) / scale of a `ColumnScaler`, behind a first column of
ones whose coefficient is the intercept.
"""

from collections.abc import Iterable, Iterator
from functools import reduce
from itertools import accumulate
from operator import add
from typing import Any, Protocol, Self

import numpy as np
from msgspec import Struct
from msgspec.structs import astuple

from costfit.support.arrays import Floats, Ints


class Moments(Struct, frozen=True):
    """For each column of some rows: Σ v, the mean, and Σ v·(x − mean)². The arrays have one shape.

    They add up without losing digits. The squares of a constant column are exactly 0, however its rows
    were split and added.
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
        folds = [self[k] for k in range(len(self.mean))]
        nothing = type(self)(*np.zeros((3, *self.mean.shape[1:])))
        before = list(accumulate(folds, initial=nothing))
        after = list(accumulate(reversed(folds), initial=nothing))
        rows = [before[-1] if k < 0 else before[k] + after[len(folds) - 1 - k] for k in left_out]
        return type(self)(
            *map(np.array, zip(*((row.weight, row.mean, row.squares) for row in rows), strict=True))
        )


class ColumnScaler(Struct, frozen=True):
    """Each column's centre and scale. On (x − centre) / scale, large values lose no digits."""

    centre: Floats
    scale: Floats

    def original(self, intercept: Floats | float, coef: Floats) -> tuple[Floats, Floats]:
        """The intercept and coefficients for the columns as they were given."""
        coef = coef / self.scale
        return intercept - coef @ self.centre, coef

    def standardised(self, intercept: float, coef: Floats) -> Floats:
        """The reverse of `original`, with the intercept first: a vector, or a row for each class."""
        return np.insert(coef * self.scale, 0, intercept + coef @ self.centre, axis=-1)


class _Summable(Struct, frozen=True):
    def __add__(self, other: Self) -> Self:
        return type(self)(*map(add, astuple(self), astuple(other)))


class Sums(_Summable, frozen=True):
    """For each of several fits, at its coefficients."""

    training: Floats
    """Σ v·loss over the rows that the fit trains on."""
    held_out: Floats
    """Σ v·loss over the fold that it leaves out."""
    squared_slopes: Floats
    """Σ v·slope² over its training rows."""
    gradient: Floats
    """Σ v·slope·z over its training rows."""


class Curvature(_Summable, frozen=True):
    """For each fold's own rows, with h = v times the loss's second derivative."""

    matrix: Floats
    """Σ h·z·zᵀ over the columns that were asked for."""
    diagonal: Floats
    """Σ h·z² for every column."""

    @classmethod
    def stacked(cls, parts: Iterable[Self]) -> Self:
        """Several, along a new first axis."""
        matrices, diagonals = zip(*((part.matrix, part.diagonal) for part in parts), strict=True)
        return cls(np.array(matrices), np.array(diagonals))


def pair_weights(v: Floats, risks: Floats, pairs: Ints) -> Iterator[Floats]:
    """With risks p, the pair of classes (k, l) has h = v·pₖ·pₗ, and the pair (k, k) has v·pₖ·(1 − pₖ)."""
    for one, other in pairs:
        yield v * risks[one] * (1 - risks[one] if one == other else risks[other])


class LogTotals(Struct, frozen=True):
    """For each fold's own rows, the `log_totals` of a deviance."""

    observed: Floats
    expected: Floats

    def __add__(self, other: Self) -> Self:
        return type(self)(*map(np.logaddexp, astuple(self), astuple(other)))

    def best_intercepts(self, left_out: Ints) -> Floats:
        """For all but each fold named; −inf where y is 0 throughout."""
        kept = np.arange(len(self.observed)) != left_out[:, None]
        observed, expected = (
            np.logaddexp.reduce(np.where(kept, each, -np.inf), axis=1) for each in astuple(self)
        )
        return observed - expected


class Rows(Protocol):
    """Rows with a target, a weight v, an offset and a fold. Each call is one pass over them."""

    cells: int
    """Roughly how many numbers a pass reads: methods compare their other costs with it."""

    def moments(self) -> Moments:
        """One row for each fold; the columns of X, then the target."""

    def log_totals(self) -> LogTotals:
        """Asked only under a deviance, whose null model they give."""

    def sums(self, scaler: ColumnScaler, coefs: Floats, left_out: Ints, single: bool = False) -> Sums:
        """For one fit in each row of `coefs`. `left_out` names the fold that each leaves out, or is −1.

        `single` allows single precision: about twice the speed, for seven digits.
        """

    def curvature(self, scaler: ColumnScaler, coef: Floats, core: Ints) -> Curvature:
        """At the scores of one fit. `core` lists the matrix's columns in rising order, from 0, the ones."""
