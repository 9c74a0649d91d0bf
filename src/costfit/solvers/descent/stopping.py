"""The three rules by which a caller can end a search before it is optimal."""

import math
from collections.abc import Sequence
from dataclasses import dataclass
from numbers import Integral, Real

from costfit.errors import CostfitError


def check_count(name: str, value: object, least: int = 1) -> None:
    if not isinstance(value, Integral) or int(value) < least:
        raise CostfitError(f"{name} is {value!r}. Give a whole number of {least} or more.")


def check_number(name: str, value: object, *, zero_allowed: bool = False) -> None:
    if not isinstance(value, Real) or not 0 <= float(value) < math.inf or (value == 0 and not zero_allowed):
        wanted = "of 0 or more" if zero_allowed else "above 0"
        raise CostfitError(f"{name} is {value!r}. Give a finite number {wanted}.")


@dataclass(frozen=True, kw_only=True)
class StoppingRules:
    """The first rule that is met ends the search."""

    steps: int | None = None
    """Stop after this many steps."""
    cost_below: float | None = None
    """Stop once the objective is below this."""
    improvement_below: float | None = None
    """Stop once a step changes the objective by less than this."""

    def __post_init__(self) -> None:
        if self.steps is not None:
            check_count("steps", self.steps)
        if self.cost_below is not None:
            check_number("cost_below", self.cost_below)
        if self.improvement_below is not None:
            check_number("improvement_below", self.improvement_below)

    def reason(self, trace: Sequence[float]) -> str | None:
        """The rule that the objectives so far have met, if any."""
        if self.cost_below is not None and len(trace) > 0 and trace[-1] < self.cost_below:
            return "cost"
        # A step that makes things much worse is no sign of convergence, so the change counts either way.
        change = abs(trace[-2] - trace[-1]) if len(trace) > 1 else math.inf
        if self.improvement_below is not None and change < self.improvement_below:
            return "improvement"
        if self.steps is not None and len(trace) >= self.steps:
            return "steps"
        return None
