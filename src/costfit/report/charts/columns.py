"""Charts of single columns: their distribution, their relation to the target, and their effect."""

from typing import Any

import numpy as np
from matplotlib.axes import Axes

from costfit.report.charts import canvas
from costfit.report.charts.canvas import BLUE, GUIDE, floats, for_column, labels_of, section
from costfit.report.charts.svg import within_edges

LEVELS_DRAWN = 15


def histogram(summary: Any, column: str, ax: Axes | None = None) -> Axes:
    """How a column's values are spread over the training rows.

    Parameters
    ----------
    summary : Result or dict
        The result of `fit`, or its summary.
    column : str
        The column's name in the table.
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
    >>> ax = plots.histogram(result, "x")
    """
    profile = for_column(summary, "profiles", column)
    name = labels_of(summary).column(column)
    if profile["kind"] == "category":
        ax = canvas.named_rows(ax, "Cases", name, _levels(summary, column, profile["levels"]))
        ax.barh(range(len(profile["levels"])), profile["cases"], color=BLUE, alpha=0.6)
        return ax
    found = section(profile, "histogram")
    ax = canvas.axes(ax, name, "Cases")
    ax.stairs(
        within_edges(found["counts"], found["beyond"]), found["edges"], fill=True, color=BLUE, alpha=0.6
    )
    return ax


def relation(summary: Any, column: str, ax: Axes | None = None) -> Axes:
    """The mean of the target across one column, with no other column held equal.

    Parameters
    ----------
    summary : Result or dict
        The result of `fit`, or its summary.
    column : str
        The column's name in the table.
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
    >>> ax = plots.relation(result, "x")
    """
    profile, whole = for_column(summary, "profiles", column), canvas.summary_of(summary)
    shares, labels = canvas.link_of(whole).gives_shares, labels_of(whole)
    target = "Share with the outcome" if shares else f"Mean {labels.column(whole['data']['target'])}"
    name = labels.column(column)
    if profile["kind"] == "category":
        ax = canvas.named_rows(ax, target, name, _levels(summary, column, profile["levels"]))
        ax.plot(profile["mean"], range(len(profile["levels"])), "o", color=BLUE)
    else:
        found = section(profile, "relation")
        ax = canvas.axes(ax, name, target)
        ax.plot(found["x"], found["mean"], "o-", color=BLUE, markersize=4)
    if shares:
        canvas.as_percent(ax.xaxis if profile["kind"] == "category" else ax.yaxis)
    return ax


def effects(summary: Any, ax: Axes | None = None, *, count: int = 12) -> Axes:
    """The coefficients that matter most, in the table's own units, with any 95% intervals.

    Parameters
    ----------
    summary : Result or dict
        A `fit` of a linear model, or its summary.
    ax : matplotlib.axes.Axes, optional
        Where to draw. By default, on a new figure.
    count : int, default 12
        How many to draw, the most important first.

    Returns
    -------
    matplotlib.axes.Axes

    Examples
    --------
    >>> from numpy.random import default_rng
    >>> from costfit import fit, plots
    >>> x, noise = default_rng(0).normal(size=(2, 300))  # simulated
    >>> result = fit({"x": x, "y": x + noise}, "y")
    >>> ax = plots.effects(result)
    """
    shown = section(summary, "effects")[:count]
    value, low, high = (floats([effect[key] for effect in shown]) for key in ("coefficient", "low", "high"))
    names = [
        canvas.term_label(summary, effect["term"])
        + (f" → {canvas.class_label(summary, effect['of_class'])}" if effect.get("of_class") else "")
        for effect in shown
    ]
    ax = canvas.named_rows(ax, f"{_scale(summary)} for one unit, or for the level", "", names)
    _ranges(ax, value, low, high)
    return ax


def effect_curve(summary: Any, column: str, ax: Axes | None = None) -> Axes:
    """What one column adds to the score of a spline or tree model, with any 95% interval.

    Parameters
    ----------
    summary : Result or dict
        A `fit` of a flexible model, or its summary.
    column : str
        The column's name in the table.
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
    >>> result = fit({"x": x, "y": x**2 + noise}, "y", model="splines", validation="none")
    >>> ax = plots.effect_curve(result, "x")
    """
    curve = for_column(summary, "curves", column)
    value, low, high = (floats(curve[key]) for key in ("effect", "low", "high"))
    name = labels_of(summary).column(column)
    if isinstance(curve["x"][0], str):
        shown = np.sort(np.argsort(-floats(curve.get("shares") or value * 0), kind="stable")[:LEVELS_DRAWN])
        levels = _levels(summary, column, [curve["x"][k] for k in shown])
        ax = canvas.named_rows(ax, _scale(summary), name, levels)
        _ranges(ax, value[shown], low[shown], high[shown])
        return ax
    ax = canvas.axes(ax, name, _scale(summary))
    canvas.band(ax, curve["x"], {"value": value, "low": low, "high": high})
    ax.axhline(0, **GUIDE)
    return ax


def _ranges(ax: Axes, value: Any, low: Any, high: Any) -> None:
    ax.hlines(range(len(value)), low, high, color=BLUE, linewidth=1.2)
    ax.plot(value, range(len(value)), "o", color=BLUE, markersize=4)
    ax.axvline(0, **GUIDE)


def _levels(summary: Any, column: str, levels: list[str]) -> list[str]:
    """Each level's label, with its code where two share a label."""
    names = [labels_of(summary).value(column, level) for level in levels]
    return [
        f"{name} ({level})" if names.count(name) > 1 else name
        for name, level in zip(names, levels, strict=True)
    ]


def _scale(summary: Any) -> str:
    return f"Change in {canvas.link_of(summary).scale}"
