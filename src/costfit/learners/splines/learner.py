"""The linear model, plus penalised columns that let each number bend away from its line."""

from typing import Self

import numpy as np
import polars as pl
from msgspec import Struct, field
from msgspec.structs import replace

from costfit.columns.encoding import NumberEncoding, NumberSummary, Summaries
from costfit.learners.linear import LinearBasis
from costfit.learners.penalised import PenaltyChoice, tune_penalty
from costfit.learners.protocol import Description, Shape, Source, Tuned
from costfit.learners.scorer import Coefficient
from costfit.learners.splines.curves import equally_rough, from_slopes, interpolate, ramp_slopes
from costfit.learners.splines.scorer import MonotoneSpline, Spline, SplineScorer
from costfit.losses import Loss
from costfit.solvers.design import Design
from costfit.support.arrays import Floats, Mask
from costfit.support.limits import check_memory
from costfit.support.progress import Progress

MIN_VALUES_TO_BEND = 5
INNER_KNOTS = 7
# Where rows are few or numbers many, only the gentlest bends are kept: the penalty would flatten the rest.
ROWS_FOR_A_BEND = 50
ALL_BENDS = 500
MIN_BENDS = 3
# Values closer than this share of a column's range differ by rounding alone.
SAME_VALUE = 1e-6


def place_knots(quantiles: Floats) -> Floats:
    """Distinct quantiles from 5% to 95%, and each extreme that is no outlier. None if values are few."""
    low, high = quantiles[1], quantiles[-2]
    first = np.flatnonzero(np.diff(quantiles, prepend=-np.inf) > SAME_VALUE * (high - low))
    values, repeated = quantiles[first], np.diff(first, append=len(quantiles)) > 1
    # A quantile that falls exactly between two common values is their midpoint, which no row has.
    values = values[~np.pad(repeated[:-2] & ~repeated[1:-1] & repeated[2:], 1)[: len(values)]]
    if len(values) < MIN_VALUES_TO_BEND:
        return np.empty(0)
    inner = values[(low <= values) & (values <= high)]
    chosen = inner[np.linspace(0, len(inner) - 1, INNER_KNOTS).round().astype(int)]
    extremes = [value for value in values[[0, -1]] if max(low - value, value - high) <= 1.01 * (high - low)]
    return np.unique([*chosen, *extremes])


def _stand_ins(number: NumberEncoding, quantiles: Floats) -> tuple[Floats, Floats]:
    """Values and shares that stand for the training rows: one between each two quantiles, and the median."""
    values = quantiles[:-1] / 2 + quantiles[1:] / 2
    values[0] = max(values[0], 2 * quantiles[1] - quantiles[2])  # one outlier does not speak for a tail
    values[-1] = min(values[-1], 2 * quantiles[-2] - quantiles[-3])
    shares = np.full(len(values), (1 - number.missing_share) / len(values))
    return np.append(values, number.median), np.append(shares, number.missing_share)


