"""A figure with its interval. This imports nothing slow, since a saved model's profile uses it."""

import math
from typing import Any

Estimate = dict[str, Any]
"""{"value", "low", "high"}: three numbers, or three arrays for a curve."""


def standard_error(estimate: Estimate) -> float:
    """From a 95% interval; NaN where there is none."""
    low, high = estimate["low"], estimate["high"]
    return math.nan if low is None or high is None else float(high - low) / 3.92
