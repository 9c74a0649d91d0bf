"""Charts of an outcome's risks: calibration, costs and discrimination."""

from typing import Any, Literal

import numpy as np
from matplotlib.axes import Axes

from costfit.errors import CostfitError
from costfit.report.charts import canvas
from costfit.report.charts.canvas import BLUE, GREY, GUIDE, ORANGE, PALE, floats, section

LEAST_RECALL = 0.01  # below this, precision is that of a handful of flags


def reliability(summary: Any, ax: Axes | None = None, *, stage: Literal["before", "after"] = "after") -> Axes:
    """Observed rates against predicted risks, before or after calibration, over a histogram of the risks.

    Parameters
    ----------
    summary : Result or dict
        A validated `fit` or an `audit` of an outcome, or its summary.
    ax : matplotlib.axes.Axes, optional
        Where to draw. By default, on a new figure.
    stage : {"before", "after"}, default "after"
        Whether to draw the risks before or after calibration.

    Returns
    -------
    matplotlib.axes.Axes

    Examples
    --------
    >>> from numpy.random import default_rng
    >>> from costfit import fit, plots
    >>> x, noise = default_rng(0).normal(size=(2, 300))  # simulated
    >>> result = fit({"x": x, "y": x > noise}, "y", miss_cost=3)
    >>> ax = plots.reliability(result)
    """
    calibration = section(summary, "calibration")
    if stage not in ("before", "after"):
        raise CostfitError(f"The stage is {stage!r}. Give 'before' or 'after'.")
    found, top = calibration[stage], max(_reach(calibration["before"]), _reach(calibration["after"]))
    ax = canvas.axes(ax, "Predicted risk", "Share with the outcome")
    ax.plot([0, top], [0, top], label="Ideal", **GUIDE)
    if found["curve"]:
        canvas.band(ax, found["curve"]["risk"], found["curve"]["observed"], "Smooth curve")
    canvas.dots(ax, found["deciles"]["risk"], found["deciles"]["observed"], "Deciles")
    counts, floor = floats(found["histogram"]["counts"]), -0.17 * top
    heights = floor + 0.15 * top * counts / counts.max()
    ax.stairs(heights, found["histogram"]["edges"], baseline=floor, fill=True, color=PALE)
    ax.set_yticks([tick for tick in ax.yaxis.get_major_locator().tick_values(0, top) if 0 <= tick <= top])
    ax.set(xlim=(0, top), ylim=(floor, top))
    canvas.as_percent(ax.xaxis, ax.yaxis)
    canvas.legend(ax)
    return ax


def _reach(found: dict[str, Any]) -> float:
    """How far the axes must go to hold the risks and the deciles."""
    observed, curve = found["deciles"]["observed"], found["curve"] or {"risk": [0]}
    shown = [*observed["value"], *observed["high"], *found["deciles"]["risk"], curve["risk"][-1], 1e-6]
    return min(1.0, 1.08 * float(np.nanmax(floats(shown))))


def cost_curve(summary: Any, ax: Axes | None = None) -> Axes:
    """The cost for 1,000 cases at other prices of a miss, beside flagging nobody and everybody.

    Parameters
    ----------
    summary : Result or dict
        A validated `fit` or an `audit` of an outcome, or its summary.
    ax : matplotlib.axes.Axes, optional
        Where to draw. By default, on a new figure.

    Returns
    -------
    matplotlib.axes.Axes

    Examples
    --------
    >>> from numpy.random import default_rng
    >>> from costfit import fit, plots
    >>> x, noise = default_rng(0).normal(size=(2, 300))  # simulated
    >>> result = fit({"x": x, "y": x > noise}, "y", miss_cost=3)
    >>> ax = plots.cost_curve(result)
    """
    curve = section(summary, "cost_ratios")
    ax = _against_price(ax, summary, canvas.in_cost_unit(summary, "Cost for 1,000 cases"))
    canvas.band(ax, curve["event_cost"], curve["cost_per_1000"], "By risk")
    _simple_rules(ax, summary, curve["nobody_per_1000"], curve["everybody_per_1000"])
    simplest = np.minimum(curve["nobody_per_1000"], curve["everybody_per_1000"])
    ax.set_ylim(0, 1.15 * max(simplest.max(), *curve["cost_per_1000"]["value"]) or 1)
    return ax


