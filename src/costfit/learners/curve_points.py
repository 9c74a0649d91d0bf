"""Where each column's effect is drawn, for scorers that have no coefficients."""

from collections.abc import Mapping, Sequence
from functools import cached_property
from itertools import pairwise

import numpy as np
from msgspec import Struct

from costfit.columns.encoding import MISSING_LEVEL, Encoding, NumberSummary, Summaries
from costfit.columns.sample import Sample
from costfit.learners.scorer import Curve, Scorer
from costfit.support.arrays import Floats, Ints

LEVELS_SHOWN = 1_000  # of one category, the commonest; each is a row to pass through the model
ROWS_FOR_IMPORTANCE = 4000  # enough to give a standard deviation to about 1%

Grids = tuple[tuple[float, ...], ...]
"""For each number, the values at which its curve is drawn."""


def grids_of(encoding: Encoding, summaries: Summaries) -> Grids:
    """Each number's quantiles from 5% to 95%; its extremes too, where those are all the same."""
    grids = []
    for number in encoding.numbers:
        summary = summaries[number.name]
        assert isinstance(summary, NumberSummary)
        inner = np.unique(summary.quantiles[1:-1])
        grids.append(tuple((inner if len(inner) > 1 else np.unique(summary.quantiles)).tolist()))
    return tuple(grids)


def importances_of(scorer: Scorer, sample: Sample) -> tuple[float, ...]:
    """The spread of each column's contribution."""
    sample = sample.at_most(ROWS_FOR_IMPORTANCE)
    parts = scorer.contributions(sample.features).values()
    return tuple(float(np.sqrt(np.cov(part, aweights=sample.weight, ddof=0))) for part in parts)


class CurvePoints(Struct, frozen=True, dict=True):
    encoding: Encoding
    grids: Grids

    def check(self, importances: Sequence[float]) -> None:
        """For a scorer that is being loaded."""
        if len(self.grids) != len(self.encoding.numbers) or len(importances) != len(self.encoding.names):
            raise ValueError("each number needs one grid, and each column one importance")
        if any(low >= high for grid in self.grids for low, high in pairwise(grid)):
            raise ValueError("each grid must rise")
        if min(importances, default=0) < 0:
            raise ValueError("an importance cannot be below 0")
        if any(importance and not grid for grid, importance in zip(self.grids, importances, strict=False)):
            raise ValueError("a number that has an importance needs a grid to be drawn on")

    @cached_property
    def values(self) -> list[Floats | Ints]:
        """For each column in the encoding's order: its grid, or the places of its commonest levels."""
        ranked = (np.argsort(np.negative(each.shares), kind="stable") for each in self.encoding.categories)
        return [*map(np.array, self.grids), *(np.sort(places[:LEVELS_SHOWN]) for places in ranked)]

    def curves(self, effects: Mapping[int, Floats], importances: Sequence[float]) -> list[Curve]:
        """From the effects at `values`, by the column's place."""
        return [
            self._curve(place, tuple(effect.tolist()), importances[place])
            for place, effect in effects.items()
            if importances[place] > 0
        ]

    def _curve(self, place: int, effect: tuple[float, ...], importance: float) -> Curve:
        if place < len(self.grids):
            return Curve(self.encoding.numbers[place].name, self.grids[place], effect, importance)
        category, shown = self.encoding.categories[place - len(self.grids)], self.values[place].tolist()
        levels = tuple(MISSING_LEVEL if (level := category.levels[k]) is None else level for k in shown)
        return Curve(category.name, levels, effect, importance, tuple(category.shares[k] for k in shown))
