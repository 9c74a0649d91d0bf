"""Whom a policy flags among held-out rows, and what other costs or a list of another length would bring."""

from typing import Any

import numpy as np

from costfit.assess.estimates import Numbers
from costfit.assess.held_out import HeldOut
from costfit.assess.resampling import Resamples
from costfit.assess.tallies import Tally
from costfit.policies.capacity import leading
from costfit.policies.flagging import Flagging, Prices, mean_price
from costfit.policies.policy import Scored
from costfit.support.arrays import Floats
from costfit.support.checks import MAX_COST_RATIO, is_a_ratio
from costfit.support.numerics import sum_by
from costfit.tasks.outcome.summary import CostRatios, TopCases
from costfit.tasks.outcome.trial import Costing

_ROUND_NUMBERS = (1, 1.2, 1.5, 2, 2.5, 3, 4, 5, 6, 7, 8, 9)
TOPS = (1, 2, 3, 5, 10, 15, 20, 25, 30, 40, 50, 75, 100)
"""In 100 cases. The stated capacity is added."""
BINS = 200  # of the ranking, in resamples: each is half of the smallest top


def flags_of(held: HeldOut, risk: Floats, policy: Flagging, name: str | None = None) -> Floats:
    """The flags of the model or a benchmark, by `name`. Other risks get as many places as the model has."""
    if name is None and np.array_equal(risk, held.prediction):
        name = "model"
    if name == "model" and held.flags is not None:
        return held.flags
    admitted = held.admitted[name] if name in held.admitted else _same_places(held, risk, risk, policy)
    return policy.at(held.decision_inputs).pays(risk) * np.asarray(admitted, float)


def _same_places(held: HeldOut, risk: Floats, score: Floats, policy: Flagging, scale: float = 1.0) -> Floats:
    """The room for each row in another order, on a list as long as the model's."""
    if not policy.capacity:
        return np.ones(len(risk))
    room = held.admitted.get("model")
    share = policy.capacity if room is None else float(np.average(room, weights=held.weight))
    return leading(
        policy.priority(Scored(risk, score, held.decision_inputs), scale), score, held.weight, share
    )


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


def decision_curve(
    held: HeldOut, policy: Flagging, resamples: Resamples, costing: Costing
) -> CostRatios | None:
    """The same risks at other costs of a miss, or of an event. None where the costs have no ratio."""
    y, risk, weight = held.y, held.prediction, held.weight
    miss, false_alarm = policy.at(held.decision_inputs).means(weight)
    if not is_a_ratio(miss, false_alarm):
        return None
    rate, room = np.average(y, weights=weight), policy.capacity or 1.0
    ratios, chosen = _ratios(miss / false_alarm, rate)
    # An action is paid for whatever happens, so only the rest of a miss grows with the event's cost.
    fixed = false_alarm * policy.prices_actions
    scales = (ratios * false_alarm + fixed) / (miss + fixed)
    scales[chosen] = 1.0
    admitted = held.admitted.get("model", np.ones(len(y)))
    thresholds: Numbers = []
    stakes: Numbers = []

    def outcomes(ratio: float, scale: float) -> Floats:
        """Each row's flag, catch and three costs. Notes the threshold and the stake too."""
        prices, within = policy.at(held.decision_inputs, scale), admitted
        if policy.capacity and policy.columns and scale != 1:  # other costs give another order
            within = _same_places(held, risk, held.uncalibrated, policy, scale)
        # From the ratio itself where it can be, so that rounding leaves a risk at the threshold flagged.
        rule = prices if policy.columns or scale == 1 else Prices(ratio, ratio, 1.0)
        flag = flags_of(held, risk, policy, "model") if scale == 1 else 1.0 * rule.pays(risk) * within
        thresholds.append(None if policy.columns else max(float(rule.threshold), policy.least_risk_with_room))
        stakes.append(mean_price(prices.event, weight))
        return np.column_stack(
            [flag, flag * y, *(costing.terms(held, prices, each) for each in (flag, 0.0, room))]
        )

    draws = resamples.totals(map(outcomes, ratios, scales)) / resamples.everyone[:, None]
    draws = draws.reshape(len(draws), len(ratios), -1)
    flagged, caught = draws[..., 0], draws[..., 1]
    cost, nobody, everybody = map(costing.summed, np.split(draws[..., 2:], 3, axis=2))
    saving = np.where(nobody[0] <= everybody[0], nobody, everybody) - cost
    return CostRatios(
        ratio=ratios.tolist(),
        chosen=chosen,
        event_cost=stakes,
        threshold=thresholds,
        per_1000=_counts(np.full(len(ratios), rate), flagged[0], caught[0]),
        counts=[as_whole_cases(rate, *pair) for pair in zip(flagged[0], caught[0], strict=True)],
        cost_per_1000=resamples.estimate(1000 * cost),
        nobody_per_1000=1000 * nobody[0],
        everybody_per_1000=1000 * everybody[0],
        saving_per_1000=resamples.estimate(np.where(np.abs(saving) > 1e-10 * cost, 1000 * saving, 0)),
        net_benefit=resamples.estimate((nobody - cost) / (ratios * false_alarm)),
        net_benefit_everybody=(nobody[0] - everybody[0]) / (ratios * false_alarm),
    )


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


