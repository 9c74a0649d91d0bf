"""The exact minima of several quadratics plus an elastic-net penalty, in plain NumPy.

Under a ridge, each minimum solves a linear system. So does a lasso's, once its nonzero coefficients and their
signs are known (Osborne, Presnell and Turlach, 2000). Move toward that solution, and drop any coefficient
that reaches 0. Once there, add the columns whose gradient exceeds their L1 weight.
"""

import numpy as np
from scipy.linalg.lapack import dpotrf, dpotrs

from costfit.solvers.penalties import Penalty
from costfit.support.arrays import Floats, Mask

_TIE = 1 + 1e-10  # a gradient must exceed its L1 weight by more than rounding
_ADMITTED = 0.1  # of the worst breach; fewer at a time need more solves, and more are often dropped again
_LIFTS = np.geomspace(1e-13, 1e3, 9)  # of the diagonal, tried where rounding leaves a matrix with no factor


class PlainQuadratics:
    """One matrix of second derivatives for each fit. Their Cholesky factors are kept from call to call."""

    def __init__(self, matrices: Floats) -> None:
        count, size, _ = matrices.shape
        self.matrices, self._factors = matrices, [matrices[0]] * count
        self._ridge = np.full((count, size), np.nan)  # in each factor; −1 for a column that it lacks

    def set_diagonal(self, fit: int, diagonal: Floats) -> None:
        """Change one fit's diagonal, and forget its factor."""
        np.fill_diagonal(self.matrices[fit], diagonal)
        self._ridge[fit] = np.nan

    def minimise(self, start: Floats, gradient: Floats, penalty: Penalty) -> Floats:
        """The minimum of each model, given the loss's gradient at `start`, plus the penalty."""
        l1, l2, kinked = penalty.l1, penalty.l2, penalty.l1 > 0
        coefs, sign, active = start, np.sign(start), (start != 0) | ~kinked
        downhill, pending = -gradient - l2 * start, np.ones(len(start), bool)
        for _ in range(100 + 20 * start.shape[1]):
            step = self._solve(pending, active, l2, downhill - l1 * sign)
            target = coefs + step
            crosses = kinked & (sign * target < 0)
            blocked = crosses.any(axis=1)
            if blocked.any():
                reach = np.divide(coefs, -step, out=np.ones_like(step), where=crosses)
                share = reach.min(axis=1, keepdims=True)
                dropped = crosses & (reach == share)
                target = np.where(dropped, 0, coefs + share * step)
                active, sign = active & ~dropped, sign * ~dropped
            coefs = target
            if active.all():
                break
            downhill = -gradient - l2 * coefs - np.matvec(self.matrices, coefs - start)
            breach = np.where(active | blocked[:, None], 0, np.abs(downhill) - l1 * _TIE)
            admitted = (breach > 0) & (breach >= _ADMITTED * breach.max(axis=1, keepdims=True))
            pending = blocked | admitted.any(axis=1)
            if not pending.any():
                break
            active, sign = active | admitted, np.where(admitted, np.sign(downhill), sign)
        return coefs

    def _solve(self, fits: Mask, active: Mask, l2: Floats, downhill: Floats) -> Floats:
        """Newton's step over the active columns of these fits, and 0 elsewhere."""
        ridge, step = np.where(active, l2, -1), np.zeros_like(downhill)
        stale, full = (ridge != self._ridge).any(axis=1), active.all(axis=1)
        for fit in np.flatnonzero(fits & active.any(axis=1)).tolist():
            used = slice(None) if full[fit] else active[fit]
            if stale[fit]:
                self._factors[fit] = _factor(self.matrices[fit][used][:, used], l2[fit, used])
                self._ridge[fit] = ridge[fit]
            step[fit, used] = dpotrs(self._factors[fit], downhill[fit, used], lower=True)[0]
        return step


def _factor(matrix: Floats, ridge: Floats) -> Floats:
    """L, with L·Lᵀ = matrix + diag(ridge)."""
    for lift in (0, *_LIFTS):
        lifted = matrix.copy()
        diagonal = lifted.ravel()[:: len(ridge) + 1]
        diagonal += ridge + lift * diagonal
        factor, failed = dpotrf(lifted.T, lower=True, overwrite_a=True, clean=False)
        if not failed:
            break
    return factor
