"""The lasso and elastic net where columns outnumber rows: screen, solve, check.

Few columns are ever in use, and each fit uses different ones. So each keeps a working set of its own:
its columns in use, and those whose gradient, extrapolated along the path, is about to exceed the penalty
(like the strong rules of Tibshirani and others, 2012).
One product with X then checks the optimality conditions of every column in every fit, and any column
that breaks them joins its set for another round. Screening can cost a round, never accuracy.
"""

import math

import numpy as np

from costfit.solvers.design.in_memory import Columns, LocalRows
from costfit.solvers.path.fits import Fits, FitState
from costfit.solvers.path.newton import ProximalNewton, gradient_noise
from costfit.solvers.path.quadratic import JITTER, QuadraticModels
from costfit.solvers.penalties import PROHIBITIVE, Penalty
from costfit.solvers.results import PathPoint
from costfit.support.arrays import Floats, Ints, Mask
from costfit.support.threads import spread

_NEAR = 0.96  # of its L1 weight: a column whose gradient is expected to reach this joins the set
_LARGEST_FALL = 0.5  # between penalties; from further away, far too many columns seem about to enter
_LEAST_ADMITTED = 100  # columns that may join in one round, or half the number in use if that is more
_CELLS = 100_000_000  # that all working sets may hold: 800 MB
_MAX_STEPS = 500  # a safeguard against steps that stall
_LEAST_CURVATURE = 1e-12  # as a share of the loss's scale of curvature
_SLOW = 0.02  # recompute the Hessian when the Newton decrement is above this share of the last one


class WorkingSet:
    """One fit, solved exactly on the few columns that it may need. Their products are kept along the path.

    Columns lie in slots. Slot 0 is the intercept; an empty slot holds column −1 and a coefficient of 0.
    """

    def __init__(
        self, rows: LocalRows, share: Floats, curvature_scale: float, intercept: float, tolerance: float
    ) -> None:
        self._y, self._offset, self._share, self._loss = rows.y, rows.offset, share, rows.loss
        self._curvature_scale, self._tolerance = curvature_scale, tolerance
        self.columns, self.coef = np.zeros(1, np.int64), np.array([intercept])
        self._cells = np.ones((1, len(share)))  # a row for each slot
        self.score = np.full(len(share), intercept)  # less the offset
        self._model = QuadraticModels(np.zeros((1, 1, 1)))
        self._measure(_LEAST_CURVATURE)

    def admit(self, columns: Ints, cells: Floats, nearness: Floats) -> None:
        """Add these columns. They take empty slots, then those of idle columns far from entering."""
        idle = np.flatnonzero((self.columns < 0) | ((self.coef == 0) & (nearness[self.columns] < 1)))
        idle = idle[np.argsort(np.where(self.columns[idle] < 0, -1, nearness[self.columns[idle]]))]
        if len(idle) < len(columns):
            idle = np.append(idle, self._grow(len(columns) - len(idle) + 32 + len(self.columns) // 8))
        slots = idle[: len(columns)]
        self.columns[slots], self._cells[slots] = columns, cells
        products = (cells * self._h) @ self._cells.T
        products[np.arange(len(slots)), slots] *= 1 + JITTER
        self._model.replace_columns(0, slots, products)

    def solve(self, penalty: Penalty, floor: float) -> bool:
        """Proximal Newton steps on these columns. Says whether they converged, to within `floor` at least."""
        l1 = np.where(self.columns < 0, PROHIBITIVE, penalty.l1[self.columns])
        penalty, last = Penalty(l1, penalty.l2[self.columns]), np.inf
        objective = self._objective(self.coef, self.score, penalty)
        for _ in range(_MAX_STEPS):
            gradient = self._cells @ self.weighted_slope()
            steepest = penalty.steepest(self.coef, gradient)
            if np.abs(steepest).max() <= floor:
                return True
            target = self._model.minimise(
                self.coef[None], gradient[None], Penalty(l1[None], penalty.l2[None])
            )
            step = target[0] - self.coef
            decrement = -steepest @ step
            length, objective = self._move(step, penalty, objective)
            if decrement <= self._tolerance * objective:
                return True
            if length < 1 or decrement > _SLOW * last:
                self._measure(
                    min(self._least * 100, 1) if length < 0.2 else max(self._least / 10, _LEAST_CURVATURE)
                )
            last = decrement
        return False

    def weighted_slope(self) -> Floats:
        """Each row's part in the gradient."""
        return self._share * self._loss.slope(self._y, self.score + self._offset)

    def _move(self, step: Floats, penalty: Penalty, before: float) -> tuple[float, float]:
        """Halve the step until the objective does not rise. Returns its length and the new objective."""
        change = step @ self._cells
        for length in 0.5 ** np.arange(60):
            coef, score = self.coef + length * step, self.score + length * change
            if (after := self._objective(coef, score, penalty)) <= before * (1 + 1e-13):
                self.coef, self.score = coef, score
                return length, after
        return 0, before

    def _objective(self, coef: Floats, score: Floats, penalty: Penalty) -> float:
        return float(self._share @ self._loss.value(self._y, score + self._offset) + penalty.value(coef))

    def _measure(self, least: float) -> None:
        self._least = least
        curvature = np.maximum(
            self._loss.curvature(self._y, self.score + self._offset), least * self._curvature_scale
        )
        self._h = self._share * curvature
        weighted = self._cells * np.sqrt(self._h)
        np.matmul(weighted, weighted.T, out=self._model.matrices[0])
        self._model.set_diagonal(0, self._model.matrices[0].diagonal() * (1 + JITTER))

    def _grow(self, count: int) -> Ints:
        """Add empty slots, and say where they are."""
        self.columns = np.append(self.columns, np.full(count, -1))
        self.coef = np.append(self.coef, np.zeros(count))
        self._cells = np.vstack([self._cells, np.zeros((count, len(self._y)))])
        self._model = self._model.padded(count)
        return np.arange(len(self.columns) - count, len(self.columns))


class WideLasso:
    """Follows a path from `start`, the fits with no columns."""

    def __init__(self, rows: LocalRows, fits: Fits, start: FitState, tolerance: float) -> None:
        self._rows, self._fits, self._noise = rows, fits, gradient_noise(fits, start)
        shares = fits.shares(rows.v, rows.fold)
        self._columns = Columns(rows, fits.scaler)
        self._sets = [
            WorkingSet(rows, share, fits.curvature_scale, intercept, tolerance)
            for share, intercept in zip(shares, start.coefs[:, 0], strict=True)
        ]
        l1 = fits.penalties.unit.l1
        self._strength = float((np.abs(start.gradient) / np.where(l1 > 0, l1, np.inf)).max())
        self._gradient, self._trend = start.gradient, np.zeros_like(start.gradient)
        self._newton, self._outgrown = ProximalNewton(fits, start, tolerance), False

    def solve(self, strength: float) -> PathPoint:
        settled = self._approach(strength)
        if self._outgrown:
            return self._newton.solve(strength)
        scores = np.array([own.score for own in self._sets])
        return self._fits.point_from_scores(self._rows, self._coefs(), scores, settled)

    def _switch_to_newton(self) -> None:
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
            violators = np.abs(self._gradient) > penalty.l1 + self._noise
            pending = [fit for fit in pending if len(_outside(self._sets[fit], violators[fit]))]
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
