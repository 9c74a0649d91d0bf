"""The cut-offs that a model saves, and warnings where the stated decision will not work as expected."""

import numpy as np
from msgspec.structs import replace

from costfit.errors import Notice
from costfit.policies.capacity import SAVED_SHARES, Cutoff, find_cutoffs, is_large_tie
from costfit.policies.flagging import Flagging
from costfit.policies.policy import Scored
from costfit.support.arrays import Floats
from costfit.support.wording import count, percent, short

MANY_EMPTY = 0.05  # of the places


def cutoffs_on(policy: Flagging, rows: Scored, weight: Floats) -> list[Cutoff]:
    """One by score for each of SAVED_SHARES, and then the policy's own, if it has a capacity."""
    by_score = find_cutoffs(np.zeros(len(weight)), rows, weight, SAVED_SHARES)
    return by_score + ([cutoff] if (cutoff := policy.cut_on(rows, weight).cutoff) else [])


def with_cutoffs(policy: Flagging, out_of_fold: list[Cutoff], own: list[Cutoff], cases: float) -> Flagging:
    """Take the out-of-fold cut-offs, but the model's `own` near a tie, which refits scatter."""

    def choose(theirs: Cutoff, mine: Cutoff, share: float) -> Cutoff:
        low, high = sorted((each.saving, each.score) for each in (theirs, mine))
        between = (each for each in own if low <= (each.saving, each.score) <= high)
        return mine if any(is_large_tie(each.tied, share, cases) for each in between) else theirs

    chosen = list(map(choose, out_of_fold, own, [*SAVED_SHARES, policy.capacity or 1.0]))
    scores = tuple(cutoff.score for cutoff in chosen[: len(SAVED_SHARES)])
    return replace(policy, score_cutoffs=scores, cutoff=chosen[-1] if policy.capacity else None)


def decision_notices(policy: Flagging, paying: float, cases: float) -> list[Notice]:
    """`paying` is the share of cases whose expected saving is 0 or more."""
    if not policy.columns and (prices := policy.at({})).threshold >= 1:
        message = (
            f"Acting costs {short(float(prices.false_alarm), 6)}, and saves "
            f"{short(float(prices.miss + prices.false_alarm), 6)} where the event is certain, so it never "
            "pays."
        )
        return [Notice("action_never_pays", message, "Check --event-cost, --action-cost and --prevents.")]
    cutoff, capacity = policy.cutoff, policy.capacity
    if cutoff is None or capacity is None:
        return []
    if paying < capacity / 2:
        message = (
            f"There is room for {percent(capacity)} of cases, but at these costs acting pays for only "
            f"{percent(paying)}, and nobody is flagged at a loss."
        )
        return [Notice("capacity_unused", message, "Check the costs: one that is not given counts as 1.")]
    empty = cutoff.room * cutoff.tied
    if paying > capacity and empty > MANY_EMPTY * capacity and is_large_tie(cutoff.tied, capacity, cases):
        message = (
            f"{percent(cutoff.tied)} of cases tie for the last places and do not all fit, so none of them is "
            f"flagged: for 1,000 cases, {count(round(1000 * empty))} of the {count(round(1000 * capacity))} "
            "places stay empty."
        )
        return [Notice("tie_at_cutoff", message, "predict --top N fills them.")]
    return []
