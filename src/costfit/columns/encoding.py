"""Summaries of the training columns, and the encoding that is learned from them."""

from collections.abc import Iterator, Mapping
from itertools import pairwise
from typing import Self

import numpy as np
import polars as pl
from msgspec import Struct

from costfit.columns.blocks import block_quantiles, number_blocks, number_names
from costfit.columns.sample import Sample
from costfit.errors import Findings
from costfit.support.arrays import Floats, Ints

QUANTILE_SHARES = np.linspace(0, 1, 21)
UNSEEN = -1
MISSING_LEVEL = "(missing)"


# A wide table makes these by the hundred thousand, and none can be part of a cycle: hence gc=False.
class NumberSummary(Struct, frozen=True, gc=False):
    """Weighted statistics of the values that are present; zeros where none is."""

    quantiles: Floats
    """At each of QUANTILE_SHARES."""
    mean: float
    variance: float
    missing_share: float


LevelWeights = Mapping[str | None, float]
"""The weight of the rows at each level that occurs; None is the missing level."""

Summaries = Mapping[str, NumberSummary | LevelWeights]


def summarise(sample: Sample) -> Summaries:
    """Everything about the columns that an encoding is learned from."""
    features, names = sample.features, number_names(sample.features)
    numbers: dict[str, NumberSummary] = {}
    for some, block in number_blocks(features, names):
        numbers.update(zip(names[some], _summarise_numbers(block, sample.weight), strict=True))
    return {
        name: numbers.get(name) or weigh_levels(features.get_column(name), sample.weight)
        for name in features.columns
    }


