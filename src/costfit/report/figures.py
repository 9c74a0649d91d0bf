"""Charts as images that travel inside the page."""

import base64
import io
import threading
import warnings
from collections.abc import Callable
from typing import Any

import matplotlib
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
_WIDE_SIZE, _WIDE_BOX = (6.6, 3.3), (0.11, 0.135, 0.56, 0.8)
# Matplotlib has one set of settings for the whole process, so charts take turns to borrow it.
_drawing = threading.Lock()


def as_image(draw: Callable[..., object], summary: dict[str, Any], wide: bool = False, **options: Any) -> str:
    """A chart as the data address of an SVG image, the same whatever the user's matplotlib settings."""
    with _drawing, matplotlib.rc_context(), warnings.catch_warnings():
        matplotlib.rcdefaults()
        matplotlib.rcParams.update(_STYLE)  # type: ignore[arg-type]
        # Matplotlib's fonts only measure the text here. The browser has the glyphs that they lack.
        warnings.filterwarnings("ignore", "Glyph .* missing|Matplotlib currently does not support")
        figure = Figure(figsize=_WIDE_SIZE if wide else _SIZE)
        draw(summary, figure.add_axes(_WIDE_BOX if wide else _BOX), **options)
        svg = io.BytesIO()
        figure.savefig(svg, format="svg", metadata=dict.fromkeys(("Creator", "Date", "Format", "Type")))
    return "data:image/svg+xml;base64," + base64.b64encode(svg.getvalue()).decode()
