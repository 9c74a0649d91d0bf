"""The lasso and elastic net where columns outnumber rows: screen, solve, check.

Few columns are ever in use, and each fit uses different ones. So each keeps a working set of its own:
its columns in use, and those whose gradient, extrapolated along the path, is about to exceed the penalty
(like the strong rules of Tibshirani and others, 2012).
One product with a rounded copy of X then bounds the gradient of every column in every fit. Those that the
bound leaves in doubt are computed exactly, and any that breaks its optimality condition joins its set for
another round. Screening can cost a round, never accuracy.
"""

import math

import numpy as np

from costfit.solvers.design.columns import RoundedColumns
from costfit.solvers.design.in_memory import LocalRows
from costfit.solvers.design.stored import CHUNK_CELLS, cut
from costfit.solvers.newton.fits import Fits, FitState
from costfit.solvers.newton.proximal import ProximalNewton, gradient_noise
from costfit.solvers.newton.working_sets import WorkingSets
from costfit.solvers.results import PathPoint
from costfit.support.arrays import Floats, Ints, Mask

_NEAR = 0.98  # of its L1 weight: a column whose gradient is expected to reach this joins the set
_LARGEST_FALL = 0.5  # between penalties; from further away, far too many columns seem about to enter
_LEAST_ADMITTED = 100  # columns that may join in one round, or half the number in use if that is more
_CELLS = 100_000_000  # that all working sets may hold: 800 MB
_LEAST_FALL = 1e-3  # relative; over a smaller one, the trend of the entries would be mostly rounding
_MOST_ENTRY = 1e30  # for a gradient of 1, so that entries fit in single precision
_FEW = 0.05  # of the columns; checking more of them one by one costs as much as a product with X


