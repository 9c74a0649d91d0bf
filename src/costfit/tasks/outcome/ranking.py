"""How well a score puts events above other cases. Any score will do: only its order counts."""

from typing import Any

import numpy as np

from costfit.assess.resampling import Resamples
from costfit.assess.tallies import Tally, bin_edges, histogram, midranks
from costfit.support.arrays import Floats, Ints

CURVE_POINTS = 100


def auc_draws(y: Floats, score: Floats, resamples: Resamples) -> Floats:
    """The chance that an event outranks a non-event, ties counting half.

    The AUC is the events' mean place among non-events, and also the non-events' mean place among events.
    A resample moves both means; to first order their movements add (the projection behind DeLong's test).
    """
    tally = Tally.of(score, y, resamples.weight)
    outranks = midranks(tally.weight - tally.total)[tally.position]
    outranked = 1 - midranks(tally.total)[tally.position]
    by_events, by_others = resamples.mean(outranks, among=y), resamples.mean(outranked, among=1 - y)
    return np.clip(by_events + by_others - by_others[0], 0, 1)


def discrimination(y: Floats, score: Floats, weight: Floats) -> dict[str, Any]:
    """The ROC and precision–recall curves, and the scores of events and of other cases."""
    tally = Tally.of(score, y, weight)
    caught, flagged = np.cumsum(tally.total[::-1]), np.cumsum(tally.weight[::-1])
    recall, precision = caught / caught[-1], caught / flagged
    false_alarm_rate = (flagged - caught) / (flagged[-1] - caught[-1])
    shown = _evenly_along(recall + false_alarm_rate)
    edges = bin_edges(score, weight, 30, trim=0.002)
    return {
        "roc": {"false_alarm_rate": [0, *false_alarm_rate[shown]], "sensitivity": [0, *recall[shown]]},
        "precision_recall": {"recall": recall[shown], "precision": precision[shown]},
        "average_precision": np.diff(recall, prepend=0) @ precision,
        "by_outcome": {
            "edges": edges,
            "events": histogram(score, weight * y, edges)["counts"],
            "others": histogram(score, weight * (1 - y), edges)["counts"],
        },
    }


def capacity(
    y: Floats, score: Floats, resamples: Resamples, saving: Floats | None = None
) -> list[dict[str, Any]]:
    """What following up the top k cases in 100 catches. Cases tied at the cut share it evenly.

    Given each row's expected `saving`, that ranks them, and no one score is the threshold.
    """
    tally = Tally.of(-(score if saving is None else saving), y, resamples.weight)
    tops = np.array([1, 2, 3, 5, 10, 15, 20, 25, 30, 40, 50, 75, 100])
    bins = tally.equal_bins(200)
    cases, events = (resamples.total_by(values, bins, bins.max() + 1) for values in (np.ones_like(y), y))
    caught = _caught(tops / 100, cases, events)
    caught[0] = _caught(tops / 100, tally.weight[None], tally.total[None])[0]
    found = [resamples.estimate(caught[:, k] / events.sum(axis=1)) for k in range(len(tops))]
    per_case = caught[0] / tally.weight.sum()
    last = np.searchsorted(np.cumsum(tally.weight), tops / 100 * tally.weight.sum() * (1 - 1e-12))
    return [
        {
            "top": top,
            "threshold": lowest if saving is None else None,
            "sensitivity": share,
            "precision": rate * 100 / top,
            "caught_per_1000": 1000 * rate,
        }
        for top, lowest, share, rate in zip(tops, -tally.values[last], found, per_case, strict=True)
    ]


def _caught(shares: Floats, cases: Floats, events: Floats) -> Floats:
    """For each row of ranked bins, the events among the first `shares` of its cases."""
    reached, found = (np.pad(part, ((0, 0), (1, 0))).cumsum(axis=1) for part in (cases, events))
    return np.array([np.interp(shares * x[-1], x, y) for x, y in zip(reached, found, strict=True)])


def _evenly_along(distance: Floats) -> Ints:
    """A few points of a curve, with both ends of every long straight piece."""
    after = np.searchsorted(distance, np.linspace(0, distance[-1], CURVE_POINTS) - 1e-9)
    long_piece = after[np.diff(distance, prepend=0)[after] > distance[-1] / CURVE_POINTS]
    return np.unique(np.concatenate([after, (long_piece - 1).clip(0), [len(distance) - 1]]))
