"""Compiled paths on small tables, where the time would otherwise go to Python between the passes.

The search is that of `ProximalNewton`, but all the steps at one penalty run in one kernel, and where rows
are few, every fit has a Hessian of its own. That makes a path on 200 × 20 ten times as fast, and one on
4,000 × 40 twice.
"""

import math

import numpy as np
from msgspec.structs import asdict

from costfit.solvers.design.in_memory import LocalRows
from costfit.solvers.kernels.lane_quadratics import LaneQuadratic
from costfit.solvers.kernels.lanes import LANES
from costfit.solvers.kernels.loss_gradients import Formula, compiled_formula
from costfit.solvers.kernels.products import sort_by_fold
from costfit.solvers.kernels.small_newton import Limits, descend
from costfit.solvers.kernels.small_sums import TOTALS, SmallTable, evaluate
from costfit.solvers.newton.extrapolation import History
from costfit.solvers.newton.fits import Fits, FitState
from costfit.solvers.newton.hessian import LEAST_CURVATURE
from costfit.solvers.newton.proximal import AMPLIFICATION, ROUNDING, ProximalNewton
from costfit.solvers.newton.quadratic import JITTER
from costfit.solvers.penalties import Penalty
from costfit.solvers.results import PathPoint
from costfit.solvers.scaling import PenaltyFamily
from costfit.support.arrays import Floats, Ints

# Beyond these, one shared Hessian and a second thread save more than Python costs.
_MOST_COLUMNS, _MOST_PRODUCTS = 128, 20_000_000
_ROWS_TO_SHARE = 30  # for each column; with as many, the folds' fits have much the same scores
_SHARED_PASSES = 8  # at one penalty, before a shared Hessian is blamed
_MAX_PASSES = 50  # at one penalty; a search that needs more is left to the general method


class SmallFits(Fits, frozen=True):
    """Fits with a dense, standardised copy of their rows."""

    table: SmallTable
    formula: Formula

    @property
    def has_single_precision(self) -> bool:
        return False

    def at(self, coefs: Floats, single: bool = False) -> FitState:
        point = _lanes(np.column_stack([np.zeros((len(coefs), TOTALS)), coefs, coefs]))
        evaluate(self.table, self.formula, point)
        return _state(point, len(coefs))


def copied_if_small(fits: Fits) -> Fits:
    """The same as `SmallFits`, where `SmallNewton` can serve and is the faster."""
    (count, size), rows, formula = fits.variance.shape, fits.rows, compiled_formula(fits.loss)
    if not isinstance(rows, LocalRows) or formula is None or count > LANES:
        return fits
    if size > _MOST_COLUMNS or len(rows.y) * (size + 16) ** 2 > _MOST_PRODUCTS:
        return fits
    used, ends = sort_by_fold(rows.table, 0, len(rows.y), rows.fold_count)
    used = used[: ends[-1]]
    by_row = (
        _standardised(rows, fits, used),
        ends,
        rows.y[used],
        rows.v[used],
        rows.fold[used],
        rows.offset[used],
    )
    least = LEAST_CURVATURE * fits.curvature_unit * fits.variance
    table = SmallTable(*by_row, _lanes(fits.left_out.astype(float)), _lanes(fits.weight), _lanes(least))
    return SmallFits(**asdict(fits), table=table, formula=formula)


class SmallNewton(ProximalNewton):
    """Where the kernel stalls, the general search takes over for the rest of the path."""

    fits: SmallFits

    def __init__(self, fits: SmallFits, start: FitState, tolerance: float) -> None:
        super().__init__(fits, start, tolerance)
        (count, size), unit = start.coefs.shape, fits.penalties.unit
        shared = _MAX_PASSES if count == 1 else _SHARED_PASSES * (len(fits.table.y) >= _ROWS_TO_SHARE * size)
        self._limits = Limits(tolerance, self._noise, self._score_noise, ROUNDING, JITTER, shared)
        self._penalties = PenaltyFamily(
            Penalty(_lanes(unit.l1), _lanes(unit.l2)), _lanes(fits.penalties.constant)
        )
        self._hessians = LaneQuadratic(*np.zeros((2, size, size, LANES)), *np.zeros((4, size, LANES)))
        self._points, self._objectives = History(AMPLIFICATION), np.empty((_MAX_PASSES, LANES))
        self._point, self._owed, self.stalled = _point(start), math.inf, False

    def move_to(self, coefs: Floats) -> None:
        super().move_to(coefs)
        self._point = _point(self.here)

    def solve(self, strength: float, loose: float = 0.0) -> PathPoint:
        if self.stalled:
            return super().solve(strength, loose)
        fits, penalty, point = self.fits, self._penalties.at(strength), self._point.copy()
        guess = self._point if (predicted := self._points.predict(strength)) is None else predicted
        problem = fits.table, fits.formula, self._limits, self._hessians
        passes, coefs, self._owed = descend(
            *problem, point, guess, penalty.l1, penalty.l2, self._owed, self._objectives
        )
        if not passes:
            self.stalled = True
            return super().solve(strength, loose)
        self._points.add(strength, point)
        self._point, self.here = point, _state(point, len(fits.weight))
        self._trace = self._objectives[:passes, -1].tolist()
        return self._result(coefs.T[: len(fits.weight)], True)


def _lanes(values: np.ndarray) -> np.ndarray:
    """A row for each fit as a lane for each. Spare lanes repeat the last fit."""
    return np.ascontiguousarray(values[np.minimum(np.arange(LANES), len(values) - 1)].T)


def _point(state: FitState) -> Floats:
    return _lanes(
        np.column_stack([state.loss, state.held_out, state.squared_slope, state.gradient, state.coefs])
    )


def _state(point: Floats, count: int) -> FitState:
    by_fit, split = point.T[:count], (len(point) + TOTALS) // 2
    return FitState(by_fit[:, split:], by_fit[:, TOTALS:split], by_fit[:, 0], by_fit[:, 1], by_fit[:, 2])


def _standardised(rows: LocalRows, fits: Fits, order: Ints) -> Floats:
    """For each of these rows: a 1, the columns z, and zeros up to a multiple of LANES."""
    (centre, offset), split, size = rows.origins(fits.scaler), 1 + rows.table.width, fits.variance.shape[1]
    cells, scale = np.zeros((len(order), -(-size // LANES) * LANES)), fits.scaler.scale
    cells[:, 0], dense = 1, cells[:, 1:split]
    np.subtract(rows.dense[order], centre, out=dense)
    if len(offset):
        cells[:, split:size] = rows.sparse.slice(slice(0, len(rows.y)))[order].toarray() - offset
    cells[:, 1:size] *= 1 / scale
    return cells
