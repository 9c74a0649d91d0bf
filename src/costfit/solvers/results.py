"""What solvers return. Coefficients are in the units of the columns as they were given."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import NamedTuple

from msgspec import Struct

from costfit.support.arrays import Floats

TOLERANCE = 1e-6
"""A violation at or below this counts as converged."""


@dataclass(frozen=True)
class Solution:
    """The answer at one penalty, and how the search for it went."""

    intercept: float
    """For the multinomial loss, an array with one for each class, and `coef` has a row for each."""
    coef: Floats
    trace: Floats
    """The objective after each step."""
    converged: bool
    """Whether the optimality conditions hold."""
    stopped: str
    """Why the search ended: "optimal", "steps", "cost" or "improvement"."""
    violation: float
    """The largest breach of the optimality conditions, relative to the problem's scale."""


@dataclass(frozen=True)
class CVPath:
    """Fits along falling penalties, one row for each, and their loss on held-out rows."""

    penalties: Floats
    intercepts: Floats
    coefs: Floats
    cv_loss: Floats
    """The weighted mean loss on held-out rows."""
    cv_error: Floats
    """The standard error of `cv_loss` over the folds."""
    training_loss: Floats
    """The weighted mean loss, without the penalty, of the fit on all rows."""
    converged: bool
    """Whether the optimality conditions hold at every penalty in every fold."""


class PathPoint(NamedTuple):
    """One penalty of a path: a fit for each fold left out, and last the fit on all rows."""

    intercepts: Floats
    coefs: Floats
    training_loss: float
    """The weighted mean loss of the last fit."""
    held_out: Floats
    """For each fold, Σ v·loss under the fit that left it out."""
    converged: bool


class Search(Struct, frozen=True):
    """A cross-validated path, with the folds' own fits."""

    path: CVPath
    points: Sequence[PathPoint]

    def refits(self, index: int) -> tuple[Floats, Floats]:
        """Each fold's intercept and coefficients at one of the penalties. Fold k's never saw fold k."""
        return self.points[index].intercepts[:-1], self.points[index].coefs[:-1]
