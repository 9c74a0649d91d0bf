"""Harrell's C: how often, of two cases, the one that had the event first had the higher risk."""

import numpy as np

from costfit.assess.resampling import Resamples
from costfit.support.arrays import Floats, Ints
from costfit.tasks.survival.censoring import FollowUp


def harrell_draws(follow_up: FollowUp, risk: Floats, resamples: Resamples) -> Floats:
    """Over all follow-up, tied risks counting half.

    A case censored at an event's time outlived it. One with a competing event outlives every event
    (Wolbers and others, 2009). To first order a resample moves both ends of a pair, so twice its rows' sums.
    """
    y, weight = follow_up.y, resamples.weight
    place = np.unique(np.where(follow_up.competing, np.inf, follow_up.duration), return_inverse=True)[1]
    turn, rank = 2 * place + (y == 0), np.unique(risk, return_inverse=True)[1]
    as_first, as_second = _later(turn, rank, weight), _later(-turn, rank.max() - rank, weight * y)
    pairs, concordant = y * as_first + as_second
    moved = resamples.total(concordant) / resamples.total(pairs)
    return np.clip(2 * moved - moved[0], 0, 1)


def _later(turn: Ints, rank: Ints, weight: Floats) -> Floats:
    """For each row, the weight of those with a later turn; and of those, with a lower rank or half an equal.

    This is a wavelet matrix: one pass for each bit of the rank narrows every row's range of rivals.
    """
    order = np.argsort(turn)
    ranks, weights = rank[order], weight[order]
    ends = np.array([np.searchsorted(turn[order], turn, "right"), np.full(len(turn), len(turn))])

    def within(values: Floats) -> Floats:
        start, stop = np.append(0, np.cumsum(values))[ends]
        return stop - start

    later, lower = within(weights), np.zeros(len(turn))
    for bit in reversed(range(int(rank.max()).bit_length())):
        unset, own = (ranks >> bit) & 1 == 0, (rank >> bit) & 1
        lower += own * within(weights * unset)
        before = np.append(0, np.cumsum(unset))[ends]
        ends = np.where(own, unset.sum() + ends - before, before)
        ranks, weights = (np.append(each[unset], each[~unset]) for each in (ranks, weights))
    return np.array([later, lower + within(weights) / 2])
