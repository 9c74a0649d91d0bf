"""The chart of a time to an event."""

from typing import Any

from matplotlib.axes import Axes

from costfit.report.charts.canvas import (
    BLUE,
    GREEN,
    ORANGE,
    as_percent,
    axes,
    floats,
    labels_of,
    legend,
    section,
)

GROUP_NAMES = {1: ("all",), 2: ("lower risk", "higher risk"), 3: ("low risk", "middle", "high risk")}


def risk_over_time(source: Any, ax: Axes | None = None) -> Axes:
    """For groups of risk, the observed share with the event (steps) and the mean predicted risk (dashes).

    Parameters
    ----------
    source : Result or dict
        A validated `fit` or an `audit` of a time to an event, or its summary.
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
    >>> result = fit({"x": x, "t": 2 ** (noise - x), "y": noise < 1}, "y", duration="t", horizon=1)
    >>> ax = plots.risk_over_time(result)
    """
    found = section(source, "over_time")
    duration = labels_of(source).column(section(source, "follow_up")["duration"])
    ax, groups = axes(ax, duration, "Risk of the event"), found["groups"]
    for group, name, colour in zip(groups, GROUP_NAMES[len(groups)], (GREEN, BLUE, ORANGE), strict=False):
        ax.step(found["times"], floats(group["observed"]), color=colour, where="post", label=name)
        ax.plot(found["times"], floats(group["predicted"]), "--o", color=colour, markevery=[-1], markersize=4)
    ax.set_ylim(bottom=0)
    as_percent(ax.yaxis)
    legend(ax)
    return ax