def decision_curve(summary: Any, ax: Axes | None = None) -> Axes:
    """Net benefit, the events caught less the false alarms at their price, at other prices of a miss.

    Where a miss costs r false alarms, it is (events caught − false alarms / r) / cases. See Vickers and
    Elkin (2006), "Decision curve analysis", Medical Decision Making 26, 565–574.

    Parameters
    ----------
    summary : Result or dict
        A validated `fit` or an `audit` of an outcome, or its summary.
    ax : matplotlib.axes.Axes, optional
        Where to draw. By default, on a new figure.

    Returns
    -------
    matplotlib.axes.Axes

    Examples
    --------
    >>> from numpy.random import default_rng
    >>> from costfit import fit, plots
    >>> x, noise = default_rng(0).normal(size=(2, 300))  # simulated
    >>> result = fit({"x": x, "y": x > noise}, "y", miss_cost=3)
    >>> ax = plots.decision_curve(result)
    """
    curve = section(summary, "cost_ratios")
    ax = _against_price(ax, summary, "Net benefit, in events a case")
    canvas.band(ax, curve["event_cost"], curve["net_benefit"], "By risk")
    _simple_rules(ax, summary, np.zeros(len(curve["ratio"])), curve["net_benefit_everybody"])
    most = curve["per_1000"]["events"][0] / 1000 or 1
    ax.set_ylim(-0.2 * most, 1.05 * most)
    return ax


def _against_price(ax: Axes | None, summary: Any, label: str) -> Axes:
    """The cost that varies, in the unit in which the user gave it."""
    curve, costs = section(summary, "cost_ratios"), section(summary, "costs")
    prices, x = curve["event_cost"], "Cost of an event" if "event" in costs else "Cost of a miss"
    if "event" not in costs and costs["false_alarm"] == 1 and not canvas.summary_of(summary).get("cost_unit"):
        x = "A miss costs this many false alarms"
    ax = canvas.axes(ax, canvas.in_cost_unit(summary, x), label)
    canvas.log_x(ax, prices)
    ax.set_xlim(prices[0], prices[-1])
    _mark(ax, prices[curve["chosen"]], "as stated")
    return ax


def _simple_rules(ax: Axes, summary: Any, nobody: Any, everybody: Any) -> None:
    blind = "At random" if "random" in section(summary, "decision")["rules"] else "Flag everybody"
    prices = section(summary, "cost_ratios")["event_cost"]
    ax.plot(prices, nobody, label="Flag nobody", **GUIDE)
    ax.plot(prices, everybody, label=blind, color=ORANGE, linewidth=1.2, linestyle="-.")
    canvas.legend(ax)


def _mark(ax: Axes, x: float, label: str) -> None:
    ax.axvline(x, color=GREY, linewidth=0.9, linestyle=":")
    style: dict[str, Any] = {"color": GREY, "va": "top", "bbox": {"color": "white", "alpha": 0.85, "pad": 1}}
    ax.annotate(label, (x, 1), (4, -4), ax.get_xaxis_transform(), "offset points", **style)


def capacity(summary: Any, ax: Axes | None = None) -> Axes:
    """The share of events caught by following up only the cases of highest risk.

    Parameters
    ----------
    summary : Result or dict
        A validated `fit` or an `audit` of an outcome, or its summary.
    ax : matplotlib.axes.Axes, optional
        Where to draw. By default, on a new figure.

    Returns
    -------
    matplotlib.axes.Axes

    Examples
    --------
    >>> from numpy.random import default_rng
    >>> from costfit import fit, plots
    >>> x, noise = default_rng(0).normal(size=(2, 300))  # simulated
    >>> result = fit({"x": x, "y": x > noise}, "y", miss_cost=3)
    >>> ax = plots.capacity(result)
    """
    tops = section(summary, "capacity")
    ax = _unit_square(ax, "Share of cases followed up", "Caught, of those with the outcome")
    caught = {key: [0, *(top["sensitivity"][key] for top in tops)] for key in ("value", "low", "high")}
    shares = [0, *(top["top"] / 100 for top in tops)]
    canvas.band(ax, shares, caught, "Highest first")
    if tops[0].get("baseline_sensitivity") is not None:
        today = [0, *(top["baseline_sensitivity"] for top in tops)]
        ax.plot(shares, today, color=ORANGE, linestyle="-.", label="Today's score")
    ax.plot([0, 1], [0, 1], label="At random", **GUIDE)
    canvas.legend(ax)
    return ax


