"""Charts that any task may have: how the model was found, and how sure its predictions are."""

import re
from itertools import product
from typing import Any

import numpy as np
from matplotlib.axes import Axes
from matplotlib.ticker import MaxNLocator

from costfit.report.charts import canvas
from costfit.report.charts.canvas import BLUE, GREY, GUIDE, ORANGE, PALETTE, SKY, floats, section

MAX_PATHS = 12  # six colours, each solid and dashed
_PATH_STYLES = list(product(("-", (0, (3, 1.5))), PALETTE))


def tuning(summary: Any, ax: Axes | None = None) -> Axes:
    """Training and held-out loss against the setting that was tuned, such as the penalty.

    Parameters
    ----------
    summary : Result or dict
        The result of `fit`, or its summary.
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
    >>> ax = plots.tuning(result)
    """
    found = section(summary, "tuning")
    ax = _against_setting(ax, found, "Loss")
    loss, error = floats(found["held_out_loss"]), floats(found["held_out_error"])
    held_out = {"value": loss, "low": loss - error, "high": loss + error}
    canvas.band(ax, found["values"], held_out, "Held out, ± 1 s.e.")
    ax.plot(found["values"], floats(found["training_loss"]), color=ORANGE, linestyle="--", label="Training")
    if len(loss) == 1:
        for line in ax.lines[-2:]:
            line.set_marker("o")
    canvas.legend(ax)
    return ax


def coefficient_path(summary: Any, ax: Axes | None = None) -> Axes:
    """The largest standardised coefficients as the penalty changes.

    Parameters
    ----------
    summary : Result or dict
        A `fit` of a penalised linear model, or its summary.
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
    >>> ax = plots.coefficient_path(result)
    """
    found = section(summary, "tuning")
    paths = dict(list(section(found, "coefficient_paths").items())[:MAX_PATHS])
    names = [_path_label(summary, term) for term in paths]
    ax = _against_setting(ax, found, "Standardised coefficient", canvas.height_with_key(names))
    ax.axhline(0, color=GREY, linewidth=0.6)
    lines = [
        ax.plot(found["values"], floats(path), color=colour, linestyle=dashes, linewidth=1.3)[0]
        for path, (dashes, colour) in zip(paths.values(), _PATH_STYLES, strict=False)
    ]
    canvas.named_legend(ax, lines, names)
    return ax


def _path_label(summary: Any, term: str) -> str:
    classes = list(canvas.summary_of(summary).get("intercepts", ()))
    if classes and (found := re.fullmatch(r"class (\d+): (.*)", term, re.DOTALL)):
        of_class = canvas.class_label(summary, classes[int(found[1]) - 1])
        return f"{canvas.term_label(summary, found[2])} → {of_class}"
    return canvas.term_label(summary, term)


def _against_setting(ax: Axes | None, found: dict[str, Any], label: str, height: float = 4) -> Axes:
    is_penalty = found["setting"] == "penalty"
    ax = canvas.axes(ax, f"{found['setting'].capitalize()} (dotted: chosen)", label, height)
    if is_penalty and 0 < min(found["values"]) < max(found["values"]):
        canvas.log_x(ax, found["values"])
    ax.axvline(found["chosen"], color=GREY, linewidth=1, linestyle=":")
    return ax


def convergence(source: Any, ax: Axes | None = None, *, label: str | None = None) -> Axes:
    """The objective against the step, from a summary or from what `costfit.solve` returns.

    Call it again with the same axes and another `label` to compare optimisers.

    Parameters
    ----------
    source : Result or dict
        The result of `fit`, its summary, or what `costfit.solve` returns.
    ax : matplotlib.axes.Axes, optional
        Where to draw. By default, on a new figure.
    label : str, optional
        The line's name in the legend.

    Returns
    -------
    matplotlib.axes.Axes

    Examples
    --------
    >>> from numpy.random import default_rng
    >>> from costfit import fit, plots
    >>> x, noise = default_rng(0).normal(size=(2, 300))  # simulated
    >>> result = fit({"x": x, "y": x + noise}, "y")
    >>> ax = plots.convergence(result)
    """
    found = {"trace": source.trace} if hasattr(source, "trace") else section(source, "convergence")
    trace = floats(found["trace"])
    steps = found.get("steps", np.arange(1, len(trace) + 1))
    ax = canvas.axes(ax, "Step", "Cost (the objective)")
    dashes, colour = _PATH_STYLES[len(ax.lines) % len(_PATH_STYLES)]
    marker = "o" if len(trace) <= 30 else ""
    name = label and canvas.literal(label, 60)
    ax.plot(steps, trace, color=colour, linestyle=dashes, marker=marker, markersize=4, label=name)
    ax.xaxis.set_major_locator(MaxNLocator(6, integer=True, min_n_ticks=1))
    if len(trace) == 1 and len(ax.lines) == 1:
        ax.update_datalim([(0, 0), (2, 0)])  # one point would get a scale of rounding errors
    # Nor are the last digits of a cost that hardly moved worth an axis.
    ax.update_datalim([(1, trace[-1] * (1 + side * 1e-4)) for side in (-1, 1)], updatex=False)
    if label:
        ax.legend(frameon=False)
    return ax


def prediction_stability(summary: Any, ax: Axes | None = None) -> Axes:
    """How far single predictions move when the model is refitted without a part of the rows."""
    points = section(summary, "prediction_stability")["points"]
    prediction, low, high = (
        floats([point[key] for point in points]) for key in ("prediction", "least", "greatest")
    )
    ax = canvas.axes(ax, "Prediction of the saved model", "Change in refits, least to most")
    ax.vlines(prediction, low - prediction, high - prediction, color=BLUE, alpha=0.5, linewidth=1)
    ax.axhline(0, **GUIDE)
    if canvas.link_of(summary).gives_shares:
        canvas.as_percent(ax.xaxis, ax.yaxis)
    return ax


def ranges_and_values(summary: Any, ax: Axes | None = None) -> Axes:
    """Some held-out cases in the order of their predictions, each with its range and its real value."""
    points = section(summary, "ranges")["points"]
    low, high, actual = (floats(points[key]) for key in ("lower", "upper", "actual"))
    place, inside = np.arange(len(actual)), (low <= actual) & (actual <= high)
    ax = canvas.axes(ax, "Cases, from the lowest prediction to the highest", "Actual")
    ax.vlines(place, low, high, color=SKY, alpha=0.6, linewidth=2.2, label="Range")
    ax.plot(place[inside], actual[inside], "o", color=BLUE, markersize=2.6, label="Inside")
    ax.plot(place[~inside], actual[~inside], "x", color=ORANGE, markersize=5, mew=1.4, label="Outside")
    ax.set_xticks([])
    canvas.legend(ax)
    return ax


def range_coverage(summary: Any, ax: Axes | None = None) -> Axes:
    """The share of held-out values inside their range, by the size of the prediction."""
    lines, share = section(summary, "ranges")["by_size"], section(summary, "interval")
    coverage = {key: [line["coverage"][key] for line in lines] for key in ("value", "low", "high")}
    ax = canvas.axes(ax, "Predicted", "Share inside the range")
    canvas.dots(ax, [line["predicted"] for line in lines], coverage, "Held out")
    ax.axhline(share, label="Asked for", **GUIDE)
    lowest = np.nanmin(floats([*coverage["low"], *coverage["value"], share - 0.15]))
    ax.set_ylim(max(0, lowest - 0.03), 1.005)
    canvas.as_percent(ax.yaxis)
    canvas.legend(ax)
    return ax
