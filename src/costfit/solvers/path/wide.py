"""The lasso and elastic net where columns outnumber rows: screen, solve, check.

Few columns are ever in use, and each fit uses different ones. So each keeps a working set of its own:
its columns in use, and those whose gradient, extrapolated along the path, is about to beat the penalty.
One product with X then checks the optimality conditions of every column in every fit, and any column
that breaks them joins its set for another round. Screening can cost a round, never accuracy.
"""

import math

import numpy as np

from costfit.solvers.design.columns import Columns
from costfit.solvers.design.in_memory import LocalRows
from costfit.solvers.path.fits import Fits, FitState
from costfit.solvers.path.lockstep import Lockstep, gradient_noise
from costfit.solvers.path.working_set import WorkingSet
from costfit.solvers.penalties import Penalty
from costfit.solvers.results import Stop
from costfit.support.arrays import Floats, Ints, Mask
from costfit.support.threads import spread

_NEAR = 0.96  # of its L1 weight: a column whose gradient is expected to reach this joins the set
_LARGEST_FALL = 0.5  # between penalties; from further away, far too many columns seem about to enter
_LEAST_ADMITTED = 100
_CELLS = 100_000_000  # that all working sets may hold


class Wide:
    """Follows a path from `start`, the fits with no columns."""

    def __init__(self, rows: LocalRows, fits: Fits, start: FitState, tolerance: float) -> None:
        self._rows, self._fits, self._noise = rows, fits, gradient_noise(fits, start)
        shares = fits.shares(rows.v, rows.fold)
        self._columns = Columns(rows, fits.frame)
        self._sets = [
            WorkingSet(rows.y, share, fits.loss, intercept, tolerance)
            for share, intercept in zip(shares, start.coefs[:, 0], strict=True)
        ]
        l1 = fits.shape.unit.l1
        self._strength = float((np.abs(start.gradient) / np.where(l1 > 0, l1, np.inf)).max())
        self._gradient, self._trend = start.gradient, np.zeros_like(start.gradient)
        self._lockstep, self._outgrown = Lockstep(fits, start, tolerance), False

    def solve(self, strength: float) -> Stop:
        """Move every fit to the optimum at this penalty."""
        settled = self._approach(strength)
        if self._outgrown:
            return self._lockstep.solve(strength)
        scores = np.array([own.score for own in self._sets])
        return self._fits.stop_from_scores(self._rows, self._coefs(), scores, settled)

    def _hand_over(self) -> None:
        """Let the general method go on from here."""
        if not self._outgrown:
            self._lockstep.here = self._fits.at(self._coefs())
            self._sets, self._outgrown = [], True

    def _approach(self, strength: float) -> bool:
        """Solve at this penalty, by way of others if it is far below the last."""
        fall = max(strength / self._strength, 1e-12) if self._strength else 1
        for _ in range(math.ceil(math.log(min(fall, 1), _LARGEST_FALL)) - 1):
            self._settle(self._strength * _LARGEST_FALL)
        return self._settle(strength)

    def _settle(self, strength: float) -> bool:
        if strength == 0:
            self._hand_over()
        penalty = self._fits.shape.at(strength)
        before, fall = self._gradient, max(self._strength - strength, 0)
        self._gradient = before + fall * self._trend
        settled, pending = np.ones(len(self._sets), bool), list(range(len(self._sets)))
        while pending and not self._outgrown:
            settled[pending] = spread(lambda fit: self._solve_one(fit, penalty), pending)
            pulls = np.array([self._sets[fit].pull() for fit in pending])
            self._gradient[pending] = self._columns.gradients(pulls)
            pending = [fit for fit in pending if self._has_outsiders(fit, penalty)]
            if self._too_large():
                self._hand_over()
        if fall:
            self._trend, self._strength = (self._gradient - before) / fall, strength
        return bool(settled.all())

    def _solve_one(self, fit: int, penalty: Penalty) -> bool:
        own, l1 = self._sets[fit], penalty.l1[fit]
        with np.errstate(divide="ignore", over="ignore"):
            nearness = (np.abs(self._gradient[fit]) + 1e-300) / (_NEAR * l1)
        newcomers = _outside(own, nearness >= 1)
        most = max(_LEAST_ADMITTED, np.count_nonzero(own.coef) // 2)
        newcomers = newcomers[np.argsort(-nearness[newcomers], kind="stable")[:most]]
        if len(newcomers):
            own.admit(newcomers, self._columns.take(newcomers), nearness)
        return own.solve(Penalty(l1, penalty.l2[fit]), self._noise)

    def _has_outsiders(self, fit: int, penalty: Penalty) -> bool:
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