def roc(summary: Any, ax: Axes | None = None) -> Axes:
    """Events caught against false alarms at every threshold, with the costs' own threshold marked.

    Parameters
    ----------
    summary : Result or dict
        A validated `fit` or an `audit` of an outcome, or its summary.
    ax : matplotlib.axes.Axes, optional
        Where to draw. By default, on a new figure.

    Returns
    -------
    matplotlib.axes.Axes

    Examples
    --------
    >>> from numpy.random import default_rng
    >>> from costfit import fit, plots
    >>> x, noise = default_rng(0).normal(size=(2, 300))  # simulated
    >>> result = fit({"x": x, "y": x > noise}, "y", miss_cost=3)
    >>> ax = plots.roc(result)
    """
    curve, decision = section(summary, "discrimination")["roc"], section(summary, "decision")
    ax = _unit_square(ax, "Share of non-events flagged", "Share of events caught")
    ax.plot(curve["false_alarm_rate"], curve["sensitivity"], color=BLUE, linewidth=1.8, label="ROC curve")
    ax.plot([0, 1], [0, 1], label="Chance", **GUIDE)
    _your_rule(ax, 1 - floats(decision["specificity"]["value"]), decision["sensitivity"]["value"])
    return ax


def precision_recall(summary: Any, ax: Axes | None = None) -> Axes:
    """How many flags are right against how many events are caught, at every threshold.

    Parameters
    ----------
    summary : Result or dict
        A validated `fit` or an `audit` of an outcome, or its summary.
    ax : matplotlib.axes.Axes, optional
        Where to draw. By default, on a new figure.

    Returns
    -------
    matplotlib.axes.Axes

    Examples
    --------
    >>> from numpy.random import default_rng
    >>> from costfit import fit, plots
    >>> x, noise = default_rng(0).normal(size=(2, 300))  # simulated
    >>> result = fit({"x": x, "y": x > noise}, "y", miss_cost=3)
    >>> ax = plots.precision_recall(result)
    """
    curve, decision = section(summary, "discrimination")["precision_recall"], section(summary, "decision")
    ax = _unit_square(ax, "Share of events caught (recall)", "Flags that are right (precision)")
    recall, precision = floats(curve["recall"]), floats(curve["precision"])
    drawn = recall >= LEAST_RECALL
    ax.plot(recall[drawn], precision[drawn], color=BLUE, linewidth=1.8, label="Precision")
    ax.axhline(decision["event_rate"]["value"], label="Chance", **GUIDE)
    _your_rule(ax, decision["sensitivity"]["value"], decision["precision"]["value"])
    return ax


def _unit_square(ax: Axes | None, x: str, y: str) -> Axes:
    ax = canvas.axes(ax, x, y)
    ax.set(xlim=(0, 1), ylim=(0, 1.01))
    canvas.as_percent(ax.xaxis, ax.yaxis)
    return ax


def _your_rule(ax: Axes, x: Any, y: Any) -> None:
    ax.plot(floats([x]), floats([y]), "o", color=ORANGE, label="Your threshold", zorder=4)
    canvas.legend(ax)


def risks_by_outcome(summary: Any, ax: Axes | None = None) -> Axes:
    """The risks given to cases with the outcome and to those without, each as shares of its own kind.

    Parameters
    ----------
    summary : Result or dict
        A validated `fit` or an `audit` of an outcome, or its summary.
    ax : matplotlib.axes.Axes, optional
        Where to draw. By default, on a new figure.

    Returns
    -------
    matplotlib.axes.Axes

    Examples
    --------
    >>> from numpy.random import default_rng
    >>> from costfit import fit, plots
    >>> x, noise = default_rng(0).normal(size=(2, 300))  # simulated
    >>> result = fit({"x": x, "y": x > noise}, "y", miss_cost=3)
    >>> ax = plots.risks_by_outcome(result)
    """
    found, whole = section(summary, "discrimination")["by_outcome"], canvas.summary_of(summary)
    is_risk = whole.get("audit", {}).get("is_risk", True)
    ax = canvas.axes(ax, "Predicted risk" if is_risk else "Score", "Share of such cases")
    others, events = (floats(found[kind]) / sum(found[kind]) for kind in ("others", "events"))
    ax.stairs(others, found["edges"], fill=True, color=BLUE, alpha=0.3, label="Without the outcome")
    ax.stairs(events, found["edges"], color=ORANGE, linewidth=1.6, label="With it")
    canvas.as_percent(ax.yaxis)
    if is_risk and whole["threshold"] is not None:
        _mark(ax, whole["threshold"], "threshold")
    if is_risk:
        canvas.as_percent(ax.xaxis)
    canvas.legend(ax)
    return ax
