"""The dual of the absolute loss, with one bounded variable a row, maximised by coordinate ascent."""

import numpy as np

from costfit.solvers.kernels.compiling import kernel, subroutine
from costfit.solvers.kernels.rowwise import RowMajor
from costfit.support.arrays import Floats, Ints

# The most curvature that one column may add to the dual over all interpolated rows, relative to a typical
# row's. More would couple the rows, and coordinate steps would be short.
_MAX_CURVATURE = 0.25


@subroutine
def _soft_threshold(correlation: float, l1: float) -> float:
    return correlation - min(max(correlation, -l1), l1)


@kernel
def ascend(
    Z: RowMajor,
    rows: Ints,
    y: Floats,
    bounds: tuple[Floats, Floats],
    penalty: tuple[Floats, Floats],
    squares: Floats,
    point: tuple[Floats, Floats, Floats],
    tolerance: float,
    visits: int,
) -> bool:
    """Dual coordinate ascent with shrinking (Hsieh and others, 2008). False if `visits` to rows ran out.

    `point` holds the coefficients and the dual variables, which are updated in place, and the correlation
    Zᵀ·dual, which is overwritten. `squares` holds each column's mean square, or 0 to keep its coefficient at
    0.

    A coefficient is its soft-thresholded correlation divided by its ridge. The intercept has no ridge, and a
    dense column couples all rows, which slows convergence. Both get a proximal term: a further ridge around
    a centre that moves to the coefficient after each sweep, so the term vanishes at the optimum. Rows at a
    bound with a large residual are skipped until the others converge.
    """
    (low, high), (l1, l2), (coef, dual, correlation) = bounds, penalty, point
    width, centre, proximal_columns = Z.dense.shape[1], coef.copy(), np.empty(len(coef), np.int64)
    inverse_ridge, proximal = np.zeros(len(coef)), np.zeros(len(coef))
    row_curvature, proximal_count, interpolated = 0.0, 0, 0
    for j in range(len(coef)):
        row_curvature += squares[j] / l2[j] if l2[j] > 0 else 0.0
    for i in rows:
        interpolated += low[i] < dual[i] < high[i]
    queue, count, shrink_above, target, draw = rows.copy(), len(rows), np.inf, 0.0, 1
    stride, look_again, whole = 1.0, 0, True
    while visits > 0:
        if whole:
            needed_ridge, proximal_count = (1 + interpolated / _MAX_CURVATURE) / row_curvature, 0
            for j in range(len(coef)):
                wanted = max(squares[j] * needed_ridge - l2[j], 0.0)
                centre[j] = centre[j] if proximal[j] else coef[j]
                correlation[j] += (wanted - proximal[j]) * centre[j]
                proximal[j], inverse_ridge[j] = wanted, 1 / (l2[j] + wanted) if squares[j] else 0.0
                coef[j] = inverse_ridge[j] * _soft_threshold(correlation[j], l1[j])
                proximal_columns[proximal_count] = j
                proximal_count += wanted > 0
        whole, gap, largest, interpolated, k = count == len(rows), 0.0, 0.0, 0, 0
        visits -= count + 1
        while k < count:
            draw = (draw * 48271) % 2147483647  # a fixed order of rows converges far more slowly
            pick = k + ((draw * (count - k)) >> 31)
            i = queue[pick]
            queue[pick], queue[k] = queue[k], i
            residual, curvature = y[i], 0.0
            for j in range(width):
                residual -= Z.dense[i, j] * coef[j]
                curvature += Z.dense[i, j] * Z.dense[i, j] * inverse_ridge[j]
            for at in range(Z.starts[i], Z.starts[i + 1]):
                residual -= Z.values[at] * coef[Z.columns[at]]
                curvature += Z.values[at] * Z.values[at] * inverse_ridge[Z.columns[at]]
            room = (high[i] if residual > 0 else low[i]) - dual[i]
            if room == 0 and abs(residual) > shrink_above:
                count -= 1
                queue[k], queue[count] = queue[count], i
                continue
            k += 1
            if room == 0:
                continue
            gap += room * residual
            largest = max(largest, abs(residual))
            moved = min(max(dual[i] + residual / curvature, low[i]), high[i])
            step, dual[i] = moved - dual[i], moved
            interpolated += low[i] < moved < high[i]
            for j in range(width):
                correlation[j] += step * Z.dense[i, j]
                coef[j] = inverse_ridge[j] * _soft_threshold(correlation[j], l1[j])
            for at in range(Z.starts[i], Z.starts[i + 1]):
                j = Z.columns[at]
                correlation[j] += step * Z.values[at]
                coef[j] = inverse_ridge[j] * _soft_threshold(correlation[j], l1[j])
        for j in proximal_columns[:proximal_count]:
            bias = proximal[j] * abs(coef[j] - centre[j])
            gap += bias * (bias / (2 * l2[j]) if bias < 2 * l2[j] else 1.0)
        if whole and gap <= tolerance:
            return True
        stride = 1.0 if largest > 0 else 2 * stride if whole else stride  # doubles while no row can move
        for j in proximal_columns[:proximal_count]:
            step = min(stride, 1 + proximal[j] / l2[j]) * (coef[j] - centre[j])
            centre[j] += step
            correlation[j] += proximal[j] * step
            coef[j] = inverse_ridge[j] * _soft_threshold(correlation[j], l1[j])
        shrink_above = 2 * largest if largest > 0 else np.inf
        if whole:
            target, look_again = max(gap / 30, tolerance / 2), visits - 5 * len(rows)
        elif gap <= target or visits < look_again or largest == 0:
            count = len(rows)
    return False
