"""Charts of the ranges around held-out predictions."""

from typing import Any

import numpy as np
from matplotlib.axes import Axes

from costfit.report.charts import canvas
from costfit.report.charts.canvas import BLUE, GUIDE, ORANGE, SKY, floats, section


def ranges_and_values(summary: Any, ax: Axes | None = None) -> Axes:
    """Some held-out cases in the order of their predictions, each with its range and its real value."""
    points = section(summary, "ranges")["points"]
    low, high, actual = (floats(points[key]) for key in ("low", "high", "actual"))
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
