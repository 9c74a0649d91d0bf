"""The lasso and elastic net where columns outnumber rows: screen, solve, check.

Few columns are ever in use, and each fit uses different ones. So each keeps a working set of its own:
its columns in use, and those whose gradient, extrapolated along the path, is about to exceed the penalty
(like the strong rules of Tibshirani and others, 2012).
One product with X then checks the optimality conditions of every column in every fit, and any column
that breaks them joins its set for another round. Screening can cost a round, never accuracy.
"""

import math

import numpy as np

from costfit.solvers.design.columns import Columns
from costfit.solvers.design.in_memory import LocalRows
from costfit.solvers.path.fits import Fits, FitState
from costfit.solvers.path.newton import ProximalNewton, gradient_noise
from costfit.solvers.path.working_set import WorkingSet
from costfit.solvers.penalties import Penalty
from costfit.solvers.results import PathPoint
from costfit.support.arrays import Floats, Ints, Mask
from costfit.support.threads import spread

_NEAR = 0.96  # of its L1 weight: a column whose gradient is expected to reach this joins the set
_LARGEST_FALL = 0.5  # between penalties; from further away, far too many columns seem about to enter
_LEAST_ADMITTED = 100  # columns that may join in one round, or half the number in use if that is more
_CELLS = 100_000_000  # that all working sets may hold: 800 MB


class WideLasso:
    """Follows a path from `start`, the fits with no columns."""

    def __init__(self, rows: LocalRows, fits: Fits, start: FitState, tolerance: float) -> None:
        self._rows, self._fits, self._noise = rows, fits, gradient_noise(fits, start)
        shares = fits.shares(rows.v, rows.fold)
        self._columns = Columns(rows, fits.scaler)
        self._sets = [
            WorkingSet(rows.y, share, fits.loss, intercept, tolerance)
            for share, intercept in zip(shares, start.coefs[:, 0], strict=True)
        ]
        l1 = fits.penalties.unit.l1
        self._strength = float((np.abs(start.gradient) / np.where(l1 > 0, l1, np.inf)).max())
        self._gradient, self._trend = start.gradient, np.zeros_like(start.gradient)
        self._newton, self._outgrown = ProximalNewton(fits, start, tolerance), False

    def solve(self, strength: float) -> PathPoint:
        """Move every fit to the optimum at this penalty."""
        settled = self._approach(strength)
        if self._outgrown:
            return self._newton.solve(strength)
        scores = np.array([own.score for own in self._sets])
        return self._fits.point_from_scores(self._rows, self._coefs(), scores, settled)

    def _switch_to_newton(self) -> None:
        """Continue with proximal Newton on all columns."""
        if not self._outgrown:
            self._newton.here = self._fits.at(self._coefs())
            self._sets, self._outgrown = [], True

    def _approach(self, strength: float) -> bool:
        """Solve at this penalty, by way of others if it is far below the last."""
        fall = max(strength / self._strength, 1e-12) if self._strength else 1
        for _ in range(math.ceil(math.log(min(fall, 1), _LARGEST_FALL)) - 1):
            self._settle(self._strength * _LARGEST_FALL)
        return self._settle(strength)

    def _settle(self, strength: float) -> bool:
        if strength == 0:
            self._switch_to_newton()
        penalty = self._fits.penalties.at(strength)
        before, fall = self._gradient, max(self._strength - strength, 0)
        self._gradient = before + fall * self._trend
        settled, pending = np.ones(len(self._sets), bool), list(range(len(self._sets)))
        while pending and not self._outgrown:
            settled[pending] = spread(lambda fit: self._solve_one(fit, penalty), pending)
            weighted_slopes = np.array([self._sets[fit].weighted_slope() for fit in pending])
            self._gradient[pending] = self._columns.gradients(weighted_slopes)
            pending = [fit for fit in pending if self._has_violators(fit, penalty)]
            if self._too_large():
                self._switch_to_newton()
        if fall:
            self._trend, self._strength = (self._gradient - before) / fall, strength
        return bool(settled.all())

    def _solve_one(self, fit: int, penalty: Penalty) -> bool:
        own, l1 = self._sets[fit], penalty.l1[fit]
        with np.errstate(divide="ignore", over="ignore"):
            nearness = (np.abs(self._gradient[fit]) + 1e-300) / (_NEAR * l1)
        entering = _outside(own, nearness >= 1)
        most = max(_LEAST_ADMITTED, np.count_nonzero(own.coef) // 2)
        entering = entering[np.argsort(-nearness[entering], kind="stable")[:most]]
        if len(entering):
            own.admit(entering, self._columns.take(entering), nearness)
        return own.solve(Penalty(l1, penalty.l2[fit]), self._noise)

    def _has_violators(self, fit: int, penalty: Penalty) -> bool:
        """Whether a column outside the fit's set breaks its optimality condition."""
        return len(_outside(self._sets[fit], np.abs(self._gradient[fit]) > penalty.l1[fit] + self._noise)) > 0

    def _too_large(self) -> bool:
        rows, slots = len(self._rows.y), max(len(own.columns) for own in self._sets)
        return slots > 2 * rows + 500 or len(self._sets) * slots * (rows + 2 * slots) > _CELLS

    def _coefs(self) -> Floats:
        coefs = np.zeros_like(self._gradient)
        for row, own in zip(coefs, self._sets, strict=True):
            row[own.columns[own.columns >= 0]] = own.coef[own.columns >= 0]
        return coefs


def _outside(own: WorkingSet, chosen: Mask) -> Ints:
    chosen[own.columns[own.columns >= 0]] = False
    return np.flatnonzero(chosen)
