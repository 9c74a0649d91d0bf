"""Standardising. Solvers work on z = (x − centre) / scale, and the penalty is restated for z."""

from collections.abc import Callable
from typing import TYPE_CHECKING, Self, TypeVar

import numpy as np
from msgspec import Struct

from costfit.errors import CostfitError
from costfit.solvers.design.plain import PlainClassRows, PlainRows
from costfit.solvers.design.plain_cox import PlainCoxRows
from costfit.solvers.design.sums import ColumnScaler, Moments
from costfit.solvers.penalties import PROHIBITIVE, Penalty
from costfit.solvers.problem import Problem, ProblemForm
from costfit.support.arrays import Floats, Ints, Mask

if TYPE_CHECKING:
    from costfit.solvers.design.in_memory import LocalRows

Kind = TypeVar("Kind")


class PenaltyFamily(Struct, frozen=True):
    """The penalty on the coefficients of z at any strength, for one fit or with a row for each of several."""

    unit: Penalty
    constant: Mask
    """Columns that do not vary over a fit's training rows. Their coefficients are held at 0."""

    @classmethod
    def of(cls, settings: ProblemForm, columns: Moments, scale: Floats) -> Self:
        """From the moments of each fit's own training rows."""
        ratio, factor = settings.l1_ratio, settings.penalty_factor
        with np.errstate(over="ignore"):
            size = np.minimum(np.where(settings.standardize, columns.deviation, 1) / scale, 1e140)
        return cls(Penalty(ratio * factor * size, (1 - ratio) * factor * size**2), columns.squares == 0)

    def with_intercept(self) -> Self:
        """The same, with an unpenalised intercept as the first coefficient."""
        l1, l2 = (np.insert(part, 0, 0, axis=-1) for part in (self.unit.l1, self.unit.l2))
        return type(self)(Penalty(l1, l2), np.insert(self.constant, 0, False, axis=-1))

    def at(self, strength: float) -> Penalty:
        with np.errstate(over="ignore"):
            l1 = np.minimum(strength * self.unit.l1, PROHIBITIVE)
            l2 = np.minimum(strength * self.unit.l2, PROHIBITIVE)
        l1[self.constant] = PROHIBITIVE
        return Penalty(l1, l2)


class Scaling(ColumnScaler, frozen=True):
    """A problem's v-weighted means and standard deviations; the scale of a constant column is 1."""

    share: Floats
    """Each row's v / Σv."""
    penalties: PenaltyFamily

    @classmethod
    def of(cls, problem: Problem) -> Self:
        """Measure the columns over the rows that carry weight."""
        v = problem.loss.row_weights(problem.y, problem.weights)
        columns = check_spread(rows_of(problem).moments())[0, :-1]
        scale = np.where(columns.squares > 0, columns.deviation, 1)
        return cls(columns.mean, scale, v / v.sum(), PenaltyFamily.of(problem.settings, columns, scale))

    @property
    def constant(self) -> Mask:
        return self.penalties.constant


def rows_of(problem: Problem, fold: Ints | None = None) -> "PlainRows | LocalRows":
    """The problem's rows, in folds 0, 1, … or all in one. Their number decides which kind."""
    fold = np.zeros(len(problem.y), np.int32) if fold is None else fold
    if problem.is_small:
        return _as_rows(problem, fold, 0, PlainRows, PlainClassRows, PlainCoxRows)
    return compiled_rows(problem, fold)


def compiled_rows(problem: Problem, fold: Ints, fold_count: int = 0) -> "LocalRows":
    """The rows for kernels, which are imported here. `fold_count` allows for folds with no row."""
    from costfit.solvers.design.class_sums import ClassRows
    from costfit.solvers.design.cox_rows import CoxRows
    from costfit.solvers.design.in_memory import LocalRows

    return _as_rows(problem, fold, fold_count, LocalRows, ClassRows, CoxRows)


def _as_rows(problem: Problem, fold: Ints, fold_count: int, *kinds: Callable[..., Kind]) -> Kind:
    """`kinds` are for a single score, for classes and for the partial likelihood."""
    loss, v = problem.loss, problem.loss.row_weights(problem.y, problem.weights)
    kind = kinds[2 if loss.couples_rows else 1 if loss.scores_each_class else 0]
    return kind(problem.X, problem.y, v, loss, fold, fold_count or int(fold.max()) + 1, problem.offset)


def check_spread(moments: Moments) -> Moments:
    """Refuse numbers whose squares no float can hold."""
    too_large = np.flatnonzero(~(moments.squares / np.maximum(moments.weight, 1e-300) < 1e240).all(axis=0))
    if len(too_large):
        name = "The target" if too_large[0] == moments.mean.shape[1] - 1 else f"Column {too_large[0]} of X"
        raise CostfitError(
            f"{name} spreads over more than 1e120, too far to compute with. Use a larger unit."
        )
    return moments
