"""The sums of `kernels.duality_gap` in NumPy, for a single fit to a small table.

One fit calls them a few times, and must not wait for the compiler. A path calls them thousands of times.
"""

import numpy as np

from costfit.support.arrays import Floats


def row_sums(
    low: Floats, high: Floats, residual: Floats, dual: Floats, outlier: float
) -> tuple[float, float, float]:
    side = np.where(residual > 0, high, low)
    return np.dot(side, residual), side @ residual.clip(-outlier, outlier), np.dot(side - dual, residual)


def penalty_sums(l1: Floats, l2: Floats, coef: Floats) -> tuple[float, float, float]:
    size = np.abs(coef)
    return np.dot(size, l1 + l2 * size / 2), size.sum(), size.max()


def column_gap(
    l1: Floats, l2: Floats, coef: Floats, correlation: Floats, reach: Floats, units: float
) -> float:
    linear_term = correlation - l2 * coef
    absorbed = linear_term.clip(-l1, l1)
    excess, longest = np.abs(linear_term - absorbed), reach * units
    travel = np.divide(excess, 2 * l2, out=longest, where=excess < 2 * l2 * longest)
    return float(np.sum(l1 * np.abs(coef) - absorbed * coef + excess * travel))
