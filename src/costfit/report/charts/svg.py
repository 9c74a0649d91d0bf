"""Geometry for the many small charts that the templates draw themselves."""

import math
from collections.abc import Iterable, Sequence

from msgspec import Struct

Values = Sequence[float | None]


class Scale(Struct, frozen=True):
    """Maps the range from `low` to `high` onto the page, from `start` to `end`."""

    low: float
    high: float
    start: float
    end: float

    def __call__(self, value: float) -> float:
        span = self.high - self.low
        share = min(1, max(0, (value - self.low) / span)) if span > 0 else 0.5
        return round(self.start + share * (self.end - self.start), 2 if self.end < 1 else 1)

    def holds(self, value: float | None) -> bool:
        return value is not None and self.low <= value <= self.high

    def ticks(self, most: int = 5) -> list[float]:
        """Round values within the range."""
        if not (span := self.high - self.low) > 0 or math.isinf(span):
            return [self.low]
        power = 10.0 ** math.floor(math.log10(span / most))
        step = next(factor * power for factor in (1, 2, 5, 10, 20) if span / (factor * power) < most)
        return [k * step for k in range(math.ceil(self.low / step), math.floor(self.high / step) + 1)]


def scale(values: Iterable[float | None], start: float = 0, end: float = 100) -> Scale:
    """A scale that just holds the values."""
    known = [value for value in values if value is not None] or [0.0]
    return Scale(min(known), max(known), start, end)


def line(x: Scale, y: Scale, xs: Values, ys: Values) -> str:
    """The points of a polyline."""
    return " ".join(
        f"{x(a):g},{y(b):g}"
        for a, b in zip(xs, ys, strict=True)
        if a is not None and b is not None and x.holds(a)
    )


def band(x: Scale, y: Scale, xs: Values, low: Values, high: Values) -> str:
    """The points of the polygon between two curves."""
    return f"{line(x, y, xs, low)} {line(x, y, xs[::-1], high[::-1])}"


def bars(x: Scale, y: Scale, edges: Sequence[float], counts: Sequence[float]) -> str:
    """The outline of a histogram, as a path."""
    steps = "".join(f"V{y(count):g}H{x(edge):g}" for count, edge in zip(counts, edges[1:], strict=True))
    return f"M{x(edges[0]):g},{y(0):g}{steps}V{y(0):g}Z"


def within_edges(counts: Sequence[float], beyond: Sequence[float]) -> list[float]:
    """A histogram's counts, without the values that lie beyond its edges."""
    inside = list(counts)
    inside[0] -= beyond[0]
    inside[-1] -= beyond[1]
    return inside
