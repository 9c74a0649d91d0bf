"""Whether a quantity's values show that it stops at 0."""

import numpy as np

from costfit.support.arrays import Floats
from costfit.support.numerics import variance_of

MIN_CASES = 20  # fewer may all be positive by chance, unless several are exactly 0
MIN_ZEROS = 2
# Standard deviations from the mean to 0. Beyond this, as for summer temperatures, values never test a bound.
REACH = 4


def is_never_negative(y: Floats, cases: Floats) -> bool:
    """Whether none is below 0, though enough of them come near it."""
    if not len(y) or y.min() < 0 or not y.any():
        return False
    if cases[y == 0].sum() >= MIN_ZEROS:
        return True
    scaled = y / y.max()
    mean, spread = np.average(scaled, weights=cases), variance_of(scaled, cases) ** 0.5
    return bool(cases.sum() >= MIN_CASES and mean < REACH * spread)
