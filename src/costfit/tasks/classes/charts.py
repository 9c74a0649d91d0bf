"""Charts of the risks of several classes."""

from typing import Any

from matplotlib.axes import Axes

from costfit.report.charts import canvas
from costfit.report.charts.canvas import GUIDE, PALETTE, floats, section

_STYLES = tuple(zip(PALETTE, "os^Dvx", strict=True))


def class_reliability(summary: Any, ax: Axes | None = None) -> Axes:
    """Observed shares against predicted risks, by decile, for the six commonest classes.

    Parameters
    ----------
    summary : Result or dict
        A validated `fit` of several classes, or its summary.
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
    >>> result = fit({"x": x, "y": (x + noise).round().clip(-1, 1)}, "y", classes=True)
    >>> ax = plots.class_reliability(result)
    """
    lines = sorted(section(summary, "by_class"), key=lambda line: -line["cases"])[: len(_STYLES)]
    names = [canvas.class_label(summary, line["label"]) for line in lines]
    ax = canvas.axes(ax, "Predicted risk", "Share in the class", canvas.height_with_key(names))
    ax.plot([0, 1], [0, 1], **GUIDE)
    drawn = []
    for line, (colour, marker) in zip(lines, _STYLES, strict=False):
        deciles = line["calibration"]["deciles"]
        observed = floats(deciles["observed"]["value"])
        drawn += ax.plot(deciles["risk"], observed, color=colour, marker=marker, markersize=4, linewidth=1)
    canvas.named_legend(ax, drawn, names)
    canvas.as_percent(ax.xaxis, ax.yaxis)
    return ax
