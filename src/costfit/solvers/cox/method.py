"""The Cox loss at one penalty, and along a cross-validated path."""

from dataclasses import dataclass, replace
from typing import Self

import numpy as np

from costfit.solvers.cox.rows import CoxRows
from costfit.solvers.design.sums import Curvature
from costfit.solvers.path.curvature import CurvatureModel
from costfit.solvers.path.fits import Fits, FitState
from costfit.solvers.path.newton import EXACT, ProximalNewton
from costfit.solvers.penalties import Penalty
from costfit.solvers.problem import Problem
from costfit.solvers.results import PathPoint, Solution
from costfit.support.arrays import Floats, Ints
from costfit.support.threads import workers


@dataclass(frozen=True)
class CoxFits(Fits):
    """The intercept keeps its place among the coefficients, but has no slope and stays at 0."""

    rows: CoxRows
    floor: Floats
    """A bound below each fit's loss. Tolerances are relative, so the search sees the excess over it."""

    @classmethod
    def over(cls, problem: Problem, fold: Ints | None = None) -> Self:
        """The fit on all rows, after one for each fold if folds are given."""
        rows = CoxRows(problem, np.zeros(len(problem.y), np.int32) if fold is None else fold)
        plain = Fits.of(rows, problem.settings, cross_validate=fold is not None)
        # A row is at risk at its own event. Efron's method takes at most 1 off the loss of a tied one.
        least = rows.v * rows.y * (np.log(np.where(rows.v > 0, rows.v, 1)) - rows.tied)
        return cls(**vars(plain), floor=plain.means(np.bincount(rows.fold, least).astype(float)))

    @property
    def curvature_scale(self) -> float:
        return 1.0

    @property
    def has_single_precision(self) -> bool:
        return False

    def at(self, coefs: Floats, single: bool = False) -> FitState:
        state = super().at(coefs)
        return replace(state, loss=state.loss - self.floor)

    def at_mean(self) -> FitState:
        return self.at(np.zeros_like(self.variance))

    def point(self, coefs: Floats, training_loss: float, held_out: Floats, converged: bool) -> PathPoint:
        point = super().point(coefs, training_loss + self.floor[-1], held_out, converged)
        return point._replace(intercepts=np.zeros(len(coefs)))


class _CoxCurvature(CurvatureModel):
    _fits: CoxFits

    def _measure(self, point: FitState, fit: int) -> Curvature:
        """The rows that a fit leaves out are not at risk in it."""
        fits = self._fits
        return fits.rows.curvature(fits.scaler, point.coefs[fit], self._core, fits.left_out[fit])


class CoxNewton(ProximalNewton):
    def _new_model(self, penalty: Penalty) -> CurvatureModel:
        return _CoxCurvature(self.fits, self.here, penalty, self._largest_core)


def minimise_cox(problem: Problem, penalty: float) -> Solution:
    """Solve at one penalty."""
    with workers():
        fits = CoxFits.over(problem)
        solution = CoxNewton(fits, fits.at_mean(), EXACT).solution(penalty)
    return replace(solution, trace=solution.trace + fits.floor[-1])
