"""When passes in single precision, which are faster, serve a path as well as those in double.

In double precision, a path on a large table takes 1.2 to 1.5 times as long.

A path goes back to double precision where the two disagree at the start, or where rounding could steer a
step. The final fit, at the chosen penalty, is always in double.
"""

import math

import numpy as np

from costfit.solvers.newton.fits import Fits, FitState
from costfit.support.arrays import Floats

SINGLE_ROUNDING = 1e-6
"""The relative error allowed for in a sum over the rows."""
SINGLE_TOLERANCE = 1e-9
"""Of the objective. A tighter one is too near the rounding."""

_SCORE_ROUNDING = 1e-7  # relative to the coefficients' length
_FLAT = 1e-7  # of the loss's curvature; along a flatter direction, the gradient's rounding steers a step
_SHORT = 1e-4  # of the unit of a score; a step this short does no harm, whatever steered it


def single_suits(fits: Fits, start: FitState) -> bool:
    """Whether both precisions agree at the start. They do not where numbers are huge or tiny."""
    if not fits.has_single_precision:
        return False
    with np.errstate(over="ignore", invalid="ignore"):
        single, unit = fits.at(start.coefs, single=True), math.sqrt(start.squared_slope[-1])
        return (
            np.allclose(single.gradient, start.gradient, 0, math.sqrt(SINGLE_TOLERANCE / 10) * unit)
            and np.allclose(single.loss, start.loss, SINGLE_ROUNDING, 0)
            and np.allclose(single.held_out, start.held_out, SINGLE_ROUNDING, 0)
        )


def rounding_shows(fits: Fits, here: FitState, target: Floats, decrement: Floats, enough: Floats) -> bool:
    """Whether single precision can no longer be trusted for the step from `here` to `target`.

    Either scores have grown too large for a fall of `enough` to be seen, or columns are collinear.
    """
    curvature, step = fits.curvature_scale, target - here.coefs
    blur = curvature * _SCORE_ROUNDING**2 * np.vecdot(here.coefs, here.coefs)
    promised = curvature * np.vecdot(step, step)
    drifts = (decrement < _FLAT * promised) & (promised > _SHORT**2 * here.loss)
    return not (np.all(blur < enough / 100) and np.isfinite(here.held_out).all()) or bool(drifts.any())
