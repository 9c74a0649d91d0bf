"""The page of a check or an update, and its charts."""

from pathlib import Path
from typing import Any

import numpy as np
from matplotlib.axes import Axes

from costfit.report import figures
from costfit.report.after_fit.summary import ControlChart
from costfit.report.after_fit.words import CheckWords, UpdateWords
from costfit.report.charts import canvas
from costfit.report.page import environment
from costfit.support.links import LINKS

TICKS = 4  # as many dates as fit under a chart


def render_after_fit(words: CheckWords | UpdateWords) -> str:
    link = LINKS[words.s.link]

    def chart(draw: str, data: Any) -> figures.Image:
        is_share = link.gives_shares and getattr(data, "metric", "prediction") == "prediction"
        drawers: dict[str, Any] = {"control": _control, "deciles": _deciles}
        return figures.as_image(drawers[draw], data, is_share=is_share)

    page = environment((Path(__file__).parents[1] / "templates",)).get_template(words.template)
    return page.render(s=words.s, w=words, link=link, chart=chart)


def _control(chart: ControlChart, ax: Axes, is_share: bool) -> None:
    ax = canvas.axes(ax, "Start of the period", chart.label)
    x, values = np.arange(len(chart.periods)), canvas.floats(chart.values)
    low, high = canvas.floats(chart.lower_limit), canvas.floats(chart.upper_limit)
    high = np.where(np.isnan(high), np.nanmax([*values, chart.centre]), high)  # no upper limit
    ax.bar(x, high - low, bottom=low, width=1, color=canvas.PALE, alpha=0.5, linewidth=0)
    ax.use_sticky_edges = False
    ax.axhline(chart.centre, **canvas.GUIDE)
    ax.plot(x, values, "-o", color=canvas.BLUE, markersize=3.5, linewidth=1.3)
    ax.plot(x[chart.outside], values[chart.outside], "D", color=canvas.ORANGE, markersize=6)
    step = -(-len(x) // TICKS)
    shown = x[: len(x) - step // 2 : step]  # a label at the very end would be cut off
    ax.set_xticks(shown, [canvas.literal(chart.periods[place]) for place in shown])
    if is_share:
        canvas.as_percent(ax.yaxis)


def _deciles(deciles: dict[str, list[float]], ax: Axes, is_share: bool) -> None:
    ax = canvas.axes(ax, "Predicted", "Observed")
    ends = [pick(pick(values) for values in deciles.values()) for pick in (min, max)]
    ax.plot(ends, ends, **canvas.GUIDE)
    ax.plot(deciles["before"], deciles["observed"], "--s", color=canvas.ORANGE, markersize=4, label="Before")
    ax.plot(deciles["after"], deciles["observed"], "-o", color=canvas.BLUE, markersize=4, label="After")
    if is_share:
        canvas.as_percent(ax.xaxis, ax.yaxis)
    canvas.legend(ax)
