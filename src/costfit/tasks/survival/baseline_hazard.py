"""The baseline hazard, which turns hazard ratios into risks."""

from collections.abc import Sequence
from typing import Any

import numpy as np

from costfit.assess.censoring import FollowedRows, LifeTable
from costfit.learners.hazard_scorer import LARGEST_LOG_HAZARD, HazardScorer
from costfit.support.arrays import Floats
from costfit.support.numerics import weighted_quantile

MAX_TIMES = 100  # that a model keeps: about a hundredth of the events lies between two of them


def with_baseline(
    causes: Sequence[Any], log_hazards: Floats, rows: FollowedRows, horizon: float
) -> HazardScorer:
    """Breslow's estimate for each cause, from the rows' log hazards of it."""
    table = LifeTable.of(rows)
    ended = table.events + table.competing
    # Where a share q leaves at once, its hazard is −log(1 − q), and Breslow's estimate gives only q.
    leaving = np.minimum(ended, table.at_risk - rows.weight.min() / 2) / table.at_risk
    for_ties = np.divide(-np.log1p(-leaving), leaving, out=np.ones(len(ended)), where=leaving > 0)
    ratios = np.exp(log_hazards.clip(-LARGEST_LOG_HAZARD, LARGEST_LOG_HAZARD))
    cumulative = [
        np.cumsum(np.append(0, for_ties * events / table.total_at_risk(rows.weight * ratio)))
        for events, ratio in zip((table.events, table.competing), ratios, strict=False)
    ]
    times = table.times[ended > 0]
    if not (stepwise := len(times) <= MAX_TIMES):
        times = weighted_quantile(times, ended[ended > 0], np.linspace(0, 1, MAX_TIMES))
    times = np.union1d(times, [horizon, table.times[-1]])
    baselines = tuple(
        tuple(each[np.searchsorted(table.times, times, "right")].tolist()) for each in cumulative
    )
    return HazardScorer(tuple(causes), horizon, tuple(times.tolist()), baselines, stepwise)
