"""What a chart shows. `report/figures.py` writes it as SVG, and `costfit.plots` draws it with matplotlib."""

import textwrap
import unicodedata
from collections.abc import Sequence
from dataclasses import KW_ONLY, dataclass, field
from typing import Any, Literal

import numpy as np

from costfit.support.arrays import Floats
from costfit.support.wording import clipped, short, tick_label

# From Okabe and Ito's palette for colour-blind readers. Lines also differ in their dashes, for print.
BLUE, ORANGE, GREEN, PINK, SKY, AMBER = "#0072b2", "#d55e00", "#009e73", "#cc79a7", "#56b4e9", "#e69f00"
PALETTE = (BLUE, ORANGE, GREEN, PINK, SKY, AMBER)
GREY, PALE = "#5f6b76", "#c9d1d8"
DASHED, DOTTED, DASH_DOT = (3.7, 1.6), (1, 1.65), (6.4, 1.6, 1, 1.6)
GUIDE: dict[str, Any] = {"colour": GREY, "width": 0.9, "dashes": (4, 3)}
TICKS = 6  # at most this many steps along an axis


@dataclass(kw_only=True)
class Stroke:
    """Sizes are in points, and dashes in widths of the line."""

    colour: str = BLUE
    width: float = 1.5
    dashes: tuple[float, ...] = ()
    opacity: float = 1
    label: str | None = None


@dataclass
class Line(Stroke):
    """It breaks at an unknown value. With a width of 0, only its markers show."""

    x: Any
    y: Any
    _: KW_ONLY
    marker: str = ""
    """One of matplotlib's o, s, ^, v, D and x."""
    size: float = 5


@dataclass
class Rule(Stroke):
    """A line across the whole plot, at one value of an axis."""

    axis: Literal["x", "y"]
    value: float
    note: str = ""
    """Written at the top of an upright rule."""


@dataclass
class Area:
    """It breaks at an unknown value, and lies behind all lines."""

    x: Any
    low: Any
    high: Any
    colour: str = BLUE
    opacity: float = 1
    label: str | None = None


Mark = Line | Rule | Area


@dataclass
class Axis:
    label: str
    percent: bool = False
    log: bool = False
    limits: tuple[float, float] | None = None
    """By default, those of the marks, with a margin."""
    reaches: Sequence[float] | Floats = ()
    """Values that the default limits hold too."""
    ticks: Sequence[float] | None = None
    names: Sequence[str] | None = None
    """Of the ticks, in place of their numbers."""
    whole: bool = False
    """Whether only whole numbers get a tick."""
    grid: bool = True

    def written(self, tick: float) -> str:
        if self.percent:
            return short(round(100 * tick, 9), 6) + "%"
        return short(tick, 1) if self.log and tick < 1e-4 else tick_label(tick)


@dataclass
class Chart:
    x: Axis
    y: Axis
    marks: list[Mark] = field(default_factory=list)
    """Those with a label are in the key."""
    from_zero: bool = False
    """Whether the y axis starts at 0, with no margin."""
    key_below: bool = False
    """For the user's own names, which may be long. Otherwise the key is one row above the plot."""
    title: str = ""

    def add(self, *marks: Mark) -> "Chart":
        self.marks += marks
        return self

    def axis_labels(self) -> tuple[str, str]:
        return wrapped(self.x.label, 52), wrapped(self.y.label, 38)

    def key(self) -> list[tuple[Mark, str]]:
        return [(mark, wrapped(mark.label, 60)) for mark in self.marks if mark.label is not None]

    def key_columns(self) -> int:
        """Of a key below the plot."""
        return 2 if all(len(name) <= 28 for _, name in self.key()) else 1


def wrapped(text: str, width: int = 30) -> str:
    """A user's text, in lines of printable characters. A line holds half as many wide ones."""
    text = "".join(c if c.isprintable() else " " for c in clipped(text, 600))
    return textwrap.fill(text, width // 2 if any(map(is_wide, text)) else width)


def is_wide(letter: str) -> bool:
    """As in Chinese, Japanese and Korean."""
    return unicodedata.east_asian_width(letter) in ("W", "F")


def floats(values: Any) -> Floats:
    """Numbers of the summary, with NaN, which is not drawn, for None."""
    return np.array(values, dtype=float)


def band(x: Any, estimate: dict[str, Any], label: str | None = None) -> tuple[Area, Line]:
    """A curve inside its interval."""
    interval = Area(x, estimate["low"], estimate["high"], opacity=0.16)
    return interval, Line(x, estimate["value"], width=1.8, label=label)


def dots(x: Any, estimate: dict[str, Any], label: str | None = None) -> tuple[Line, Line]:
    """Points with their intervals."""
    intervals = spans(x, estimate["low"], estimate["high"], colour=ORANGE, width=1.1)
    return intervals, points(x, estimate["value"], colour=ORANGE, label=label)


def points(x: Any, y: Any, marker: str = "o", **style: Any) -> Line:
    return Line(x, y, marker=marker, width=0, **style)


def spans(x: Any, low: Any, high: Any, **style: Any) -> Line:
    """Upright lines."""
    return Line(pairs(x, x), pairs(low, high), **style)


def bars(x: Any, low: Any, high: Any, width: float, **style: Any) -> Area:
    return Area(
        pairs(floats(x) - width / 2, floats(x) + width / 2), pairs(low, low), pairs(high, high), **style
    )


def pairs(starts: Any, ends: Any) -> Floats:
    """Each start and its end, then a break."""
    return np.column_stack([floats(starts), floats(ends), np.full(len(starts), np.nan)]).ravel()


def stairs(edges: Any, heights: Any, floor: float = 0) -> tuple[Floats, Floats]:
    """The outline of a histogram."""
    return floats(edges).repeat(2), np.r_[floor, floats(heights).repeat(2), floor]


def histogram_area(edges: Any, heights: Any, floor: float = 0, **style: Any) -> Area:
    x, y = stairs(edges, heights, floor)
    return Area(x, np.full(len(x), floor), y, **style)
