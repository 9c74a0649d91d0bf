"""A chart on matplotlib's axes."""

from typing import Any

from matplotlib import ticker
from matplotlib.axes import Axes
from matplotlib.transforms import ScaledTranslation

from costfit.report.charts.chart import GREY, PALE, TICKS, Area, Axis, Chart, Line, Mark, floats, wrapped

LINE = 0.17  # inches, for a line of text


def draw(chart: Chart, ax: Axes | None) -> Axes:
    """On the given axes, or on a new figure's."""
    if ax is None:
        import matplotlib.pyplot as plt  # only here, since it starts a window system

        ax = plt.subplots(figsize=(5.6, _height(chart)), layout="constrained")[1]
    x_label, y_label = chart.axis_labels()
    ax.set_xlabel(_literal(wrapped(chart.x.label, 36) if chart.y.names else x_label))  # names leave it narrow
    ax.set_ylabel(_literal(y_label))
    ax.spines[["top", "right"]].set_visible(False)
    ax.set_axisbelow(True)
    if chart.title:
        ax.set_title(chart.title, size="medium", loc="left")
    ax.update_datalim([(x, 0) for x in chart.x.reaches], updatey=False)
    ax.update_datalim([(0, y) for y in chart.y.reaches], updatex=False)
    drawn = [_mark(ax, mark) for mark in chart.marks]
    if chart.from_zero:
        ax.update_datalim([(0, 0)], updatex=False)
        drawn[0].sticky_edges.y.append(0)
        ax.autoscale_view()
    _axis(ax, "x", chart.x)
    _axis(ax, "y", chart.y)
    if chart.key_below:
        _key_below(
            ax,
            chart,
            [artist for artist, mark in zip(drawn, chart.marks, strict=True) if mark.label is not None],
        )
    elif chart.key():
        spacing: dict[str, Any] = {"borderaxespad": 0.1, "borderpad": 0.2, "handletextpad": 0.5}
        ax.legend(
            loc="lower left",
            bbox_to_anchor=(0, 1),
            ncols=4,
            frameon=False,
            handlelength=1.5,
            columnspacing=1.1,
            **spacing,
        )
    return ax


def _height(chart: Chart) -> float:
    if names := chart.y.names:
        return max(4, 0.8 + LINE * len(names) * (max(wrapped(name).count("\n") for name in names) + 1.3))
    return 4 + LINE * sum(name.count("\n") + 1 for _, name in chart.key() if chart.key_below)


def _literal(text: str) -> str:
    """With no formula between dollar signs."""
    return text.replace("$", r"\$")


def _mark(ax: Axes, mark: Mark) -> Any:
    label = mark.label and _literal(wrapped(mark.label, 60))
    style: dict[str, Any] = {"color": mark.colour, "alpha": mark.opacity, "label": label}
    if isinstance(mark, Area):
        return ax.fill_between(floats(mark.x), floats(mark.low), floats(mark.high), linewidth=0, **style)
    style |= {"linewidth": mark.width, "linestyle": (0, mark.dashes) if mark.dashes else "-"}
    if isinstance(mark, Line):
        style |= {"marker": mark.marker, "markersize": mark.size, "mew": 1.4 if mark.marker == "x" else 0}
        return ax.plot(floats(mark.x), floats(mark.y), **style)[0]
    if mark.note:
        note: dict[str, Any] = {
            "color": GREY,
            "va": "top",
            "bbox": {"color": "white", "alpha": 0.85, "pad": 1},
        }
        ax.annotate(mark.note, (mark.value, 1), (4, -4), ax.get_xaxis_transform(), "offset points", **note)
    return (ax.axvline if mark.axis == "x" else ax.axhline)(mark.value, **style)


def _axis(ax: Axes, name: str, axis: Axis) -> None:
    drawn = ax.xaxis if name == "x" else ax.yaxis
    if axis.log:
        ax.set(**{f"{name}scale": "log"})
        drawn.set_minor_locator(ticker.NullLocator())
    low, high = axis.limits or drawn.get_data_interval()
    if axis.log and high >= 10 * low:
        drawn.set_major_locator(ticker.LogLocator(subs=(1, 2, 5) if high < 500 * low else (1,), numticks=7))
    else:
        fewest = 1 if axis.whole else 2
        drawn.set_major_locator(
            ticker.MaxNLocator(TICKS, steps=[1, 2, 5, 10], integer=axis.whole, min_n_ticks=fewest)
        )
    drawn.set_major_formatter(ticker.FuncFormatter(lambda tick, _: axis.written(tick)))
    if axis.ticks is not None:
        drawn.set_ticks(axis.ticks, axis.names and [_literal(wrapped(each)) for each in axis.names])
    if axis.limits:
        ax.set(**{f"{name}lim": axis.limits})
    drawn.grid(color=PALE, linewidth=0.5, alpha=0.6)
    drawn.grid(axis.grid)


def _key_below(ax: Axes, chart: Chart, artists: list[Any]) -> None:
    key = ax.legend(
        artists,
        ["name"] * len(artists),  # a legend drops any name that starts with _, so they are set afterwards
        loc="upper center",
        bbox_to_anchor=(0.43, 0),
        bbox_transform=ax.transAxes + ScaledTranslation(0, -0.45, ax.figure.dpi_scale_trans),
        ncols=chart.key_columns(),
        frameon=False,
        fontsize="small",
        columnspacing=1.0,
        handlelength=1.6,
    )
    for text, (_, name) in zip(key.get_texts(), chart.key(), strict=True):
        text.set_text(_literal(name))
