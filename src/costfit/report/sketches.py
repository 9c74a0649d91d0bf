"""Geometry for the many small charts that the templates draw themselves, far faster than matplotlib could."""

from collections.abc import Iterable, Sequence
from dataclasses import dataclass

from costfit.support.wording import short

Values = Sequence[float | None]


@dataclass(frozen=True)
class Scale:
    """Maps the range from `low` to `high` onto the page, from `start` to `end`."""

    low: float
    high: float
    start: float
    end: float

    def __call__(self, value: float) -> float:
        span = self.high - self.low
        share = min(1, max(0, (value - self.low) / span)) if span > 0 else 0.5
        return round(self.start + share * (self.end - self.start), 1)

    @property
    def labels(self) -> tuple[str, str]:
        """The two ends, with the digits that it takes to tell them apart."""
        for digits in range(3, 16):
            if short(self.low, digits) != short(self.high, digits):
                return short(self.low, digits), short(self.high, digits)
        return short(self.low), short(self.high)


def scale(values: Iterable[float | None], start: float = 0, end: float = 100) -> Scale:
    """A scale that just holds the values."""
    known = [value for value in values if value is not None] or [0.0]
    return Scale(min(known), max(known), start, end)


def line(x: Scale, y: Scale, xs: Values, ys: Values) -> str:
    """The points of a polyline."""
    return " ".join(
        f"{x(a):g},{y(b):g}" for a, b in zip(xs, ys, strict=True) if a is not None and b is not None
    )


def band(x: Scale, y: Scale, xs: Values, low: Values, high: Values) -> str:
    """The points of the polygon between two curves."""
    return f"{line(x, y, xs, low)} {line(x, y, xs[::-1], high[::-1])}"


def bars(x: Scale, y: Scale, edges: Sequence[float], counts: Sequence[float]) -> str:
    """The outline of a histogram, as a path."""
    steps = "".join(f"V{y(count):g}H{x(edge):g}" for count, edge in zip(counts, edges[1:], strict=True))
    return f"M{x(edges[0]):g},{y(0):g}{steps}V{y(0):g}Z"
