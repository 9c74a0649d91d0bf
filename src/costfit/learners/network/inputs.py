"""How a table becomes the network's inputs: bounded numbers, whose mean over training rows is 0."""

from itertools import accumulate, pairwise
from typing import Any, Self

import numpy as np
import polars as pl
from msgspec import Struct
from msgspec.structs import replace

from costfit.columns.encoding import UNSEEN, CategoryEncoding, Encoding, NumberEncoding
from costfit.columns.sample import Sample
from costfit.support.arrays import Floats, Ints
from costfit.support.numerics import weighted_quantile

MOST_RAMPS = 32  # of one number
ALL_RAMPS = 400  # shared among the numbers; these two bound the time and the size of model.json
ALL_LEVELS = 400
# These tables get twice as many of each. Fewer rows could not learn them, and more would fill the memory.
ROWS_FOR_DETAIL = range(4_000, 30_000)
LEVEL_CASES = 3  # a rarer level gets no input of its own
FURTHEST = 3.0  # in spreads; a scaled number levels off towards this


class NumberInputs(Struct, frozen=True, forbid_unknown_fields=True):
    """The scaled number; a ramp from 0 to 1 between each two knots; and an indicator, if it had gaps.

    Ramps let the first layer bend each column freely (Gorishniy, Rubachev and Babenko, 2022).
    """

    spread: float
    knots: tuple[float, ...]

    def __post_init__(self) -> None:
        if not self.spread > 0 or any(low >= high for low, high in pairwise(self.knots)):
            raise ValueError("a number needs a spread above 0, and knots that rise")

    @classmethod
    def learn(cls, number: NumberEncoding, values: Floats, weight: Floats, ramps: int) -> Self:
        low, tenth, last_tenth, high = weighted_quantile(values, weight, np.array([0, 0.1, 0.9, 1]))
        above = values > low
        if ((values == high) | ~above).all():
            return cls(float(high / 2 - low / 2) or 1.0, ())
        # Where many rows share the least value, as with a count, the knots go among the others.
        if weight[above].sum() < 0.7 * weight.sum():
            values, weight, ramps = values[above], weight[above], ramps // 2
        knots = np.unique([low, *weighted_quantile(values, weight, np.linspace(0, 1, ramps + 1))])
        spread = max(float(last_tenth - tenth) / 2.56, number.spread / 2) or 1.0  # 2.56 as for a normal curve
        return cls(spread, tuple(knots.tolist()) if len(knots) > 2 else ())

    def width(self, number: NumberEncoding) -> int:
        return max(len(self.knots), 1) + (number.missing_share > 0)

    def of(self, number: NumberEncoding, values: Floats | Ints) -> Floats:
        missing, knots = np.isnan(values), np.array(self.knots)
        x = np.where(missing, number.median, values)[:, None]
        with np.errstate(over="ignore"):
            scaled = ((x - number.median) / self.spread).clip(-1e9, 1e9)
            ramps = ((x - knots[:-1]) / np.diff(knots)).clip(0, 1)
        gaps = [missing] if number.missing_share > 0 else []
        return np.column_stack([scaled / np.hypot(1, scaled / FURTHEST), ramps, *gaps])


class NetworkInputs(Struct, frozen=True, forbid_unknown_fields=True):
    encoding: Encoding
    numbers: tuple[NumberInputs, ...]
    levels: tuple[tuple[int, ...], ...]
    """For each category, the places of the levels that have an indicator."""
    means: tuple[float, ...]
    """Taken off each input. An unseen level gives zeros, as an average row does."""

    def __post_init__(self) -> None:
        if (len(self.numbers), len(self.levels)) != (
            len(self.encoding.numbers),
            len(self.encoding.categories),
        ):
            raise ValueError("each column needs its inputs")
        if len(self.means) != sum(self.widths):
            raise ValueError("each input needs one mean")

    @classmethod
    def learn(cls, encoding: Encoding, sample: Sample) -> Self:
        detail = 2 if len(sample) in ROWS_FOR_DETAIL else 1
        # A number with few values leaves its share of the ramps to the others.
        gaps = np.array([len(np.unique(each.filled(sample.features))) - 1 for each in encoding.numbers])
        fitting = (k for k in range(detail * MOST_RAMPS + 1) if gaps.clip(max=k).sum() <= detail * ALL_RAMPS)
        ramps = max(fitting)
        numbers = tuple(
            NumberInputs.learn(each, each.filled(sample.features), sample.weight, ramps)
            for each in encoding.numbers
        )
        levels = _common_levels(encoding.categories, float(sample.cases.sum()), detail * ALL_LEVELS)
        width = sum(map(NumberInputs.width, numbers, encoding.numbers)) + sum(map(len, levels))
        raw = cls(encoding, numbers, levels, (0.0,) * width)
        share = sample.weight / sample.weight.sum()
        means = (share @ raw.block(*column) for column in enumerate(raw._values(sample.features)))
        return replace(raw, means=tuple(value for each in means for value in each.tolist()))

    @property
    def widths(self) -> list[int]:
        """How many inputs each column has."""
        return [*map(NumberInputs.width, self.numbers, self.encoding.numbers), *map(len, self.levels)]

    @property
    def spans(self) -> list[slice]:
        """Where each column's inputs lie."""
        return [slice(*ends) for ends in pairwise(accumulate(self.widths, initial=0))]

    def block(self, place: int, values: Floats | Ints) -> Floats:
        """One column's inputs, before the means are taken off."""
        if place < len(self.numbers):
            return self.numbers[place].of(self.encoding.numbers[place], values)
        indicators: Any = values[:, None] == np.array(self.levels[place - len(self.numbers)], values.dtype)
        return indicators

    def matrix(self, features: pl.DataFrame, dtype: Any = np.float64) -> Floats:
        matrix, means = np.empty((features.height, len(self.means)), dtype), np.array(self.means)
        for place, (span, values) in enumerate(zip(self.spans, self._values(features), strict=True)):
            np.subtract(self.block(place, values), means[span], out=matrix[:, span])
            if place >= len(self.numbers):
                matrix[values == UNSEEN, span] = 0
        return matrix

    def _values(self, features: pl.DataFrame) -> list[Floats | Ints]:
        numbers = [features.get_column(number.name).to_numpy() for number in self.encoding.numbers]
        return [*numbers, *(category.codes(features) for category in self.encoding.categories)]


def _common_levels(
    categories: tuple[CategoryEncoding, ...], cases: float, most: int
) -> tuple[tuple[int, ...], ...]:
    """The commonest levels of all categories together, and at least one of each."""
    ranked = sorted((share for each in categories for share in each.shares), reverse=True)
    too_rare = max(ranked[most] if len(ranked) > most else 0.0, (LEVEL_CASES - 0.5) / cases)
    return tuple(
        tuple(np.flatnonzero(np.array(each.shares) > too_rare).tolist()) or (int(np.argmax(each.shares)),)
        for each in categories
    )