def top_of_the_list(
    held: HeldOut, score: Floats, policy: Flagging, resamples: Resamples, costing: Costing
) -> list[TopCases]:
    """A line for each of TOPS, whether or not acting pays. Cases tied at the cut share it evenly."""
    y, prices, rate = held.y, policy.at(held.decision_inputs), np.average(held.y, weights=held.weight)
    tops = sorted({*TOPS, round(100 * (policy.capacity or 1), 9)})
    shares = np.array(tops) / 100

    def gathered(order: Floats, *columns: Floats) -> tuple[list[Floats], Floats]:
        """Draws of each column's sum within each share, for a case; and the last of `order` that is taken."""
        tally = Tally.of(-order, y, held.weight)
        bins = tally.equal_bins(BINS)
        cases, *totals = (resamples.total_by(v, bins, bins.max() + 1) for v in (np.ones_like(y), *columns))
        found = _within(shares, cases, totals)
        observed = [sum_by(tally.position, held.weight * values)[None] for values in columns]
        for draws, own in zip(found, _within(shares, tally.weight[None], observed), strict=True):
            draws[0] = own[0]
        last = np.searchsorted(np.cumsum(tally.weight), shares * tally.weight.sum() * (1 - 1e-12))
        return found, -tally.values[last]

    order = prices.saving(held.prediction) if policy.columns else score
    gain = costing.terms(held, prices, 0.0) - costing.terms(held, prices, 1.0)
    (caught, *terms), lowest = gathered(order, y, *gain.T)
    saved = costing.summed(np.stack(terms, axis=2))
    today = None
    if held.baseline is not None:
        order = prices.saving(held.benchmarks["baseline"]) if policy.columns else held.baseline
        (draws,), _ = gathered(order, y)
        today = draws[0]
    return [
        TopCases(
            top=top,
            threshold=None if policy.columns else lowest[k],
            sensitivity=resamples.estimate(caught[:, k] / caught[:, -1]),
            precision=caught[0, k] / shares[k],
            caught_per_1000=1000 * caught[0, k],
            counts=as_whole_cases(rate, shares[k], caught[0, k]),
            saving_per_1000=resamples.estimate(1000 * saved[:, k]),
            baseline_sensitivity=None if today is None else today[k] / rate,
        )
        for k, top in enumerate(tops)
    ]


def _within(shares: Floats, cases: Floats, totals: list[Floats]) -> list[Floats]:
    """For each row of ranked bins, each total among the first `shares` of its cases, over all its cases."""
    reached, *running = (np.pad(part, ((0, 0), (1, 0))).cumsum(axis=1) for part in (cases, *totals))
    # Each row gets a stretch of one axis, so that one interpolation serves all.
    whole, origin = reached[:, -1:], 2.0 * np.arange(len(cases))[:, None]
    axis = origin + np.fmax(reached / whole, 0).clip(max=1)
    return [np.interp(origin + shares, axis.ravel(), each.ravel()) / whole for each in running]
