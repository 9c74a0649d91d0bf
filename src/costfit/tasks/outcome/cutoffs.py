"""The cut-offs that a model saves, and warnings where the stated decision will not work as expected."""

import numpy as np
from msgspec import structs

from costfit.errors import Notice
from costfit.policies.capacity import SAVED_SHARES, Cutoff, find_cutoffs
from costfit.policies.flagging import Flagging
from costfit.policies.policy import Scored
from costfit.support.arrays import Floats
from costfit.support.wording import percent, short

# A tie matters where it holds this share of the capacity, and more cases than chance would put together.
LARGE_TIE = 0.1
FEW_TIED = 5


def cutoffs_on(policy: Flagging, rows: Scored, weight: Floats) -> list[Cutoff]:
    """One by score for each of SAVED_SHARES, and then the policy's own, if it has a capacity."""
    by_score = find_cutoffs(np.zeros(len(weight)), rows, weight, SAVED_SHARES)
    return by_score + ([cutoff] if (cutoff := policy.cut_on(rows, weight).cutoff) else [])


def with_cutoffs(policy: Flagging, out_of_fold: list[Cutoff], own: list[Cutoff], cases: float) -> Flagging:
    """Take the out-of-fold cut-offs, but the model's `own` where many rows tie: refits scatter a tie."""
    shares = [*SAVED_SHARES, policy.capacity or 1.0]
    chosen = [
        mine if _is_large_tie(mine, share, cases) else theirs
        for theirs, mine, share in zip(out_of_fold, own, shares, strict=False)
    ]
    scores = tuple(cutoff.score for cutoff in chosen[: len(SAVED_SHARES)])
    return structs.replace(policy, score_cutoffs=scores, cutoff=chosen[-1] if policy.capacity else None)


def _is_large_tie(cutoff: Cutoff, capacity: float, cases: float) -> bool:
    return cutoff.tied > LARGE_TIE * capacity and cutoff.tied * cases >= FEW_TIED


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
    if (
        paying > capacity
        and cutoff.room * cutoff.tied > LARGE_TIE * capacity
        and cutoff.tied * cases >= FEW_TIED
    ):
        message = (
            f"{percent(cutoff.tied)} of cases tie at the cut-off. The figures fill the last places from them "
            "by lot; predict leaves them all out, and so flags "
            f"{percent(capacity - cutoff.room * cutoff.tied)}."
        )
        return [Notice("tie_at_cutoff", message, "To fill every place, use predict --top.")]
    return []
