"""Charts of a quantity's held-out predictions."""

from typing import Any

from matplotlib.axes import Axes

from costfit.report.charts import canvas
from costfit.report.charts.canvas import BLUE, GUIDE, ORANGE, floats, section
from costfit.report.charts.svg import within_edges
from costfit.support.wording import number

_CASES: dict[str, Any] = {"color": BLUE, "alpha": 0.35, "markersize": 3.5, "markeredgewidth": 0}


def predicted_against_actual(summary: Any, ax: Axes | None = None) -> Axes:
    """A sample of held-out cases, and the mean in each decile of the prediction.

    Parameters
    ----------
    summary : Result or dict
        A validated `fit` of a quantity, or its summary.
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
    >>> result = fit({"x": x, "y": x + noise}, "y")
    >>> ax = plots.predicted_against_actual(result)
    """
    errors = section(summary, "errors")
    points, deciles = errors["points"], errors["deciles"]
    ax = canvas.axes(ax, "Predicted", "Actual")
    ax.plot(points["predicted"], points["actual"], "o", label="Cases", **_CASES)
    canvas.dots(ax, deciles["predicted"], deciles["actual"], "Group averages")
    ends = [min(points["predicted"]), max(points["predicted"])]
    ax.plot(ends, ends, label="Exact", **GUIDE)
    canvas.legend(ax)
    return ax


def residuals(summary: Any, ax: Axes | None = None) -> Axes:
    """Errors against predictions, with their median and middle 80% in each decile.

    An error is the actual value less the predicted one.

    Parameters
    ----------
    summary : Result or dict
        A validated `fit` of a quantity, or its summary.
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
    >>> result = fit({"x": x, "y": x + noise}, "y")
    >>> ax = plots.residuals(result)
    """
    errors = section(summary, "errors")
    points, middle, spread = errors["points"], errors["deciles"]["predicted"], errors["deciles"]["error"]
    ax = canvas.axes(ax, "Predicted", "Actual − predicted")
    predicted = floats(points["predicted"])
    ax.plot(predicted, floats(points["actual"]) - predicted, "o", label="Cases", **_CASES)
    ax.axhline(0, **GUIDE)
    ax.plot(middle, spread["median"], color=ORANGE, linewidth=1.8, label="Median")
    ax.fill_between(middle, spread["p10"], spread["p90"], color=ORANGE, alpha=0.15, lw=0, label="Middle 80%")
    canvas.legend(ax)
    return ax


def error_histogram(summary: Any, ax: Axes | None = None) -> Axes:
    """How often errors of each size occur."""
    found = section(summary, "errors")["histogram"]
    ax = canvas.axes(ax, "Actual − predicted", "Share of cases")
    shares = floats(within_edges(found["counts"], found["beyond"])) / sum(found["counts"])
    ax.stairs(shares, found["edges"], fill=True, color=BLUE, alpha=0.6)
    if any(found["beyond"]):
        low, high = map(number, found["extent"])
        ax.set_title(
            f"A few errors lie off the chart: all run from {low} to {high}", size="medium", loc="left"
        )
    ax.axvline(0, **GUIDE)
    canvas.as_percent(ax.yaxis)
    return ax


def coverage(summary: Any, ax: Axes | None = None) -> Axes:
    """The share of values at or below their prediction, in each decile of the prediction.

    Parameters
    ----------
    summary : Result or dict
        A validated `fit` of a quantity, or its summary.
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
    >>> result = fit({"x": x, "y": x + noise}, "y")
    >>> ax = plots.coverage(result)
    """
    deciles, overall = section(summary, "errors")["deciles"], section(summary, "coverage")
    ax = canvas.axes(ax, "Predicted", "Share at or below prediction")
    canvas.dots(ax, deciles["predicted"], deciles["coverage"], "Deciles")
    if overall["promised"] is None:
        ax.axhline(overall["after"]["value"], label="All cases", **GUIDE)
    else:
        ax.axhline(overall["promised"], label="What the costs call for", **GUIDE)
    ax.set_ylim(0, 1.02)
    canvas.as_percent(ax.yaxis)
    canvas.legend(ax)
    return ax
