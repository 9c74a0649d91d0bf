"""Losses of the error in a quantity: squared, absolute and Huber."""

import math
from dataclasses import dataclass
from typing import ClassVar

import numpy as np

from costfit.errors import CostfitError
from costfit.losses.base import Loss, built_in, find_root
from costfit.support.arrays import Floats
from costfit.support.checks import check_costs
from costfit.support.numerics import weighted_quantile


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
        return float(self.under / mean), float(self.over / mean)

    def price(self, error: Floats) -> Floats:
        """The scaled price that applies to each error."""
        return np.where(error > 0, *self.prices)

    def _priced(self, clipped: Floats, gap: Floats) -> tuple[Floats, Floats]:
        """Huber's value and slope, from score − y and the same within ±delta."""
        under, over = self.prices
        slope = clipped
        if under != over:
            slope = (np.maximum if over > under else np.minimum)(under * clipped, over * clipped)
        return slope * (gap - 0.5 * clipped), slope

    def best_constant(self, y: Floats, v: Floats) -> float:
        low, high = float(y[v > 0].min()), float(y[v > 0].max())
        return find_root(lambda score: float(v @ self.slope(y, np.asarray(score))), low, high)

    def best_intercept(self, y: Floats, v: Floats, offset: Floats | None) -> float:
        return self.best_constant(y if offset is None else y - offset, v)


@built_in
@dataclass(frozen=True)
class Squared(QuantityLoss):
    """e² / 2, where e = y − score.

    Equal costs fit the mean, and unequal ones an expectile (Newey and Powell, 1987).

    Parameters
    ----------
    under, over : float, default 1
        The costs of predicting too little and too much. They are scaled to average 1.

    Examples
    --------
    >>> import numpy as np
    >>> Squared(under=3).value(np.array([2.0, -2.0]), np.zeros(2))
    array([3., 1.])
    """

    under: float = 1.0
    over: float = 1.0

    @property
    def constant_hessian(self) -> bool:
        return self.built_in and self.under == self.over

    @property
    def compiled_form(self) -> tuple[str, dict[str, float]]:
        return "huber", {"under": self.prices[0], "over": self.prices[1], "delta": math.inf}

    def value(self, y: Floats, score: Floats) -> Floats:
        error = y - score
        return self.price(error) * error**2 / 2

    def slope(self, y: Floats, score: Floats) -> Floats:
        error = y - score
        return -self.price(error) * error

    def value_and_slope(self, y: Floats, score: Floats) -> tuple[Floats, Floats]:
        gap = score - y
        return self._priced(gap, gap) if self.built_in else super().value_and_slope(y, score)

    def curvature(self, y: Floats, score: Floats) -> Floats:
        return self.price(y - score)

    @property
    def max_curvature(self) -> float:
        return max(self.prices)

    def best_constant(self, y: Floats, v: Floats) -> float:
        return float(v @ y / v.sum()) if self.under == self.over else super().best_constant(y, v)


@built_in
@dataclass(frozen=True)
class Absolute(QuantityLoss):
    """|e|, where e = y − score.

    Equal costs fit the median, and unequal ones the quantile under / (under + over) (Koenker and Bassett,
    1978).

    Parameters
    ----------
    under, over : float, default 1
        The costs of predicting too little and too much. They are scaled to average 1.

    Examples
    --------
    >>> import numpy as np
    >>> Absolute(under=3).value(np.array([2.0, -2.0]), np.zeros(2))
    array([3., 1.])
    """

    under: float = 1.0
    over: float = 1.0

    @property
    def is_pinball(self) -> bool:
        return type(self).slope is Absolute.slope

    @property
    def smooth(self) -> bool:  # type: ignore[override]
        """A subclass with a slope of its own counts as smooth."""
        return not self.is_pinball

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


@built_in
@dataclass(frozen=True)
class Huber(QuantityLoss):
    """e² / 2 up to |e| = delta, and delta · (|e| − delta / 2) beyond, where e = y − score (Huber, 1964).

    Parameters
    ----------
    delta : float
        In the target's units. No outlier has a steeper slope than an error of this size.
    under, over : float, default 1
        The costs of predicting too little and too much. They are scaled to average 1.

    Examples
    --------
    >>> import numpy as np
    >>> Huber(1.0).value(np.array([1.0, 10.0]), np.zeros(2))
    array([0.5, 9.5])
    """

    delta: float
    under: float = 1.0
    over: float = 1.0

    def __post_init__(self) -> None:
        super().__post_init__()
        if not 0 < self.delta < math.inf:
            raise CostfitError(
                f"Huber's delta is {self.delta!r}. Give a finite number above 0, in the target's units."
            )

    @property
    def compiled_form(self) -> tuple[str, dict[str, float]]:
        return "huber", {"under": self.prices[0], "over": self.prices[1], "delta": self.delta}

    def value(self, y: Floats, score: Floats) -> Floats:
        error = y - score
        inner = np.minimum(np.abs(error), self.delta)
        return self.price(error) * inner * (np.abs(error) - inner / 2)

    def slope(self, y: Floats, score: Floats) -> Floats:
        error = y - score
        return -self.price(error) * np.clip(error, -self.delta, self.delta)

    def value_and_slope(self, y: Floats, score: Floats) -> tuple[Floats, Floats]:
        if not self.built_in:
            return super().value_and_slope(y, score)
        gap = score - y
        return self._priced(gap.clip(-float(self.delta), float(self.delta)), gap)

    def curvature(self, y: Floats, score: Floats) -> Floats:
        error = y - score
        return self.price(error) * (np.abs(error) <= self.delta)

    @property
    def max_curvature(self) -> float:
        return max(self.prices)

    def score_unit(self, y: Floats, v: Floats) -> float:
        return max(1.0, self.typical_error(y, v) / self.delta)
