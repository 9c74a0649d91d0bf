"""Losses: what one row's mistake adds to the objective.

A score is the model's raw output: a log odds for an outcome, the prediction itself for a quantity.
Slopes and curvatures are derivatives with respect to the score. All methods broadcast.
"""

import math
from abc import ABC, abstractmethod
from collections.abc import Callable
from dataclasses import dataclass
from numbers import Real
from typing import ClassVar, Literal

import numpy as np

from costfit.errors import CostfitError
from costfit.support.arrays import Floats, Mask
from costfit.support.checks import check_costs, within
from costfit.support.links import HAZARD, IDENTITY, LOG, LOGIT, SOFTMAX, Link
from costfit.support.numerics import logit, sigmoid, softmax, weighted_quantile
from costfit.support.risk_sets import RiskSets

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

_FURTHEST = 1e150  # a score beyond this has no square
LARGEST_EXPONENT = 300.0
"""A deviance's terms level off at e to this power, so that their squares and sums stay finite."""


class Loss(ABC):
    """A convex function of one row's target and score."""

    link: ClassVar[Link] = IDENTITY
    """How a score becomes a prediction."""
    target_range: ClassVar[tuple[float, float]] = (-math.inf, math.inf)
    """The least and the greatest y for which the loss is defined."""
    smooth: ClassVar[bool] = True
    """Whether the slope is continuous. Gradient and Newton methods need that."""
    in_target_units: ClassVar[bool] = False
    """Whether it is a function of the error y − score alone, so that a score is in the target's units."""
    has_dispersion: ClassVar[bool] = False
    """Whether the errors have a scale of their own, so that the loss is a likelihood only up to a factor."""
    scores_each_class: ClassVar[bool] = False
    """Whether a row has one score for each class, and not a single one."""
    couples_rows: ClassVar[bool] = False
    """Whether a row's loss depends on the other rows, through their `risk_sets`."""
    has_intercept: ClassVar[bool] = True
    """False where adding one number to every score changes nothing."""

    @property
    def name(self) -> str:
        """The class's name in lower case."""
        return type(self).__name__.lower()

    @property
    def built_in(self) -> bool:
        """Whether compiled formulas may stand in for the methods. A subclass may have changed those."""
        return type(self).__module__ == __name__

    @property
    def constant_hessian(self) -> bool:
        """Whether the curvature is 1 everywhere, which makes a fit one of least squares."""
        return False

    @property
    def quantile(self) -> float | None:
        """The quantile that a pinball loss fits; None for any other loss."""
        return None

    @property
    def variance_power(self) -> float | None:
        """For a deviance, the power of the mean with which the variance grows; None for any other loss."""
        return None

    @abstractmethod
    def value(self, y: Floats, score: Floats) -> Floats:
        """The loss of each row."""

    @abstractmethod
    def slope(self, y: Floats, score: Floats) -> Floats:
        """The first derivative; at a kink, one of the slopes that meet there."""

    @abstractmethod
    def curvature(self, y: Floats, score: Floats) -> Floats:
        """The second derivative."""

    def row_losses(self, y: Floats, score: Floats, v: Floats) -> Floats:
        """`value` for the rows of a whole table. Their weights v matter only where rows are coupled."""
        return self.value(y, score)

    def row_slopes(self, y: Floats, score: Floats, v: Floats) -> Floats:
        """`slope` for the rows of a whole table. Their weights v matter only where rows are coupled."""
        return self.slope(y, score)

    def risk_sets(self, y: Floats, v: Floats | None = None) -> RiskSets | None:
        """The sums that couple these rows, for use at many scores; None where rows are not coupled."""
        return None

    def expected_curvature(self, score: Floats) -> Floats:
        """The curvature where y is the prediction: for a likelihood, Fisher's information."""
        return self.curvature(self.link.to_prediction(score), score)

    @property
    def max_curvature(self) -> float:
        """A bound on the second derivative; infinite where there is none."""
        return math.inf

    def row_weights(self, y: Floats, weights: Floats) -> Floats:
        """The v of the objective: the rows' frequencies, times any price that the loss puts on a row."""
        return weights

    def best_constant(self, y: Floats, v: Floats) -> float:
        """The one score that serves all rows best, found where their slopes cancel."""
        return self._balance(y, v, np.zeros(len(y)))

    def best_intercept(self, y: Floats, v: Floats, offset: Floats | None) -> float:
        """The one number that serves all rows best when it is added to each row's offset."""
        return self.best_constant(y, v) if offset is None else self._balance(y, v, offset)

    def _balance(self, y: Floats, v: Floats, offset: Floats) -> float:
        y, offset, v = y[v > 0], offset[v > 0], v[v > 0] / v.sum()

        def mean(of: Callable[[Floats, Floats], Floats], score: float) -> float:
            total = float(v @ of(y, score + offset))
            return total if math.isfinite(total) else math.inf

        def pull(score: float) -> float:
            """Outside the loss's domain, the minimum lies back toward the start."""
            if math.isinf(mean(self.value, score)) or math.isinf(slope := mean(self.slope, score)):
                return math.copysign(math.inf, score - start)
            return slope

        with np.errstate(all="ignore"):
            # A score need not be in the target's units, and may have to be positive, negative or a share.
            guesses = (float(self.link.to_score(v @ y)), 0.0, 0.5, -1.0, 2.0)
            start = min(
                (guess - float(end) for guess in guesses for end in np.unique([offset.min(), offset.max()])),
                key=lambda score: mean(self.value, score),
            )
            first = pull(start)
            stride = -math.copysign(abs(start) or 1.0, first)
            while abs(stride) < _FURTHEST and np.sign(first) * pull(start + stride) > 0:
                stride *= 2
            if math.isinf(first) or abs(stride) >= _FURTHEST:
                raise CostfitError(
                    "The loss has no finite minimum at any constant score. Check its value and its slope, "
                    "and that it is defined for every y."
                )
            return _root(pull, *sorted((start, start + stride))) if first else start

    def score_unit(self, y: Floats, v: Floats) -> float:
        """How far a score typically moves for one unit of slope. A ridge penalty must scale against it."""
        return 1.0

    def typical_error(self, y: Floats, v: Floats) -> float:
        """The median size of the best constant's errors, hits aside; 1 where every row is a hit."""
        size = np.abs(y - self.link.to_prediction(np.asarray(self.best_constant(y, v))))
        missed = v * (size > 0)
        return float(weighted_quantile(size, missed, 0.5)) if missed.any() else 1.0


