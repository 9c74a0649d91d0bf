"""What mistakes cost, in the user's own units."""

from dataclasses import dataclass

import numpy as np

from costfit.support.arrays import Floats, Mask
from costfit.support.checks import MAX_COST_RATIO, check_costs  # noqa


@dataclass(frozen=True)
class OutcomeCosts:
    """The price of an event that was not flagged, and of a flag with no event."""

    miss: float = 1.0
    false_alarm: float = 1.0

    def __post_init__(self) -> None:
        check_costs({"miss": self.miss, "false-alarm": self.false_alarm})

    @property
    def threshold(self) -> float:
        """The risk at which flagging and not flagging cost the same."""
        return self.false_alarm / (self.false_alarm + self.miss)

    def flag(self, risk: Floats) -> Mask:
        """The decision rule. A risk exactly at the threshold is flagged."""
        return risk >= self.threshold

    def of(self, y: Floats, risk: Floats) -> Floats:
        """What each row costs when it is flagged by its risk."""
        return np.where(self.flag(risk), self.false_alarm * (1 - y), self.miss * y)


@dataclass(frozen=True)
class QuantityCosts:
    """The price of each unit by which a prediction falls below, or rises above, the truth."""

    under: float = 1.0
    over: float = 1.0

    def __post_init__(self) -> None:
        check_costs({"under": self.under, "over": self.over})

    @property
    def quantile(self) -> float:
        """The share of outcomes that lie below the cheapest prediction."""
        return self.under / (self.under + self.over)

    def of(self, y: Floats, prediction: Floats) -> Floats:
        """What each row's error costs."""
        error = y - prediction
        return np.where(error > 0, self.under * error, -self.over * error)


Costs = OutcomeCosts | QuantityCosts
