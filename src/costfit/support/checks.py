"""Checks on the numbers that a user gives."""

import math
from collections.abc import Mapping
from numbers import Real

from costfit.errors import CostfitError

# Past this ratio the cheaper mistake is lost in the rounding of the dearer one.
MAX_COST_RATIO = 1e9


def check_costs(given: Mapping[str, float | None], default: float | None = None) -> list[float]:
    """Costs, keyed by their names, as floats. They must be positive and comparable."""
    costs: list[float] = []
    for name, cost in given.items():
        cost = default if cost is None else cost
        if not isinstance(cost, Real) or not math.isfinite(cost) or cost <= 0:
            raise CostfitError(f"The {name} cost is {cost!r}. Give a finite number above 0, such as 4.")
        costs.append(float(cost))
    if max(costs) > MAX_COST_RATIO * min(costs):
        raise CostfitError(
            f"The {' and '.join(given)} costs differ by a factor of more than {MAX_COST_RATIO:,.0f}. "
            "Give both in the same unit."
        )
    return costs


def within(value: object, kind: type, low: float, high: float = math.inf) -> bool:
    """Whether a value is a finite number of this kind, from `low` to `high`."""
    if not isinstance(value, kind) or not isinstance(value, Real):
        return False
    return math.isfinite(value) and low <= float(value) <= high


def flag(keyword: str) -> str:
    """A keyword as it is typed on the command line."""
    return "--" + keyword.replace("_", "-")
