"""Paths on small tables, where the time would otherwise go to Python between the passes.

The search is that of `ProximalNewton`, but all the steps at one penalty run in one kernel, and every fit
has a Hessian of its own.
"""

import math

import numpy as np

from costfit.solvers.design.in_memory import LocalRows
from costfit.solvers.kernels.formulas import compiled_formula
from costfit.solvers.kernels.lane_quadratics import LaneQuadratic
from costfit.solvers.kernels.lanes import LANES
from costfit.solvers.kernels.small_newton import TOTALS, Limits, SmallTable, descend
from costfit.solvers.path.curvature import LEAST_CURVATURE
from costfit.solvers.path.fits import Fits, FitState
from costfit.solvers.path.history import History
from costfit.solvers.path.newton import AMPLIFICATION, ROUNDING, ProximalNewton, gradient_noise
from costfit.solvers.path.quadratic import JITTER
from costfit.solvers.penalties import Penalty
from costfit.solvers.results import PathPoint
from costfit.solvers.scaling import PenaltyFamily
from costfit.support.arrays import Floats

# Beyond these, one shared Hessian and a second thread save more than Python costs.
_MOST_COLUMNS, _MOST_PRODUCTS = 128, 20_000_000


def is_small(rows: LocalRows, fits: Fits) -> bool:
    """Whether `SmallNewton` can serve, and is the faster."""
    count, size = fits.variance.shape
    affordable = size <= _MOST_COLUMNS and len(rows.y) * (size + 16) ** 2 <= _MOST_PRODUCTS
    return affordable and count <= LANES and compiled_formula(fits.loss) is not None


class SmallNewton:
    """Follows a path from `start`, the fits with no columns. Where it stalls, `ProximalNewton` takes over."""

    def __init__(self, rows: LocalRows, fits: Fits, start: FitState, tolerance: float) -> None:
        self._fits, self._start, self._tolerance = fits, start, tolerance
        self._count, size = start.coefs.shape
        fit_in_lane = np.minimum(np.arange(LANES), self._count - 1)  # spare lanes repeat the last fit

        def lanes(values: np.ndarray) -> np.ndarray:
            return np.ascontiguousarray(values[fit_in_lane].T)

        used, formula = rows.v > 0, compiled_formula(fits.loss)
        assert formula is not None
        self._table = SmallTable(
            _standardised(rows, fits)[used],
            rows.y[used],
            rows.v[used],
            rows.fold[used],
            rows.offset[used],
            lanes(fits.left_out.astype(float)),
            lanes(fits.weight),
            lanes(LEAST_CURVATURE * fits.curvature_unit * fits.variance),
        )
        noise, unit = gradient_noise(fits, start), fits.penalties.unit
        self._formula = formula
        self._limits = Limits(tolerance, noise, noise / fits.curvature_unit, ROUNDING, JITTER, 1 + size / 6)
        self._penalties = PenaltyFamily(
            Penalty(lanes(unit.l1), lanes(unit.l2)), lanes(fits.penalties.constant)
        )
        self._model = LaneQuadratic(*np.zeros((2, size, size, LANES)), *np.zeros((4, size, LANES)))
        totals = start.loss, start.held_out, start.squared_slope
        self._here = lanes(np.column_stack([*totals, start.gradient, start.coefs]))
        self._past = History(AMPLIFICATION)
        self._extra_passes = math.inf
        self._general: ProximalNewton | None = None

    def solve(self, strength: float) -> PathPoint:
        """Move every fit to the optimum at this penalty."""
        if self._general:
            return self._general.solve(strength)
        penalty, here, count = self._penalties.at(strength), self._here.copy(), self._count
        guess = self._past.predict(strength)
        settled, coefs, self._extra_passes = descend(
            self._table,
            self._formula,
            self._limits,
            self._model,
            here,
            self._here if guess is None else guess,
            penalty.l1,
            penalty.l2,
            self._extra_passes,
        )
        split = TOTALS + len(coefs)
        if not settled:
            self._general = ProximalNewton(self._fits, self._start, self._tolerance)
            self._general.here = self._fits.at(self._here[split:, :count].T.copy())
            return self._general.solve(strength)
        self._here = here
        self._past.add(strength, here)
        loss = here[0, -1] + here[TOTALS:split, -1] @ (coefs[:, -1] - here[split:, -1])
        return self._fits.point(coefs.T[:count], max(loss, 0), here[1, :count], True)


def _standardised(rows: LocalRows, fits: Fits) -> Floats:
    """A 1 and the columns z, for each row."""
    (centre, offset), split = rows.origins(fits.scaler), 1 + rows.table.width
    cells = np.ones((len(rows.y), 1 + len(fits.scaler.scale)))
    cells[:, 1:split] = rows.dense - centre
    if len(offset):
        cells[:, split:] = rows.sparse.slice(slice(0, len(cells))).toarray() - offset
    cells[:, 1:] /= fits.scaler.scale
    return cells
