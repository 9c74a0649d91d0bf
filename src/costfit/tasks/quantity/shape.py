"""A hint where a quantity looks like a count or a skewed amount, which the squared loss serves badly."""

import numpy as np

from costfit.columns.sample import Sample
from costfit.columns.target import HANDFUL
from costfit.errors import Notice
from costfit.support.wording import number

COUNT_SKEW = 0.25  # that of a Poisson count whose mean is 16
AMOUNT_SKEW = 1.5  # an exponential distribution has 2
LARGEST_COUNT = 1000  # whole numbers that go further are more often money


def shape_notices(sample: Sample) -> list[Notice]:
    y, values = sample.y, np.unique(sample.y)
    if len(values) < 3 or values[0] < 0:
        return []
    centred = (y - np.average(y, weights=sample.weight)) / values[-1]
    second, third = (np.average(centred**power, weights=sample.weight) for power in (2, 3))
    skew = third / second**1.5
    # A few whole numbers that start at 1 are more likely grades or classes.
    starts_low = values[0] == 0 or (values[0] <= 2 and len(values) > HANDFUL)
    is_whole = (values == values.round()).all() and values[-1] <= LARGEST_COUNT
    if is_whole and (skew >= AMOUNT_SKEW or (starts_low and skew >= COUNT_SKEW)):
        kind, advice = "a count", "--loss poisson, with --exposure if rows differ in size or in time at risk"
    elif skew >= AMOUNT_SKEW:
        kind, advice = "a skewed amount", f"--loss {'tweedie' if values[0] == 0 else 'gamma'}"
    else:
        return []
    message = (
        f"The target looks like {kind}: it is never negative, and has a long tail up to "
        f"{number(values[-1])}. The squared loss lets the largest values steer the fit."
    )
    return [Notice("count_or_amount", message, f"Try {advice}. To keep this fit, give --loss squared.")]
