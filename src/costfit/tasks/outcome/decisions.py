"""Whom a policy flags among held-out rows, and what it would cost at other ratios of the costs."""

from typing import Any

import numpy as np

from costfit.assess.held_out import HeldOut
from costfit.assess.resampling import Resamples
from costfit.policies.capacity import leading
from costfit.policies.flagging import Flagging
from costfit.policies.policy import Scored
from costfit.policies.prices import mean_price
from costfit.support.arrays import Floats
from costfit.support.checks import MAX_COST_RATIO, is_a_ratio

_ROUND_NUMBERS = (1, 1.2, 1.5, 2, 2.5, 3, 4, 5, 6, 7, 8, 9)


def flags_of(held: HeldOut, risk: Floats, policy: Flagging, name: str | None = None) -> Floats:
    """The flags of the model or of a rival, by `name`. Other risks get as many places as the model has."""
    if name is None and np.array_equal(risk, held.prediction):
        name = "model"
    if name == "model" and held.flags is not None:
        return held.flags
    admitted = held.admitted[name] if name in held.admitted else _same_places(held, risk, risk, policy)
    return policy.at(held.amounts).pays(risk) * np.asarray(admitted, float)


def _same_places(held: HeldOut, risk: Floats, score: Floats, policy: Flagging, scale: float = 1.0) -> Floats:
    """The room for each row in another order, on a list as long as the model's."""
    if not policy.capacity:
        return np.ones(len(risk))
    room = held.admitted.get("model")
    share = policy.capacity if room is None else float(np.average(room, weights=held.weight))
    return leading(policy.priority(Scored(risk, score, held.amounts), scale), score, held.weight, share)


def flag_rates(y: Floats, flag: Floats, resamples: Resamples) -> dict[str, Any]:
    """Whom the rule flags, as shares with intervals."""
    return {
        "event_rate": resamples.rate(y),
        "flag_rate": resamples.rate(flag),
        "sensitivity": resamples.rate(flag, among=y),
        "specificity": resamples.rate(1 - flag, among=1 - y),
        "precision": resamples.rate(y, among=flag),
    }


def per_thousand(y: Floats, flags: Floats, weight: Floats) -> dict[str, Any]:
    """What becomes of 1,000 cases."""
    return _counts(*(np.average(values, weights=weight) for values in (y, flags, flags * y)))


def whole_cases(y: Floats, flag: Floats, weight: Floats) -> dict[str, int]:
    return as_whole_cases(*(np.average(values, weights=weight) for values in (y, flag, flag * y)))


def as_whole_cases(events: float, flagged: float, caught: float) -> dict[str, int]:
    """Shares as whole numbers that add up, `of` 1,000 cases, or of more where events are rare."""
    of = 1000
    while 0 < events * of < 10 and of < 10**9:
        of *= 10
    all_events, all_flagged, hits = (round(float(share) * of) for share in (events, flagged, caught))
    hits = min(hits, all_events, all_flagged)
    counts = {"of": of, "events": all_events, "flagged": all_flagged, "caught": hits}
    return counts | {"missed": all_events - hits, "false_alarms": all_flagged - hits}


def decision_curve(held: HeldOut, policy: Flagging, resamples: Resamples) -> dict[str, Any] | None:
    """The same risks at other costs of a miss, or of an event. None where the costs have no ratio."""
    y, risk, weight = held.y, held.prediction, held.weight
    miss, false_alarm = policy.at(held.amounts).means(weight)
    if not is_a_ratio(miss, false_alarm):
        return None
    rate, room = np.average(y, weights=weight), policy.capacity or 1.0
    ratios, chosen = _ratios(miss / false_alarm, rate)
    # An action is paid for whatever happens, so only the rest of a miss grows with the event's cost.
    fixed = false_alarm * policy.prices_actions
    scales = (ratios * false_alarm + fixed) / (miss + fixed)
    scales[chosen] = 1.0
    admitted = held.admitted.get("model", np.ones(len(y)))
    thresholds, stakes = [], []

    def outcomes(ratio: float, scale: float) -> Floats:
        """Each row's flag, catch and three costs. Notes the threshold and the stake too."""
        prices, within = policy.at(held.amounts, scale), admitted
        if policy.capacity and policy.columns and scale != 1:  # other costs give another order
            within = _same_places(held, risk, held.uncalibrated, policy, scale)
        threshold = prices.threshold if policy.columns or scale == 1 else 1 / (1 + ratio)
        flag = flags_of(held, risk, policy, "model") if scale == 1 else 1.0 * (risk >= threshold) * within
        thresholds.append(None if policy.columns else max(threshold, policy.least_risk_with_room))
        stakes.append(mean_price(prices.event, weight))
        return np.column_stack([flag, flag * y, *(prices.cost(y, each) for each in (flag, 0.0, room))])

    draws = resamples.totals(map(outcomes, ratios, scales)) / resamples.everyone[:, None]
    flagged, caught, cost, nobody, everybody = draws.reshape(len(draws), len(ratios), -1).transpose(2, 0, 1)
    saving = np.where(nobody[0] <= everybody[0], nobody, everybody) - cost
    return {
        "ratio": ratios,
        "chosen": chosen,
        "event_cost": stakes,
        "threshold": thresholds,
        "per_1000": _counts(np.full(len(ratios), rate), flagged[0], caught[0]),
        "counts": [as_whole_cases(rate, *pair) for pair in zip(flagged[0], caught[0], strict=True)],
        "cost_per_1000": resamples.estimate(1000 * cost),
        "nobody_per_1000": 1000 * nobody[0],
        "everybody_per_1000": 1000 * everybody[0],
        "saving_per_1000": resamples.estimate(np.where(np.abs(saving) > 1e-10 * cost, 1000 * saving, 0)),
        "net_benefit": resamples.estimate((nobody - cost) / (ratios * false_alarm)),
        "net_benefit_everybody": (nobody[0] - everybody[0]) / (ratios * false_alarm),
    }


def _counts(events: Any, flagged: Any, caught: Any) -> dict[str, Any]:
    shares = {
        "events": events,
        "flagged": flagged,
        "caught": caught,
        "missed": events - caught,
        "false_alarms": flagged - caught,
    }
    return {name: 1000 * np.maximum(share, 0) for name, share in shares.items()}


def _ratios(given: float, rate: float) -> tuple[Floats, int]:
    """Round ratios around the user's own and the one at which an average case is flagged."""
    even = (1 - rate) / rate if 0 < rate < 1 else given
    low, high = max(min(given, even) / 6, 1 / MAX_COST_RATIO), min(max(given, even) * 6, MAX_COST_RATIO)
    ratios = np.array([float(f"{number}e{power}") for power in range(-9, 10) for number in _ROUND_NUMBERS])
    ratios = ratios[(ratios >= low) & (ratios <= high) & ~np.isclose(ratios, given, rtol=1e-6, atol=0)]
    chosen = int(np.searchsorted(ratios, given))
    return np.insert(ratios, chosen, given), chosen
