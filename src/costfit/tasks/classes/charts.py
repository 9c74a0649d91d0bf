"""Charts of the risks of several classes."""

from typing import Any

from matplotlib.axes import Axes

from costfit.report.charts import canvas
from costfit.report.charts.canvas import AMBER, BLUE, GREEN, GUIDE, ORANGE, PINK, SKY, floats, section

_STYLES = tuple(zip((BLUE, ORANGE, GREEN, PINK, SKY, AMBER), "os^Dvx", strict=True))


def class_reliability(summary: Any, ax: Axes | None = None) -> Axes:
    """Observed shares against predicted risks, by decile, for the six commonest classes."""
    lines = sorted(section(summary, "by_class"), key=lambda line: -line["cases"])[: len(_STYLES)]
    ax = canvas.axes(ax, "Predicted risk", "Share in the class")
    ax.plot([0, 1], [0, 1], **GUIDE)
    drawn = []
    for line, (colour, marker) in zip(lines, _STYLES, strict=False):
        deciles = line["calibration"]["deciles"]
        drawn += ax.plot(
            deciles["risk"],
            floats(deciles["observed"]["value"]),
            color=colour,
            marker=marker,
            markersize=4,
            linewidth=1,
        )
    key = ax.legend(drawn, ["class"] * len(drawn), frameon=False, loc="upper left", fontsize="small")
    # Named afterwards, since a legend drops labels that start with an underscore.
    for text, line in zip(key.get_texts(), lines, strict=True):
        text.set_text(canvas.literal(line["label"], 20))
    canvas.as_percent(ax.xaxis, ax.yaxis)
    return ax
