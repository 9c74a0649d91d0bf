"""Fits to a wide table, each solved exactly on the few columns that it may need.

A fit's columns lie in slots, the intercept in the first, and their products are kept along the path. Arrays
have a row for each fit. Threads run little but kernels, or they would keep waiting for the GIL.

These Newton steps are apart from `proximal`'s, whose fits share their columns and read all of X in a pass.
"""

from itertools import pairwise

import numpy as np

from costfit.solvers.design.in_memory import LocalRows
from costfit.solvers.kernels.active_set import Quadratics
from costfit.solvers.kernels.working_set_products import newton_step
from costfit.solvers.newton.fits import Fits, FitState
from costfit.solvers.newton.quadratic import JITTER
from costfit.solvers.penalties import Penalty
from costfit.solvers.scaling import PenaltyFamily
from costfit.support.arrays import Floats, Ints, Mask
from costfit.support.threads import spread

_MAX_STEPS = 500  # a safeguard against steps that stall
_LEAST_CURVATURE = 1e-12  # as a share of the loss's scale of curvature
_SLOW = 0.05  # recompute the Hessian when the Newton decrement is above this share of the last one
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
        self._models = [_quadratic(1) for _ in range(count)]
        self._new: list[list[tuple[Ints, Floats]]] = [[] for _ in range(count)]  # slots and their cells
        self._h = np.empty_like(self.score)
        self._least, self.settled = np.full(count, _LEAST_CURVATURE), np.ones(count, bool)
        for fit in range(count):
            self._measure(fit)

    def admit(self, fits: Ints, columns: Ints, cells: Floats, nearness: Floats | float = 1) -> None:
        """Add these columns to these fits, given in order, in the slots of idle ones or in new slots.

        `nearness` has a number for each slot. Below 1, a coefficient of 0 is unlikely to move soon.
        """
        ends, unit = np.searchsorted(fits, np.arange(len(self.coef) + 1)), self._fits.penalties.unit
        turn = np.where((self.coef == 0) & (self._l1 > 0), nearness, 1)
        idle, rank = np.count_nonzero(turn < 1, axis=1), np.arange(len(fits)) - ends[fits]
        slots, reused = (self._sizes - idle)[fits] + rank, rank < idle[fits]
        slots[reused] = np.argsort(np.minimum(turn, 1), kind="stable")[fits[reused], rank[reused]]
        self._grow(np.maximum(np.diff(ends) - idle, 0))
        self.columns[fits, slots] = columns
        self._l1[fits, slots], self._l2[fits, slots] = unit.l1[fits, columns], unit.l2[fits, columns]
        for fit, (first, last) in enumerate(pairwise(ends.tolist())):
            if last > first:
                self._new[fit].append((slots[first:last], cells[first:last]))

    def solve(self, pending: Mask, strength: float, floor: float) -> None:
        """Proximal Newton steps for these fits, until they converge or their gradients are within `floor`."""
        penalty = PenaltyFamily(Penalty(self._l1, self._l2), np.zeros(self.coef.shape, bool)).at(strength)
        objective, last = self._loss + penalty.value(self.coef), np.full(len(pending), np.inf)
        self.settled, pending = self.settled | pending, pending.copy()
        for _ in range(_MAX_STEPS):
            gradient, target, change, solved = self._steps(pending, penalty, floor)
            if not pending.any():
                return
            step = target - self.coef
            decrement = -np.vecdot(penalty.steepest(self.coef, gradient), step)
            length, objective = self._search_line(step, change, penalty, objective)
            pending &= ~(decrement <= self._tolerance * objective) & ~(solved & (length == 1))
            if not pending.any():
                return
            stale = np.flatnonzero(pending & ((length < 1) | (decrement > _SLOW * last)))
            changed = self._least * np.where(length < 0.2, 100, 0.1)
            self._least[stale], last = np.clip(changed[stale], _LEAST_CURVATURE, 1), decrement
            spread(self._measure, stale.tolist())
        self.settled &= ~pending

    def _steps(self, pending: Mask, penalty: Penalty, floor: float) -> tuple[Floats, Floats, Floats, Mask]:
        """The gradients, the ends of the steps, the scores' changes, and which ends are known to be optimal.

        Flat fits leave `pending`.
        """
        gradient, target, change = np.zeros_like(self.coef), self.coef.copy(), np.zeros_like(self.score)
        solved, settings = np.zeros_like(pending), (JITTER, floor, self._rows.loss.constant_hessian)

        def step(fit: int) -> None:
            new, cells = self._store_new(fit), self._cells[fit][: self._sizes[fit]]
            here = self._h[fit], self.weighted_slopes[fit], self.coef[fit], penalty.l1[fit], penalty.l2[fit]
            out = gradient[fit], target[fit], change[fit]
            pending[fit], solved[fit] = newton_step(self._models[fit], cells, new, *here, *settings, *out)

        spread(step, np.flatnonzero(pending)[::-1].tolist())  # the fit on all rows takes longest
        return gradient, target, change, solved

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

    def _store_new(self, fit: int) -> Ints:
        """Store the cells just admitted, and give their slots. Spare room makes copying rare."""
        if len(self._cells[fit]) < self._sizes[fit]:
            room = self._sizes[fit] * 4 // 3 + 32
            self._cells[fit] = _with_room(self._cells[fit], room)
            self._models[fit] = _enlarged(self._models[fit], room)
        new = _NONE
        for slots, cells in self._new[fit]:
            self._cells[fit][slots], new = cells, np.concatenate([new, slots])
        self._new[fit].clear()
        return new

    def _measure(self, fit: int) -> None:
        rows, size, model = self._rows, self._sizes[fit], self._models[fit]
        curvature = rows.loss.curvature(rows.y, self.score[fit] + rows.offset)
        self._h[fit] = self.share[fit] * np.maximum(curvature, self._least[fit] * self._fits.curvature_scale)
        weighted = self._cells[fit][:size] * np.sqrt(self._h[fit])
        products = np.matmul(weighted, weighted.T, out=model.matrix[0, :size, :size])
        np.fill_diagonal(products, products.diagonal() * (1 + JITTER))
        model.used[0] = 0

    def _grow(self, counts: Ints) -> None:
        self._sizes += counts
        if (lacking := self._sizes.max() - self.coef.shape[1]) > 0:
            more = (0, 0), (0, lacking + 16)
            self.columns, self.coef = np.pad(self.columns, more), np.pad(self.coef, more)
            self._l1, self._l2 = np.pad(self._l1, more), np.pad(self._l2, more)


def _quadratic(room: int) -> Quadratics:
    matrix, factor = np.zeros((2, 1, room, room))
    return Quadratics(
        matrix, factor, np.zeros((1, room)), np.zeros((1, room), np.uint32), np.zeros(1, np.int64)
    )


def _enlarged(old: Quadratics, room: int) -> Quadratics:
    new, kept = _quadratic(room), slice(old.order.shape[1])
    new.matrix[:, kept, kept], new.factor[:, kept, kept] = old.matrix, old.factor
    new.ridge[:, kept], new.order[:, kept], new.used[:] = old.ridge, old.order, old.used
    return new


def _with_room(cells: Floats, room: int) -> Floats:
    larger = np.empty((room, cells.shape[1]))
    larger[: len(cells)] = cells
    return larger
