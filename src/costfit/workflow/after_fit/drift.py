"""How far each column has moved from training, weighed by what that does to predictions."""

import math

import numpy as np
import polars as pl
from scipy.special import chdtrc, rel_entr, stdtr

from costfit.assess.watching import clearly
from costfit.columns.sample import Sample
from costfit.model.fitted import Model
from costfit.model.profile import MANY, ColumnProfile, Profile, Size
from costfit.model.profiling import (
    ColumnSums,
    contributions,
    log_amounts,
    moments_of,
    recovered_profile,
    rows_to_explain,
    spread_of,
)
from costfit.report.after_fit.summary import Cause, ColumnDrift
from costfit.solvers.design.sums import Moments
from costfit.support.arrays import Floats, Ints
from costfit.support.numerics import independent_cases

FALSE_ALARM_RATE = 0.015  # for all columns together
RATE_FOR_A_MEAN = 0.005
# The least move of the score that matters: in a logarithm, such as log odds; else in the target's spread.
IN_LOGARITHMS, IN_SPREADS = 0.15, 0.1
BROKEN = 0.25  # of a column's values, newly blank, unknown or far out: a fault in the data, not a trend
WHEN_BROKEN = 1 / 3  # of the tolerance
LEAST_SHARE = 1e-4  # of a bin, in the stability index: an empty one would make it infinite
DAYS_FOR_HOURS = 7  # rows that span a week should have the usual hours, wherever in a day they start and end


