"""What stood behind each effect in training: its cases, its events and its interval. It names nobody."""

import math
from collections.abc import Sequence
from functools import partial
from typing import TYPE_CHECKING, Self

import numpy as np
from msgspec import Struct

from costfit.columns.encoding import CategoryEncoding, NumberEncoding
from costfit.columns.sample import Sample
from costfit.learners.linear_scorer import LinearScorer
from costfit.learners.points.scorer import PointsScorer
from costfit.learners.scorer import Scorer
from costfit.learners.splines.scorer import SplineScorer
from costfit.support.arrays import Ints
from costfit.support.limits import FEWEST_PEOPLE
from costfit.support.numerics import groups_by
from costfit.support.threads import spread_if_long

if TYPE_CHECKING:  # predict must not wait for these
    from costfit.learners.protocol import Source
    from costfit.report.summary import EffectLine

Additive = LinearScorer | SplineScorer | PointsScorer

Tally = tuple[float, ...]
"""Cases, exposure, and the target's total or each class's cases. Empty where too few people are in it."""


class EffectTable(Struct, frozen=True, forbid_unknown_fields=True):
    tallies: dict[str, tuple[Tally, ...]]
    """A category's levels, a number's values and then its blanks, or a card's conditions on the column."""
    intervals: tuple[dict[str, tuple[float, float, float]], ...]
    """For each score, by term: the coefficient, and the ends of its 95% interval."""

    def __post_init__(self) -> None:
        if any(0 < len(tally) < 3 for column in self.tallies.values() for tally in column):
            raise ValueError("a tally needs cases, exposure and events")

    @classmethod
    def of(
        cls, scorer: Scorer, effects: Sequence["EffectLine"], classes: Sequence[str], source: "Source"
    ) -> Self | None:
        """None for a model that is no sum of effects."""
        if not isinstance(first := scorer.parts[0], Additive):
            return None
        intervals: dict[str | None, dict[str, tuple[float, float, float]]]
        intervals = {label: {} for label in classes} or {None: {}}
        for line in effects:
            if line.coefficient is not None and line.low is not None and line.high is not None:
                figures = _rounded(line.coefficient), _rounded(line.low), _rounded(line.high)
                if all(map(math.isfinite, figures)):
                    intervals[line.of_class][line.term] = figures
        tallies = source.inspect(partial(_tallies, scorer=first, rows=source.census.rows))
        return cls(tallies, tuple(intervals.values()))

    def interval(self, place: int, term: str, coefficient: float) -> tuple[float, float] | None:
        """None where the coefficient is not the fit's own, as after an update."""
        found = self.intervals[place].get(term) if place < len(self.intervals) else None
        return found[1:] if found and math.isclose(found[0], coefficient, rel_tol=1e-8) else None


def _rounded(value: float) -> float:
    return float(f"{value:.10g}")


def _tallies(sample: Sample, scorer: Additive, rows: int) -> dict[str, tuple[Tally, ...]]:
    if len(sample) < rows:  # a cluster shows only some of its rows
        return {}
    features, cases, y = sample.features, sample.cases, np.nan_to_num(sample.y)
    exposure = np.zeros(len(sample)) if sample.offset is None else np.exp(sample.offset)
    totals = [y == place for place in range(sample.classes)] or [y]
    amounts = [cases, cases * exposure, *(cases * each for each in totals)]

    def tally(codes: Ints, size: int) -> tuple[Tally, ...]:
        codes = np.where(codes < 0, size, codes)
        sums = np.column_stack([np.bincount(codes, each, size + 1)[:size] for each in amounts])
        if sample.group is None:
            people = np.minimum(np.bincount(codes, minlength=size + 1)[:size], sums[:, 0])
        else:
            people = groups_by(codes, sample.group, size + 1)[:size]
        hidden = people < FEWEST_PEOPLE
        if 0 < people[hidden].sum() < FEWEST_PEOPLE:  # subtraction would give them away
            hidden[np.where(hidden, np.inf, people).argmin()] = True
        return tuple(
            () if hide else tuple(map(_rounded, own)) for own, hide in zip(sums, hidden, strict=True)
        )

    def of_column(column: NumberEncoding | CategoryEncoding) -> tuple[str, tuple[Tally, ...]]:
        if isinstance(column, NumberEncoding):
            return column.name, tally(column.missing(features).astype(np.int64), 2)
        return column.name, tally(column.codes(features).astype(np.int64), len(column.levels))

    if isinstance(scorer, PointsScorer):
        found: dict[str, tuple[Tally, ...]] = {}
        for each in scorer.conditions:
            met = each.holds(features.get_column(each.column)).astype(np.int64)
            found[each.column] = (*found.get(each.column, ()), tally(met, 2)[1])
        return found
    columns: list[NumberEncoding | CategoryEncoding] = [*scorer.encoding.numbers, *scorer.encoding.categories]
    return dict(spread_if_long(rows, of_column, columns))
