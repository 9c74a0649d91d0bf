"""The chart of a time to an event."""

from typing import Any

from costfit.report.charts.chart import BLUE, DASHED, GREEN, ORANGE, Axis, Chart, Line, floats, points
from costfit.report.charts.reading import labels_of, section

GROUP_NAMES = {1: ("all",), 2: ("lower risk", "higher risk"), 3: ("low risk", "middle", "high risk")}


def risk_over_time(source: Any) -> Chart:
    found = section(source, "over_time")
    duration = labels_of(source).column(section(source, "follow_up")["duration"])
    chart = Chart(Axis(duration), Axis("Risk of the event", percent=True), from_zero=True)
    times, groups = floats(found["times"]), found["groups"]
    for group, name, colour in zip(groups, GROUP_NAMES[len(groups)], (GREEN, BLUE, ORANGE), strict=False):
        chart.add(
            Line(times.repeat(2)[1:], floats(group["observed"]).repeat(2)[:-1], colour=colour, label=name),
            Line(times, group["predicted"], colour=colour, dashes=DASHED),
            points(times[-1:], group["predicted"][-1:], colour=colour),
        )
    return chart
