"""Losses: what one row's mistake adds to the objective.

A score is the model's raw output: a log odds for an outcome, the prediction itself for a quantity.
Slopes and curvatures are derivatives with respect to the score. All methods broadcast.
"""

from costfit.losses.base import Loss
from costfit.losses.cox import Cox
from costfit.losses.deviance import Deviance as Deviance
from costfit.losses.deviance import Gamma, Poisson, Tweedie
from costfit.losses.logistic import Logistic, Multinomial
from costfit.losses.regression import Absolute, Huber, Squared
from costfit.losses.regression import QuantityLoss as QuantityLoss

__all__ = [
    "Absolute",
    "Cox",
    "Gamma",
    "Huber",
    "Logistic",
    "Loss",
    "Multinomial",
    "Poisson",
    "Squared",
    "Tweedie",
]
