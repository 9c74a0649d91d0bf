"""Log loss, for a yes or no and for several classes."""

import math
from dataclasses import dataclass
from typing import ClassVar

import numpy as np

from costfit.losses.base import Loss, built_in
from costfit.support.arrays import Floats, Mask
from costfit.support.checks import check_costs
from costfit.support.links import LOGIT, SOFTMAX, Link
from costfit.support.numerics import log1p, logit, sigmoid, softmax

_LARGEST_LOG_ODDS = 80  # of odds that fit in single precision


@built_in
@dataclass(frozen=True)
class Logistic(Loss):
    """Log loss, log(1 + eˢ) − y·s, where y is 0 or 1 and the score s is a log odds.

    Parameters
    ----------
    miss, false_alarm : float, default 1
        They multiply the weights of the rows where y is 1, and where it is 0.

    Examples
    --------
    >>> import numpy as np
    >>> Logistic().slope(np.array([0, 1]), np.zeros(2))
    array([ 0.5, -0.5])
    """

    link: ClassVar[Link] = LOGIT
    target_range: ClassVar[tuple[float, float]] = (0.0, 1.0)

    miss: float = 1.0
    false_alarm: float = 1.0

    def __post_init__(self) -> None:
        check_costs({"miss": self.miss, "false-alarm": self.false_alarm})

    @property
    def compiled_form(self) -> tuple[str, dict[str, float]]:
        return "logistic", {}

    def value(self, y: Floats, score: Floats) -> Floats:
        return np.maximum(score, 0) - y * score + np.log1p(np.exp(-np.abs(score)))

    def slope(self, y: Floats, score: Floats) -> Floats:
        return sigmoid(score) - y

    def value_and_slope(self, y: Floats, score: Floats) -> tuple[Floats, Floats]:
        sign = 1 - 2 * y
        odds = sign * score  # so far, the log odds of the outcome that did not happen
        if not (self.built_in and odds.max() < _LARGEST_LOG_ODDS and np.all(np.abs(sign) == 1)):
            return super().value_and_slope(y, score)
        value = log1p(np.exp(odds, out=odds))
        odds /= 1 + odds
        return value, np.multiply(odds, sign, out=odds)

    def curvature(self, y: Floats, score: Floats) -> Floats:
        small = np.exp(-np.abs(score))
        return small / (1 + small) ** 2

    @property
    def max_curvature(self) -> float:
        return 0.25

    @property
    def score_shift(self) -> float:
        return float(np.log(self.miss / self.false_alarm))

    def row_weights(self, y: Floats, weights: Floats) -> Floats:
        return weights * (self.miss * y + self.false_alarm * (1 - y))

    def best_constant(self, y: Floats, v: Floats) -> float:
        return float(logit(np.clip(v @ y / v.sum(), 1e-15, 1 - 1e-15)))


@built_in
@dataclass(frozen=True)
class Multinomial(Loss):
    """Log loss for several classes, log Σ exp(sₖ) − s_y.

    y counts from 0, and the last axis of the scores has one for each class.

    Every class has a penalised row of coefficients, and the intercepts add up to 0. A class with no training
    row gets a mean risk of 1e-9. With an even number of classes a lasso can have several optima, and the one
    returned sets each column's lower middle coefficient to 0. With many classes or columns, a ridge is much
    quicker than a lasso.

    Examples
    --------
    >>> import numpy as np
    >>> Multinomial().slope(np.array([2]), np.zeros((1, 4)))
    array([[ 0.25,  0.25, -0.75,  0.25]])
    """

    link: ClassVar[Link] = SOFTMAX
    scores_each_class: ClassVar[bool] = True
    target_range: ClassVar[tuple[float, float]] = (0.0, math.inf)

    def value(self, y: Floats, score: Floats) -> Floats:
        lowered = score - score.max(axis=-1, keepdims=True)
        return np.log(np.exp(lowered).sum(axis=-1)) - np.where(_is_class(y, score), lowered, 0).sum(axis=-1)

    def slope(self, y: Floats, score: Floats) -> Floats:
        return softmax(score) - _is_class(y, score)

    def curvature(self, y: Floats, score: Floats) -> Floats:
        """Of each class's score alone: the diagonal of the Hessian."""
        risk = softmax(score)
        return risk * (1 - risk)

    @property
    def max_curvature(self) -> float:
        return 0.5


def _is_class(y: Floats, score: Floats) -> Mask:
    return np.expand_dims(y, -1) == np.arange(score.shape[-1])