def _summarise_numbers(block: Floats, weight: Floats) -> list[NumberSummary]:
    quantiles, missing = block_quantiles(block, weight, QUANTILE_SHARES), np.isnan(block)
    median, missing_share, total = (
        quantiles[:, [len(QUANTILE_SHARES) // 2]],
        np.zeros(len(block)),
        weight.sum(),
    )
    gaps = block - median  # so the mean of a constant column is exact
    if missing.any():
        missing_share = np.where(missing.all(axis=1), 1.0, (missing * weight).sum(axis=1) / total)
        gaps[missing], weight = 0, weight * ~missing
        total = np.where(missing.all(axis=1), 1.0, weight.sum(axis=1))
    shift = (gaps * weight).sum(axis=1) / total
    gaps -= shift[:, None]
    parts = median[:, 0] + shift, (gaps * gaps * weight).sum(axis=1) / total, missing_share
    return list(map(NumberSummary, quantiles, *(part.tolist() for part in parts)))


def weigh_levels(column: pl.Series, weight: Floats) -> LevelWeights:
    """The weight at each level of an Enum column."""
    levels, codes = enum_codes(column)
    totals = np.bincount(codes, weight, minlength=len(levels) + 1).tolist()
    return {level: total for level, total in zip([*levels, None], totals, strict=True) if total > 0}


def enum_codes(column: pl.Series, physical: pl.Series | None = None) -> tuple[list[str], Ints]:
    """An Enum column's levels, and each row's place among them. A missing value comes after the last."""
    kind = column.dtype
    # Polars takes a name like * for a pattern.
    codes = column.alias("").to_physical() if physical is None else physical.alias("")
    assert isinstance(kind, pl.Enum)
    levels = kind.categories.to_list()
    places = np.fmin(codes.to_numpy(), len(levels)) if codes.null_count() else codes.to_numpy()  # null is NaN
    return levels, places.astype(np.int64)


class NumberEncoding(Struct, frozen=True, forbid_unknown_fields=True, gc=False):
    """A number is centred. A missing one gets the median and, if training rows had any, an indicator."""

    name: str
    median: float
    centre: float
    spread: float
    missing_share: float
    fractional: bool = False
    """Whether values other than whole numbers were seen."""

    @classmethod
    def learn(cls, name: str, summary: NumberSummary) -> Self:
        quantiles, missing = summary.quantiles.tolist(), summary.missing_share
        median = quantiles[len(quantiles) // 2]
        fractional = any(2 * each % 1 for each in quantiles)  # a quantile may lie midway between two values
        gap = median - summary.mean
        variance = (1 - missing) * (summary.variance + missing * gap**2)
        return cls(name, median, summary.mean + missing * gap, variance**0.5, missing, fractional)

    def filled(self, features: pl.DataFrame) -> Floats:
        """The column in its own units, with the median where it is missing."""
        column = features.get_column(self.name)
        values = column.to_numpy()
        return np.where(np.isnan(values), self.median, values) if column.null_count() else values

    def missing(self, features: pl.DataFrame) -> Floats:
        return features.get_column(self.name).alias("").is_null().to_numpy().astype(np.float64)


def band_names(cuts: tuple[float, ...]) -> tuple[str, ...]:
    if not cuts:
        return ("any value",)
    edges = [f"{cut:,.15g}" if abs(cut) >= 1e4 else f"{cut:.15g}" for cut in cuts]
    inner = (f"{low} to under {high}" for low, high in pairwise(edges))
    return f"under {edges[0]}", *inner, f"{edges[-1]} and over"


def band_places(cuts: tuple[float, ...], values: Floats) -> Ints:
    """A band holds its lower edge. A missing value comes after the last band."""
    return np.where(np.isnan(values), len(cuts) + 1, np.searchsorted(cuts, values, "right"))


class CategoryEncoding(Struct, frozen=True, forbid_unknown_fields=True, omit_defaults=True):
    """The levels that training rows had, None being the missing one, and the share of rows at each."""

    name: str
    levels: tuple[str | None, ...]
    shares: tuple[float, ...]
    cuts: tuple[float, ...] | None = None
    """Where the column is a number, and the levels are its bands: the lower edge of each but the first."""
    median: float = 0.0
    """Of a number in bands."""
    base: int | None = None
    """For a rate, the place of the level with most exposure."""

    def __post_init__(self) -> None:
        if not len(self.shares) == len(self.levels) > 0:
            raise ValueError(f"{self.name!r} needs levels, and one share for each")
        if self.base is not None and not 0 <= self.base < len(self.levels):
            raise ValueError(f"the base of {self.name!r} must be one of its levels")
        if self.cuts is not None:
            names = band_names(self.cuts)
            if self.levels not in (names, (*names, None)) or (np.diff(self.cuts) <= 0).any():
                raise ValueError(f"the cuts of {self.name!r} must rise, and its levels must be their bands")

    @classmethod
    def learn(cls, name: str, weights: LevelWeights) -> Self:
        levels = sorted(weights, key=lambda level: (level is None, level))
        total = sum(weights.values())
        return cls(name, tuple(levels), tuple(weights[level] / total for level in levels))

    def codes(self, features: pl.DataFrame, physical: pl.Series | None = None) -> Ints:
        """Each row's place among `levels`, or UNSEEN."""
        column = features.get_column(self.name)
        if self.cuts is not None:
            places = band_places(self.cuts, column.to_numpy())
            return np.where(places < len(self.levels), places, UNSEEN).astype(np.int32)
        own_levels, own_codes = enum_codes(column, physical)
        place = {level: index for index, level in enumerate(self.levels)}
        return np.array([place.get(level, UNSEEN) for level in (*own_levels, None)], np.int32).take(own_codes)

    def majority(self) -> int:
        """The place of the level that more than half of the rows have, or -1."""
        most = max(self.shares)
        return self.shares.index(most) if most > 0.5 else -1

    def typical(self) -> float | str | None:
        if self.cuts is not None:
            return self.median
        return self.levels[int(np.argmax(self.shares)) if self.base is None else self.base]

    def band_of(self, value: float) -> str:
        cuts = self.cuts or ()
        return band_names(cuts)[int(np.searchsorted(cuts, value, "right"))]

    def value_in(self, band: str) -> float:
        """A number that falls in the band of this name."""
        cuts = self.cuts or (np.inf,)
        return (float(np.nextafter(cuts[0], -np.inf)), *cuts)[self.levels.index(band)]


class Encoding(Struct, frozen=True, forbid_unknown_fields=True):
    """How every column becomes numbers, learned from training rows alone."""

    numbers: tuple[NumberEncoding, ...]
    categories: tuple[CategoryEncoding, ...]

    @classmethod
    def learn(cls, summaries: Summaries) -> Self:
        numbers, categories = [], []
        for name, summary in summaries.items():
            if isinstance(summary, NumberSummary):
                numbers.append(NumberEncoding.learn(name, summary))
            else:
                categories.append(CategoryEncoding.learn(name, summary))
        return cls(tuple(numbers), tuple(categories))

    @property
    def names(self) -> list[str]:
        return [number.name for number in self.numbers] + [category.name for category in self.categories]

    def centred(self, features: pl.DataFrame) -> Iterator[tuple[slice, Floats]]:
        """Some of `numbers`, and for each a row of its `filled` values less its centre."""
        for some, block in number_blocks(features, [number.name for number in self.numbers]):
            if (missing := np.isnan(block)).any():
                block = np.where(
                    missing, np.array([each.median for each in self.numbers[some]])[:, None], block
                )
            yield some, block - np.array([each.centre for each in self.numbers[some]])[:, None]

    def codes(self, features: pl.DataFrame) -> Ints:
        """A column of codes for each category."""
        codes = np.empty((features.height, len(self.categories)), dtype=np.int32, order="F")
        for index, own in enumerate(self.codes_in_turn(features)):
            codes[:, index] = own
        return codes

    def codes_in_turn(self, features: pl.DataFrame) -> Iterator[Ints]:
        """Each category's codes. On few rows, a query of polars for each would take most of the time."""
        if self.categories:
            physical = features.select_seq(pl.selectors.enum().to_physical())
            for category in self.categories:
                yield category.codes(features, physical.get_column(category.name, default=None))

    def typical(self) -> dict[str, float | str | None]:
        """Each number's median, and each category's base level: the commonest, or that with most exposure."""
        levels = {each.name: each.typical() for each in self.categories}
        return {**{number.name: number.median for number in self.numbers}, **levels}

    def surprises(self, features: pl.DataFrame) -> Findings:
        """Rows that hold what training never saw, counted by warning code and column."""
        found = Findings()
        for number in self.numbers:
            if number.missing_share == 0:
                found["unseen_missing", number.name] = features.get_column(number.name).null_count()
        for category in self.categories:
            blanks = 0 if None in category.levels else features.get_column(category.name).null_count()
            found["unseen_missing", category.name] = blanks
            found["unseen_level", category.name] = int((category.codes(features) == UNSEEN).sum()) - blanks
        return +found
