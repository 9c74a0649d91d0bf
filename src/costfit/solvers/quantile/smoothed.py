"""The search for a penalty on a small table: Newton's method on a smoothed loss (He and others, 2023).

Exact fits to every fold at every penalty are quick only when compiled. So the kink is rounded off over the
errors nearest to it. Penalties are still judged by the absolute loss itself, and the last fit is exact.
"""

from dataclasses import dataclass
from typing import cast

import numpy as np
from msgspec.structs import replace

from costfit.losses import Absolute, Loss
from costfit.losses.base import built_in
from costfit.solvers.design.plain import PlainRows
from costfit.solvers.newton.fits import Fits
from costfit.solvers.newton.proximal import ProximalNewton
from costfit.solvers.penalties import Penalty
from costfit.solvers.problem import Problem
from costfit.solvers.quantile.fits import needs_no_kernel
from costfit.solvers.scaling import rows_of
from costfit.support.arrays import Floats, Ints
from costfit.support.numerics import weighted_quantile

_TOLERANCE = 1e-5  # of the objective; smoothing itself changes it by more
_BAND = (
    1.2  # times rows^(−1/3): the share of errors smoothed on each side of a median (Hall and Sheather, 1988)
)
_LEAST_WIDTH = 0.02  # of the mean error; where errors tie at the quantile, the band alone would have no width
# In typical errors of the best constant:
_FAR = 1e6  # a target further out would swamp the objective in rounding, and only its side matters
_OUTLIER = 10.0  # larger errors count as this one toward the mean
_EXACT_WIDTH = 1e-7  # ends the narrowing where the columns leave no error
# Beyond these, too few rows lie near the kink to give a Hessian, and Newton's method takes hundreds of steps.
_COLUMNS_A_TAIL_ROW = 8
_LASSO_ROWS_A_COLUMN = 3


def suits_smoothing(problem: Problem) -> bool:
    """Whether the table is small, yet has enough rows for its columns, and enough beyond the quantile."""
    rows, columns = np.count_nonzero(problem.weights), problem.X.shape[1]
    if problem.l1_ratio and rows < _LASSO_ROWS_A_COLUMN * columns:
        return False
    tail_rows = rows * min(cast(Absolute, problem.loss).prices) / 2
    return needs_no_kernel(problem) and bool(columns <= _COLUMNS_A_TAIL_ROW * tail_rows)


@built_in
@dataclass(frozen=True)
class SmoothedAbsolute(Loss):
    """The mean absolute loss of an error plus noise that is uniform over ± `width`."""

    quantile: float
    width: float

    def value_and_slope(self, y: Floats, score: Floats) -> tuple[Floats, Floats]:
        error = y - score
        side = error.clip(-self.width, self.width)
        side /= self.width
        slope = 1 - 2 * self.quantile - side
        # (1 − side²) · width / 2 − error · slope, without new arrays
        value = np.square(side, out=side)
        value -= 1
        value *= -self.width / 2
        value -= np.multiply(error, slope, out=error)
        return value, slope

    def value(self, y: Floats, score: Floats) -> Floats:
        return self.value_and_slope(y, score)[0]

    def slope(self, y: Floats, score: Floats) -> Floats:
        return self.value_and_slope(y, score)[1]

    def curvature(self, y: Floats, score: Floats) -> Floats:
        """Blurred, so that one Hessian serves every fold, and no rare level is left without any."""
        return (1 + ((y - score) / self.width) ** 2) ** -1.5 / self.width

    @property
    def max_curvature(self) -> float:
        return 1 / self.width


class SmoothedPath:
    """The fit without each fold in turn, and last the fit on all rows. The width follows their errors."""

    def __init__(self, problem: Problem, fold: Ints) -> None:
        loss, y, v = cast(Absolute, problem.loss), problem.y, problem.weights
        self._problem, self._fold, self._quantile = problem, fold, loss.prices[0] / 2
        self._origin, self._unit = loss.best_constant(y, v), loss.typical_error(y, v)
        target = ((y - self._origin) / self._unit).clip(-_FAR, _FAR)
        fits = Fits.of(rows_of(replace(problem, y=target), fold), problem.settings, cross_validate=True)
        l1, l2 = fits.penalties.unit.l1, fits.penalties.unit.l2
        self._fits = replace(fits, penalties=replace(fits.penalties, unit=Penalty(l1, l2 * self._unit)))
        self._errors = np.array([y, y]) - self._origin
        self._smooth(self._wanted_width(), np.zeros_like(l1))

    def solve(self, penalty: float) -> tuple[Floats, Floats, bool]:
        """Each fit's intercept and coefficients, and whether all have converged."""
        problem, fold = self._problem, self._fold
        while True:
            point = self._newton.solve(penalty)
            intercepts, coefs = self._origin + self._unit * point.intercepts, self._unit * point.coefs
            scores = problem.X.times(coefs.T) + intercepts
            errors = problem.y - np.array([scores[np.arange(len(fold)), fold], scores[:, -1]])
            # Smoothing moves a fit off the quantile. Calibration must not blame the exact fit for that.
            bias = weighted_quantile(errors[1], problem.weights, self._quantile)
            self._errors = errors - bias
            change = self._wanted_width() / self._width
            if not 1 / 2 < change < 2:  # a new width costs a new Hessian, and a much narrower one many steps
                self._smooth(self._width * max(change, 1 / 8), self._newton.here.coefs)
            if not change <= 1 / 2:
                return intercepts + bias, coefs, point.converged

    def errors(self) -> Floats:
        """At the last penalty solved: each row's error when held out, and in the fit on all rows."""
        return self._errors

    def _wanted_width(self) -> float:
        """From held-out errors, which do not shrink to 0 when a fit passes through many of its own rows."""
        v, share, error = self._problem.weights, self._quantile, self._errors[0] / self._unit
        band = _BAND * ((4 * share * (1 - share)) ** 2 / int(np.count_nonzero(v))) ** (1 / 3)
        band = min(band, share / 2, (1 - share) / 2)
        nearer = np.diff(weighted_quantile(error, v, share + np.array([-band, 0, band]))).min()
        return float(max(nearer, _LEAST_WIDTH * self._mean_error(), _EXACT_WIDTH))

    def _mean_error(self) -> float:
        sizes = np.minimum(np.abs(self._errors[0]) / self._unit, _OUTLIER)
        return float(np.average(sizes, weights=self._problem.weights))

    def _smooth(self, width: float, coefs: Floats) -> None:
        """Go on from these coefficients with another width."""
        self._width, loss = width, SmoothedAbsolute(self._quantile, width)
        cast(PlainRows, self._fits.rows).loss = loss
        fits = replace(self._fits, loss=loss)
        start = fits.at(coefs)
        without_outliers = min(1, (self._mean_error() + width) / start.loss[-1])
        self._newton = ProximalNewton(fits, start, _TOLERANCE * without_outliers)
