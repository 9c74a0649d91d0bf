"""The exact minima of several quadratics plus an elastic-net penalty, in plain NumPy.

Under a ridge, each minimum solves a linear system. So does a lasso's, once its nonzero coefficients and their
signs are known (Osborne, Presnell and Turlach, 2000). Move toward that solution, and drop any coefficient
that reaches 0. Once there, add the columns whose gradient exceeds their L1 weight.
"""

import numpy as np
from scipy.linalg.blas import dtrsv
from scipy.linalg.lapack import dpotrf, dpotrs

from costfit.solvers.penalties import Penalty
from costfit.support.arrays import Floats, Ints, Mask

_TIE = 1 + 1e-10  # a gradient must exceed its L1 weight by more than rounding
_ADMITTED = 0.25  # of the worst breach; fewer at a time need more solves, and more are often dropped again
_LIFTS = 0, 1e-12, 1e-9, 1e-6, 1e-3, 1, 1e3  # of the diagonal, where rounding leaves a matrix with no factor


class PlainQuadratics:
    """One matrix of second derivatives for each fit. Their Cholesky factors are kept from call to call."""

    def __init__(self, matrices: Floats) -> None:
        count, size, _ = matrices.shape
        self.matrices = matrices
        self._factors: dict[int, tuple[Ints, Floats]] = {}
        self._ridge = np.full((count, size), np.nan)  # in each factor; −1 for a column that it lacks

    def set_diagonal(self, fit: int, diagonal: Floats) -> None:
        """Change one fit's diagonal, and forget its factor."""
        np.fill_diagonal(self.matrices[fit], diagonal)
        self._ridge[fit] = np.nan

    def minimise(self, start: Floats, gradient: Floats, penalty: Penalty) -> Floats:
        """The minimum of each model, given the loss's gradient at `start`, plus the penalty."""
        l1, l2, kinked = penalty.l1, penalty.l2, penalty.l1 > 0
        downhill, pending = -gradient - l2 * start, np.ones(len(start), bool)
        if not kinked.any():
            return start + self._solve(pending, ~kinked, l2, downhill)
        coefs, sign, active = start, np.sign(start), (start != 0) | ~kinked
        for _ in range(100 + 20 * start.shape[1]):
            downhill -= l1 * sign
            step = self._solve(pending, active, l2, downhill)
            target = coefs + step
            crosses = kinked & (sign * target < 0)
            blocked = crosses.any(axis=1)
            if blocked.any():
                # Stop at the first coefficient to reach 0, unless it is better to go on and hold all at 0.
                reach = np.divide(coefs, -step, out=np.ones_like(step), where=crosses)
                share, move = reach.min(axis=1), np.where(crosses, -coefs, step)
                gain = np.vecdot(move, downhill - (np.matvec(self.matrices, move) + l2 * move) / 2)
                share[gain > share * (1 - share / 2) * np.vecdot(downhill, step)] = 1
                dropped = crosses & (reach <= share[:, None])
                target = np.where(dropped, 0, coefs + share[:, None] * step)
                active, sign = active & ~dropped, sign * ~dropped
            coefs = target
            downhill = -gradient - l2 * coefs - np.matvec(self.matrices, coefs - start)
            breach = np.where(active | np.expand_dims(blocked, 1), 0, np.abs(downhill) - l1 * _TIE)
            admitted = (breach > 0) & (breach >= _ADMITTED * breach.max(axis=1, keepdims=True))
            pending = blocked | admitted.any(axis=1)
            if not pending.any():
                break
            active, sign = active | admitted, np.where(admitted, np.sign(downhill), sign)
        return coefs

    def _solve(self, fits: Mask, active: Mask, l2: Floats, downhill: Floats) -> Floats:
        """Newton's step over the active columns of these fits, and 0 elsewhere."""
        ridge, step = np.where(active, l2, -1), np.zeros_like(downhill)
        for fit in np.flatnonzero(fits & (ridge != self._ridge).any(axis=1)).tolist():
            used = active[fit].nonzero()[0]
            self._factors[fit] = used, _factor(self.matrices[fit], used, l2[fit])
            self._ridge[fit] = ridge[fit]
        for fit in np.flatnonzero(fits).tolist():
            used, factor = self._factors[fit]
            if len(used) == step.shape[1]:
                step[fit] = _substitute(factor, downhill[fit])
            elif len(used):
                step[fit][used] = _substitute(factor, downhill[fit][used])
        return step


def _substitute(factor: Floats, values: Floats) -> Floats:
    """x with L·Lᵀ·x = values. LAPACK's one call copies the factor, which only a small one can afford."""
    if len(values) < 100:
        return dpotrs(factor, values, True)[0]
    return dtrsv(factor, dtrsv(factor, values, lower=True), lower=True, trans=True)


def _factor(matrix: Floats, used: Ints, ridge: Floats) -> Floats:
    """L, with L·Lᵀ = matrix + diag(ridge) over the columns used."""
    for lift in _LIFTS:
        lifted = matrix.copy() if len(used) == len(ridge) else matrix.take(used, 0).take(used, 1)
        diagonal = lifted.ravel()[:: len(used) + 1]
        diagonal += ridge[used] + lift * diagonal if lift else ridge[used]
        factor, failed = dpotrf(lifted.T, lower=True, overwrite_a=True, clean=False)
        if not failed:
            break
    return factor
