"""How many cases a model of risk needs."""

import math

import numpy as np

from costfit.assess.sample_size import Requirement
from costfit.columns.census import Census
from costfit.errors import Notice
from costfit.support.wording import count


def riley_requirement(census: Census, parameters: int, size: str) -> Requirement:
    needed = math.ceil(
        riley_cases(parameters, float(np.clip(census.events / census.cases, 1e-12, 1 - 1e-12)))
    )
    return needed, Notice(
        "few_events",
        f"There are {count(census.events)} events in {size}. Riley's criteria ask for about {needed:,} "
        f"{'independent ' * census.grouped}cases.",
        "A penalty limits the harm, but single risks and effects may be unstable. Add rows, or drop "
        "columns and merge rare levels without looking at the outcome.",
    )


def riley_cases(parameters: int, rate: float) -> float:
    """The cases needed to develop a risk model, by the three criteria of Riley and others (2019, 2020).

    Predictor effects shrink by at most 10%; the apparent Nagelkerke R² is at most 0.05 too high; the
    overall risk is known within 0.05. As they advise where nothing is known, R² is 15% of its maximum.
    """
    most = 1 - (rate**rate * (1 - rate) ** (1 - rate)) ** 2
    r2 = 0.15 * most
    shrinkages = (0.9, r2 / (r2 + 0.05 * most))
    for_shrinkage = max(parameters / ((s - 1) * math.log1p(-r2 / s)) for s in shrinkages)
    return max(for_shrinkage, (1.96 / 0.05) ** 2 * rate * (1 - rate))
