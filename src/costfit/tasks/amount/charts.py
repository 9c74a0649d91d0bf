"""Charts of the held-out predictions of a count or an amount."""

from typing import Any

import numpy as np
from matplotlib.axes import Axes

from costfit.report.charts import canvas
from costfit.report.charts.canvas import BLUE, GUIDE, SKY, floats, section


def totals_by_decile(summary: Any, ax: Axes | None = None) -> Axes:
    """Observed against predicted totals, in each decile of the predicted rate.

    Parameters
    ----------
    summary : Result or dict
        A validated `fit` of a count or an amount, or its summary.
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
    >>> result = fit({"x": x, "y": abs(3 + x + noise).round()}, "y", loss="poisson")
    >>> ax = plots.totals_by_decile(result)
    """
    deciles = section(summary, "totals")["deciles"]
    places = list(range(1, len(deciles["predicted"]) + 1))
    ax = canvas.axes(ax, "Group, from the lowest predicted rate to the highest", "Total")
    ax.bar(places, floats(deciles["predicted"]), color=SKY, alpha=0.7, label="Predicted")
    canvas.dots(ax, places, deciles["observed"], "Observed")
    ax.set_xticks(places)
    ax.grid(axis="x", visible=False)
    canvas.legend(ax)
    return ax


def lorenz(summary: Any, ax: Axes | None = None) -> Axes:
    """The share of the observed total against that of the exposure, lowest predicted rates first.

    The Gini index is twice the area between the curve and the diagonal.

    Parameters
    ----------
    summary : Result or dict
        A validated `fit` of a count or an amount, or its summary.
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
    >>> result = fit({"x": x, "y": abs(3 + x + noise).round()}, "y", loss="poisson")
    >>> ax = plots.lorenz(result)
    """
    curve = section(summary, "lorenz")
    unit = "exposure" if section(summary, "data").get("exposure") else "cases"
    ax = canvas.axes(ax, f"Share of {unit}, lowest predicted rates first", "Share of the observed total")
    x, y = floats(curve["exposure"]), floats(curve["observed"])
    ax.fill_between(x, np.where(np.isnan(y), x, y), x, color=BLUE, alpha=0.12, linewidth=0)
    ax.plot(x, y, color=BLUE, linewidth=1.8, label="The model")
    ax.plot([0, 1], [0, 1], label="The same rate for everyone", **GUIDE)
    canvas.as_percent(ax.xaxis, ax.yaxis)
    canvas.legend(ax)
    return ax
