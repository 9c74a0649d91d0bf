"""The page of a check or an update, and its charts."""

from pathlib import Path
from typing import Any

import numpy as np

from costfit.report import figures
from costfit.report.after_fit.summary import ControlChart
from costfit.report.after_fit.words import CheckWords, UpdateWords
from costfit.report.charts.chart import (
    DASHED,
    GUIDE,
    ORANGE,
    PALE,
    Axis,
    Chart,
    Line,
    Rule,
    bars,
    floats,
    points,
)
from costfit.report.page import environment
from costfit.support.links import LINKS

TICKS = 4  # as many dates as fit under a chart


def render_after_fit(words: CheckWords | UpdateWords) -> str:
    link = LINKS[words.s.link]

    def chart(draw: str, data: Any) -> figures.Image:
        is_share = link.gives_shares and getattr(data, "metric", "prediction") == "prediction"
        drawers: dict[str, Any] = {"control": _control, "deciles": _deciles}
        return figures.as_image(drawers[draw](data, is_share))

    page = environment((Path(__file__).parents[1] / "templates",)).get_template(words.template)
    return page.render(s=words.s, w=words, link=link, chart=chart)


def _control(chart: ControlChart, is_share: bool) -> Chart:
    x, values = np.arange(len(chart.periods)), floats(chart.values)
    low, high = floats(chart.lower_limit), floats(chart.upper_limit)
    high = np.where(np.isnan(high), np.nanmax([*values, chart.centre]), high)  # no upper limit
    step = -(-len(x) // TICKS)
    shown = range(0, len(x) - step // 2, step)  # a label at the very end would be cut off
    periods = Axis("Start of the period", ticks=shown, names=[chart.periods[place] for place in shown])
    return Chart(periods, Axis(chart.label, percent=is_share)).add(
        bars(x, low, high, 1, colour=PALE, opacity=0.5),
        Rule("y", chart.centre, **GUIDE),
        Line(x, values, marker="o", size=4.5, width=1.3),
        points(x[chart.outside], values[chart.outside], "D", colour=ORANGE, size=7),
    )


def _deciles(deciles: dict[str, list[float]], is_share: bool) -> Chart:
    ends = [pick(pick(values) for values in deciles.values()) for pick in (min, max)]
    return Chart(Axis("Predicted", percent=is_share), Axis("Observed", percent=is_share)).add(
        Line(ends, ends, **GUIDE),
        Line(
            deciles["before"], deciles["observed"], colour=ORANGE, dashes=DASHED, marker="s", label="Before"
        ),
        Line(deciles["after"], deciles["observed"], marker="o", label="After"),
    )
