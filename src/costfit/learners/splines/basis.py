"""The linear model, plus penalised columns that let each number bend away from its line."""

from dataclasses import dataclass, replace
from typing import Self

import numpy as np
import polars as pl
from msgspec import structs

from costfit.columns.encoding import NumberEncoding, NumberSummary, Summaries
from costfit.learners.linear import LinearBasis
from costfit.learners.penalised import PenaltyChoice
from costfit.learners.splines.natural import equally_rough, interpolate
from costfit.learners.splines.scorer import Spline, SplineScorer
from costfit.solvers.design import Design
from costfit.support.arrays import Floats, Mask
from costfit.support.limits import check_memory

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


@dataclass(frozen=True)
class Bends:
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
        spread = float(np.sqrt(self.shares @ (effect - self.shares @ effect) ** 2))
        return Spline(self.number.name, tuple(self.knots.tolist()), tuple(heights.tolist()), spread)


@dataclass(frozen=True)
class SplineBasis:
    """The bends of each number that has enough values, then the columns of the linear model."""

    linear: LinearBasis
    bends: tuple[Bends, ...]

    @classmethod
    def learn(cls, summaries: Summaries, weight: float, penalty: PenaltyChoice, stiffness: float) -> Self:
        linear = LinearBasis.learn(summaries, penalty)
        numbers = len(linear.encoding.numbers) + penalty.indicators
        most = max(MIN_BENDS, int(min(weight / ROWS_FOR_A_BEND, ALL_BENDS) / max(numbers, 1)))
        bends = (
            Bends.learn(number, summary.quantiles, most, stiffness)
            for number in linear.encoding.numbers
            if isinstance(summary := summaries[number.name], NumberSummary)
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
        return SplineScorer(structs.replace(linear, slopes=tuple(slopes.values())), tuple(splines))
