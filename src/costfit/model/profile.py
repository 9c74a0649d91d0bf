"""What a model keeps of its training rows, so that new rows can be set beside them. It holds no row."""

import math
from collections import Counter
from collections.abc import Mapping
from typing import NamedTuple, Self

import numpy as np
import polars as pl
from msgspec import Struct, field
from msgspec.structs import replace

from costfit.assess.estimates import Estimate, standard_error
from costfit.assess.tallies import level_codes
from costfit.columns.sample import DecisionInputs
from costfit.columns.schema import reading_notices
from costfit.errors import Findings, Notice
from costfit.support.arrays import Floats, Ints, Mask

FAR = 0.25  # of training's range, beyond its ends
FEW_ROWS = 10

MANY = 0.05  # of a column's values; fewer that lie far out are a long tail, not a change

_SURPRISES = {
    "unseen_level": ("a level that training never saw", "Such a level has no effect on the prediction."),
    "pooled_level": (
        "a level that training saw in few people or none",
        "It counts as '(other)'. If such rows are many, check their spelling or fit again.",
    ),
    "unseen_missing": (
        "a blank, where training had none",
        "A blank number was given the training median, and a blank level has no effect.",
    ),
    "out_of_range": (
        "a value far outside those of training",
        "Check its unit: the model can only extrapolate. costfit check shows what that does to predictions.",
    ),
    "unusable_score": ("a missing or impossible score", "Such rows get no risk and no flag."),
}


class Size(NamedTuple):
    """Kish's numbers: fewer where weights differ. Where rows are independent, each case is a group."""

    cases: float
    groups: float

    def inverse(self, alike: float) -> float:
        """A mean varies this many times as much as one case, at this correlation within groups."""
        return (1 - alike) / self.cases + alike / self.groups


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
    alike: float = 1.0
    """The correlation of its values within training's groups."""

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
        return np.where(column.alias("").is_null().to_numpy(), self.bins - 1, place)

    @property
    def reach(self) -> tuple[float, float]:
        """The values that are not far beyond those of training."""
        low, high = self.bounds or (-math.inf, math.inf)
        return low - FAR * (high - low), high + FAR * (high - low)

    def far_outside(self, column: pl.Series) -> Mask:
        if self.bounds is None:
            return np.zeros(len(column), bool)
        return (~column.alias("").is_between(*self.reach)).fill_null(False).to_numpy()

    def in_another_unit(self, decision_inputs: Floats) -> Mask:
        """An exposure or a cost multiplies, so it is judged by ratios. A few may be small by chance."""
        far, positive = decision_inputs > 3 * (self.bounds or (0, math.inf))[1], decision_inputs > 0
        least = min(filter(None, self.cuts), default=0) / (2 if positive.sum() >= FEW_ROWS else 30)
        if positive.any() and np.median(decision_inputs[positive]) < least:
            return far | (positive & (decision_inputs < least))
        return far


class Figure(Struct, frozen=True, forbid_unknown_fields=True):
    value: float
    error: float
    """Its standard error."""

    @classmethod
    def among(cls, metrics: Mapping[str, Estimate]) -> dict[str, Self]:
        """The metrics that have a 95% interval."""
        return {
            name: cls(value, error)
            for name, each in metrics.items()
            if (value := each["value"]) is not None and not math.isnan(error := standard_error(each))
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
    decision_inputs: tuple[ColumnProfile, ...] = field(default=(), name="amounts")
    """The exposure and the columns of costs. Their contribution is their logarithm."""
    groups: float | None = None
    alike: float = 1.0
    """How many groups the cases fall into, if any, and the correlation of the target within them."""

    def __post_init__(self) -> None:
        if not 0 < self.cases < math.inf or not all(each.shares for each in self.columns):
            raise ValueError("its profile needs cases, and shares for each column")
        if (self.groups is not None and not self.groups > 0) or not all(
            each.shares and each.levels is None and len(each.effects) == 1 for each in self.decision_inputs
        ):
            raise ValueError("its profile has faulty groups or amounts")

    def sizes(self, cases: float, groups: float | None) -> tuple[Size, Size]:
        """Of training and of new rows. Where one does not say, its groups are as large as the other's."""
        share = groups / cases if groups else (self.groups or self.cases) / self.cases
        return Size(self.cases, self.groups or max(share * self.cases, 1)), Size(
            cases, groups or max(share * cases, 1)
        )

    def at_other_costs(self) -> Self:
        """Without the figures that depend on the decision."""
        expected = {name: each for name, each in self.expected.items() if name == "prediction"}
        validated = {name: each for name, each in self.validated.items() if name != "cost"}
        return replace(self, expected=expected, validated=validated)

    def surprises(self, features: pl.DataFrame, decision_inputs: DecisionInputs | None = None) -> Findings:
        """Values far outside those of training, in columns that matter, and the rows that were seen."""
        used = (each for each in self.columns if any(each.effect_spreads))
        far = {each.name: each.far_outside(features[each.name]) for each in used}
        for each in self.decision_inputs:
            if decision_inputs and each.name in decision_inputs:
                far[each.name] = each.in_another_unit(decision_inputs[each.name]) | far.get(each.name, False)
        found = {("out_of_range", name): int(rows.sum()) for name, rows in far.items()}
        return +Counter(found | {ROWS_SEEN: features.height})


ROWS_SEEN = ("rows", "")


def surprise_notices(surprises: Findings) -> list[Notice]:
    """One warning for each code, with the count in each column."""
    notices = reading_notices(
        Counter({key: rows for key, rows in surprises.items() if key[0] not in _SURPRISES})
    )
    for code, (what, advice) in _SURPRISES.items():
        places = [
            f"{rows:,} {'row' if rows == 1 else 'rows'} of {column!r}"
            for (kind, column), rows in surprises.most_common()
            if kind == code and (code != "out_of_range" or rows >= MANY * surprises[ROWS_SEEN])
        ]
        if places:
            notices.append(Notice(code, f"There is {what}, in {', '.join(places)}.", advice))
    return notices
