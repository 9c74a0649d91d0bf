"""Observed against predicted totals, and how well the predicted rates rank the cases."""

from typing import Any

import numpy as np

from costfit.assess.resampling import Resamples
from costfit.assess.tallies import Tally
from costfit.support.arrays import Floats, Ints

LORENZ_STEPS = 200


def rate_bins(prediction: Floats, exposure: Floats, weight: Floats, count: int) -> Ints:
    """Bins of about equal exposure, from the lowest predicted rate to the highest."""
    # Rounded, or the error of dividing would order cases whose rates are equal.
    order = np.log(prediction / exposure).round(10)
    return Tally.of(order, prediction, weight * exposure).equal_bins(count)


def totals_by_rate(
    y: Floats, prediction: Floats, exposure: Floats, resamples: Resamples, count: int
) -> dict[str, Any]:
    bins = rate_bins(prediction, exposure, resamples.weight, count)
    observed, predicted, exposed = (
        resamples.total_by(v, bins, bins.max() + 1) for v in (y, prediction, exposure)
    )
    return {
        "cases": np.bincount(bins, resamples.cases),
        "exposure": exposed[0],
        "predicted": predicted[0],
        # The interval is of the gap to the prediction, not of how many cases a resample puts in the bin.
        "observed": resamples.estimate(observed / predicted * predicted[0]),
        "ratio": resamples.estimate(predicted / observed),
    }


def lorenz_draws(
    y: Floats, prediction: Floats, exposure: Floats, resamples: Resamples
) -> tuple[Floats, Floats, Floats]:
    """The running shares of the exposure and of the target, lowest rates first; and Gini's index."""
    bins = rate_bins(prediction, exposure, resamples.weight, LORENZ_STEPS)

    def running_share(values: Floats) -> Floats:
        running = np.pad(resamples.total_by(values, bins, bins.max() + 1).cumsum(axis=1), ((0, 0), (1, 0)))
        return running / running[:, -1:]

    exposed, observed = running_share(exposure), running_share(y)
    twice_the_area = (np.diff(exposed) * (observed[:, 1:] + observed[:, :-1])).sum(axis=1)
    return exposed, observed, 1 - twice_the_area


def lorenz_curve(y: Floats, prediction: Floats, exposure: Floats, resamples: Resamples) -> dict[str, Any]:
    exposed, observed, gini = lorenz_draws(y, prediction, exposure, resamples)
    return {
        "exposure": exposed[0],
        "observed": observed[0],
        "gini": resamples.estimate(gini),
        "top_fifth": 1 - np.interp(0.8, exposed[0], observed[0]),
    }