def _root(pull: Callable[[float], float], low: float, high: float) -> float:
    """Where a rising function crosses 0, by halving."""
    while low < (middle := low / 2 + high / 2) < high and (here := pull(middle)) != 0:
        low, high = (middle, high) if here < 0 else (low, middle)
    return middle


@dataclass(frozen=True)
class Logistic(Loss):
    """Log loss, log(1 + eˢ) − y·s, with rows weighted by `miss` where y = 1 and `false_alarm` where y = 0."""

    link: ClassVar[Link] = LOGIT
    target_range: ClassVar[tuple[float, float]] = (0.0, 1.0)

    miss: float = 1.0
    false_alarm: float = 1.0

    def __post_init__(self) -> None:
        check_costs({"miss": self.miss, "false-alarm": self.false_alarm})

    def value(self, y: Floats, score: Floats) -> Floats:
        return np.maximum(score, 0) - y * score + np.log1p(np.exp(-np.abs(score)))

    def slope(self, y: Floats, score: Floats) -> Floats:
        return sigmoid(score) - y

    def curvature(self, y: Floats, score: Floats) -> Floats:
        small = np.exp(-np.abs(score))
        return small / (1 + small) ** 2

    @property
    def max_curvature(self) -> float:
        return 0.25

    def row_weights(self, y: Floats, weights: Floats) -> Floats:
        return weights * (self.miss * y + self.false_alarm * (1 - y))

    def best_constant(self, y: Floats, v: Floats) -> float:
        return float(logit(np.clip(v @ y / v.sum(), 1e-15, 1 - 1e-15)))


class QuantityLoss(Loss):
    """A loss of the error e = y − score, priced by `under` where e > 0 and by `over` elsewhere."""

    in_target_units: ClassVar[bool] = True
    has_dispersion: ClassVar[bool] = True

    under: float
    over: float

    def __post_init__(self) -> None:
        check_costs({"under": self.under, "over": self.over})

    @property
    def prices(self) -> tuple[float, float]:
        """`under` and `over`, scaled to average 1."""
        mean = (self.under + self.over) / 2
        return self.under / mean, self.over / mean

    def price(self, error: Floats) -> Floats:
        """The scaled price that applies to each error."""
        return np.where(error > 0, *self.prices)

    def best_constant(self, y: Floats, v: Floats) -> float:
        low, high = float(y[v > 0].min()), float(y[v > 0].max())
        return _root(lambda score: float(v @ self.slope(y, np.asarray(score))), low, high)

    def best_intercept(self, y: Floats, v: Floats, offset: Floats | None) -> float:
        return self.best_constant(y if offset is None else y - offset, v)


