"""Fits to a wide table, each solved exactly on the few columns that it may need.

A fit's columns lie in slots, the intercept in the first, and their products are kept along the path. Arrays
have a row for each fit. Threads run little but kernels, or they would keep waiting for the GIL.

These Newton steps are apart from `proximal`'s, whose fits share their columns and read all of X in a pass.
"""

import numpy as np

from costfit.solvers.design.in_memory import LocalRows
from costfit.solvers.kernels.working_set_products import add_score_change, fill_products, largest_breach
from costfit.solvers.newton.fits import Fits, FitState
from costfit.solvers.newton.quadratic import JITTER, QuadraticModels
from costfit.solvers.penalties import Penalty
from costfit.solvers.scaling import PenaltyFamily
from costfit.support.arrays import Floats, Ints, Mask
from costfit.support.threads import spread

_MAX_STEPS = 500  # a safeguard against steps that stall
_LEAST_CURVATURE = 1e-12  # as a share of the loss's scale of curvature
_SLOW = 0.02  # recompute the Hessian when the Newton decrement is above this share of the last one
_NONE = np.zeros(0, np.int64)


class WorkingSets:
    """`score` lacks the offset. Empty slots name column 0."""

    def __init__(self, rows: LocalRows, fits: Fits, start: FitState, tolerance: float) -> None:
        self._rows, self._fits, self._tolerance = rows, fits, tolerance
        self.share, count = fits.shares(rows.v, rows.fold), len(start.coefs)
        self.columns, self.coef = np.zeros((count, 1), np.int64), start.coefs[:, :1].copy()
        self._l1, self._l2, self._sizes = np.zeros((count, 1)), np.zeros((count, 1)), np.ones(count, np.int64)
        self.score = self.coef + np.zeros(len(rows.y))
        self._loss, self.weighted_slopes = self._mean_loss(self.score), self._weighted_slopes(self.score)
        self._cells = [np.ones((1, len(rows.y))) for _ in range(count)]  # with room for more slots
        self._models = [QuadraticModels(np.zeros((1, 1, 1))) for _ in range(count)]
        self._new, self._h = [_NONE] * count, np.empty_like(self.score)
        self._least, self.settled = np.full(count, _LEAST_CURVATURE), np.ones(count, bool)
        for fit in range(count):
            self._measure(fit)

    def admit(self, fit: int, columns: Ints, cells: Floats, nearness: Floats) -> None:
        """Add these columns, in the slots of idle ones or in new slots.

        `nearness` has a number for each slot. Below 1, a coefficient of 0 is unlikely to move soon.
        """
        size, unit = self._sizes[fit], self._fits.penalties.unit
        idle = np.flatnonzero(
            (self.coef[fit, :size] == 0) & (nearness[:size] < 1) & (self._l1[fit, :size] > 0)
        )
        slots = idle[np.argsort(nearness[idle], kind="stable")[: len(columns)]]
        if len(slots) < len(columns):
            slots = np.append(slots, self._grow(fit, len(columns) - len(slots)))
        self.columns[fit, slots], self._cells[fit][slots] = columns, cells
        self._l1[fit, slots], self._l2[fit, slots] = unit.l1[fit, columns], unit.l2[fit, columns]
        self._new[fit] = np.append(self._new[fit], slots)

    def solve(self, pending: Mask, strength: float, floor: float) -> None:
        """Proximal Newton steps for these fits, until they converge or their gradients are within `floor`."""
        penalty = PenaltyFamily(Penalty(self._l1, self._l2), np.zeros(self.coef.shape, bool)).at(strength)
        objective, last = self._loss + penalty.value(self.coef), np.full(len(pending), np.inf)
        self.settled, pending = self.settled | pending, pending.copy()
        for _ in range(_MAX_STEPS):
            gradient, target, change = self._steps(pending, penalty, floor)
            if not pending.any():
                return
            step = target - self.coef
            decrement = -np.vecdot(penalty.steepest(self.coef, gradient), step)
            length, objective = self._search_line(step, change, penalty, objective)
            pending &= ~(decrement <= self._tolerance * objective)
            stale = np.flatnonzero(pending & ((length < 1) | (decrement > _SLOW * last)))
            changed = self._least * np.where(length < 0.2, 100, 0.1)
            self._least[stale], last = np.clip(changed[stale], _LEAST_CURVATURE, 1), decrement
            spread(self._measure, stale.tolist())
        self.settled &= ~pending

    def _steps(self, pending: Mask, penalty: Penalty, floor: float) -> tuple[Floats, Floats, Floats]:
        """The gradients, the ends of the steps and the scores' changes. Flat fits leave `pending`."""
        gradient, target, change = np.zeros_like(self.coef), self.coef.copy(), np.zeros_like(self.score)

        def step(fit: int) -> None:
            size, model, own = self._sizes[fit], self._model(fit), slice(fit, fit + 1)
            cells, coef, l1, l2 = self._cells[fit][:size], self.coef[fit], penalty.l1[fit], penalty.l2[fit]
            if len(self._new[fit]):
                model.forget(0, self._new[fit])
                fill_products(cells, self._h[fit], self._new[fit], JITTER, model.matrices[0])
                self._new[fit] = _NONE
            if largest_breach(cells, self.weighted_slopes[fit], coef, l1, l2, gradient[fit]) <= floor:
                pending[fit] = False
                return
            model.minimise_into(
                *(each[own, :size] for each in (self.coef, gradient, penalty.l1, penalty.l2, target))
            )
            add_score_change(cells, coef, target[fit], change[fit])

        spread(step, np.flatnonzero(pending).tolist())
        return gradient, target, change

    def _search_line(
        self, step: Floats, change: Floats, penalty: Penalty, before: Floats
    ) -> tuple[Floats, Floats]:
        """Halve each step until its objective does not rise. Returns the lengths and the new objectives."""
        length = np.ones(len(step))
        while True:
            coef, score = self.coef + length[:, None] * step, self.score + length[:, None] * change
            loss = self._mean_loss(score)
            after = loss + penalty.value(coef)
            if not (rises := ~(after <= before * (1 + 1e-13)) & (length > 0)).any():
                break
            length[rises] *= 0.5 * (length[rises] > 1e-18)
        self.coef, self.score, self._loss, self.weighted_slopes = (
            coef,
            score,
            loss,
            self._weighted_slopes(score),
        )
        return length, after

    def _mean_loss(self, score: Floats) -> Floats:
        rows = self._rows
        return np.vecdot(self.share, rows.loss.value(rows.y, score + rows.offset))

    def _weighted_slopes(self, score: Floats) -> Floats:
        return self.share * self._rows.loss.slope(self._rows.y, score + self._rows.offset)

    def _model(self, fit: int) -> QuadraticModels:
        """The fit's model, with room for all its slots."""
        if self._models[fit].matrices.shape[1] < self._sizes[fit]:
            self._models[fit] = self._models[fit].enlarged(len(self._cells[fit]))
        return self._models[fit]

    def _measure(self, fit: int) -> None:
        rows, size, model = self._rows, self._sizes[fit], self._models[fit]
        curvature = rows.loss.curvature(rows.y, self.score[fit] + rows.offset)
        self._h[fit] = self.share[fit] * np.maximum(curvature, self._least[fit] * self._fits.curvature_scale)
        weighted = self._cells[fit][:size] * np.sqrt(self._h[fit])
        model.matrices[0, :size, :size] = weighted @ weighted.T
        model.set_diagonal(0, model.matrices[0].diagonal() * (1 + JITTER))

    def _grow(self, fit: int, count: int) -> Ints:
        """Add slots, and say where they are. Room is made for more, so that it is seldom copied."""
        size, cells = self._sizes[fit], self._cells[fit]
        self._sizes[fit] += count
        if size + count > len(cells):
            self._cells[fit] = np.empty(((size + count) * 4 // 3 + 32, cells.shape[1]))
            self._cells[fit][:size] = cells[:size]
        if (lacking := size + count - self.coef.shape[1]) > 0:
            more = (0, 0), (0, lacking + 16)
            self.columns, self.coef = np.pad(self.columns, more), np.pad(self.coef, more)
            self._l1, self._l2 = np.pad(self._l1, more), np.pad(self._l2, more)
        return np.arange(size, size + count)
