"""Charts of an outcome's risks: calibration, costs and discrimination."""

from typing import Any, Literal

import numpy as np

from costfit.errors import CostfitError
from costfit.report.charts.chart import (
    DASH_DOT,
    DOTTED,
    GREY,
    GUIDE,
    ORANGE,
    PALE,
    TICKS,
    Axis,
    Chart,
    Line,
    Rule,
    band,
    dots,
    floats,
    histogram_area,
    points,
    stairs,
)
from costfit.report.charts.reading import in_cost_unit, section, summary_of
from costfit.report.charts.svg import Scale

LEAST_RECALL = 0.01  # below this, precision is that of a handful of flags


def reliability(summary: Any, stage: Literal["before", "after"] = "after") -> Chart:
    calibration = section(summary, "calibration")
    if stage not in ("before", "after"):
        raise CostfitError(f"The stage is {stage!r}. Give 'before' or 'after'.")
    found, top = calibration[stage], max(_reach(calibration["before"]), _reach(calibration["after"]))
    counts, floor = floats(found["histogram"]["counts"]), -0.17 * top
    ticks = Scale(0, top, 0, 1).ticks(TICKS)
    x = Axis("Predicted risk", percent=True, limits=(0, top))
    y = Axis("Share with the outcome", percent=True, limits=(floor, top), ticks=ticks)
    chart = Chart(x, y, [Line([0, top], [0, top], label="Ideal", **GUIDE)])
    if found["curve"]:
        chart.add(*band(found["curve"]["risk"], found["curve"]["observed"], "Smooth curve"))
    heights = floor + 0.15 * top * counts / counts.max()
    return chart.add(
        *dots(found["deciles"]["risk"], found["deciles"]["observed"], "Deciles"),
        histogram_area(found["histogram"]["edges"], heights, floor, colour=PALE),
    )


def _reach(found: dict[str, Any]) -> float:
    """How far the axes must go to hold the risks and the deciles."""
    observed, curve = found["deciles"]["observed"], found["curve"] or {"risk": [0]}
    shown = [*observed["value"], *observed["high"], *found["deciles"]["risk"], curve["risk"][-1], 1e-6]
    return min(1.0, 1.08 * float(np.nanmax(floats(shown))))


def cost_curve(summary: Any) -> Chart:
    curve = section(summary, "cost_ratios")
    simplest = np.minimum(curve["nobody_per_1000"], curve["everybody_per_1000"])
    top = 1.15 * max(simplest.max(), *curve["cost_per_1000"]["value"]) or 1
    y = Axis(in_cost_unit(summary, "Cost for 1,000 cases"), limits=(0, top))
    return _against_price(
        summary, y, curve["cost_per_1000"], curve["nobody_per_1000"], curve["everybody_per_1000"]
    )


def decision_curve(summary: Any) -> Chart:
    curve = section(summary, "cost_ratios")
    most = curve["per_1000"]["events"][0] / 1000 or 1
    y = Axis("Net benefit, in events a case", limits=(-0.2 * most, 1.05 * most))
    return _against_price(
        summary, y, curve["net_benefit"], np.zeros(len(curve["ratio"])), curve["net_benefit_everybody"]
    )


def _against_price(summary: Any, y: Axis, by_risk: dict[str, Any], nobody: Any, everybody: Any) -> Chart:
    """Three rules against the cost that varies, in the unit in which the user gave it."""
    curve, costs = section(summary, "cost_ratios"), section(summary, "costs")
    prices, x = curve["event_cost"], "Cost of an event" if "event" in costs else "Cost of a miss"
    if "event" not in costs and costs["false_alarm"] == 1 and not summary_of(summary).get("cost_unit"):
        x = "A miss costs this many false alarms"
    blind = "At random" if "random" in section(summary, "decision")["rules"] else "Flag everybody"
    return Chart(Axis(in_cost_unit(summary, x), log=True, limits=(prices[0], prices[-1])), y).add(
        _noted(prices[curve["chosen"]], "as stated"),
        *band(prices, by_risk, "By risk"),
        Line(prices, nobody, label="Flag nobody", **GUIDE),
        Line(prices, everybody, label=blind, colour=ORANGE, width=1.2, dashes=DASH_DOT),
    )


def _noted(x: float, note: str) -> Rule:
    return Rule("x", x, note, colour=GREY, width=0.9, dashes=DOTTED)


def capacity(summary: Any) -> Chart:
    tops = section(summary, "capacity")
    chart = _unit_square("Share of cases followed up", "Caught, of those with the outcome")
    caught = {key: [0, *(top["sensitivity"][key] for top in tops)] for key in ("value", "low", "high")}
    shares = [0, *(top["top"] / 100 for top in tops)]
    chart.add(*band(shares, caught, "Highest first"))
    if tops[0].get("baseline_sensitivity") is not None:
        today = [0, *(top["baseline_sensitivity"] for top in tops)]
        chart.add(Line(shares, today, colour=ORANGE, dashes=DASH_DOT, label="Today's score"))
    return chart.add(Line([0, 1], [0, 1], label="At random", **GUIDE))


def roc(summary: Any) -> Chart:
    curve, decision = section(summary, "discrimination")["roc"], section(summary, "decision")
    return _unit_square("Share of non-events flagged", "Share of events caught").add(
        Line(curve["false_alarm_rate"], curve["sensitivity"], width=1.8, label="ROC curve"),
        Line([0, 1], [0, 1], label="Chance", **GUIDE),
        _your_rule(1 - floats(decision["specificity"]["value"]), decision["sensitivity"]["value"]),
    )


def precision_recall(summary: Any) -> Chart:
    curve, decision = section(summary, "discrimination")["precision_recall"], section(summary, "decision")
    recall, precision = floats(curve["recall"]), floats(curve["precision"])
    drawn = recall >= LEAST_RECALL
    return _unit_square("Share of events caught (recall)", "Flags that are right (precision)").add(
        Line(recall[drawn], precision[drawn], width=1.8, label="Precision"),
        Rule("y", decision["event_rate"]["value"], label="Chance", **GUIDE),
        _your_rule(decision["sensitivity"]["value"], decision["precision"]["value"]),
    )


def _unit_square(x: str, y: str) -> Chart:
    return Chart(Axis(x, percent=True, limits=(0, 1)), Axis(y, percent=True, limits=(0, 1.01)))


def _your_rule(x: Any, y: Any) -> Line:
    return points([x], [y], colour=ORANGE, size=7, label="Your threshold")


def risks_by_outcome(summary: Any) -> Chart:
    found, whole = section(summary, "discrimination")["by_outcome"], summary_of(summary)
    is_risk = whole.get("audit", {}).get("is_risk", True)
    x = Axis("Predicted risk" if is_risk else "Score", percent=is_risk)
    others, events = (floats(found[kind]) / sum(found[kind]) for kind in ("others", "events"))
    chart = Chart(x, Axis("Share of such cases", percent=True), from_zero=True).add(
        histogram_area(found["edges"], others, opacity=0.3, label="Without the outcome"),
        Line(*stairs(found["edges"], events), colour=ORANGE, width=1.6, label="With it"),
    )
    if is_risk and whole["threshold"] is not None:
        chart.add(_noted(whole["threshold"], "threshold"))
    return chart
