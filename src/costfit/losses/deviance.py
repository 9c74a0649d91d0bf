"""Deviances with a log link, for counts and amounts: Poisson, gamma and Tweedie."""

import math
from dataclasses import dataclass
from numbers import Real
from typing import ClassVar

import numpy as np

from costfit.errors import CostfitError
from costfit.losses.base import Loss, built_in
from costfit.support.arrays import Floats
from costfit.support.checks import within
from costfit.support.links import LOG, Link
from costfit.support.numerics import expm1

LARGEST_EXPONENT = 300.0
"""A deviance's terms level off at e to this power, so that their squares and sums stay finite."""
_MODERATE = 40.0  # scores and logarithms of y this small need no such guard, even in single precision


class Deviance(Loss):
    """Half the unit deviance of a mean μ = exp(score), for values whose variance grows as μ to a `power`."""

    link: ClassVar[Link] = LOG
    target_range: ClassVar[tuple[float, float]] = (0.0, math.inf)
    has_dispersion: ClassVar[bool] = True

    power: float

    @property
    def variance_power(self) -> float:  # type: ignore[override]
        return self.power

    @property
    def compiled_form(self) -> tuple[str, dict[str, float]]:
        return "deviance", {"power": self.power}

    def value(self, y: Floats, score: Floats) -> Floats:
        rising, falling, seen = 2 - self.power, 1 - self.power, np.where(y > 0, y, 1.0)
        log_y = np.log(seen)
        excess, most = score - log_y, np.minimum(LARGEST_EXPONENT - rising * log_y, 700)
        positive = seen**rising * (_grown(rising, excess, most) - _grown(falling, excess, most))
        return np.where(y > 0, positive, _exp(rising * score) / (rising or 1.0))

    def slope(self, y: Floats, score: Floats) -> Floats:
        return _exp((2 - self.power) * score) - y * _exp((1 - self.power) * score)

    def value_and_slope(self, y: Floats, score: Floats) -> tuple[Floats, Floats]:
        rising, falling, seen = 2 - self.power, 1 - self.power, np.where(y > 0, y, 1)
        log_y = np.log(seen)
        if not (self.built_in and max(score.max(), -score.min(), np.abs(log_y).max()) < _MODERATE):
            return super().value_and_slope(y, score)
        excess, scale = score - log_y, seen**rising
        up, down = (expm1(rate * excess) / rate if rate else excess for rate in (rising, falling))
        slope = np.exp(rising * score) if rising else 1.0
        value = (up - down) * scale
        if not y.all():
            value = value * (y > 0) + slope * ((y == 0) / y.dtype.type(rising))
        return value, slope - (y * np.exp(falling * score) if falling else y)

    def curvature(self, y: Floats, score: Floats) -> Floats:
        rising, falling = 2 - self.power, 1 - self.power
        return rising * _exp(rising * score) - falling * y * _exp(falling * score)

    def best_constant(self, y: Floats, v: Floats) -> float:
        return math.log(max(float(v @ y / v.sum()), 1e-300))

    def best_intercept(self, y: Floats, v: Floats, offset: Floats | None) -> float:
        if offset is None or not v @ y > 0:
            return self.best_constant(y, v)
        observed, expected = log_totals(self.power, y, v, offset)
        return observed - expected

    def expected_curvature(self, score: Floats) -> Floats:
        return _exp((2 - self.power) * score)


def log_totals(power: float, y: Floats, v: Floats, offset: Floats) -> tuple[float, float]:
    """Logarithms of two sums whose ratio is a deviance's best rate: for Poisson, events and exposure."""
    return _log_sum(v * y, (1 - power) * offset), _log_sum(v, (2 - power) * offset)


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


@built_in
@dataclass(frozen=True)
class Poisson(Deviance):
    """y · log(y / μ) − y + μ, where μ = exp(score): half the unit deviance, for counts.

    Examples
    --------
    >>> import numpy as np
    >>> Poisson().value(np.array([0.0, 1.0]), np.zeros(2))
    array([1., 0.])
    """

    power = 1.0


@built_in
@dataclass(frozen=True)
class Gamma(Deviance):
    """log(μ / y) + y / μ − 1, where μ = exp(score): half the unit deviance, for amounts above 0.

    Examples
    --------
    >>> import numpy as np
    >>> Gamma().value(np.array([1.0, 2.0]), np.zeros(2)).round(3)
    array([0.   , 0.307])
    """

    target_range: ClassVar[tuple[float, float]] = (math.ulp(0.0), math.inf)
    power = 2.0


@built_in
@dataclass(frozen=True)
class Tweedie(Deviance):
    """Half the unit deviance for amounts that are often exactly 0 (Jørgensen, 1987).

    With μ = exp(score) and the power p, it is y²⁻ᵖ / ((1 − p)(2 − p)) − y·μ¹⁻ᵖ / (1 − p) + μ²⁻ᵖ / (2 − p).

    Parameters
    ----------
    power : float, default 1.5
        The variance grows as μ to this power, between Poisson's 1 and the gamma's 2.

    Examples
    --------
    >>> import numpy as np
    >>> Tweedie(1.5).value(np.array([0.0, 1.0]), np.zeros(2))
    array([2., 0.])
    """

    power: float = 1.5

    def __post_init__(self) -> None:
        if not within(self.power, Real, 1, 2) or self.power in (1, 2):
            raise CostfitError(
                f"Tweedie's power is {self.power!r}. Give a number between 1 and 2, such as 1.5; for 1 use "
                "the Poisson loss, and for 2 the gamma."
            )
