"""What following up only the top of the list catches and saves."""

from typing import Any

import numpy as np

from costfit.assess.held_out import HeldOut
from costfit.assess.resampling import Resamples
from costfit.assess.tallies import Tally
from costfit.policies.flagging import Flagging
from costfit.support.arrays import Floats
from costfit.support.numerics import sum_by
from costfit.tasks.outcome.decisions import as_whole_cases

TOPS = (1, 2, 3, 5, 10, 15, 20, 25, 30, 40, 50, 75, 100)
"""In 100 cases. The stated capacity is added."""
BINS = 200  # of the ranking, in resamples: each is half of the smallest top


def top_of_the_list(
    held: HeldOut, score: Floats, policy: Flagging, resamples: Resamples
) -> list[dict[str, Any]]:
    """A line for each of TOPS, whether or not acting pays. Cases tied at the cut share it evenly."""
    y, prices, rate = held.y, policy.at(held.amounts), np.average(held.y, weights=held.weight)
    tops = sorted({*TOPS, round(100 * (policy.capacity or 1), 9)})
    shares = np.array(tops) / 100

    def gathered(order: Floats, *columns: Floats) -> tuple[list[Floats], Floats]:
        """Draws of each column's sum within each share, for a case; and the last of `order` that is taken."""
        tally = Tally.of(-order, y, held.weight)
        bins = tally.equal_bins(BINS)
        cases, *totals = (resamples.total_by(v, bins, bins.max() + 1) for v in (np.ones_like(y), *columns))
        found = [_within(shares, cases, each) for each in totals]
        for own, values in zip(found, columns, strict=True):
            own[0] = _within(shares, tally.weight[None], sum_by(tally.position, held.weight * values)[None])[
                0
            ]
        last = np.searchsorted(np.cumsum(tally.weight), shares * tally.weight.sum() * (1 - 1e-12))
        return found, -tally.values[last]

    order = prices.saving(held.prediction) if policy.columns else score
    (caught, saved), lowest = gathered(order, y, prices.saving(y))
    today = None
    if held.baseline is not None:
        order = prices.saving(held.rivals["baseline"]) if policy.columns else held.baseline
        (draws,), _ = gathered(order, y)
        today = draws[0]
    return [
        {
            "top": top,
            "threshold": None if policy.columns else lowest[k],
            "sensitivity": resamples.estimate(caught[:, k] / caught[:, -1]),
            "precision": caught[0, k] / shares[k],
            "caught_per_1000": 1000 * caught[0, k],
            "counts": as_whole_cases(rate, shares[k], caught[0, k]),
            "saving_per_1000": resamples.estimate(1000 * saved[:, k]),
            "baseline_sensitivity": None if today is None else today[k] / rate,
        }
        for k, top in enumerate(tops)
    ]


def _within(shares: Floats, cases: Floats, totals: Floats) -> Floats:
    """For each row of ranked bins, the total among the first `shares` of its cases, over all its cases."""
    reached, found = (np.pad(part, ((0, 0), (1, 0))).cumsum(axis=1) for part in (cases, totals))
    return np.array([np.interp(shares * x[-1], x, y) / x[-1] for x, y in zip(reached, found, strict=True)])
