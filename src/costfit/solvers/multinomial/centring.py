"""Adding one number to a column in every class changes no risk, so the penalty alone chooses it."""

import numpy as np

from costfit.solvers.penalties import Penalty
from costfit.support.arrays import Floats


def centred(coefs: Floats, penalty: Penalty, unique: bool = False) -> Floats:
    """Fits × classes × columns, shifted to the least penalty; a column without one is shifted to a mean of 0.

    For a lasso, any shift between the two middle classes is as good. The smallest is taken, or with `unique`
    the one that zeroes the lower of them.
    """
    classes, size = coefs.shape[1:]
    l1, l2 = penalty.l1[:, None, :size], penalty.l2[:, None, :size]
    mean = coefs.mean(axis=1, keepdims=True)
    if not ((l1 > 0) & (coefs != 0)).any():
        return coefs - mean
    ordered = np.sort(coefs, axis=1)
    lower, upper = ordered[:, (classes - 1) // 2, None], ordered[:, classes // 2, None]
    shift = lower if unique else np.clip(0, lower, upper)
    if l2.any():
        # With i classes below it, the best shift would be level[i]. Levels fall as the coefficients rise.
        with np.errstate(over="ignore"):
            ratio = np.minimum(l1 / np.where(l2 > 0, l2, 1), 1e300)
        level = mean + ratio * (1 - 2 * np.arange(classes + 1) / classes)[:, None]
        crossing = np.minimum(ordered, level[:, :-1]).max(axis=1, keepdims=True)
        shift = np.where(l2 > 0, np.maximum(crossing, level[:, -1:]), shift)
    return coefs - np.where(l1 > 0, shift, mean)
