"""What Newton steps ask of the penalty, for arrays with a row for each fit.

`Penalty` has the same formulas in NumPy, which takes several passes over the arrays for each.
"""

import numpy as np

from costfit.solvers.kernels.compiling import kernel
from costfit.support.arrays import Floats


@kernel
def steepest_slopes(coefs: Floats, gradient: Floats, l1: Floats, l2: Floats) -> Floats:
    """As `Penalty.steepest`."""
    out = np.empty(coefs.shape)
    for k in range(len(coefs)):
        for j in range(coefs.shape[1]):
            coef, weight = coefs[k, j], l1[k, j]
            smooth = gradient[k, j] + l2[k, j] * coef
            kink = -min(max(smooth, -weight), weight)
            out[k, j] = smooth + (kink if coef == 0 else np.copysign(weight, coef))
    return out


@kernel
def diagonal_steps(coefs: Floats, gradient: Floats, diagonal: Floats, l1: Floats, l2: Floats) -> Floats:
    """Where each coefficient's own proximal Newton step ends."""
    out = np.empty(coefs.shape)
    for k in range(len(coefs)):
        for j in range(coefs.shape[1]):
            pull = diagonal[k, j] * coefs[k, j] - gradient[k, j]
            excess = max(abs(pull) - l1[k, j], 0.0)
            out[k, j] = np.copysign(excess, pull) / (diagonal[k, j] + l2[k, j]) if excess != 0 else 0.0
    return out
