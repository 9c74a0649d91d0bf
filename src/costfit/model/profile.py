"""What a model keeps of its training rows, so that new rows can be set beside them. It holds no row."""

import math
from collections import Counter
from collections.abc import Mapping
from typing import Self

import numpy as np
import polars as pl
from msgspec import Struct, structs

from costfit.assess.tallies import level_codes
from costfit.support.arrays import Ints

FAR = 0.25  # of training's range, beyond its ends


class ColumnProfile(Struct, frozen=True, forbid_unknown_fields=True, omit_defaults=True):
    name: str
    shares: tuple[float, ...] = ()
    """Of the bins between `cuts`, or of `levels` and then all others; last, of missing values."""
    cuts: tuple[float, ...] = ()
    levels: tuple[str, ...] | None = None
    """A category's common levels; None for a number."""
    mean: float = 0.0
    spread: float = 0.0
    bounds: tuple[float, float] | None = None
    """Round numbers that enclose a number's values."""
    effects: tuple[float, ...] = ()
    effect_spreads: tuple[float, ...] = ()
    """The mean and the standard deviation of its contribution to each score."""

    def __post_init__(self) -> None:
        if len(self.shares) not in (0, self.bins) or len(self.effects) != len(self.effect_spreads):
            raise ValueError(f"the profile of {self.name!r} has parts of unequal length")

    @property
    def bins(self) -> int:
        return len(self.cuts if self.levels is None else self.levels) + 2

    def bin_of(self, column: pl.Series) -> Ints:
        if self.levels is None:
            place = np.searchsorted(self.cuts, column.to_numpy())
        else:
            codes, names = level_codes(column)
            known = {level: place for place, level in enumerate(self.levels)}
            place = np.array([known.get(name, len(known)) for name in names])[codes]
        return np.where(column.is_null().to_numpy(), self.bins - 1, place)

    def far_outside(self, column: pl.Series) -> int:
        """How many values lie far beyond those of training."""
        if self.bounds is None:
            return 0
        low, high = self.bounds
        return int((~column.is_between(low - FAR * (high - low), high + FAR * (high - low))).sum())


class Figure(Struct, frozen=True, forbid_unknown_fields=True):
    value: float
    error: float
    """Its standard error."""

    @classmethod
    def among(cls, metrics: Mapping[str, Mapping[str, float | None]]) -> dict[str, Self]:
        """The metrics that have a 95% interval."""
        return {
            name: cls(value, (high - low) / 3.92)
            for name, each in metrics.items()
            if (value := each["value"]) is not None
            and (low := each["low"]) is not None
            and (high := each["high"]) is not None
        }


class Profile(Struct, frozen=True, forbid_unknown_fields=True, omit_defaults=True):
    cases: float
    """How many independent cases the shares rest on."""
    columns: tuple[ColumnProfile, ...]
    score_spread: float
    """The standard deviation of the sum of the contributions."""
    target_spread: float
    expected: dict[str, Figure] = {}
    """The means over training rows of what the model expects, each with its standard deviation."""
    validated: dict[str, Figure] = {}
    settings: dict[str, str | float] = {}
    """The keywords of the fit that say how rows count, and by which loss they are judged."""

    def __post_init__(self) -> None:
        if not 0 < self.cases < math.inf or not all(each.shares for each in self.columns):
            raise ValueError("its profile needs cases, and shares for each column")

    def at_other_costs(self) -> Self:
        """Without the figures that depend on the decision."""
        expected = {name: each for name, each in self.expected.items() if name == "prediction"}
        validated = {name: each for name, each in self.validated.items() if name != "cost"}
        return structs.replace(self, expected=expected, validated=validated)

    def surprises(self, features: pl.DataFrame) -> Counter[tuple[str, str]]:
        """Values far outside those of training, in columns that matter, and the rows that were seen."""
        used = (each for each in self.columns if any(each.effect_spreads))
        found = {("out_of_range", each.name): each.far_outside(features[each.name]) for each in used}
        return +Counter(found | {ROWS_SEEN: features.height})


ROWS_SEEN = ("rows", "")