@dataclass(frozen=True)
class Squared(QuantityLoss):
    """e² / 2. Equal costs fit the mean, unequal ones an expectile."""

    under: float = 1.0
    over: float = 1.0

    @property
    def constant_hessian(self) -> bool:
        return self.built_in and self.under == self.over

    def value(self, y: Floats, score: Floats) -> Floats:
        error = y - score
        return self.price(error) * error**2 / 2

    def slope(self, y: Floats, score: Floats) -> Floats:
        error = y - score
        return -self.price(error) * error

    def curvature(self, y: Floats, score: Floats) -> Floats:
        return self.price(y - score)

    @property
    def max_curvature(self) -> float:
        return max(self.prices)

    def best_constant(self, y: Floats, v: Floats) -> float:
        return float(v @ y / v.sum()) if self.under == self.over else super().best_constant(y, v)


@dataclass(frozen=True)
class Absolute(QuantityLoss):
    """|e|. Equal costs fit the median, unequal ones the quantile under / (under + over)."""

    smooth: ClassVar[bool] = False

    under: float = 1.0
    over: float = 1.0

    @property
    def quantile(self) -> float | None:
        return self.prices[0] / 2 if type(self).slope is Absolute.slope else None

    def value(self, y: Floats, score: Floats) -> Floats:
        error = y - score
        return self.price(error) * np.abs(error)

    def slope(self, y: Floats, score: Floats) -> Floats:
        error = y - score
        return -self.price(error) * np.sign(error)

    def curvature(self, y: Floats, score: Floats) -> Floats:
        return np.zeros_like(y - score)

    def best_constant(self, y: Floats, v: Floats) -> float:
        return float(weighted_quantile(y, v, self.prices[0] / 2))

    def score_unit(self, y: Floats, v: Floats) -> float:
        return self.typical_error(y, v)


@dataclass(frozen=True)
class Huber(QuantityLoss):
    """e² / 2 up to |e| = delta, and delta · (|e| − delta / 2) beyond: outliers pull no harder than delta."""

    delta: float
    under: float = 1.0
    over: float = 1.0

    def __post_init__(self) -> None:
        super().__post_init__()
        if not 0 < self.delta < math.inf:
            raise CostfitError(
                f"Huber's delta is {self.delta!r}. Give a finite number above 0, in the target's units."
            )

    def value(self, y: Floats, score: Floats) -> Floats:
        error = y - score
        inner = np.minimum(np.abs(error), self.delta)
        return self.price(error) * inner * (np.abs(error) - inner / 2)

    def slope(self, y: Floats, score: Floats) -> Floats:
        error = y - score
        return -self.price(error) * np.clip(error, -self.delta, self.delta)

    def curvature(self, y: Floats, score: Floats) -> Floats:
        error = y - score
        return self.price(error) * (np.abs(error) <= self.delta)

    @property
    def max_curvature(self) -> float:
        return max(self.prices)

    def score_unit(self, y: Floats, v: Floats) -> float:
        return max(1.0, self.typical_error(y, v) / self.delta)


class Deviance(Loss):
    """Half the unit deviance of a mean μ = exp(score), for values whose variance grows as μ to a `power`."""

    link: ClassVar[Link] = LOG
    target_range: ClassVar[tuple[float, float]] = (0.0, math.inf)
    has_dispersion: ClassVar[bool] = True

    power: float

    @property
    def variance_power(self) -> float:
        return self.power

    def value(self, y: Floats, score: Floats) -> Floats:
        rising, falling, seen = 2 - self.power, 1 - self.power, np.where(y > 0, y, 1.0)
        log_y = np.log(seen)
        excess, most = score - log_y, np.minimum(LARGEST_EXPONENT - rising * log_y, 700)
        positive = seen**rising * (_grown(rising, excess, most) - _grown(falling, excess, most))
        return np.where(y > 0, positive, _exp(rising * score) / (rising or 1.0))

    def slope(self, y: Floats, score: Floats) -> Floats:
        return _exp((2 - self.power) * score) - y * _exp((1 - self.power) * score)

    def curvature(self, y: Floats, score: Floats) -> Floats:
        rising, falling = 2 - self.power, 1 - self.power
        return rising * _exp(rising * score) - falling * y * _exp(falling * score)

    def best_constant(self, y: Floats, v: Floats) -> float:
        return math.log(max(float(v @ y / v.sum()), 1e-300))

    def best_intercept(self, y: Floats, v: Floats, offset: Floats | None) -> float:
        if offset is None or not v @ y > 0:
            return self.best_constant(y, v)
        observed, expected = self.log_totals(y, v, offset)
        return observed - expected

    def log_totals(self, y: Floats, v: Floats, offset: Floats) -> tuple[float, float]:
        """Logarithms of two sums whose ratio is the best rate: for Poisson, events and exposure."""
        return _log_sum(v * y, (1 - self.power) * offset), _log_sum(v, (2 - self.power) * offset)

    def expected_curvature(self, score: Floats) -> Floats:
        return _exp((2 - self.power) * score)


