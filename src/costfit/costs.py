"""What mistakes cost, in the user's own units."""

import math
from dataclasses import dataclass
from numbers import Real

import numpy as np

from costfit.arrays import Floats, Mask
from costfit.errors import CostfitError

# Past this ratio the cheaper mistake is lost in the rounding of the dearer one.
MAX_COST_RATIO = 1e9


def check_costs(costs: dict[str, float]) -> None:
    """Refuse a pair of costs, keyed by their names, unless both are positive and comparable."""
    for name, cost in costs.items():
        if not isinstance(cost, Real) or not math.isfinite(cost) or cost <= 0:
            raise CostfitError(f"The {name} cost is {cost!r}. Give a finite number above 0, such as 4.")
    if max(costs.values()) > MAX_COST_RATIO * min(costs.values()):
        raise CostfitError(
            f"The {' and '.join(costs)} costs differ by a factor of more than {MAX_COST_RATIO:,.0f}. "
            "Give both in the same unit."
        )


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
