"""Charts of the risks of several classes."""

from typing import Any

from costfit.report.charts.chart import GUIDE, PALETTE, Axis, Chart, Line
from costfit.report.charts.reading import class_label, section

_STYLES = tuple(zip(PALETTE, "os^Dvx", strict=True))


def class_reliability(summary: Any) -> Chart:
    lines = sorted(section(summary, "by_class"), key=lambda line: -line["cases"])
    x, y = Axis("Predicted risk", percent=True), Axis("Share in the class", percent=True)
    chart = Chart(x, y, [Line([0, 1], [0, 1], **GUIDE)], key_below=True)
    for line, (colour, marker) in zip(lines, _STYLES, strict=False):
        deciles, name = line["calibration"]["deciles"], class_label(summary, line["label"])
        chart.add(
            Line(
                deciles["risk"],
                deciles["observed"]["value"],
                colour=colour,
                marker=marker,
                width=1,
                label=name,
            )
        )
    return chart
