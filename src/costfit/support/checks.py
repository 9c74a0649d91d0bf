"""Checks on the numbers that a user gives."""

import math
from numbers import Real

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