class Bends(Struct, frozen=True):
    """The ways in which one number can leave its straight line, gentlest first.

    Over training rows they are about uncorrelated with the line and with each other. All are equally rough,
    so a ridge penalty on their coefficients is a penalty on roughness, and the wigglier ones are smaller.
    """

    number: NumberEncoding
    knots: Floats
    heights: Floats
    """A row for each knot and a column for each shape."""
    stand_ins: Floats
    shares: Floats

    @classmethod
    def learn(cls, number: NumberEncoding, quantiles: Floats, most: int, stiffness: float) -> Self | None:
        """At most `most` shapes. The gentlest has a variance of 1 / stiffness; the standardised line, 1."""
        knots = place_knots(quantiles)
        if len(knots) < 3:
            return None
        values, shares = _stand_ins(number, quantiles)
        line = np.column_stack([np.ones(len(knots)), (knots - knots[0]) / (knots[-1] - knots[0])])
        shapes = equally_rough(knots)

        def weighted(heights: Floats) -> Floats:
            return np.sqrt(shares)[:, None] * interpolate(knots, heights, values)

        shapes -= line @ np.linalg.lstsq(weighted(line), weighted(shapes))[0]
        _, sizes, rotation = np.linalg.svd(weighted(shapes), full_matrices=False)
        return cls(number, knots, shapes @ rotation[:most].T / (sizes[0] * stiffness**0.5), values, shares)

    def __len__(self) -> int:
        return self.heights.shape[1]

    def columns(self, features: pl.DataFrame) -> Floats:
        return interpolate(self.knots, self.heights, self.number.filled(features))

    def spline(self, slope: float, coef: Floats) -> Spline:
        """The column's whole curve: its line and its bends together."""
        bent = self.heights @ coef
        heights = slope * (self.knots - self.number.centre) + bent
        effect = interpolate(self.knots, heights[:, None], self.stand_ins)[:, 0]
        spread = _spread(effect, self.shares)
        return Spline(self.number.name, tuple(self.knots.tolist()), tuple(heights.tolist()), spread)


class Ramps(Struct, frozen=True):
    """The ways in which a number with a direction can get steeper than its line: one around each knot."""

    number: NumberEncoding
    knots: Floats
    slopes: Floats
    """Each ramp's, at its own knot."""
    stand_ins: Floats
    shares: Floats

    @classmethod
    def learn(cls, number: NumberEncoding, quantiles: Floats, stiffness: float) -> Self | None:
        """Together they vary about as much as the bends of a free curve."""
        if len(knots := place_knots(quantiles)) < 3:
            return None
        return cls(number, knots, ramp_slopes(knots) / stiffness**0.5, *_stand_ins(number, quantiles))

    def __len__(self) -> int:
        return len(self.knots)

    def columns(self, features: pl.DataFrame) -> Floats:
        return from_slopes(self.knots, np.diag(self.slopes), self.number.filled(features)) - self._means

    @property
    def _means(self) -> Floats:
        return self.shares @ from_slopes(self.knots, np.diag(self.slopes), self.stand_ins)

    def spline(self, slope: float, coef: Floats) -> MonotoneSpline:
        """The column's whole curve: its line and its ramps together."""
        slopes = slope + self.slopes * coef
        start = float(slope * (self.knots[0] - self.number.centre) - self._means @ coef)
        spread = _spread(from_slopes(self.knots, slopes[:, None], self.stand_ins)[:, 0], self.shares)
        return MonotoneSpline(
            self.number.name, tuple(self.knots.tolist()), start, tuple(slopes.tolist()), spread
        )


def _spread(effect: Floats, shares: Floats) -> float:
    return float(np.sqrt(shares @ (effect - shares @ effect) ** 2))


