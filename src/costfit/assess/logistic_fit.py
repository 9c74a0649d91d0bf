"""Small logistic regressions of the outcome on a model's own log odds, with their spread over resamples."""

from dataclasses import dataclass

import numpy as np

from costfit.assess.resampling import Resamples
from costfit.losses import Logistic
from costfit.support.arrays import Floats

_LOSS = Logistic()
MAX_STEPS = 60


@dataclass(frozen=True)
class Regression:
    """A maximum-likelihood fit. Where the classes are separated it is merely a very steep one."""

    draws: Floats
    """The coefficients, then one Newton step from them toward each resample's own."""
    log_odds: Floats
    loss: float
    """The total log loss."""
    design_effect: float
    """How many times more the coefficients vary over resamples than independent cases would make them."""


def regress(basis: Floats, y: Floats, resamples: Resamples, offset: Floats | float = 0.0) -> Regression:
    """Fit log odds = offset + basis · coefficients by Newton's method, halving steps that overshoot."""
    weight = resamples.weight
    coef = np.zeros(basis.shape[1])
    log_odds = basis @ coef + offset
    loss = weight @ _LOSS.value(y, log_odds)
    for _ in range(MAX_STEPS):
        curvature = basis.T @ (basis * (weight * _LOSS.curvature(y, log_odds))[:, None])
        inverse = np.linalg.pinv(curvature, hermitian=True)
        gradient = (weight * _LOSS.slope(y, log_odds)) @ basis
        step = inverse @ gradient
        if gradient @ step < 1e-18 * weight.sum():
            break
        for _ in range(MAX_STEPS):
            trial = basis @ (coef - step) + offset
            trial_loss = weight @ _LOSS.value(y, trial)
            if trial_loss <= loss * (1 + 1e-12):
                coef, log_odds, loss = coef - step, trial, trial_loss
                break
            step /= 2
    gradients = resamples.total(basis * _LOSS.slope(y, log_odds)[:, None])
    moves = (gradients - gradients[0]) @ inverse
    design_effect = np.mean(np.sum((moves @ curvature) * moves, axis=1)) / len(coef)
    return Regression(coef - moves, log_odds, float(loss), float(design_effect))
