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
from costfit.solvers.kernels.rounded import mark_above
from costfit.solvers.newton.fits import Fits, FitState
from costfit.solvers.newton.proximal import ProximalNewton, gradient_noise
from costfit.solvers.newton.working_sets import WorkingSets
from costfit.solvers.results import PathPoint
from costfit.support.arrays import Floats, Ints, Mask, Singles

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
        self._entry: Singles = (start.gradient / self._unit * to_entry).astype(np.float32)
        self._before, self._fallen = self._entry, math.inf  # earlier entries, and the level's fall since
        self._most_error = (to_entry * self._columns.error).max(axis=1)
        self._most_reach = (self._to_entry * self._deviation).max(axis=1)
        self._general: ProximalNewton | None = None
        owners, free = np.nonzero(((l1 == 0) & varies)[:, 1:])
        self._sets.admit(owners, free + 1, self._columns.take(free + 1))

    def solve(self, strength: float) -> PathPoint:
        """Solve at this penalty, by way of others if it is far below the last."""
        fall = max(strength / self._strength, 1e-12)
        for _ in range(math.ceil(math.log(min(fall, 1), _LARGEST_FALL)) - 1):
            self._settle(self._strength * _LARGEST_FALL)
        self._settle(strength)
        if self._general:
            return self._general.solve(strength)
        return self._point()

    def _settle(self, strength: float) -> None:
        last, fall = self._entry, max(self._strength - strength, 0) / self._top
        pending, level, reach = np.ones(len(last), bool), strength / self._top, fall / self._fallen
        while pending.any():
            if self._general or strength == 0 or self._too_large():
                self._hand_over()
                return
            fits, columns = self._above(np.where(pending, _NEAR * level, np.inf), reach)
            idle, nearness = np.nonzero(self._sets.coef == 0), np.ones(self._sets.coef.shape)
            nearness[idle] = self._sizes(idle[0], self._sets.columns[idle], reach) / (_NEAR * level)
            self._admit(fits, columns, self._sizes(fits, columns, reach), nearness)
            self._sets.solve(pending, strength, self._noise)
            slopes = self._sets.weighted_slopes / self._unit
            self._entry, total = self._columns.rough_gradients(slopes, self._to_entry)
            pending, reach = self._confirm(strength, total), 0.0
        self._strength, self._fallen = min(strength, self._strength), self._fallen + fall
        if fall > _LEAST_FALL * level:
            self._before, self._fallen = last, fall

    def _confirm(self, strength: float, total: Floats) -> Mask:
        """Check the columns outside the sets, and solve again with any that break their condition.

        `total` bounds each fit's Σ |slope|, and so the error of the product with X.
        A gradient has moved since that product by at most the column's length times that of the change
        in the slopes. So only the columns within that reach are computed again. Returns the fits that have
        too many, and need a new product.
        """
        sets, level, checked = self._sets, strength / self._top, self._sets.weighted_slopes
        length = np.maximum(total, _length(checked, sets.share) / self._unit)
        pending = np.ones(len(checked), bool)
        many = np.zeros_like(pending)
        while pending.any():
            moved = _length(sets.weighted_slopes - checked, sets.share) / self._unit
            least = level - length * self._most_error - moved * self._most_reach
            fits, columns = self._above(np.where(pending, least, np.inf))
            excess, to_entry = self._sizes(fits, columns) - level, self._to_entry[fits, columns]
            doubt = length[fits] * self._columns.error[columns] + moved[fits] * self._deviation[fits, columns]
            doubt, sure = doubt * to_entry, excess > (doubt + self._noise / self._unit) * to_entry
            suspects, surely = (np.bincount(fits, each, len(many)) for each in (excess > -doubt, sure))
            crowded = suspects > _FEW * self._entry.shape[1]
            many |= crowded & ((surely > 0) | (sets.weighted_slopes is not checked))
            fits, columns = (each[(excess > -doubt) & ~many[fits]] for each in (fits, columns))
            size = np.abs(self._exact_gradients(fits, columns))
            breaks = size > strength * self._fits.penalties.unit.l1[fits, columns] + self._noise
            fits, columns, size = fits[breaks], columns[breaks], size[breaks]
            pending = np.bincount(fits, minlength=len(many)) > 0
            if pending.any():
                self._admit(fits, columns, size * self._to_entry[fits, columns])
                sets.solve(pending, strength, self._noise)
        return many

    def _admit(self, fits: Ints, columns: Ints, sizes: Floats, nearness: Floats | float = 1) -> None:
        """Add to each fit its columns among these, or those of the largest sizes if they are many."""
        most = np.maximum(np.count_nonzero(self._sets.coef, axis=1) // 2, _LEAST_ADMITTED)
        rank = np.arange(len(fits)) - np.searchsorted(fits, fits)
        kept = np.lexsort((-sizes, fits))[rank < most[fits]]
        self._sets.admit(fits[kept], columns[kept], self._columns.take(columns[kept]), nearness)

    def _sizes(self, fits: Ints, columns: Ints, reach: float = 0) -> Floats:
        """The sizes of some entries, once they have moved on by `reach` times their last change."""
        now = self._entry[fits, columns].astype(float)
        return np.abs(now + reach * (now - self._before[fits, columns]))

    def _above(self, levels: Floats, reach: float = 0.0) -> tuple[Ints, Ints]:
        """The fits, in order, and the columns outside their sets whose size exceeds the fit's level."""
        above, before = np.empty(self._entry.shape, bool), self._before if reach else self._entry
        mark_above(self._entry, before, reach, levels, self._sets.columns, above)
        return np.divmod(np.flatnonzero(above), self._entry.shape[-1])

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
            self._general.move_to(self._in_every_column(self._sets.coef))
            del self._sets

    def _point(self) -> PathPoint:
        """The result, worked out for the slots alone: nearly all other coefficients are 0."""
        sets, scaler, own = self._sets, self._fits.scaler, self._sets.columns[:, 1:] - 1
        coef = sets.coef.copy()
        coef[:, 1:] /= scaler.scale[own]
        intercepts = coef[:, 0] - np.vecdot(coef[:, 1:], scaler.centre[own])
        rows, fits = self._rows, self._fits
        losses = rows.v * fits.loss.value(rows.y, sets.score + rows.offset)
        held_out = np.vecdot(losses[:-1], rows.fold == fits.left_out[:-1, None])
        training = losses[-1].sum() / fits.weight[-1] + fits.floor[-1]
        return PathPoint(
            intercepts, self._in_every_column(coef)[:, 1:], training, held_out, bool(sets.settled.all())
        )

    def _in_every_column(self, coef: Floats) -> Floats:
        coefs = np.zeros(self._entry.shape)
        np.put_along_axis(coefs, self._sets.columns, coef, axis=1)
        coefs[:, 0] = coef[:, 0]
        return coefs


def _length(weighted_slopes: Floats, share: Floats) -> Floats:
    """Each fit's root mean square of the slopes, given each times its row's share."""
    return np.sqrt(np.vecdot(weighted_slopes, weighted_slopes / np.maximum(share, 1e-300)))
