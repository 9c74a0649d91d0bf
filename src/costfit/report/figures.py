"""Charts as SVG images that travel inside the page. Matplotlib would take longer than a small fit."""

import base64
import math
from collections.abc import Iterator, Sequence
from typing import Any

import numpy as np
from markupsafe import escape
from msgspec import Struct

from costfit.report.charts.chart import (
    GREY,
    PALE,
    TICKS,
    Area,
    Axis,
    Chart,
    Line,
    Mark,
    Rule,
    floats,
    is_wide,
    wrapped,
)
from costfit.report.charts.svg import Scale
from costfit.support.arrays import Floats

# All sizes are in points. Text stays text: small, sharp, and drawn in the reader's own fonts.
_FONT, _SMALL_FONT, _LINE = 9.5, 8, 1.2
_WIDTH, _PLOT_HEIGHT, _TOP, _RIGHT, _LEFT, _BOTTOM = 324, 184, 22, 18, 50, 33
_SAMPLE = 14  # of a mark in the key
_MARGIN = 0.05  # of the range of the marks
_INK, _FRAME = "#39434d", "#8a949e"
_FONTS = "Helvetica, Arial, 'Liberation Sans', 'DejaVu Sans', sans-serif"
# Each outline starts from the marker's centre. Its size is {d}, and {r} is half of that.
_MARKERS = {
    "o": "m-{r},0a{r},{r} 0 1 0 {d},0a{r},{r} 0 1 0 -{d},0z",
    "s": "m-{r},-{r}h{d}v{d}h-{d}z",
    "^": "m0,-{r}l{r},{d}h-{d}z",
    "v": "m0,{r}l{r},-{d}h-{d}z",
    "D": "m0,-{corner}l{corner},{corner}l-{corner},{corner}l-{corner},-{corner}z",
    "x": "m-{r},-{r}l{d},{d}m0,-{d}l-{d},{d}",
}
# In ems, roughly as in Helvetica.
_LETTERS = dict.fromkeys(" .,:;!'|/()-ijlftrI", 0.29) | dict.fromkeys("mwMW%@→", 0.95)


class Image(Struct, frozen=True):
    address: str
    """An SVG, as a data address."""
    marks: list[tuple[float, float]]
    """Where some points of the data lie, in percent of the image from its left and from its top."""
    top: float
    bottom: float
    """The edges of the plot, likewise."""


class _Ruler:
    """An axis on the page, from `start` to `end`."""

    def __init__(self, axis: Axis, values: Sequence[Any], from_zero: bool = False) -> None:
        self._log, self.start, self.end = axis.log, 0.0, 1.0
        self._low, self._high = self._even(axis.limits) if axis.limits else self._limits(values, from_zero)
        ticks = self._round_values(axis.whole) if axis.ticks is None else axis.ticks
        names = map(wrapped, axis.names) if axis.names else map(axis.written, ticks)
        self.ticks = [(tick, name) for tick, name in zip(ticks, names, strict=True) if self.holds(tick)]

    def __call__(self, values: Any) -> Floats:
        return self.start + (self.end - self.start) * self._share(values)

    def holds(self, value: float) -> bool:
        return bool(-1e-9 <= self._share(value) <= 1 + 1e-9)

    def _share(self, values: Any) -> Floats:
        return (self._even(values) - self._low) / (self._high - self._low or 1)

    def _even(self, values: Any) -> Floats:
        found = floats(values)
        return np.log10(np.where(found > 0, found, np.nan)) if self._log else found

    def _limits(self, values: Sequence[Any], from_zero: bool) -> Floats:
        known = self._even(np.hstack([floats(each) for each in values]))
        known = known[np.isfinite(known)]
        low, high = (known.min(), known.max()) if len(known) else (0.0, 0.0)
        if high - low <= 1e-9 * abs(high):
            return floats([0, 1]) if from_zero else high + floats([-_MARGIN, _MARGIN]) * (abs(high) or 1)
        margin = _MARGIN * (high - low)
        return floats([0 if from_zero else low - margin, high + margin])

    def _round_values(self, whole: bool) -> list[float]:
        low, high = self._low, self._high
        if self._log and high - low >= 1:
            factors, step = (1, 2, 5) if high - low < 3 else (1,), math.ceil((high - low) / TICKS)
            powers = range(math.floor(low / step) * step, math.ceil(high) + 1, step)
            return [factor * 10.0**power for power in powers for factor in factors]
        ticks = Scale(*((10**low, 10**high) if self._log else (low, high)), 0, 1).ticks(TICKS)
        return [tick for tick in ticks if not whole or tick == round(tick)]


