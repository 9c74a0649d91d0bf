"""How far each column has moved from training, weighed by what that does to predictions."""

import math

import numpy as np
from scipy.special import chdtrc, ndtr

from costfit.assess.watching import CLEARLY
from costfit.columns.sample import Sample
from costfit.model.fitted import Model
from costfit.model.profile import ColumnProfile, Profile
from costfit.model.profiling import (
    ColumnSums,
    contributions,
    moments_of,
    recovered_profile,
    rows_to_explain,
    spread_of,
)
from costfit.report.after_fit.summary import Cause, ColumnDrift
from costfit.solvers.design.sums import Moments
from costfit.support.arrays import Floats

FALSE_ALARM_RATE = 0.015  # for all columns together
# The least move of the score that matters: in a logarithm, such as log odds; else in the target's spread.
IN_LOGARITHMS, IN_SPREADS = 0.15, 0.1
BROKEN = 0.25  # of a column's values, newly blank, unknown or far out: a fault in the data, not a trend
WHEN_BROKEN = 1 / 3  # of the tolerance
DAYS_FOR_HOURS = 7  # rows that span a week should have the usual hours, wherever in a day they start and end


class DriftTally:
    """Takes batches of rows, in little memory.

    Which weekdays and months a batch covers is a matter of when it was drawn, and so is no drift.
    """

    def __init__(self, model: Model) -> None:
        self.profile: Profile = model.profile or recovered_profile(model.scorer)
        in_units = not model.calibrator.scale.ratio
        self.tolerance = IN_SPREADS * self.profile.target_spread if in_units else IN_LOGARITHMS
        self.rows, self._scorer, self._rng = 0, model.scorer, np.random.default_rng(0)
        self._weight = self._squared_weight = 0.0
        self._sums: list[ColumnSums] = []
        self._far = np.zeros(len(self.profile.columns))
        self._effects: Moments | None = None
        parts = model.schema.parts
        self._parts = {rule.name for rule in parts}
        self._is_part = np.array([each.name in self._parts for each in self.profile.columns], dtype=bool)
        self._dates = {rule.name: rule.date.name for rule in parts if rule.part == "hour"}
        self._spans = dict.fromkeys(self._dates, (math.inf, -math.inf))
        self._timed: list[tuple[Floats, Floats, Floats]] = []

    def add(self, sample: Sample) -> None:
        columns, features, first = self.profile.columns, sample.features, self.rows + 1
        self.rows += len(sample)
        self._weight += sample.weight.sum()
        self._squared_weight += (sample.weight**2 / sample.cases).sum()
        if not columns:
            return
        sums = [ColumnSums.of(each, features[each.name], sample.weight) for each in columns]
        self._sums = [old + new for old, new in zip(self._sums, sums, strict=True)] if self._sums else sums
        self._far += [each.far_outside(features[each.name]) for each in columns]
        for name, date in self._dates.items():
            if date in features.columns:
                days, (low, high) = features[date].drop_nulls().to_numpy(), self._spans[name]
                self._spans[name] = days.min(initial=low), days.max(initial=high)
        # Contributions are slow to work out, so ever fewer of the later rows get them, and count for more.
        enough = rows_to_explain(len(columns) * len(self._scorer.parts))
        chance = np.minimum(enough / np.arange(first, self.rows + 1), 1)
        if len(rows := np.flatnonzero(self._rng.random(len(sample)) < chance)):
            moves = contributions(self._scorer, [each.name for each in columns], features[rows])
            moves[-1] -= moves[:-1][self._is_part].sum(axis=0)
            weight = sample.weight[rows] / chance[rows]
            if self._parts and sample.time is not None:
                self._timed.append((sample.time[rows], weight, moves[-1].copy()))
            effects = moments_of(moves, weight)
            self._effects = effects if self._effects is None else self._effects + effects

    @property
    def _inverse_cases(self) -> float:
        """A difference of two means varies this many times as much as one case."""
        return self._squared_weight / self._weight**2 + 1 / self.profile.cases

    def columns(self) -> list[ColumnDrift]:
        """The one that moves predictions most first."""
        if self._effects is None:
            return []
        found = [
            self._drift(*each, self._effects[place])
            for place, each in enumerate(
                zip(self.profile.columns, self._sums, self._far / self.rows, strict=True)
            )
        ]
        skipped = self.not_compared()
        return sorted((each for each in found if each.column not in skipped), key=lambda each: -each.effect)

    def not_compared(self) -> list[str]:
        """The parts of dates, but for hours that can be judged: a lost or shifted clock is a fault."""
        judged = {name for name, (low, high) in self._spans.items() if high - low >= DAYS_FOR_HOURS}
        return [each.name for each in self.profile.columns if each.name in self._parts - judged]

    def calendar_explains(self, start: float) -> bool:
        """Whether the rows from this time on score as usual, once the parts of dates are set aside."""
        if not self._timed:
            return False
        time, weight, moves = (np.concatenate(each, axis=-1) for each in zip(*self._timed, strict=True))
        if not (late := time >= start).any():
            return False
        return not self._has_moved(
            moments_of(moves[:, late], weight[late]), 1 / late.sum() + 1 / self.profile.cases
        )

    def scores_moved(self) -> bool:
        """Whether the columns' moves add up to one that matters."""
        return self._effects is not None and self._has_moved(self._effects[-1], self._inverse_cases)

    def _has_moved(self, scores: Moments, inverse_cases: float) -> bool:
        """The scores are without the parts of dates."""
        before = np.array([each.effects for each in self.profile.columns])[~self._is_part].sum(axis=0)
        move = np.linalg.norm(scores.mean - before)
        of_parts = np.array([each.effect_spreads for each in self.profile.columns])[self._is_part]
        usual = math.sqrt(max(self.profile.score_spread**2 - np.sum(of_parts**2), 0))
        spread = max(usual, float(np.linalg.norm(spread_of(scores))))
        return bool(move > max(self.tolerance, CLEARLY * spread * math.sqrt(inverse_cases)))

    def _drift(self, before: ColumnProfile, sums: ColumnSums, far: float, effect: Moments) -> ColumnDrift:
        shares, was = sums.bins / sums.bins.sum(), np.array(before.shares)
        # The Wasserstein distance between two normal curves: it also sees a column that stops varying.
        size = float(
            np.linalg.norm([effect.mean - before.effects, spread_of(effect) - before.effect_spreads])
        )
        p_value = self._chance(before, sums, shares)
        is_number, change = before.levels is None, shares - was
        faults: dict[Cause, float] = {
            "blank": change[-1],
            "out_of_range": far,
            "new_levels": change[-2] * (not is_number),
        }
        cause = max(faults, key=faults.__getitem__)
        tolerance = self.tolerance * (WHEN_BROKEN if faults[cause] > BROKEN else 1)
        drifted = bool(size > tolerance and p_value < FALSE_ALARM_RATE / len(self.profile.columns))
        level = None
        if cause == "out_of_range" and far > BROKEN:
            figures = before.mean, float(sums.values.mean)
        elif faults[cause] > BROKEN or abs(change[-1]) > 0.99 * np.abs(change).max() > BROKEN / 5:
            cause, place = ("new_levels", -2) if cause == "new_levels" else ("blank", -1)
            figures = was[place], shares[place]
        elif before.levels:
            place = int(np.argmax(np.abs(change[:-2])))
            cause, level, figures = "level", before.levels[place], (was[place], shares[place])
        elif not is_number:
            cause, figures = "new_levels", (was[-2], shares[-2])
        elif abs(spread_of(sums.values) - before.spread) > abs(sums.values.mean - before.mean):
            cause, figures = "spread", (before.spread, float(spread_of(sums.values)))
        else:
            cause, figures = "mean", (before.mean, float(sums.values.mean))
        return ColumnDrift(
            before.name, size, drifted, p_value, cause, float(figures[0]), float(figures[1]), level
        )

    def _chance(self, before: ColumnProfile, sums: ColumnSums, shares: np.ndarray) -> float:
        """By Freeman and Tukey's test of the bins, and for a number by its mean too."""
        used = np.count_nonzero(shares + before.shares)
        distance = 4 * np.sum((np.sqrt(shares) - np.sqrt(before.shares)) ** 2) / self._inverse_cases
        by_bins = float(chdtrc(max(used - 1, 1), distance))
        spread = max(before.spread, float(spread_of(sums.values)))
        if not (spread and sums.values.weight):
            return by_bins
        error = spread * math.sqrt(self._inverse_cases / max(1 - shares[-1], 1e-12))
        return min(1.0, 2 * min(by_bins, 2 * float(ndtr(-abs(sums.values.mean - before.mean) / error))))