class SplineBasis(Struct, frozen=True):
    """The bends or ramps of each number that has enough values, then the columns of the linear model."""

    linear: LinearBasis
    bends: tuple[Bends | Ramps, ...]

    @classmethod
    def learn(
        cls, linear: LinearBasis, summaries: Summaries, weight: float, indicators: int, stiffness: float
    ) -> Self:
        numbers = len(linear.encoding.numbers) + indicators
        most = max(MIN_BENDS, int(min(weight / ROWS_FOR_A_BEND, ALL_BENDS) / max(numbers, 1)))
        bends = (
            Ramps.learn(number, summary.quantiles, stiffness)
            if number.name in linear.directions
            else Bends.learn(number, summary.quantiles, most, stiffness)
            for number in linear.encoding.numbers
            if isinstance(summary := summaries[number.name], NumberSummary)
            and linear.trends.get(number.name, "curve") == "curve"
        )
        return cls(linear, tuple(each for each in bends if each is not None))

    @property
    def _sizes(self) -> list[int]:
        return [len(each) for each in self.bends]

    @property
    def standardize(self) -> Mask:
        return np.pad(self.linear.standardize, (sum(self._sizes), 0))

    @property
    def penalty_factor(self) -> Floats:
        penalised = [each.number.name not in self.linear.unpenalized for each in self.bends]
        return np.concatenate([np.repeat(penalised, self._sizes), self.linear.penalty_factor])

    @property
    def signs(self) -> Floats:
        signs = [self.linear.directions.get(each.number.name, 0) for each in self.bends]
        return np.concatenate([np.repeat(signs, self._sizes), self.linear.signs])

    def design(self, features: pl.DataFrame) -> Design:
        linear, start = self.linear.design(features), 0
        width = sum(self._sizes) + linear.dense.shape[1]
        # The solvers may take one copy.
        check_memory(2 * 8 * features.height * width, "Fitting splines", "Try --model linear, or --drop.")
        dense = np.empty((features.height, width), order="F")
        for each in self.bends:
            dense[:, start : start + len(each)] = each.columns(features)
            start += len(each)
        dense[:, start:] = linear.dense
        return replace(linear, dense=dense)

    def scorer(self, intercept: float, coef: Floats) -> SplineScorer:
        *bend_coefs, linear_coef = np.split(coef, np.cumsum(self._sizes, dtype=int))
        linear = self.linear.scorer(intercept, linear_coef)
        slopes = dict(zip(linear.encoding.names, linear.slopes, strict=False))
        splines = []
        for each, own in zip(self.bends, bend_coefs, strict=True):
            splines.append(each.spline(slopes[each.number.name], own))
            slopes[each.number.name] = 0.0
        free = tuple(each for each in splines if isinstance(each, Spline))
        monotone = tuple(each for each in splines if isinstance(each, MonotoneSpline))
        return SplineScorer(replace(linear, slopes=tuple(slopes.values())), free, monotone)

    def plain_terms(self, coef: Floats) -> list[Coefficient]:
        curved = {each.number.name for each in self.bends}
        terms = self.linear.plain_terms(coef[sum(self._sizes) :])
        return [term for term in terms if term.kind != "number" or term.column not in curved]


class SplineLearner(Struct, frozen=True):
    """Penalised natural cubic splines. A stiffness says how much harder bends are penalised than slopes."""

    penalty: PenaltyChoice
    stiffnesses: tuple[float, ...] = (1.0, 30.0)
    name: str = "splines"
    shape: Shape = field(default_factory=Shape)

    def tune(self, source: Source, loss: Loss, progress: Progress) -> Tuned:
        # A penalty that the user fixed gives one model, whatever the folds.
        tried = self.stiffnesses if isinstance(self.penalty.rule, str) else self.stiffnesses[:1]
        linear = LinearBasis.shaped(source, loss, self.penalty, self.shape, curves=True)
        fits = (
            self._tune_at(stiffness, linear, source, loss, stretch)
            for stiffness, stretch in zip(tried, progress.divide([1] * len(tried)), strict=True)
        )
        return min(fits, key=lambda tuned: tuned.tuning.held_out_loss.min())

    def describe(self, tuned: Tuned, folds: str) -> Description:
        model = "an additive model of natural cubic splines"
        if self.shape.directions:
            model += ", with monotone quadratic ones for columns that had a direction,"
        return self.penalty.describe(model, tuned, folds)

    def _tune_at(
        self, stiffness: float, linear: LinearBasis, source: Source, loss: Loss, progress: Progress
    ) -> Tuned:
        weight, indicators = source.census.weight, self.penalty.indicators
        basis = SplineBasis.learn(linear, source.summaries(), weight, indicators, stiffness)
        tuned = tune_penalty(source, basis, loss, self.penalty, progress)
        settings = {**tuned.settings, "stiffness": stiffness}
        return replace(
            tuned, settings=settings, extra_parameters=sum(map(len, basis.bends)) + linear.product_count
        )
