"""Held-out predictions in; metrics, the sections of the report and what they give cause to warn of, out."""

from collections.abc import Callable
from dataclasses import dataclass
from typing import Any

import numpy as np

from costfit.assess import verdicts
from costfit.assess.held_out import HeldOut
from costfit.assess.resampling import Estimate, Resamples
from costfit.assess.subgroups import by_subgroup
from costfit.costs import Costs, OutcomeCosts, QuantityCosts
from costfit.errors import Notice
from costfit.support.arrays import Floats
from costfit.support.json_data import plain
from costfit.tasks.outcome import decisions, ranking, reliability
from costfit.tasks.quantity import errors as quantities
from costfit.tasks.quantity.ties import errors_with_ties

Draws = dict[str, Floats]


@dataclass(frozen=True)
class Judgement:
    """Plain JSON data, with None for whatever these rows cannot tell."""

    metrics: dict[str, Estimate]
    sections: dict[str, Any]
    """Top-level entries of summary.json."""
    notices: list[Notice]


def judge(
    held_out: HeldOut, costs: Costs, seed: int = 0, quantile: bool = False, squared: bool = False
) -> Judgement:
    """Judge predictions. `quantile` says that they promise to cover the share `costs.quantile` of cases.

    With `squared`, no cost was given, and the decision goes by the squared error.
    """
    resamples = Resamples.draw(held_out.weight, held_out.group, seed, held_out.surveyed)
    # 0 / 0 is how a figure says that these rows cannot give it.
    with np.errstate(all="ignore"):
        if isinstance(costs, OutcomeCosts):
            metrics, sections = _judge_risks(held_out, costs, resamples)
        else:
            metrics, sections = _judge_quantities(held_out, costs, resamples, quantile, squared)
        sections["subgroups"] = by_subgroup(held_out, costs, resamples)
    metrics, sections = plain(metrics), plain(sections)
    sections["decision"] |= verdicts.verdict(metrics, sections["decision"])
    groups = None if held_out.group is None else resamples.bundles
    return Judgement(metrics, sections, verdicts.notices(metrics, sections, groups))


def risk_draws(y: Floats, risk: Floats, costs: OutcomeCosts, resamples: Resamples) -> Draws:
    """Draws of the metrics by which one set of risks is compared with another."""
    return {
        "auc": ranking.auc_draws(y, risk, resamples),
        "log_loss": resamples.mean(reliability.log_losses(y, risk)),
        "brier": resamples.mean((y - risk) ** 2),
        "cost": resamples.mean(costs.of(y, risk)),
    }


def _judge_risks(held_out: HeldOut, costs: OutcomeCosts, resamples: Resamples) -> tuple[dict, dict]:
    y, risk, weight = held_out.y, held_out.prediction, held_out.weight
    after = reliability.reliability(y, risk, resamples)
    unchanged = np.array_equal(risk, held_out.uncalibrated)
    before = after if unchanged else reliability.reliability(y, held_out.uncalibrated, resamples)
    draws = risk_draws(y, risk, costs, resamples)
    metrics = {name: resamples.estimate(values) for name, values in draws.items()}
    metrics |= {"calibration_slope": after["slope"], "calibration_intercept": after["intercept"]}

    rivals = {"nobody": costs.miss * y, "everybody": costs.false_alarm * (1 - y)}
    if "one_column" in held_out.rivals:
        rivals["one_column"] = costs.of(y, held_out.rivals["one_column"])
    base_rate = held_out.rivals.get("constant", np.full(len(y), after["event_rate"]))
    gain = resamples.mean(reliability.log_losses(y, base_rate)) - draws["log_loss"]
    sections = {
        "decision": {
            "per_1000": decisions.per_thousand(y, risk, costs, weight),
            **decisions.flag_rates(y, risk, costs, resamples),
            **decisions.savings(costs.of(y, risk), rivals, resamples),
            "gain_over_constant": resamples.estimate(gain),
        },
        "calibration": {"before": before, "after": after, "changed": not unchanged},
        "cost_ratios": decisions.decision_curve(y, risk, costs, resamples),
        **_comparisons(held_out, lambda other: risk_draws(y, other, costs, resamples), resamples),
    }
    if y.min() < y.max():
        sections["discrimination"] = ranking.discrimination(y, risk, weight)
        sections["capacity"] = ranking.capacity(y, risk, resamples)
    return metrics, sections


def _judge_quantities(
    held_out: HeldOut, costs: QuantityCosts, resamples: Resamples, quantile: bool, squared: bool
) -> tuple[dict, dict]:
    y, prediction = held_out.y, held_out.prediction

    def measure(other: Floats) -> Draws:
        return quantities.quantity_draws(y, other, costs, resamples)

    def price(other: Floats) -> Floats:
        return (y - other) ** 2 if squared else costs.of(y, other)

    draws = measure(prediction)
    before, after = (errors_with_ties(y, p, held_out.weight) for p in (held_out.uncalibrated, prediction))
    rivals = {name: price(other) for name, other in held_out.rivals.items()}
    constant = held_out.rivals.get("constant", np.full(len(y), np.average(y, weights=held_out.weight)))
    # The cheapest constant may be far from the mean, so it is not always the one to beat in squared error.
    gain = resamples.mean((y - np.average(y, weights=held_out.weight)) ** 2) - draws["mse"]
    sections = {
        "decision": {
            "measure": "squared_error" if squared else "cost",
            **decisions.savings(price(prediction), {"constant": price(constant)} | rivals, resamples),
            "gain_over_constant": resamples.estimate(gain),
        },
        "coverage": {
            "promised": costs.quantile if quantile else None,
            "before": resamples.rate(before <= 0),
            "after": resamples.rate(after <= 0),
            "strictly_below": resamples.rate(after < 0),
            "changed": not np.array_equal(prediction, held_out.uncalibrated),
        },
        "errors": quantities.error_pictures(y, prediction, resamples),
        **_comparisons(held_out, measure, resamples),
    }
    return {name: resamples.estimate(values) for name, values in draws.items()}, sections


def _comparisons(held_out: HeldOut, measure: Callable[[Floats], Draws], resamples: Resamples) -> dict:
    """Each step beside the one before it, and each kind of model beside the first."""
    return {
        "steps": _compare(held_out.steps, measure, resamples, with_previous=True),
        "candidates": _compare(held_out.candidates, measure, resamples, with_previous=False),
    }


def _compare(
    predictions: dict[str, Floats],
    measure: Callable[[Floats], Draws],
    resamples: Resamples,
    with_previous: bool,
) -> list[dict[str, Any]]:
    """The metrics of each prediction, and their paired change from the previous one or from the first."""
    lines: list[dict[str, Any]] = []
    reference: Draws = {}
    for name, prediction in predictions.items():
        draws = measure(prediction)
        metrics = {key: resamples.estimate(draws[key]) for key in draws}
        change = {key: resamples.estimate(draws[key] - reference[key]) for key in reference}
        lines.append({"name": name, "metrics": metrics, "change": change or None})
        if with_previous or not reference:
            reference = draws
    return lines
