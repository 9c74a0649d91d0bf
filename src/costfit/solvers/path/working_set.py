"""One fit, solved exactly on the few columns that it may need. Their products are kept along the path."""

import numpy as np

from costfit.losses import Loss
from costfit.solvers.path.quadratic import JITTER, QuadraticModels
from costfit.solvers.penalties import PROHIBITIVE, Penalty
from costfit.support.arrays import Floats, Ints

_MAX_STEPS = 500  # a safeguard against steps that stall
_LEAST_CURVATURE = 1e-12  # as a share of the largest
_SLOW = 0.02  # recompute the Hessian when the Newton decrement is above this share of the last one


class WorkingSet:
    """Columns in slots. Slot 0 is the intercept; an empty slot holds column −1 and a coefficient of 0."""

    def __init__(self, y: Floats, share: Floats, loss: Loss, intercept: float, tolerance: float) -> None:
        self._y, self._share, self._loss, self._tolerance = y, share, loss, tolerance
        self.columns, self.coef = np.zeros(1, np.int64), np.array([intercept])
        self._cells = np.ones((1, len(y)))  # a row for each slot
        self.score = np.full(len(y), intercept)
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
        return self._share * self._loss.slope(self._y, self.score)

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
        return float(self._share @ self._loss.value(self._y, score) + penalty.value(coef))

    def _measure(self, least: float) -> None:
        self._least = least
        curvature = np.maximum(self._loss.curvature(self._y, self.score), least * self._loss.max_curvature)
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