def _exp(x: Floats) -> Floats:
    return np.exp(np.clip(x, -700, LARGEST_EXPONENT))


def _log_sum(weight: Floats, exponent: Floats) -> float:
    """log Σ weight · exp(exponent), at any size of exponent."""
    weight, exponent = weight[weight > 0], exponent[weight > 0]
    if not len(weight):
        return -math.inf
    return float(exponent.max() + np.log(weight @ np.exp(exponent - exponent.max())))


def _grown(rate: float, x: Floats, most: Floats) -> Floats:
    """(exp(rate · x) − 1) / rate, which is x at a rate of 0."""
    return np.expm1(np.minimum(rate * x, most)) / rate if rate else x


@dataclass(frozen=True)
class Poisson(Deviance):
    """y · log(y / μ) − y + μ, for counts."""

    power = 1.0


@dataclass(frozen=True)
class Gamma(Deviance):
    """log(μ / y) + y / μ − 1, for amounts above 0."""

    target_range: ClassVar[tuple[float, float]] = (math.ulp(0.0), math.inf)
    power = 2.0


@dataclass(frozen=True)
class Tweedie(Deviance):
    """Between Poisson's power of 1 and the gamma's of 2, for amounts that are often exactly 0."""

    power: float = 1.5

    def __post_init__(self) -> None:
        if not within(self.power, Real, 1, 2) or self.power in (1, 2):
            raise CostfitError(
                f"Tweedie's power is {self.power!r}. Give a number between 1 and 2, such as 1.5; for 1 use "
                "the Poisson loss, and for 2 the gamma."
            )


@dataclass(frozen=True)
class Multinomial(Loss):
    """log Σ exp(sₖ) − s_y, where y counts from 0 and the last axis has a score for each class."""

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


@dataclass(frozen=True)
class Cox(Loss):
    """The negative log partial likelihood. y has two columns: the duration, and 1 or 0 for the event.

    An event is compared with every row followed at least as long, so the methods take whole tables: one
    score a row, and each row counted once unless `v` gives frequencies. A row's figure is for one copy of it.
    Breslow's method for `ties` shrinks effects where many events share a time, and Efron's hardly does.
    """

    ties: Literal["breslow", "efron"] = "breslow"

    link: ClassVar[Link] = HAZARD
    couples_rows: ClassVar[bool] = True
    has_intercept: ClassVar[bool] = False
    target_range: ClassVar[tuple[float, float]] = (0.0, math.inf)

    def __post_init__(self) -> None:
        if self.ties not in ("breslow", "efron"):
            raise CostfitError(f"ties is {self.ties!r}. Give 'breslow' or 'efron'.")

    def risk_sets(self, y: Floats, v: Floats | None = None) -> RiskSets:
        return RiskSets(y, np.ones(len(y)) if v is None else v, self.ties == "efron")

    def value(self, y: Floats, score: Floats, v: Floats | None = None) -> Floats:
        return self.risk_sets(y, v).losses(score)

    def slope(self, y: Floats, score: Floats, v: Floats | None = None) -> Floats:
        return self.risk_sets(y, v).expected(score) - y[:, 1]

    def row_losses(self, y: Floats, score: Floats, v: Floats) -> Floats:
        return self.risk_sets(y, v).losses(score)

    def row_slopes(self, y: Floats, score: Floats, v: Floats) -> Floats:
        return self.risk_sets(y, v).expected(score) - y[:, 1]

    def curvature(self, y: Floats, score: Floats, v: Floats | None = None) -> Floats:
        """Of each row's score alone: the diagonal of the Hessian."""
        sets = self.risk_sets(y, v)
        return np.maximum(sets.expected(score) - (1.0 if v is None else v) * sets.expected(score, 2), 0.0)

    def best_constant(self, y: Floats, v: Floats) -> float:
        return 0.0

    def best_intercept(self, y: Floats, v: Floats, offset: Floats | None) -> float:
        return 0.0
