"""Flagging the rows whose risk makes acting pay."""

from typing import ClassVar, Self

import numpy as np
import polars as pl

from costfit.policies.policy import Policy
from costfit.support.arrays import Floats, Mask
from costfit.support.checks import check_costs


class Flagging(Policy, frozen=True, tag="flag"):
    """Flag a row whose risk is at least false_alarm_cost / (false_alarm_cost + miss_cost)."""

    tasks: ClassVar[tuple[str, ...]] = ("classification",)
    takes: ClassVar[str] = "risk"

    miss_cost: float
    false_alarm_cost: float

    def __post_init__(self) -> None:
        check_costs({"miss": self.miss_cost, "false-alarm": self.false_alarm_cost})

    @classmethod
    def of(cls, miss: float | None = None, false_alarm: float | None = None) -> Self:
        """A cost that is not given is 1."""
        return cls(*check_costs({"miss": miss, "false-alarm": false_alarm}, default=1.0))

    @property
    def prices(self) -> dict[str, object]:
        return {"miss": self.miss_cost, "false_alarm": self.false_alarm_cost}

    @property
    def threshold(self) -> float:
        return self.false_alarm_cost / (self.false_alarm_cost + self.miss_cost)

    def flag(self, risk: Floats) -> Mask:
        """A risk exactly at the threshold is flagged."""
        return risk >= self.threshold

    def cost(self, y: Floats, prediction: Floats) -> Floats:
        return np.where(self.flag(prediction), self.false_alarm_cost * (1 - y), self.miss_cost * y)

    def results(self, prediction: Floats) -> list[pl.Series]:
        flag = np.where(np.isnan(prediction), np.nan, self.flag(prediction))
        return [
            pl.Series("risk", prediction, nan_to_null=True),
            pl.Series("flag", flag, nan_to_null=True).cast(pl.Int64),
        ]

    def disagree(self, low: Floats, high: Floats) -> Mask:
        return self.flag(low) != self.flag(high)
