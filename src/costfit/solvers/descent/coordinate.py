"""Cyclic coordinate descent with soft thresholding (Friedman, Hastie and Tibshirani, 2010).

A step is one sweep over all coefficients, on the loss's quadratic approximation at the start of the sweep.
Correlated columns slow it down, so every few sweeps it tries Anderson extrapolation (Bertrand and Massias,
2021).
"""

from dataclasses import dataclass

import numpy as np
import scipy.sparse as sp

from costfit.errors import CostfitError
from costfit.solvers.descent.stopping import StoppingRules
from costfit.solvers.design.stored import CompactSparse
from costfit.solvers.kernels.sweep import sweep
from costfit.solvers.problem import Problem
from costfit.solvers.results import TOLERANCE, Solution
from costfit.solvers.scaling import Scaling
from costfit.solvers.user_loss import slope_unit, wrap_user_loss
from costfit.support.arrays import Floats
from costfit.support.spelling import constructor_suggests_keywords

_MAX_SWEEPS = 20_000  # where the caller sets no number of steps
_TARGET_VIOLATION = 1e-10  # the violation at which sweeps end
_ANDERSON_SWEEPS = 8  # extrapolated from at once; many more would make their steps nearly collinear
_MOST_DAMPING = 1e15  # times the typical curvature, where no bound is known; a shorter step is rounding


@constructor_suggests_keywords
@dataclass(frozen=True, kw_only=True)
class CoordinateDescent(StoppingRules):
    """Cyclic coordinate descent on any smooth loss (Friedman, Hastie and Tibshirani, 2010).

    It starts from the best constant, and a step is one sweep of soft thresholds over the coefficients.

    Parameters
    ----------
    steps, cost_below, improvement_below : optional
        Stop after this many steps, or once the objective, or its change in a step, is below this.

    Examples
    --------
    >>> import costfit
    >>> costfit.solve([[0], [1], [2]], [1, 3, 5], solver=CoordinateDescent()).coef.round(3)
    array([2.])
    """

    def minimise(self, problem: Problem, penalty: float) -> Solution:
        if not problem.loss.smooth:
            raise CostfitError(
                f"Coordinate descent cannot minimise the {type(problem.loss).__name__} loss: it stalls at "
                "the kinks. Leave the choice of solver to costfit, or use the Huber loss."
            )
        search = _Sweeps(wrap_user_loss(problem, needs_bound=True), penalty)
        trace: list[float] = []
        stopped = None
        while not stopped:
            search.step()
            trace.append(search.objective)
            violation = search.violation()
            stopped = "optimal" if violation <= _TARGET_VIOLATION else self.reason(trace)
            if self.steps is None and len(trace) == _MAX_SWEEPS:
                stopped = stopped or "steps"
        return Solution(*search.original(), np.array(trace), violation <= TOLERANCE, stopped, violation)


class _Sweeps:
    """The state of a search, on scaled columns. Dense ones are centred; sparse ones keep their zeros."""

    def __init__(self, problem: Problem, strength: float) -> None:
        scaling, X = Scaling.of(problem), problem.X
        self._loss, self._y, self._share, self._scale = problem.loss, problem.y, scaling.share, scaling.scale
        compact, split = CompactSparse.of(X.sparse, scaling.share), X.dense.shape[1]
        self._origin = np.append(scaling.centre[:split], compact.shift)
        self._means = (scaling.centre - self._origin) / scaling.scale
        blocks = [
            sp.csc_array(X.dense - self._origin[:split]),
            compact.slice(slice(0, len(problem.y))).tocsc(),
        ]
        self._X = sp.hstack(blocks, format="csc")
        self._X.data /= np.repeat(scaling.scale, np.diff(self._X.indptr))
        self._columns = self._X.indptr.astype(np.uint64), self._X.indices.astype(np.uint32), self._X.data
        self._penalty = scaling.penalties.with_intercept().at(strength)
        self._offset = problem.row_offsets
        self.coef = np.append(
            self._loss.best_intercept(self._y, self._share, problem.offset), np.zeros(X.shape[1])
        )
        self._score, self.objective = self._evaluate(self.coef)
        self._unit = slope_unit(self._loss, self._y, self._share, self._score)
        self._least_curvature = 1e-6  # as a share of the largest
        self._recent: list[Floats] = []

    def step(self) -> None:
        """One sweep. If it overshoots, assume more curvature: with the largest, no sweep can overshoot."""
        loss, y = self._loss, self._y
        most = 1 if loss.built_in else _MOST_DAMPING
        while True:
            h = np.maximum(loss.curvature(y, self._score), self._least_curvature * loss.max_curvature)
            coef, weighted = self.coef.copy(), self._share * loss.slope(y, self._score)
            sweep(*self._columns, weighted, self._share * h, self._penalty.l1, self._penalty.l2, coef)
            if self._accept(coef, slack=1e-14) or self._least_curvature >= most:
                break
            self._least_curvature = min(max(4 * self._least_curvature, 1e-6), most)
        self._least_curvature = max(self._least_curvature / 2, 1e-15)
        self._recent.append(self.coef)
        if len(self._recent) > _ANDERSON_SWEEPS:
            self._accept(_extrapolate(np.array(self._recent)))
            self._recent = []

    def violation(self) -> float:
        weighted = self._share * self._loss.slope(self._y, self._score)
        gradient = np.append(weighted.sum(), weighted @ self._X - weighted.sum() * self._means)
        return float(self._penalty.breach(self.coef, gradient).max() / self._unit)

    def original(self) -> tuple[float, Floats]:
        coef = self.coef[1:] / self._scale
        return float(self.coef[0] - coef @ self._origin), coef

    def _evaluate(self, coef: Floats) -> tuple[Floats, float]:
        score = coef[0] + self._X @ coef[1:] + self._offset
        return score, float(self._share @ self._loss.value(self._y, score) + self._penalty.value(coef))

    def _accept(self, coef: Floats, slack: float = 0.0) -> bool:
        score, objective = self._evaluate(coef)
        if better := objective <= self.objective + slack * abs(self.objective):
            self.coef, self._score, self.objective = coef, score, objective
        return better


def _extrapolate(points: Floats) -> Floats:
    """Anderson extrapolation: the affine combination of the points whose combined step is shortest."""
    steps = np.diff(points, axis=0)
    weights = np.linalg.lstsq(np.diff(steps, axis=0).T, steps[-1], rcond=1e-10)[0]
    return np.where(points[-1] == 0, 0, points[-1] - weights @ steps[1:])