def as_image(chart: Chart, marks: Sequence[Any] = ()) -> Image:
    x, y = _Ruler(chart.x, _values(chart, "x")), _Ruler(chart.y, _values(chart, "y"), chart.from_zero)
    x_label, y_label = chart.axis_labels()
    ticks_width = max([0, *(_width(name) for _, name in y.ticks)])
    beside = ticks_width + 10 + _FONT * _LINE * y_label.count("\n")  # from the label's first line to the plot
    x.start, x.end, y.start, y.end = max(_LEFT, beside + 14), _WIDTH - _RIGHT, _TOP + _PLOT_HEIGHT, _TOP
    height = y.start + _BOTTOM + _FONT * _LINE * x_label.count("\n")
    key, key_height = _key_below(chart, height) if chart.key_below else (_key_above(chart, x.start), 0)
    height += key_height
    turned = f'transform="translate({x.start - beside:.1f} {_TOP + _PLOT_HEIGHT / 2}) rotate(-90)"'
    parts = [
        f'<svg xmlns="http://www.w3.org/2000/svg" width="{_WIDTH}pt" height="{height:.1f}pt" '
        f'viewBox="0 0 {_WIDTH} {height:.1f}" font-family="{_FONTS}" font-size="{_FONT}" fill="{_INK}">',
        '<rect width="100%" height="100%" fill="#fff"/>',
        *_plot(chart, x, y),
        '<g id="x" text-anchor="middle">',
        *(_text(float(x(tick)), y.start + 12.5, name) for tick, name in x.ticks),
        '</g><g id="y" text-anchor="end" transform="translate(0 3.4)">',
        *(_text(x.start - 3.5, float(y(tick)), name) for tick, name in y.ticks),
        '</g><g text-anchor="middle">',
        _text((x.start + x.end) / 2, y.start + (25.5 if x.ticks else 13), x_label),
        f"<g {turned}>{_text(0, 0, y_label)}</g></g>",
        _text(max(2, min(x.start, _WIDTH - _width(chart.title) - 2)), _TOP - 6, chart.title),
        *key,
        "</svg>",
    ]
    address = "data:image/svg+xml;base64," + base64.b64encode("".join(parts).encode()).decode()
    data = floats(marks).reshape(-1, 2)
    shares = np.column_stack([x(data[:, 0]) / _WIDTH, np.nan_to_num(y(data[:, 1]) / height, nan=1)])
    percents = (100 * np.nan_to_num(shares).clip(0, 1)).round(2)
    return Image(address, percents.tolist(), round(100 * y.end / height, 2), round(100 * y.start / height, 2))


def _values(chart: Chart, axis: str) -> list[Any]:
    """All that an axis must hold."""
    found = [getattr(chart, axis).reaches, [0] if chart.from_zero and axis == "y" else []]
    for mark in chart.marks:
        if isinstance(mark, Rule):
            found.append([mark.value] if mark.axis == axis else [])
        else:
            found += (
                [mark.x] if axis == "x" else [mark.y] if isinstance(mark, Line) else [mark.low, mark.high]
            )
    return found


def _plot(chart: Chart, x: _Ruler, y: _Ruler) -> Iterator[str]:
    """The grid, the marks and the frame."""
    grid = [f"M{x(tick):.1f},{y.start}V{y.end}" for tick, _ in x.ticks if chart.x.grid]
    grid += [f"M{x.start:.1f},{y(tick):.1f}H{x.end}" for tick, _ in y.ticks if chart.y.grid]
    yield f'<path d="{"".join(grid)}" stroke="{PALE}" stroke-width="0.5" opacity="0.6"/>'
    box = f'x="{x.start:.1f}" y="{y.end}" width="{x.end - x.start:.1f}" height="{_PLOT_HEIGHT}"'
    yield f'<clipPath id="plot"><rect {box}/></clipPath><g clip-path="url(#plot)">'
    for mark in sorted(chart.marks, key=lambda mark: not isinstance(mark, Area)):
        if isinstance(mark, Area):
            yield _area(mark, x(mark.x), y(mark.low), y(mark.high))
        elif isinstance(mark, Line):
            yield _stroke(mark, x(mark.x), y(mark.y)) + _markers(mark, x(mark.x), y(mark.y))
        elif mark.axis == "x":
            yield _stroke(mark, x([mark.value] * 2), [y.start, y.end])
        else:
            yield _stroke(mark, [x.start, x.end], y([mark.value] * 2))
    frame = f"M{x.start:.1f},{y.end}V{y.start}H{x.end}"
    yield f'</g><path d="{frame}" fill="none" stroke="{_FRAME}" stroke-width="0.8"/>'
    for mark in chart.marks:
        if isinstance(mark, Rule) and mark.note and x.holds(mark.value):
            width = _width(mark.note) + 2
            left = min(float(x(mark.value)) + 3, _WIDTH - width)
            yield f'<path d="M{left:.1f},{_TOP + 3}h{width:.1f}v11H{left:.1f}" fill="#fff" opacity="0.85"/>'
            yield f'<g fill="{GREY}">{_text(left + 1, _TOP + 11.5, mark.note)}</g>'


