"""How well a score puts events above other cases. Any score will do: only its order counts."""

import numpy as np

from costfit.assess.resampling import Resamples
from costfit.assess.tallies import Tally, bin_edges, histogram, midranks
from costfit.support.arrays import Floats, Ints
from costfit.tasks.outcome.summary import Discrimination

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


def ks_draws(y: Floats, score: Floats, resamples: Resamples) -> Floats:
    """The widest gap between the distributions of the events' scores and the others' (Kolmogorov–Smirnov).

    Choosing the widest flatters it. So a resample's gap at the same score is lowered by what choosing again
    would gain.
    """
    tally = Tally.of(score, y, resamples.weight)
    events, others = np.cumsum(tally.total), np.cumsum(tally.weight - tally.total)
    gap = others / others[-1] - events / events[-1]
    widest = np.argmax(np.abs(gap))
    cuts = np.union1d(_evenly_along(np.cumsum(tally.weight) / tally.weight.sum()), [widest])
    cell = np.searchsorted(cuts, tally.position)
    below = [np.cumsum(resamples.total_by(own, cell, len(cuts)), axis=1) for own in (1 - y, y)]
    gaps = np.sign(gap[widest]) * (below[0] / below[0][:, -1:] - below[1] / below[1][:, -1:])
    return np.maximum(2 * gaps[:, np.searchsorted(cuts, widest)] - gaps.max(axis=1), 0)


def discrimination(y: Floats, score: Floats, weight: Floats) -> Discrimination:
    """The ROC and precision–recall curves, and the scores of events and of other cases."""
    tally = Tally.of(score, y, weight)
    caught, flagged = np.cumsum(tally.total[::-1]), np.cumsum(tally.weight[::-1])
    recall, precision = caught / caught[-1], caught / flagged
    false_alarm_rate = (flagged - caught) / (flagged[-1] - caught[-1])
    shown = _evenly_along(recall + false_alarm_rate)
    edges = bin_edges(score, weight, 30, trim=0.002)
    return Discrimination(
        roc={"false_alarm_rate": [0, *false_alarm_rate[shown]], "sensitivity": [0, *recall[shown]]},
        precision_recall={"recall": recall[shown].tolist(), "precision": precision[shown].tolist()},
        average_precision=np.diff(recall, prepend=0) @ precision,
        by_outcome={
            "edges": edges.tolist(),
            "events": histogram(score, weight * y, edges)["counts"],
            "others": histogram(score, weight * (1 - y), edges)["counts"],
        },
    )


def _evenly_along(distance: Floats) -> Ints:
    """A few points of a curve, with both ends of every long straight piece."""
    after = np.searchsorted(distance, np.linspace(0, distance[-1], CURVE_POINTS) - 1e-9)
    long_piece = after[np.diff(distance, prepend=0)[after] > distance[-1] / CURVE_POINTS]
    return np.unique(np.concatenate([after, (long_piece - 1).clip(0), [len(distance) - 1]]))
