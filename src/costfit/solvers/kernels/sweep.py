"""One sweep of coordinate descent over compressed columns."""

from costfit.solvers.kernels.compiling import kernel
from costfit.support.arrays import Floats, Ints


@kernel
def sweep(
    starts: Ints, rows: Ints, values: Floats, g: Floats, h: Floats, l1: Floats, l2: Floats, coef: Floats
) -> None:
    """Minimise Σ g·d + h·d² / 2 + penalty along each coefficient in turn, d being a row's change of score.

    g and h are each row's weighted slope and curvature. The intercept, coef[0], follows each move, as if the
    column were centred. `level` holds its total change, so a move touches only the column's stored cells.
    `g` and `coef` are overwritten.
    """
    total_g = total = 0.0
    for i in range(len(h)):
        total_g += g[i]
        total += h[i]
    level = -total_g / total
    for j in range(1, len(coef)):
        cells = range(starts[j - 1], starts[j])
        gradient = first = second = 0.0
        for cell in cells:
            gradient += values[cell] * g[rows[cell]]
            first += values[cell] * h[rows[cell]]
            second += values[cell] ** 2 * h[rows[cell]]
        curvature = max(second - first * first / total, 1e-12 * second)
        target = curvature * coef[j] - (gradient + level * first)
        shrunk = target - min(max(target, -l1[j]), l1[j])  # the soft threshold
        new = shrunk / (curvature + l2[j]) if shrunk else 0.0
        move, coef[j] = new - coef[j], new
        if move:
            level -= move * first / total
            for cell in cells:
                g[rows[cell]] += move * values[cell] * h[rows[cell]]
    coef[0] += level