class WideLasso:
    """Follows a path from `start`, the fits with no columns.

    A column's entry is the strength of penalty below which its present gradient would move it, with the
    gradient's sign. Entries are kept as shares of the largest at the start.
    """

    def __init__(self, rows: LocalRows, fits: Fits, start: FitState, tolerance: float) -> None:
        self._rows, self._fits, self._start, self._tolerance = rows, fits, start, tolerance
        self._noise, self._unit = gradient_noise(fits, start), math.sqrt(start.squared_slope[-1]) or 1.0
        self._columns = RoundedColumns(rows, fits.scaler)
        self._sets = WorkingSets(rows, fits, start, tolerance)
        l1, varies = fits.penalties.unit.l1, ~fits.penalties.constant
        inverse = 1 / np.where((l1 > 0) & varies, l1, np.inf)
        self._top = self._strength = float(np.abs(start.gradient * inverse).max()) or 1.0
        to_entry = np.minimum(inverse * (self._unit / self._top), _MOST_ENTRY)
        self._to_entry = to_entry.astype(np.float32)
        self._deviation = np.sqrt(fits.variance).astype(np.float32)
        self._entry: Floats = (start.gradient / self._unit * to_entry).astype(np.float32)
        self._trend: Floats = np.zeros_like(self._entry)
        self._most_error = (to_entry * self._columns.error).max(axis=1)
        self._most_reach = (self._to_entry * self._deviation).max(axis=1)
        self._general: ProximalNewton | None = None
        for fit, free in enumerate((l1 == 0) & varies):
            columns = np.flatnonzero(free)[1:]
            self._sets.admit(fit, columns, self._columns.take(columns), np.ones(1))

    def solve(self, strength: float) -> PathPoint:
        """Solve at this penalty, by way of others if it is far below the last."""
        fall = max(strength / self._strength, 1e-12)
        for _ in range(math.ceil(math.log(min(fall, 1), _LARGEST_FALL)) - 1):
            self._settle(self._strength * _LARGEST_FALL)
        self._settle(strength)
        if self._general:
            return self._general.solve(strength)
        sets = self._sets
        return self._fits.point_from_scores(self._rows, self._coefs(), sets.score, bool(sets.settled.all()))

    def _settle(self, strength: float) -> None:
        before, fall = self._entry, max(self._strength - strength, 0) / self._top
        self._entry = before + fall * self._trend
        pending, level = np.ones(len(before), bool), strength / self._top
        while pending.any():
            if self._general or strength == 0 or self._too_large():
                self._hand_over()
                return
            self._admit(*self._above(self._sizes_outside(), np.where(pending, _NEAR * level, np.inf)), level)
            self._sets.solve(pending, strength, self._noise)
            self._entry = self._columns.gradients(self._sets.weighted_slopes / self._unit)
            self._entry *= self._to_entry
            pending = self._confirm(strength)
        if fall:
            self._strength = strength
            if fall > _LEAST_FALL * level:
                self._trend = (self._entry - before) / fall

    def _confirm(self, strength: float) -> Mask:
        """Check the columns outside the sets, and solve again with any that break their condition.

        A gradient has moved since the product with X by at most the column's length times that of the change
        in the slopes. So only the columns within that reach are computed again. Returns the fits that have
        too many, and need a new product.
        """
        sets, level, checked = self._sets, strength / self._top, self._sets.weighted_slopes
        length = _length(checked, sets.share) / self._unit
        size, pending = self._sizes_outside(), np.ones(len(checked), bool)
        many = np.zeros_like(pending)
        while pending.any():
            moved = _length(sets.weighted_slopes - checked, sets.share) / self._unit
            least = level - length * self._most_error - moved * self._most_reach
            fits, columns = self._above(size, np.where(pending, least, np.inf))
            excess, to_entry = size[fits, columns] - level, self._to_entry[fits, columns]
            doubt = length[fits] * self._columns.error[columns] + moved[fits] * self._deviation[fits, columns]
            doubt, sure = doubt * to_entry, excess > (doubt + self._noise / self._unit) * to_entry
            suspects, surely = (np.bincount(fits, each, len(size)) for each in (excess > -doubt, sure))
            many |= (suspects > _FEW * size.shape[1]) & ((surely > 0) | (sets.weighted_slopes is not checked))
            fits, columns = (each[(excess > -doubt) & ~many[fits]] for each in (fits, columns))
            gradient = self._exact_gradients(fits, columns)
            self._entry[fits, columns] = gradient / self._unit * self._to_entry[fits, columns]
            breaks = np.abs(gradient) > strength * self._fits.penalties.unit.l1[fits, columns] + self._noise
            pending = np.bincount(fits[breaks], minlength=len(size)) > 0
            if pending.any():
                self._admit(fits[breaks], columns[breaks], level, evict=False)  # `size` lacks those inside
                np.put_along_axis(size, sets.columns, -np.inf, axis=1)
                sets.solve(pending, strength, self._noise)
        return many

    def _admit(self, fits: Ints, columns: Ints, level: float, evict: bool = True) -> None:
        """Add to each fit its columns among these, or the nearest to entering if they are many."""
        sets, ends = self._sets, np.searchsorted(fits, np.arange(len(self._entry) + 1))
        nearness = np.abs(np.take_along_axis(self._entry, sets.columns, axis=1), dtype=float) / (
            _NEAR * level
        )
        most = np.maximum(np.count_nonzero(sets.coef, axis=1) // 2, _LEAST_ADMITTED)
        chosen = {}
        for fit in np.flatnonzero(np.diff(ends)).tolist():
            own = columns[ends[fit] : ends[fit + 1]]
            if len(own) > most[fit]:
                own = own[np.argsort(-np.abs(self._entry[fit, own]), kind="stable")[: most[fit]]]
            chosen[fit] = own
        cells = self._columns.take(np.concatenate([columns[:0], *chosen.values()]))
        for fit, own in chosen.items():
            sets.admit(fit, own, cells[: len(own)], nearness[fit] + (not evict))
            cells = cells[len(own) :]

    def _sizes_outside(self) -> Floats:
        size = np.abs(self._entry)
        np.put_along_axis(size, self._sets.columns, -np.inf, axis=1)
        return size

    def _above(self, size: Floats, levels: Floats) -> tuple[Ints, Ints]:
        """The fits and columns whose size exceeds the fit's level, in the order of the fits."""
        levels = np.minimum(levels, np.finfo(size.dtype).max).astype(size.dtype)
        return np.divmod(np.flatnonzero(size > levels[:, None]), size.shape[1])

    def _exact_gradients(self, fits: Ints, columns: Ints) -> Floats:
        weighted_slopes = self._sets.weighted_slopes
        parts = cut(slice(0, len(fits)), len(fits) * weighted_slopes.shape[1] // CHUNK_CELLS + 1)
        return np.concatenate(
            [np.vecdot(self._columns.take(columns[part]), weighted_slopes[fits[part]]) for part in parts]
        )

    def _too_large(self) -> bool:
        rows, (count, slots) = len(self._rows.y), self._sets.columns.shape
        return slots > 2 * rows + 500 or count * slots * (rows + 2 * slots) > _CELLS

    def _hand_over(self) -> None:
        if not self._general:
            self._general = ProximalNewton(self._fits, self._start, self._tolerance)
            self._general.move_to(self._coefs())
            del self._sets

    def _coefs(self) -> Floats:
        coefs, sets = np.zeros(self._entry.shape), self._sets
        np.put_along_axis(coefs, sets.columns, sets.coef, axis=1)
        coefs[:, 0] = sets.coef[:, 0]
        return coefs


def _length(weighted_slopes: Floats, share: Floats) -> Floats:
    """Each fit's root mean square of the slopes, given each times its row's share."""
    return np.sqrt(np.vecdot(weighted_slopes, weighted_slopes / np.maximum(share, 1e-300)))
