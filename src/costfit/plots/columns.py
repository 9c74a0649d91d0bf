"""Charts of single columns: their distribution, their relation to the target, and their effect."""

from typing import Any

import numpy as np
from matplotlib.axes import Axes

from costfit.plots.drawing import draw
from costfit.report.charts.chart import (
    BLUE,
    GUIDE,
    Axis,
    Chart,
    Line,
    Mark,
    Rule,
    band,
    floats,
    histogram_area,
    pairs,
    points,
)
from costfit.report.charts.reading import (
    class_label,
    for_column,
    labels_of,
    link_of,
    section,
    summary_of,
    term_label,
)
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
        ax = draw(Chart(Axis("Cases"), _rows(name, _levels(summary, column, profile["levels"]))), ax)
        ax.barh(range(len(profile["levels"])), profile["cases"], color=BLUE, alpha=0.6)
        return ax
    found = section(profile, "histogram")
    area = histogram_area(found["edges"], within_edges(found["counts"], found["beyond"]), opacity=0.6)
    return draw(Chart(Axis(name), Axis("Cases"), [area], from_zero=True), ax)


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
    profile, whole = for_column(summary, "profiles", column), summary_of(summary)
    shares, labels = link_of(whole).gives_shares, labels_of(whole)
    label = "Share with the outcome" if shares else f"Mean {labels.column(whole['data']['target'])}"
    target, name = Axis(label, percent=shares), labels.column(column)
    if profile["kind"] == "category":
        means = points(profile["mean"], range(len(profile["levels"])), size=7)
        return draw(Chart(target, _rows(name, _levels(summary, column, profile["levels"])), [means]), ax)
    found = section(profile, "relation")
    return draw(Chart(Axis(name), target, [Line(found["x"], found["mean"], marker="o")]), ax)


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
        term_label(summary, effect["term"])
        + (f" → {class_label(summary, effect['of_class'])}" if effect.get("of_class") else "")
        for effect in shown
    ]
    scale = Axis(f"{_scale(summary)} for one unit, or for the level")
    return draw(Chart(scale, _rows("", names), _ranges(value, low, high)), ax)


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
    name, scale = labels_of(summary).column(column), Axis(_scale(summary))
    if isinstance(curve["x"][0], str):
        shown = np.sort(np.argsort(-floats(curve.get("shares") or value * 0), kind="stable")[:LEVELS_DRAWN])
        levels = _rows(name, _levels(summary, column, [curve["x"][k] for k in shown]))
        return draw(Chart(scale, levels, _ranges(value[shown], low[shown], high[shown])), ax)
    marks: list[Mark] = [*band(curve["x"], {"value": value, "low": low, "high": high}), Rule("y", 0, **GUIDE)]
    return draw(Chart(Axis(name), scale, marks), ax)


def _rows(label: str, names: list[str]) -> Axis:
    """Rows 0, 1, 2… from the top down."""
    return Axis(label, limits=(len(names) - 0.4, -0.6), ticks=range(len(names)), names=names, grid=False)


def _ranges(value: Any, low: Any, high: Any) -> list[Mark]:
    rows = range(len(value))
    return [Line(pairs(low, high), pairs(rows, rows), width=1.2), points(value, rows), Rule("x", 0, **GUIDE)]


def _levels(summary: Any, column: str, levels: list[str]) -> list[str]:
    """Each level's label, with its code where two share a label."""
    names = [labels_of(summary).value(column, level) for level in levels]
    return [
        f"{name} ({level})" if names.count(name) > 1 else name
        for name, level in zip(names, levels, strict=True)
    ]


def _scale(summary: Any) -> str:
    return f"Change in {link_of(summary).scale}"
