"""From real coefficients to whole points, and the size of a point."""

import numpy as np

from costfit.learners.points.scorer import MAX_POINTS
from costfit.learners.points.search import RIDGE, Cells, RealFit, fit_cells
from costfit.losses import Loss
from costfit.support.arrays import Floats, Ints

# What the largest coefficient may be scaled to. Beyond MAX_POINTS it is cut short, to make room for others.
REACHES = np.arange(1, MAX_POINTS + 3, 0.25)
# Smaller points are easier to add up, and are preferred where they cost less than this in summed loss.
NEGLIGIBLE = 0.1


def whole_points(coef: Floats, hessian: Floats) -> Ints:
    """The z that makes (s·z − coef)ᵀ H (s·z − coef) least at its best s > 0, as far as steps of 1 find it."""
    size, pull = len(coef), hessian @ coef

    def kept(points: Floats) -> Floats:
        """How much of the coefficients' fall in loss the points keep."""
        spread = ((points @ hessian) * points).sum(axis=-1)
        share = np.maximum(points @ pull, 0) ** 2 / np.maximum(spread, 1e-300) / 2
        return np.where(np.abs(points).max(axis=-1) <= MAX_POINTS, share, -np.inf)

    points = np.outer(REACHES, coef / np.abs(coef).max()).round().clip(-MAX_POINTS, MAX_POINTS)
    moves = np.vstack([np.zeros(size), np.eye(size), -np.eye(size)])
    for _ in range(size * MAX_POINTS):
        if not (best := kept(points[:, None] + moves).argmax(axis=1)).any():
            break
        points += moves[best]
    good = points[kept(points) >= kept(points).max() - NEGLIGIBLE]
    smallest = good[np.abs(good).sum(axis=1).argmin()].astype(np.int64)
    return smallest // max(np.gcd.reduce(smallest), 1)


def rounded(fit: RealFit, loss: Loss) -> tuple[float, float, Ints]:
    """The base, the step and the points. The first two are fitted again to the exact loss."""
    (base, *_), coef, hessian, cells = fit.coef, fit.coef[1:], fit.hessian, fit.cells
    if not coef.any():
        return float(base), 1.0, np.zeros(len(coef), dtype=np.int64)
    # The intercept follows whatever the points do.
    points = whole_points(coef, hessian[1:, 1:] - np.outer(hessian[0, 1:], hessian[0, 1:]) / hessian[0, 0])
    totals = Cells(np.column_stack([cells.design[:, 0], cells.design[:, 1:] @ points]), cells.y, cells.weight)
    length = float(points @ points)
    base, step = fit_cells(
        totals, loss, np.array([base, coef @ points / length]), RIDGE * length
    ).coef.tolist()
    return (base, step, points) if step > 0 else (base, 1.0, 0 * points)
