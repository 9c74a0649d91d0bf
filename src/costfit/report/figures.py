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
    "ytick.major.size": 0,
}
# Fixed margins, because working them out would double the time that a chart takes.
_SIZE, _BOX = (4.5, 3.3), (0.155, 0.135, 0.8, 0.775)
_TALL_SIZE, _TALL_BOX = (4.5, 4.4), (0.155, 0.39, 0.8, 0.58)  # with a long key below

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
    tall: bool = False,
    marks: Sequence[Any] = (),
    **options: Any,
) -> Image:
    """A chart that is the same whatever the user's matplotlib settings."""
    size, box = (_TALL_SIZE, _TALL_BOX) if tall else (_SIZE, _BOX)
    with _drawing, matplotlib.rc_context(), warnings.catch_warnings():
        matplotlib.rcdefaults()
        matplotlib.rcParams.update(_STYLE)  # type: ignore[arg-type]
        # Matplotlib's fonts only measure the text here. The browser has the glyphs that they lack.
        warnings.filterwarnings("ignore", "Glyph .* missing|Matplotlib currently does not support")
        figure = Figure(figsize=size)
        ax = figure.add_axes(box)
        draw(summary, ax, **options)
        to_figure = ax.transData + figure.transFigure.inverted()
        places = to_figure.transform(np.array(marks, dtype=float).reshape(-1, 2))
        svg = io.BytesIO()
        figure.savefig(svg, format="svg", metadata=dict.fromkeys(("Creator", "Date", "Format", "Type")))
    address = "data:image/svg+xml;base64," + base64.b64encode(svg.getvalue()).decode()
    percents = (100 * np.nan_to_num(places).clip(0, 1) * (1, -1) + (0, 100)).round(2)
    return Image(
        address, percents.tolist(), round(100 * (1 - box[1] - box[3]), 2), round(100 * (1 - box[1]), 2)
    )
