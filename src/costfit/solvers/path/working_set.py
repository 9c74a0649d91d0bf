"""One fit to a wide table, solved exactly on the few columns that it may need."""

import numpy as np

from costfit.solvers.design.in_memory import LocalRows
from costfit.solvers.path.quadratic import JITTER, QuadraticModels
from costfit.solvers.penalties import Penalty
from costfit.support.arrays import Floats, Ints

_MAX_STEPS = 500  # a safeguard against steps that stall
_LEAST_CURVATURE = 1e-12  # as a share of the loss's scale of curvature
_SLOW = 0.02  # recompute the Hessian when the Newton decrement is above this share of the last one


class WorkingSet:
    """The columns lie in slots, the intercept in the first. Their products are kept along the path."""

    def __init__(
        self, rows: LocalRows, share: Floats, curvature_scale: float, intercept: float, tolerance: float
    ) -> None:
        self._y, self._offset, self.share, self._loss = rows.y, rows.offset, share, rows.loss
        self._curvature_scale, self._tolerance = curvature_scale, tolerance
        self.columns, self.coef = np.zeros(1, np.int64), np.array([intercept])
        self._room = self._cells = np.ones((1, len(share)))  # a row for each slot
        score = np.full(len(share), intercept)
        self._move_to(self.coef, score, self._mean_loss(score))
        self._model = QuadraticModels(np.zeros((1, 1, 1)))
        self._measure(_LEAST_CURVATURE)

    def admit(self, columns: Ints, cells: Floats, nearness: Floats) -> None:
        """Add these columns, in the slots of idle ones or in new slots.

        `nearness` has a number for each slot. Below 1, a coefficient of 0 is unlikely to move soon.
        """
        idle = np.flatnonzero((self.coef == 0) & (nearness < 1))
        slots = idle[np.argsort(nearness[idle], kind="stable")[: len(columns)]]
        if len(slots) < len(columns):
            slots = np.append(slots, self._grow(len(columns) - len(slots)))
        self.columns[slots], self._cells[slots], self._gradient[slots] = columns, cells, cells @ self.pull
        products = (cells * self._h) @ self._cells.T
        products[np.arange(len(slots)), slots] *= 1 + JITTER
        self._model.replace_columns(0, slots, products)

    def solve(self, penalty: Penalty, floor: float) -> bool:
        """Proximal Newton steps. Says whether they converged, to within `floor` at least."""
        last, objective = np.inf, self.mean_loss + penalty.value(self.coef)
        for _ in range(_MAX_STEPS):
            steepest = penalty.steepest(self.coef, self._gradient)
            if np.abs(steepest).max() <= floor:
                return True
            target = self._model.minimise(
                self.coef[None], self._gradient[None], Penalty(penalty.l1[None], penalty.l2[None])
            )
            step = target[0] - self.coef
            decrement = -steepest @ step
            length, objective = self._search_line(step, penalty, objective)
            if decrement <= self._tolerance * objective:
                return True
            if length < 1 or decrement > _SLOW * last:
                self._measure(
                    min(self._least * 100, 1) if length < 0.2 else max(self._least / 10, _LEAST_CURVATURE)
                )
            last = decrement
        return False

    def _search_line(self, step: Floats, penalty: Penalty, before: Floats) -> tuple[float, Floats]:
        """Halve the step until the objective does not rise. Returns its length and the new objective."""
        change = step @ self._cells
        for halvings in range(60):
            length = 0.5**halvings
            coef, score = self.coef + length * step, self.score + length * change
            loss = self._mean_loss(score)
            if (after := loss + penalty.value(coef)) <= before * (1 + 1e-13):
                self._move_to(coef, score, loss)
                return length, after
        return 0, before

    def _mean_loss(self, score: Floats) -> float:
        return float(self.share @ self._loss.value(self._y, score + self._offset))

    def _move_to(self, coef: Floats, score: Floats, mean_loss: float) -> None:
        """`score` leaves out the offset, and `pull` is each row's part in the gradient."""
        self.coef, self.score, self.mean_loss = coef, score, mean_loss
        self.pull = self.share * self._loss.slope(self._y, score + self._offset)
        self._gradient = self._cells @ self.pull

    def _measure(self, least: float) -> None:
        self._least = least
        curvature = np.maximum(
            self._loss.curvature(self._y, self.score + self._offset), least * self._curvature_scale
        )
        self._h, size = self.share * curvature, len(self.coef)
        weighted = self._cells * np.sqrt(self._h)
        self._model.matrices[0, :size, :size] = weighted @ weighted.T
        self._model.set_diagonal(0, self._model.matrices[0].diagonal() * (1 + JITTER))

    def _grow(self, count: int) -> Ints:
        """Add slots, and say where they are. Room is made for more, so that it is seldom copied."""
        size = len(self.columns)
        self.columns, self.coef, self._gradient = (
            np.append(each, np.zeros(count, each.dtype)) for each in (self.columns, self.coef, self._gradient)
        )
        if size + count > len(self._room):
            self._room = np.empty(((size + count) * 3 // 2 + 32, len(self._y)))
            self._room[:size], self._model = self._cells, self._model.enlarged(size, len(self._room))
        self._cells = self._room[: size + count]
        return np.arange(size, size + count)
