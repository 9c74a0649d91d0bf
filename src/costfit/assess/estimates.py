"""A figure with its interval. This imports nothing slow, since a saved model's profile uses it."""

import math
from typing import Any, TypedDict

Number = float | None
"""None stands for what the rows cannot give."""
Numbers = list[Number]


class Interval(TypedDict):
    """A figure and its 95% interval."""

    value: Number
    low: Number
    high: Number


class Band(TypedDict):
    """A curve and its 95% interval."""

    value: Numbers
    low: Numbers
    high: Numbers


class Estimate(TypedDict):
    """An Interval or a Band, as computed."""

    value: Any
    low: Any
    high: Any


def standard_error(estimate: Estimate) -> float:
    """From a 95% interval; NaN where there is none."""
    low, high = estimate["low"], estimate["high"]
    return math.nan if low is None or high is None else float(high - low) / 3.92
