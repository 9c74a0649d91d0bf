"""When a figure on new rows counts as clearly worse than the validated one."""

import math
from collections.abc import Mapping
from dataclasses import dataclass
from typing import Any, Literal

# Standard errors. Chance passes this about once in 200 times, and a check makes up to ten such tests.
CLEARLY = 2.8


@dataclass(frozen=True)
class Watched:
    metric: str
    label: str
    aspect: Literal["calibration", "ranking", "cost"]
    tolerance: float = math.inf
    """The worsening that is too small to matter: for a cost, as a share of it."""
    ideal: float | None = None
    unit: str | None = None
    """The metric of which the tolerance is a share, where the figure has the target's unit."""

    def reference(self, validated: Mapping[str, Any]) -> tuple[float, float] | None:
        """What is expected, with its standard error: the validated figure, or else the ideal one."""
        if known := validated.get(self.metric):
            return known.value, known.error
        return None if self.ideal is None else (self.ideal, 0.0)

    def is_worse(self, now: Mapping[str, Any], validated: Mapping[str, Any]) -> bool:
        """By more than chance explains, and by enough to matter."""
        if not (new := now.get(self.metric)) or not (reference := self.reference(validated)):
            return False
        (before, error), tolerance = reference, self.tolerance
        if self.aspect == "cost":
            change, tolerance = new.value - before, tolerance * abs(before)
        elif self.ideal is None:
            change = abs(new.value - before)
        else:
            change = abs(new.value - self.ideal) - abs(before - self.ideal)
        if self.unit:
            tolerance *= now[self.unit].value
        return bool(change > tolerance and change > CLEARLY * math.hypot(new.error, error))


COST = Watched("cost", "Cost a case", "cost", 0.1)
