"""Giving a prediction as the amount to plan for."""

from typing import ClassVar, Self

import numpy as np
import polars as pl

from costfit.policies.policy import Policy, Scored
from costfit.support.arrays import Floats
from costfit.support.checks import check_costs


class Forecasting(Policy, frozen=True, tag="forecast"):
    """Give the prediction as it is: training has already allowed for the cost of each unit of error."""

    tasks: ClassVar[tuple[str, ...]] = ("regression",)
    takes: ClassVar[str] = "value"

    under_cost: float
    over_cost: float

    def __post_init__(self) -> None:
        check_costs({"under": self.under_cost, "over": self.over_cost})

    @classmethod
    def of(cls, under: float | None = None, over: float | None = None) -> Self:
        """A cost that is not given is 1."""
        return cls(*check_costs({"under": under, "over": over}, default=1.0))

    @property
    def prices(self) -> dict[str, object]:
        return {"under": self.under_cost, "over": self.over_cost}

    @property
    def quantile(self) -> float:
        """The share of values that lie below the cheapest prediction."""
        return self.under_cost / (self.under_cost + self.over_cost)

    def cost(self, y: Floats, prediction: Floats) -> Floats:
        error = y - prediction
        return np.where(error > 0, self.under_cost * error, -self.over_cost * error)

    def results(self, rows: Scored) -> list[pl.Series]:
        return [pl.Series("prediction", rows.prediction)]
