"""Logistic regression on a few columns, by Newton's method: for calibrating risks and for testing them."""

from dataclasses import dataclass

import numpy as np

from costfit.losses import Logistic, Loss
from costfit.support.arrays import Floats

# Newton needs under ten steps where there is an optimum; where classes are separated, this ends the search.
MAX_STEPS = 60
LONG = 40_000  # rows; half as many give a start within a few steps of the optimum
_LOSS = Logistic()


@dataclass(frozen=True)
class LogisticFit:
    """A maximum-likelihood fit. Where the classes are separated it is merely a very steep one."""

    coef: Floats
    log_odds: Floats
    loss: float
    """The total log loss."""
    hessian: Floats


def fit_logistic(
    basis: Floats, y: Floats, weight: Floats, offset: Floats | float = 0.0, loss: Loss = _LOSS
) -> LogisticFit:
    """Fit log odds = offset + basis · coefficients, halving any step that overshoots. Other losses do too."""
    basis, coef = np.asfortranarray(basis), np.zeros(basis.shape[1])  # NumPy is slow along short rows
    log_odds = basis @ coef + offset
    total = weight @ loss.value(y, log_odds)
    if len(y) > LONG:  # a fit to some of the rows saves most of the steps on all
        some = slice(None, None, len(y) // (LONG // 2))
        start = fit_logistic(
            basis[some], y[some], weight[some], np.broadcast_to(offset, len(y))[some], loss
        ).coef
        nearer = basis @ start + offset
        if (lower := weight @ loss.value(y, nearer)) < total:
            coef, log_odds, total = start, nearer, lower
    for _ in range(MAX_STEPS):
        hessian = (basis.T * (weight * loss.curvature(y, log_odds))) @ basis
        gradient = (weight * loss.slope(y, log_odds)) @ basis
        step = np.linalg.lstsq(hessian, gradient, rcond=1e-15)[0]  # the Hessian may be singular
        if gradient @ step < 1e-18 * weight.sum():
            break
        for _ in range(MAX_STEPS):
            trial = basis @ (coef - step) + offset
            trial_loss = weight @ loss.value(y, trial)
            if trial_loss <= total * (1 + 1e-12):
                coef, log_odds, total = coef - step, trial, trial_loss
                break
            step /= 2
    return LogisticFit(coef, log_odds, float(total), hessian)
