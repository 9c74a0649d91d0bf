"""The objective of the absolute loss, and its duality gap, as sums over rows and over columns."""

from costfit.solvers.kernels.compiling import kernel
from costfit.support.arrays import Floats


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


@kernel
def penalty_sums(l1: Floats, l2: Floats, coef: Floats) -> tuple[float, float, float]:
    """The penalty, and the sum and the largest of the coefficients' sizes."""
    penalty, total, largest = 0.0, 0.0, 0.0
    for j in range(len(coef)):
        size = abs(coef[j])
        penalty += size * (l1[j] + l2[j] * size / 2)
        total, largest = total + size, max(largest, size)
    return penalty, total, largest


@kernel
def column_gap(
    l1: Floats, l2: Floats, coef: Floats, correlation: Floats, reach: Floats, units: float
) -> float:
    """The columns' part of the duality gap, if no coefficient can move by more than `units` of its reach."""
    gap = 0.0
    for j in range(len(coef)):
        linear_term = correlation[j] - l2[j] * coef[j]
        absorbed = min(max(linear_term, -l1[j]), l1[j])
        # Gradient beyond the L1 weight adds excess² / 2·l2 to the gap, and at most excess · the longest move.
        excess, longest = abs(linear_term - absorbed), reach[j] * units
        travel = excess / (2 * l2[j]) if excess < 2 * l2[j] * longest else longest
        gap += l1[j] * abs(coef[j]) - absorbed * coef[j] + excess * travel
    return gap
