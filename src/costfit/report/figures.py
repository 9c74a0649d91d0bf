"""Charts as images that travel inside the page."""

import base64
import io
import threading
import warnings
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from typing import Any

import matplotlib
import numpy as np
from matplotlib.axes import Axes
from matplotlib.figure import Figure

_INK = "#39434d"
_STYLE = {
    "svg.fonttype": "none",  # text stays text: small, sharp, and drawn in the reader's own fonts
    "svg.hashsalt": "costfit",
    "font.family": ["sans-serif"],
    "font.sans-serif": ["Helvetica", "Arial", "Liberation Sans", "DejaVu Sans"],
    "font.size": 9.5,
    "axes.edgecolor": "#8a949e",
    "axes.formatter.limits": (-4, 5),
    "axes.labelcolor": _INK,
    "text.color": _INK,
    "xtick.color": _INK,
    "ytick.color": _INK,
    "xtick.major.size": 0,
    "xtick.bottom": False,  # marks of no size would still be drawn
    "ytick.major.size": 0,
    "ytick.left": False,
}
# In inches. A layout engine would double the time that a chart takes, so margins come from `_fit_margins`.
_WIDTH, _PLOT_HEIGHT, _TOP, _RIGHT = 4.5, 2.56, 0.3, 0.25
_LEFT, _BOTTOM = 0.7, 0.45  # for one line of label, and five characters at a tick
_CHARACTER, _LINE = 0.075, 0.16

# Matplotlib has one set of settings for the whole process, so charts take turns to borrow it.
_drawing = threading.Lock()


@dataclass(frozen=True)
class Image:
    address: str
    """An SVG, as a data address."""
    marks: list[tuple[float, float]]
    """Where some points of the data lie, in percent of the image from its left and from its top."""
    top: float
    bottom: float
    """The edges of the plot, likewise."""


def as_image(
    draw: Callable[..., object],
    summary: Any,
    marks: Sequence[Any] = (),
    **options: Any,
) -> Image:
    """A chart that is the same whatever the user's matplotlib settings."""
    with _drawing, matplotlib.rc_context(), warnings.catch_warnings():
        matplotlib.rcdefaults()
        matplotlib.rcParams.update(_STYLE)  # type: ignore[arg-type]
        # Matplotlib's fonts only measure the text here. The browser has the glyphs that they lack.
        warnings.filterwarnings("ignore", "Glyph .* missing|Matplotlib currently does not support")
        figure = Figure()
        ax = figure.add_axes((0, 0, 1, 1))
        draw(summary, ax, **options)
        _fit_margins(figure, ax)
        to_figure = ax.transData + figure.transFigure.inverted()
        places = to_figure.transform(np.array(marks, dtype=float).reshape(-1, 2))
        svg = io.BytesIO()
        figure.savefig(svg, format="svg", metadata=dict.fromkeys(("Creator", "Date", "Format", "Type")))
    address = "data:image/svg+xml;base64," + base64.b64encode(svg.getvalue()).decode()
    percents = (100 * np.nan_to_num(places).clip(0, 1) * (1, -1) + (0, 100)).round(2)
    box = ax.get_position()
    return Image(address, percents.tolist(), round(100 * (1 - box.y1), 2), round(100 * (1 - box.y0), 2))


def _fit_margins(figure: Figure, ax: Axes) -> None:
    """Leave room for the longest tick, for wrapped labels, and for a key below the plot."""
    ticks = ax.yaxis.get_major_formatter().format_ticks(list(ax.yaxis.get_majorticklocs()))
    left = _LEFT + _CHARACTER * (max([5, *map(len, ticks)]) - 5)
    left += _LINE * ax.get_ylabel().count("\n")
    bottom = _BOTTOM + _LINE * ax.get_xlabel().count("\n")
    key = ax.get_legend()
    if key and key.get_bbox_to_anchor().y0 < ax.bbox.y0:
        bottom += key.get_window_extent().height / figure.dpi + 0.2
    height = bottom + _PLOT_HEIGHT + _TOP
    figure.set_size_inches(_WIDTH, height)
    ax.set_position((left / _WIDTH, bottom / height, 1 - (left + _RIGHT) / _WIDTH, _PLOT_HEIGHT / height))
