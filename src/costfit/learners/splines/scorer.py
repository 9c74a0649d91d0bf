"""A score that adds a smooth curve for some numbers to a linear score for everything else."""

from itertools import pairwise

import numpy as np
import polars as pl
from msgspec import Struct

from costfit.columns.encoding import Encoding
from costfit.learners.linear_scorer import LinearScorer
from costfit.learners.scorer import Coefficient, Curve, EncodedScorer
from costfit.learners.splines.curves import from_slopes, interpolate
from costfit.support.arrays import Floats

MAX_KNOTS = 100
# Within these, the cubic's coefficients stay finite.
NARROWEST_PIECE = 1e-9
LARGEST_HEIGHT = 1e250
POINTS_IN_A_PIECE = 6


class _Curve(Struct, frozen=True, forbid_unknown_fields=True):
    column: str
    knots: tuple[float, ...]

    def _check(self, values: tuple[float, ...], spread: float) -> None:
        if not 3 <= len(self.knots) == len(values) <= MAX_KNOTS:
            raise ValueError(f"the curve of {self.column!r} needs 3 to {MAX_KNOTS} knots, each with a height")
        least_gap = NARROWEST_PIECE * abs(self.knots[-1] - self.knots[0])
        if not all(high - low > least_gap for low, high in pairwise(self.knots)):
            raise ValueError(f"the knots of {self.column!r} must rise, by more than rounding")
        if not (max(map(abs, values)) < LARGEST_HEIGHT and spread >= 0):
            raise ValueError(f"the curve of {self.column!r} has an impossible height or spread")

    def at(self, x: Floats) -> Floats:
        raise NotImplementedError

    def _drawn(self, spread: float) -> Curve:
        pieces = np.linspace(self.knots[:-1], self.knots[1:], POINTS_IN_A_PIECE, endpoint=False)
        x = np.unique(np.append(pieces, self.knots[-1]))
        return Curve(self.column, tuple(x.tolist()), tuple(self.at(x).tolist()), spread)


class Spline(_Curve, frozen=True):
    """The natural cubic spline that passes through `heights` at `knots`, in the column's own units."""

    heights: tuple[float, ...]
    spread: float
    """The standard deviation of the curve over training rows. Its mean over them is about 0."""

    def __post_init__(self) -> None:
        self._check(self.heights, self.spread)

    def at(self, x: Floats) -> Floats:
        return interpolate(np.array(self.knots), np.array(self.heights)[:, None], x)[:, 0]

    def curve(self) -> Curve:
        return self._drawn(self.spread)


class MonotoneSpline(_Curve, frozen=True):
    """The quadratic spline that has the height `start` at the first knot, and these slopes at `knots`."""

    start: float
    slopes: tuple[float, ...]
    spread: float
    """As in `Spline`."""

    def __post_init__(self) -> None:
        self._check(self.slopes, self.spread)
        if min(self.slopes) < 0 < max(self.slopes):
            raise ValueError(f"the curve of {self.column!r} must go only one way")

    def at(self, x: Floats) -> Floats:
        return self.start + from_slopes(np.array(self.knots), np.array(self.slopes)[:, None], x)[:, 0]

    def curve(self) -> Curve:
        return self._drawn(self.spread)


class SplineScorer(EncodedScorer, frozen=True, tag="splines"):
    """linear + Σ splines. A curved column has a slope of 0 in `linear`, which keeps its missing effect."""

    linear: LinearScorer
    splines: tuple[Spline, ...]
    monotone: tuple[MonotoneSpline, ...] = ()

    @property
    def all_splines(self) -> tuple[Spline | MonotoneSpline, ...]:
        return *self.splines, *self.monotone

    def __post_init__(self) -> None:
        curved = [spline.column for spline in self.all_splines]
        if len({number.name for number in self.encoding.numbers} & set(curved)) != len(curved):
            raise ValueError("each curve needs a number column of its own")

    @property
    def encoding(self) -> Encoding:
        return self.linear.encoding

    def score(self, features: pl.DataFrame) -> Floats:
        score = self.linear.score(features)
        for spline in self.all_splines:
            score += self._curved_part(spline, features)
        return score

    @property
    def average(self) -> float:
        return self.linear.average

    def contributions(self, features: pl.DataFrame) -> dict[str, Floats]:
        parts = self.linear.contributions(features)
        for spline in self.all_splines:
            parts[spline.column] += self._curved_part(spline, features)
        return parts

    def _curved_part(self, spline: _Curve, features: pl.DataFrame) -> Floats:
        number = next(number for number in self.encoding.numbers if number.name == spline.column)
        return spline.at(number.filled(features))

    def intercept(self) -> float:
        return self.linear.intercept()

    def coefficients(self) -> list[Coefficient]:
        """No one slope describes a curved column, so it has none."""
        curved = {spline.column for spline in self.all_splines}
        terms = self.linear.coefficients()
        return [term for term in terms if term.kind != "number" or term.column not in curved]

    def products(self) -> list[Coefficient]:
        return self.linear.products()

    def curves(self) -> list[Curve]:
        return [spline.curve() for spline in self.all_splines]
