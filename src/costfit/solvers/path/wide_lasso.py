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
from costfit.solvers.design.stored import CHUNK_CELLS, cut
from costfit.solvers.path.fits import Fits, FitState
from costfit.solvers.path.newton import ProximalNewton, gradient_noise
from costfit.solvers.path.working_set import WorkingSet
from costfit.solvers.results import PathPoint
from costfit.support.arrays import Floats, Ints, Mask
from costfit.support.threads import spread

_NEAR = 0.98  # of its L1 weight: a column whose gradient is expected to reach this joins the set
_LARGEST_FALL = 0.5  # between penalties; from further away, far too many columns seem about to enter
_LEAST_ADMITTED = 100  # columns that may join in one round, or half the number in use if that is more
_CELLS = 100_000_000  # that all working sets may hold: 800 MB
_SINGLE_ERROR = 1e-5  # of a product in single precision, over the lengths of its two vectors
_SINGLE_RANGE = 1e12  # scales within this of 1 leave those products far from overflow
_FEW = 0.05  # of the columns; checking more of them one by one costs as much as a product with X


class WideLasso:
    """Follows a path from `start`, the fits with no columns.

    A column's entry is the strength of penalty below which its present gradient would move it, with the
    gradient's sign. Entries are kept as shares of the largest at the start.
    """

    def __init__(self, rows: LocalRows, fits: Fits, start: FitState, tolerance: float) -> None:
        self._rows, self._fits, self._start, self._tolerance = rows, fits, start, tolerance
        self._noise, self._unit = gradient_noise(fits, start), math.sqrt(start.squared_slope[-1]) or 1.0
        self._columns = Columns(rows, fits.scaler)
        self._sets = [
            WorkingSet(rows, share, fits.curvature_scale, intercept, tolerance)
            for share, intercept in zip(fits.shares(rows.v, rows.fold), start.coefs[:, 0], strict=True)
        ]
        l1, varies = fits.penalties.unit.l1, ~fits.penalties.constant
        self._free = (l1 == 0) & varies
        inverse = 1 / np.where((l1 > 0) & varies, l1, np.inf)
        self._top = self._strength = float(np.abs(start.gradient * inverse).max()) or 1.0
        to_entry, scale = inverse * (self._unit / self._top), fits.scaler.scale
        self._single = max(scale.max(), 1 / scale.min(), to_entry.max()) < _SINGLE_RANGE
        kind = np.float32 if self._single else np.float64
        self._to_entry, self._reach = to_entry.astype(kind), (to_entry * np.sqrt(fits.variance)).astype(kind)
        self._entry: Floats = (start.gradient / self._unit * to_entry).astype(kind)
        self._trend: Floats = np.zeros_like(self._entry)
        self._settled = np.ones(len(l1), bool)
        self._general: ProximalNewton | None = None
        for own, free in zip(self._sets, self._free, strict=True):
            if len(columns := np.flatnonzero(free)[1:]):
                own.admit(columns, self._columns.take(columns), np.ones(1))

    def solve(self, strength: float) -> PathPoint:
        """Solve at this penalty, by way of others if it is far below the last."""
        fall = max(strength / self._strength, 1e-12)
        for _ in range(math.ceil(math.log(min(fall, 1), _LARGEST_FALL)) - 1):
            self._settle(self._strength * _LARGEST_FALL)
        self._settle(strength)
        if self._general:
            return self._general.solve(strength)
        scores = np.array([own.score for own in self._sets])
        return self._fits.point_from_scores(self._rows, self._coefs(), scores, bool(self._settled.all()))

    def _settle(self, strength: float) -> None:
        if self._general or strength == 0:
            return self._hand_over()
        before, fall = self._entry, max(self._strength - strength, 0) / self._top
        self._entry = before + fall * self._trend
        pending = list(range(len(self._sets)))
        while pending:
            spread(lambda fit: self._screen(fit, strength), pending)
            pulls = np.array([self._sets[fit].pull for fit in pending]) / self._unit
            gradients = self._columns.gradients(pulls, self._single)
            for fit, gradient in zip(pending, gradients, strict=True):
                np.multiply(gradient, self._to_entry[fit], out=self._entry[fit])
            confirmed = spread(lambda fit: self._confirm(fit, strength), pending)
            pending = [fit for fit, done in zip(pending, confirmed, strict=True) if not done]
            if self._too_large():
                return self._hand_over()
        if fall:
            self._strength = strength
            if fall > _SINGLE_ERROR * strength / self._top:
                self._trend = (self._entry - before) / fall
        return None

    def _screen(self, fit: int, strength: float) -> None:
        """Solve on the working set, and on the other columns that seem about to enter."""
        size = np.abs(self._entry[fit])
        near = self._outside(fit, size >= _NEAR * strength / self._top)
        self._solve_with(fit, near[np.argsort(-size[near], kind="stable")], strength)

    def _solve_with(self, fit: int, columns: Ints, strength: float) -> None:
        own = self._sets[fit]
        if len(columns):
            columns = columns[: max(_LEAST_ADMITTED, np.count_nonzero(own.coef) // 2)]
            entry = np.abs(self._entry[fit, own.columns], dtype=float)
            nearness = entry * (self._top / (_NEAR * strength)) + self._free[fit, own.columns]
            own.admit(columns, self._columns.take(columns), nearness)
        self._settled[fit] = own.solve(self._fits.penalties[fit, own.columns].at(strength), self._noise)

    def _confirm(self, fit: int, strength: float) -> bool:
        """Check the columns outside the set, and solve again with any that break their condition.

        A gradient has moved since the product with X by at most the column's length times that of the change
        in the slopes. So only the columns within that reach are computed again. False if they are many.
        """
        own, size = self._sets[fit], np.abs(self._entry[fit])
        checked, level = own.pull, strength / self._top
        rounding = _SINGLE_ERROR * _length(checked, own.share)
        while True:
            moved = (rounding + _length(own.pull - checked, own.share)) / self._unit
            suspects = self._outside(fit, size + moved * self._reach[fit] > level)
            if not len(suspects):
                return True
            if len(suspects) > _FEW * len(size):
                doubt = moved * self._reach[fit] + self._noise / self._unit * self._to_entry[fit]
                if own.pull is not checked or np.any((size - doubt)[suspects] > level):
                    return False
            parts = cut(slice(0, len(suspects)), len(suspects) * len(checked) // CHUNK_CELLS + 1)
            gradient = np.concatenate([self._columns.take(suspects[part]) @ own.pull for part in parts])
            breaks = np.abs(gradient) > self._fits.penalties[fit, suspects].at(strength).l1 + self._noise
            if not breaks.any():
                return True
            self._entry[fit, suspects] = gradient / self._unit * self._to_entry[fit, suspects]
            self._solve_with(fit, suspects[breaks], strength)

    def _outside(self, fit: int, chosen: Mask) -> Ints:
        chosen[self._sets[fit].columns] = False
        return np.flatnonzero(chosen)

    def _too_large(self) -> bool:
        rows, slots = len(self._rows.y), max(len(own.columns) for own in self._sets)
        return slots > 2 * rows + 500 or len(self._sets) * slots * (rows + 2 * slots) > _CELLS

    def _hand_over(self) -> None:
        if not self._general:
            self._general = ProximalNewton(self._fits, self._start, self._tolerance)
            self._general.move_to(self._coefs())
            self._sets = []

    def _coefs(self) -> Floats:
        coefs = np.zeros(self._entry.shape)
        for row, own in zip(coefs, self._sets, strict=True):
            row[own.columns] = own.coef
        return coefs


def _length(pull: Floats, share: Floats) -> float:
    """The root mean square of the slopes, given each times its row's share."""
    return math.sqrt(pull @ (pull / np.maximum(share, 1e-300)))
