"""A score that counts points: base + step · the total of the conditions that a row meets."""

from collections import Counter
from typing import Any, Literal

import numpy as np
import polars as pl
from msgspec import Struct

from costfit.columns.encoding import MISSING_LEVEL, Encoding
from costfit.errors import Findings
from costfit.learners.curve_points import CurvePoints, Grids
from costfit.learners.scorer import Coefficient, Curve, EncodedScorer, indicator_spread
from costfit.support.arrays import Floats, Ints, Mask

MAX_POINTS = 9
LARGEST_SCORE = 1e300


class Condition(Struct, frozen=True, forbid_unknown_fields=True):
    """A question about one column. A level that training never saw meets no condition."""

    column: str
    test: Literal["at_least", "below", "among", "missing"]
    threshold: float = 0.0
    """For `at_least` and `below`, which ask about a number."""
    levels: tuple[str, ...] = ()
    """For `among`, which asks about a category."""
    if_missing: bool = False
    """Whether a gap meets it. For `missing`, nothing else does."""

    def __post_init__(self) -> None:
        if (self.test == "among") != bool(self.levels):
            raise ValueError("a condition has levels if, and only if, its test is `among`")
        if self.test == "missing" and not self.if_missing:
            raise ValueError("a gap must meet the test `missing`")

    def holds(self, values: pl.Series) -> Mask:
        if self.test == "missing":
            return values.is_null().to_numpy()
        if self.test == "among":
            met = values.cast(pl.String).is_in(self.levels)
        else:
            met = values >= self.threshold if self.test == "at_least" else values < self.threshold
        return met.fill_null(self.if_missing).to_numpy()


class PointsScorer(EncodedScorer, frozen=True, tag="points"):
    """A points card: base + step · Σ the points of the conditions met. Equal totals have equal risks."""

    encoding: Encoding
    base: float
    step: float
    """What one point adds to the score."""
    conditions: tuple[Condition, ...]
    points: tuple[int, ...]
    shares: tuple[float, ...]
    """For each condition, the share of training rows that meet it."""
    grids: Grids
    importances: tuple[float, ...]
    """For each column, the standard deviation of its contribution over training rows."""

    def __post_init__(self) -> None:
        if not len(self.conditions) == len(self.points) == len(self.shares):
            raise ValueError("each condition needs its points and its share")
        if not all(0 < abs(each) <= MAX_POINTS for each in self.points):
            raise ValueError(f"points must be from -{MAX_POINTS} to {MAX_POINTS}, and not 0")
        if not (self.step > 0 and abs(self.base) + self.step * sum(map(abs, self.points)) < LARGEST_SCORE):
            raise ValueError("a point must raise the score, by an amount that can be added up")
        if not all(0 <= share <= 1 for share in self.shares):
            raise ValueError("a share must be from 0 to 1")
        CurvePoints(self.encoding, self.grids).check(self.importances)
        numbers = {number.name for number in self.encoding.numbers}
        levels = {category.name: set(category.levels) for category in self.encoding.categories}
        for each in self.conditions:
            as_number = each.column in numbers and each.test != "among"
            as_category = each.column in levels and each.test in ("among", "missing")
            if not (as_number or (as_category and levels[each.column].issuperset(each.levels))):
                raise ValueError("a condition names a column or a level that the model does not have")

    def total(self, features: pl.DataFrame) -> Ints:
        """Each row's points."""
        total = np.zeros(features.height, dtype=np.int64)
        for condition, points in zip(self.conditions, self.points, strict=True):
            total += points * condition.holds(features.get_column(condition.column))
        return total

    def possible_totals(self) -> list[int]:
        """Every total that some row could have, the least first."""
        totals = {0}
        for name in {condition.column for condition in self.conditions}:
            totals = {total + more for more in self.possible_points(name) for total in totals}
        return sorted(totals)

    def possible_points(self, name: str) -> list[int]:
        """What one column can add to a total."""
        own = [each for each in self.conditions if each.column == name]
        values: list[Any] = [level for each in own for level in each.levels]
        if values:
            values.append(max(values, key=len) + "?")  # any other level
        else:
            values = [-np.inf, *(each.threshold for each in own)]
        return self.points_for(pl.Series(name, [*values, None])).tolist()

    def points_for(self, values: pl.Series) -> Ints:
        """What one column adds to each row's total."""
        own = (
            term for term in zip(self.conditions, self.points, strict=True) if term[0].column == values.name
        )
        return sum((points * each.holds(values) for each, points in own), np.zeros(len(values), np.int64))

    def score(self, features: pl.DataFrame) -> Floats:
        return self.base + self.step * self.total(features)

    @property
    def average(self) -> float:
        return self.base + self.step * float(np.dot(self.points, self.shares))

    def contributions(self, features: pl.DataFrame) -> dict[str, Floats]:
        return {name: self._effect(features.get_column(name)) for name in self.columns}

    def _effect(self, values: pl.Series) -> Floats:
        effect = np.zeros(len(values))
        for condition, points, share in zip(self.conditions, self.points, self.shares, strict=True):
            if condition.column == values.name:
                effect += self.step * points * (condition.holds(values) - share)
        return effect

    def surprises(self, features: pl.DataFrame) -> Findings:
        asked = {condition.column for condition in self.conditions}
        found = self.encoding.surprises(features)
        return Counter({(code, column): rows for (code, column), rows in found.items() if column in asked})

    def coefficients(self) -> list[Coefficient]:
        """A gap against the median, for each number that has gaps and an importance."""
        terms = []
        for number, importance in zip(self.encoding.numbers, self.importances, strict=False):
            if importance and (share := number.missing_share):
                gap, median = self._effect(pl.Series(number.name, [None, number.median], pl.Float64)).tolist()
                spread = indicator_spread(share)
                terms.append(Coefficient(number.name, "missing", gap - median, spread, share=share))
        return terms

    def curves(self) -> list[Curve]:
        """The steps of each column that has an importance."""
        importance, curves = dict(zip(self.columns, self.importances, strict=True)), []
        for gap in self.coefficients():  # its part of the importance is counted with it
            rest = importance[gap.column] ** 2 - (1 + 1e-9) * (gap.value * gap.spread) ** 2
            importance[gap.column] = max(rest, 0.0) ** 0.5
        for number, grid in zip(self.encoding.numbers, self.grids, strict=True):
            effect = tuple(self._effect(pl.Series(number.name, grid, pl.Float64)).tolist())
            curves.append(Curve(number.name, grid, effect, importance[number.name]))
        for each in self.encoding.categories:
            effect = tuple(self._effect(pl.Series(each.name, each.levels, pl.String)).tolist())
            labels = tuple(MISSING_LEVEL if level is None else level for level in each.levels)
            curves.append(Curve(each.name, labels, effect, importance[each.name], each.shares))
        return [curve for curve in curves if curve.importance > 0]