def _unbroken(*columns: Any) -> Iterator[list[list[float]]]:
    """The runs of rows in which every value is known."""
    rows = np.column_stack(columns)
    known = np.isfinite(rows).all(axis=1)
    for start, end in np.flatnonzero(np.diff(known, prepend=False, append=False)).reshape(-1, 2):
        yield rows[start:end].tolist()


def _through(places: Sequence[Sequence[float]]) -> str:
    return "M" + " ".join(f"{x:.2f},{y:.2f}" for x, y in places)


def _area(mark: Area, x: Any, low: Any, high: Any) -> str:
    outline = "".join(
        _through([(at, top) for at, _, top in run] + [(at, bottom) for at, bottom, _ in run[::-1]]) + "z"
        for run in _unbroken(x, low, high)
    )
    return f'<path d="{outline}" fill="{mark.colour}" opacity="{mark.opacity}"/>'


def _stroke(mark: Line | Rule, x: Any, y: Any) -> str:
    if not mark.width:
        return ""
    dashes = " ".join(f"{length * mark.width:.2f}" for length in mark.dashes) or "none"
    paths = "".join(f'<path d="{_through(run)}"/>' for run in _unbroken(x, y))
    return (
        f'<g fill="none" stroke="{mark.colour}" stroke-opacity="{mark.opacity}" stroke-width="{mark.width}" '
        f'stroke-dasharray="{dashes}" stroke-linejoin="round">{paths}</g>'
    )


def _markers(mark: Line, x: Any, y: Any) -> str:
    """A path for each, so that pale ones darken where they overlap."""
    if not mark.marker:
        return ""
    outline = _MARKERS[mark.marker].format(r=mark.size / 2, d=mark.size, corner=round(0.7 * mark.size, 2))
    paths = "".join(f'<path d="{_through([place])}{outline}"/>' for run in _unbroken(x, y) for place in run)
    edge = f'stroke="{mark.colour}" stroke-width="1.4"' if mark.marker == "x" else ""
    return f'<g fill="{mark.colour}" fill-opacity="{mark.opacity}" {edge}>{paths}</g>'


def _key_above(chart: Chart, left: float) -> list[str]:
    widths = [_SAMPLE + 15 + _width(name) for _, name in chart.key()]
    lefts = max(2, min(left + 3, _WIDTH + 8 - sum(widths))) + np.cumsum([0, *widths])
    return [_entry(mark, name, at, _TOP - 7.5) for (mark, name), at in zip(chart.key(), lefts, strict=False)]


def _key_below(chart: Chart, top: float) -> tuple[list[str], float]:
    """Its parts, and its height."""
    key = chart.key()
    rows = -(-len(key) // chart.key_columns()) or 1
    columns = [key[start : start + rows] for start in range(0, len(key), rows)]
    widths = [_SAMPLE + 13 + max(_width(name, _SMALL_FONT) for _, name in column) for column in columns]
    shrink = min(1, (_WIDTH - 4) / (sum(widths) or 1))  # wide letters
    left, height, parts = (_WIDTH / shrink - sum(widths) + 8) / 2, 0.0, []
    for column, width in zip(columns, widths, strict=True):
        middle = 9.0
        for mark, name in column:
            parts.append(_entry(mark, name, left, middle, _SMALL_FONT))
            middle += 2.5 + _SMALL_FONT * _LINE * (name.count("\n") + 1)
        left, height = left + width, max(height, middle)
    group = f'<g font-size="{_SMALL_FONT}" transform="translate(0 {top:.1f}) scale({shrink:.3f})">'
    return [group, *parts, "</g>"], height * shrink


def _entry(mark: Mark, name: str, left: float, middle: float, size: float = _FONT) -> str:
    ends = [left, left + _SAMPLE]
    if isinstance(mark, Area):
        sample = _area(mark, ends, [middle + 3.3] * 2, [middle - 3.3] * 2)
    else:
        sample = _stroke(mark, ends, [middle] * 2)
    if isinstance(mark, Line):
        sample += _markers(mark, [left + _SAMPLE / 2], [middle])
    return sample + _text(left + _SAMPLE + 5, middle + 0.35 * size, name, size)


def _text(x: float, y: float, text: str, size: float = _FONT) -> str:
    """`y` is the baseline of the first line."""
    return "".join(
        f'<text x="{x:.1f}" y="{y + row * size * _LINE:.1f}">{escape(line)}</text>'
        for row, line in enumerate(text.splitlines())
    )


def _width(text: str, size: float = _FONT) -> float:
    """An estimate, since only the reader's browser knows its fonts."""

    def ems(letter: str) -> float:
        return 1 if is_wide(letter) else _LETTERS.get(letter, 0.7 if letter.isupper() else 0.56)

    return size * max(sum(map(ems, line)) for line in text.split("\n"))
