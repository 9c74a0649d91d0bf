"""Whom a policy flags, and what it would cost at other ratios of the two costs."""

from typing import Any

import numpy as np

from costfit.assess.resampling import Resamples
from costfit.policies.flagging import Flagging
from costfit.support.arrays import Floats
from costfit.support.checks import MAX_COST_RATIO

_ROUND_NUMBERS = (1, 1.2, 1.5, 2, 2.5, 3, 4, 5, 6, 7, 8, 9)


def flag_rates(y: Floats, risk: Floats, policy: Flagging, resamples: Resamples) -> dict[str, Any]:
    """Whom the rule flags, as shares with intervals."""
    flag = policy.flag(risk)
    return {
        "event_rate": resamples.rate(y),
        "flag_rate": resamples.rate(flag),
        "sensitivity": resamples.rate(flag, among=y),
        "specificity": resamples.rate(~flag, among=1 - y),
        "precision": resamples.rate(y, among=flag),
    }


def per_thousand(y: Floats, risk: Floats, policy: Flagging, weight: Floats) -> dict[str, Any]:
    """What becomes of 1,000 cases."""
    flag = policy.flag(risk)
    return _counts(*(np.average(values, weights=weight) for values in (y, flag, flag * y)))


def decision_curve(y: Floats, risk: Floats, policy: Flagging, resamples: Resamples) -> dict[str, Any]:
    """The same risks under other prices for a miss, the price of a false alarm staying as it is."""
    ratios, chosen = _ratios(
        policy.miss_cost / policy.false_alarm_cost, np.average(y, weights=resamples.weight)
    )
    rules = [policy if k == chosen else Flagging(ratio, 1.0) for k, ratio in enumerate(ratios)]
    # A row flagged at one ratio is flagged at all higher ones, so its first flag says everything.
    first_flag = np.full(len(y), len(rules))
    for rule in rules:
        first_flag -= rule.flag(risk)
    cases, events = (
        resamples.total_by(v, first_flag, len(rules) + 1).cumsum(axis=1) for v in (np.ones_like(y), y)
    )
    rate, flagged, caught = (part / cases[:, -1:] for part in (events[:, -1:], cases[:, :-1], events[:, :-1]))
    cost = 1000 * policy.false_alarm_cost * (ratios * (rate - caught) + flagged - caught)
    nobody, everybody = (
        1000 * policy.false_alarm_cost * ratios * rate,
        1000 * policy.false_alarm_cost * (1 - rate),
    )
    saving = np.where(nobody[0] <= everybody[0], nobody, everybody) - cost
    return {
        "ratio": ratios,
        "chosen": chosen,
        "threshold": [rule.threshold for rule in rules],
        "per_1000": _counts(np.full(len(rules), rate[0, 0]), flagged[0], caught[0]),
        "cost_per_1000": resamples.estimate(cost),
        "nobody_per_1000": nobody[0],
        "everybody_per_1000": np.full(len(rules), everybody[0, 0]),
        "saving_per_1000": resamples.estimate(np.where(np.abs(saving) > 1e-10 * cost, saving, 0)),
        "net_benefit": resamples.estimate(caught - (flagged - caught) / ratios),
        "net_benefit_everybody": rate[0] - (1 - rate[0]) / ratios,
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
