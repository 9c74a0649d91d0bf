"""All that the methods for tall tables ask of the rows: three kinds of sum.

Every answer can be pickled, and the answers of two sets of rows add up with `+` to the answer of both.
So the rows may be split over the machines of a cluster.

Coefficients here belong to the columns z = (x − centre) / scale of a `ColumnScaler`, behind a first column of
ones whose coefficient is the intercept.
"""

from dataclasses import dataclass
from typing import Protocol, Self

import numpy as np

from costfit.solvers.design.moments import Moments
from costfit.support.arrays import Floats, Ints


@dataclass(frozen=True)
class ColumnScaler:
    """Each column's centre and scale. On (x − centre) / scale, large values lose no digits."""

    centre: Floats
    scale: Floats

    def original(self, intercept: Floats | float, coef: Floats) -> tuple[Floats, Floats]:
        """The intercept and coefficients for the columns as they were given."""
        coef = coef / self.scale
        return intercept - coef @ self.centre, coef

    def standardised(self, intercept: float, coef: Floats) -> Floats:
        """The reverse of `original`, as one vector."""
        return np.append(intercept + coef @ self.centre, coef * self.scale)


@dataclass(frozen=True)
class Sums:
    """For each of several fits, at its coefficients."""

    training: Floats
    """Σ v·loss over the rows that the fit trains on."""
    held_out: Floats
    """Σ v·loss over the fold that it leaves out."""
    squared_slopes: Floats
    """Σ v·slope² over its training rows."""
    gradient: Floats
    """Σ v·slope·z over its training rows."""

    def __add__(self, other: Self) -> Self:
        return type(self)(
            self.training + other.training,
            self.held_out + other.held_out,
            self.squared_slopes + other.squared_slopes,
            self.gradient + other.gradient,
        )


@dataclass(frozen=True)
class Curvature:
    """For each fold's own rows, with h = v times the loss's second derivative."""

    matrix: Floats
    """Σ h·z·zᵀ over the columns that were asked for."""
    diagonal: Floats
    """Σ h·z² for every column."""

    def __add__(self, other: Self) -> Self:
        return type(self)(self.matrix + other.matrix, self.diagonal + other.diagonal)


class Rows(Protocol):
    """Rows with a target, a weight v and a fold. Each call is one pass over them."""

    cells: int
    """Roughly how many numbers a pass reads: methods compare their other costs with it."""

    def moments(self) -> Moments:
        """One row for each fold; the columns of X, then the target."""
        ...

    def sums(self, scaler: ColumnScaler, coefs: Floats, left_out: Ints) -> Sums:
        """For one fit in each row of `coefs`. `left_out` names the fold that each leaves out, or is −1."""
        ...

    def curvature(self, scaler: ColumnScaler, coef: Floats, core: Ints) -> Curvature:
        """At the scores of one fit. `core` lists the matrix's columns in rising order, from 0, the ones."""
        ...
