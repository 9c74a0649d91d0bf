"""The absolute loss's dual, which gives each row one number between two bounds: its gap, and its ascent."""

import numpy as np

from costfit.solvers.kernels.compiling import kernel, part
from costfit.solvers.kernels.rowwise import RowMajor
from costfit.support.arrays import Floats, Ints

# Together, the rows on the fit may bend the dual along any one column this much, in typical rows.
_MOST_BEND = 0.25


@kernel
def row_sums(
    low: Floats, high: Floats, residual: Floats, dual: Floats, outlier: float
) -> tuple[float, float, float]:
    """The rows' loss, the same with residuals cut off at `outlier`, and the rows' part of the duality gap."""
    loss, cut_loss, gap = 0.0, 0.0, 0.0
    for i in range(len(residual)):
        above, below = max(residual[i], 0.0), min(residual[i], 0.0)
        loss += high[i] * above + low[i] * below
        cut_loss += high[i] * min(above, outlier) + low[i] * max(below, -outlier)
        gap += (high[i] - dual[i]) * above + (low[i] - dual[i]) * below
    return loss, cut_loss, gap


@part
def _shrunk(pull: float, l1: float) -> float:
    return pull - min(max(pull, -l1), l1)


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
    """Maximise the dual one row at a time. False if `visits` to rows were not enough.

    `point` holds the coefficients and the dual numbers, which are changed in place, and the pull, which is
    spoilt. `squares` holds each column's mean square, or 0 to keep its coefficient at 0.

    A coefficient is its shrunk pull over its ridge. The intercept has no ridge, and a well-filled column
    ties all rows together so that each can only creep. Both get a tether: a further ridge about an anchor,
    which follows the coefficient after each sweep and so ends slack. RowMajor that rest firmly on a bound sit
    out until the others settle.
    """
    (low, high), (l1, l2), (coef, dual, pull) = bounds, penalty, point
    width, anchor, tethered = Z.dense.shape[1], coef.copy(), np.empty(len(coef), np.int64)
    give, tether, row_bend, tied, on_fit = np.zeros(len(coef)), np.zeros(len(coef)), 0.0, 0, 0
    for j in range(len(coef)):
        row_bend += squares[j] / l2[j] if l2[j] > 0 else 0.0
    for i in rows:
        on_fit += low[i] < dual[i] < high[i]
    queue, count, firm, target, draw = rows.copy(), len(rows), np.inf, 0.0, 1
    stride, look_again, whole = 1.0, 0, True
    while visits > 0:
        if whole:
            stiffness, tied = (1 + on_fit / _MOST_BEND) / row_bend, 0
            for j in range(len(coef)):
                wanted = max(squares[j] * stiffness - l2[j], 0.0)
                anchor[j] = anchor[j] if tether[j] else coef[j]
                pull[j] += (wanted - tether[j]) * anchor[j]
                tether[j], give[j] = wanted, 1 / (l2[j] + wanted) if squares[j] else 0.0
                coef[j] = give[j] * _shrunk(pull[j], l1[j])
                tethered[tied] = j
                tied += wanted > 0
        whole, gap, largest, on_fit, k = count == len(rows), 0.0, 0.0, 0, 0
        visits -= count + 1
        while k < count:
            draw = (draw * 48271) % 2147483647  # a fixed order of rows converges far more slowly
            pick = k + ((draw * (count - k)) >> 31)
            i = queue[pick]
            queue[pick], queue[k] = queue[k], i
            residual, curvature = y[i], 0.0
            for j in range(width):
                residual -= Z.dense[i, j] * coef[j]
                curvature += Z.dense[i, j] * Z.dense[i, j] * give[j]
            for at in range(Z.starts[i], Z.starts[i + 1]):
                residual -= Z.values[at] * coef[Z.columns[at]]
                curvature += Z.values[at] * Z.values[at] * give[Z.columns[at]]
            room = (high[i] if residual > 0 else low[i]) - dual[i]
            if room == 0 and abs(residual) > firm:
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
            on_fit += low[i] < moved < high[i]
            for j in range(width):
                pull[j] += step * Z.dense[i, j]
                coef[j] = give[j] * _shrunk(pull[j], l1[j])
            for at in range(Z.starts[i], Z.starts[i + 1]):
                j = Z.columns[at]
                pull[j] += step * Z.values[at]
                coef[j] = give[j] * _shrunk(pull[j], l1[j])
        for j in tethered[:tied]:
            strain = tether[j] * abs(coef[j] - anchor[j])
            gap += strain * (strain / (2 * l2[j]) if strain < 2 * l2[j] else 1.0)
        if whole and gap <= tolerance:
            return True
        stride = 1.0 if largest > 0 else 2 * stride if whole else stride  # hurry while no row is in the way
        for j in tethered[:tied]:
            step = min(stride, 1 + tether[j] / l2[j]) * (coef[j] - anchor[j])
            anchor[j] += step
            pull[j] += tether[j] * step
            coef[j] = give[j] * _shrunk(pull[j], l1[j])
        firm = 2 * largest if largest > 0 else np.inf
        if whole:
            target, look_again = max(gap / 30, tolerance / 2), visits - 5 * len(rows)
        elif gap <= target or visits < look_again or largest == 0:
            count = len(rows)
    return False