class DriftTally:
    """Takes batches of rows, in little memory.

    Which weekdays and months a batch covers, and how far the fit's --time has run on, is a matter
    of when it was drawn, and so is no drift.
    """

    def __init__(self, model: Model) -> None:
        self.profile: Profile = model.profile or recovered_profile(model.scorer)
        in_units = not model.calibrator.scale.ratio
        self.tolerance = IN_SPREADS * self.profile.target_spread if in_units else IN_LOGARITHMS
        self.rows, self._scorer, self._rng = 0, model.scorer, np.random.default_rng(0)
        self._weight = self._squared_weight = 0.0
        self._groups: pl.DataFrame | None = None
        used = model.decision.columns | model.calibrator.columns
        self._amounts = [each for each in self.profile.decision_inputs if each.name in used]
        self._columns = [*self.profile.columns, *self._amounts]
        self._sums: list[ColumnSums] = []
        self._far = np.zeros(len(self._columns))
        self._effects: Moments | None = None
        self._logs: Moments | None = None
        parts = model.schema.parts
        self._parts = {rule.name for rule in parts} | ({self.profile.settings.get("time")} & set(self.names))
        self._is_part = np.array([each.name in self._parts for each in self.profile.columns], dtype=bool)
        self._dates = {rule.name: rule.date.name for rule in parts if rule.part == "hour"}
        self._spans = dict.fromkeys(self._dates, (math.inf, -math.inf))
        self._timed: list[tuple[Floats, Floats, Floats]] = []

    def add(self, sample: Sample) -> Ints:
        """Returns each row's place in `names` of a column that is far outside training's values, or −1."""
        columns, features, first = self.profile.columns, sample.features, self.rows + 1
        self.rows += len(sample)
        self._count(sample)
        outside = np.full(len(sample), -1)
        values = [features[each.name] for each in columns]
        values += [pl.Series(sample.decision_inputs[each.name]) for each in self._amounts]
        sums, tamed = [], []
        for place, (each, column) in enumerate(zip(self._columns, values, strict=True)):
            is_amount = place >= len(columns)
            far = each.in_another_unit(column.to_numpy()) if is_amount else each.far_outside(column)
            outside[far] = place
            self._far[place] += far.sum()
            if 0 < far.mean() < MANY:  # a few wild values must neither raise an alarm nor drown one
                column = column.clip(*each.reach)
                tamed += [] if is_amount else [column]
            sums.append(ColumnSums.of(each, column, sample.weight))
        self._sums = [old + new for old, new in zip(self._sums, sums, strict=True)] if self._sums else sums
        if self._amounts:
            logs = moments_of(log_amounts(np.array(values[len(columns) :])[:, None]), sample.weight)
            self._logs = logs if self._logs is None else self._logs + logs
        for name, date in self._dates.items():
            if date in features.columns:
                days, (low, high) = features[date].drop_nulls().to_numpy(), self._spans[name]
                self._spans[name] = days.min(initial=low), days.max(initial=high)
        # Contributions are slow to work out, so ever fewer of the later rows get them, and count for more.
        enough = rows_to_explain(len(columns) * len(self._scorer.parts))
        chance = np.minimum(enough / np.arange(first, self.rows + 1), 1)
        if columns and len(rows := np.flatnonzero(self._rng.random(len(sample)) < chance)):
            moves = contributions(
                self._scorer, [each.name for each in columns], features.with_columns(tamed)[rows]
            )
            moves[-1] -= moves[:-1][self._is_part].sum(axis=0)
            weight = sample.weight[rows] / chance[rows]
            if self._parts and sample.time is not None:
                self._timed.append((sample.time[rows], weight, moves[-1].copy()))
            effects = moments_of(moves, weight)
            self._effects = effects if self._effects is None else self._effects + effects
        return outside

    def _count(self, sample: Sample) -> None:
        self._weight += sample.weight.sum()
        self._squared_weight += (sample.weight**2 / sample.cases).sum()
        if sample.group is not None:
            own = pl.DataFrame({"group": sample.group, "weight": sample.weight})
            self._groups = (
                pl.concat([own] if self._groups is None else [self._groups, own]).group_by("group").sum()
            )

    @property
    def names(self) -> list[str]:
        return [each.name for each in self._columns]

    @property
    def sizes(self) -> tuple[Size, Size]:
        """Of training, and of the rows so far."""
        groups = (
            None if self._groups is None else independent_cases(self._groups["weight"].to_numpy(), np.ones(1))
        )
        return self.profile.sizes(self._weight**2 / self._squared_weight, groups)

    def reach(self, spread: float, sizes: tuple[Size, Size]) -> float:
        """How far chance takes a mean of scores, or of what follows from them, from training's."""
        shares = [np.sum(np.square(each.effect_spreads)) for each in self.profile.columns]
        alike = (
            np.average([each.alike for each in self.profile.columns], weights=shares) if any(shares) else 1
        )
        inverses = [each.inverse(float(alike)) for each in sizes]
        return clearly(RATE_FOR_A_MEAN, 1 / max(inverses)) * spread * math.sqrt(sum(inverses))

    def columns(self) -> list[ColumnDrift]:
        """The one that moves predictions most first."""
        count, sizes = len(self.profile.columns), self.sizes
        found = {}
        for place, (each, sums) in enumerate(zip(self._columns, self._sums, strict=True)):
            effects = self._effects if place < count else self._logs
            assert effects is not None
            effect = effects[place if place < count else place - count]
            tolerance = self.tolerance if place < count else IN_LOGARITHMS
            drift = self._drift(each, sums, self._far[place] / self.rows, effect, tolerance, sizes)
            if each.name not in found or drift.drifted:  # a cost may be a predictor too
                found[each.name] = drift
        skipped = self.not_compared()
        return sorted(
            (each for each in found.values() if each.column not in skipped), key=lambda each: -each.effect
        )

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
            moments_of(moves[:, late], weight[late]), self.profile.sizes(late.sum(), None)
        )

    def scores_moved(self) -> bool:
        """Whether the columns' moves add up to one that matters."""
        return self._effects is not None and self._has_moved(self._effects[-1], self.sizes)

    def _has_moved(self, scores: Moments, sizes: tuple[Size, Size]) -> bool:
        """The scores are without the parts of dates."""
        before = np.array([each.effects for each in self.profile.columns])[~self._is_part].sum(axis=0)
        move = np.linalg.norm(scores.mean - before)
        of_parts = np.array([each.effect_spreads for each in self.profile.columns])[self._is_part]
        usual = math.sqrt(max(self.profile.score_spread**2 - np.sum(of_parts**2), 0))
        spread = max(usual, float(np.linalg.norm(spread_of(scores))))
        return bool(move > max(self.tolerance, self.reach(spread, sizes)))

    def _drift(
        self,
        before: ColumnProfile,
        sums: ColumnSums,
        far: float,
        effect: Moments,
        tolerance: float,
        sizes: tuple[Size, Size],
    ) -> ColumnDrift:
        shares, was = sums.bins / sums.bins.sum(), np.array(before.shares)
        # The Wasserstein distance between two normal curves: it also sees a column that stops varying.
        size = float(
            np.linalg.norm([effect.mean - before.effects, spread_of(effect) - before.effect_spreads])
        )
        p_value = self._chance(before, sums, shares, sizes)
        is_number, change = before.levels is None, shares - was
        faults: dict[Cause, float] = {
            "blank": change[-1],
            "out_of_range": far,
            "new_levels": change[-2] * (not is_number),
        }
        cause = max(faults, key=faults.__getitem__)
        tolerance *= WHEN_BROKEN if faults[cause] > BROKEN else 1
        drifted = bool(size > tolerance and p_value < FALSE_ALARM_RATE / len(self._columns))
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
        now, then = np.maximum([shares, was], LEAST_SHARE)
        psi = float((now - then) @ np.log(now / then))
        return ColumnDrift(
            before.name, size, drifted, p_value, cause, float(figures[0]), float(figures[1]), level, psi
        )

    def _chance(
        self, before: ColumnProfile, sums: ColumnSums, shares: Floats, sizes: tuple[Size, Size]
    ) -> float:
        """By the likelihood-ratio test of the bins, and for a number by its mean too."""
        both, counts = (
            np.array([before.shares, shares]),
            np.array([1 / each.inverse(before.alike) for each in sizes]),
        )
        pooled = counts @ both / counts.sum()
        bins = max(int(np.count_nonzero(pooled)), 2)
        # Williams's correction, for few cases in a bin.
        distance = 2 * counts @ rel_entr(both, pooled).sum(axis=1) / (1 + (bins + 1) / 6 / counts.min())
        by_bins = float(chdtrc(bins - 1, max(distance, 0)))
        spread = max(before.spread, float(spread_of(sums.values)))
        if not (spread and sums.values.weight):
            return by_bins
        error = spread * math.sqrt(np.sum(1 / counts) / max(1 - shares[-1], 1e-12))
        by_mean = 2 * float(stdtr(max(counts.min() - 1, 2), -abs(sums.values.mean - before.mean) / error))
        return min(1.0, 2 * min(by_bins, by_mean))
