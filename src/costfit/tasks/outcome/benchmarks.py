"""The simple rules that a model of risk must beat: today's score, and the best rule on one column."""

from collections.abc import Iterator
from typing import Self

import numpy as np
from msgspec import Struct
from msgspec.structs import replace

from costfit.assess.calibration import FLAT_SPREAD, Calibration, calibrate
from costfit.assess.calibrators import Calibrator, Uncalibrated
from costfit.assess.tallies import Tally, cell_sums, cut_cells, level_codes, midranks
from costfit.columns.blocks import block_sums, number_blocks, number_names
from costfit.columns.encoding import MISSING_LEVEL
from costfit.columns.folds import assign_folds, group_numbers
from costfit.columns.sample import Sample
from costfit.errors import CostfitError, Notice
from costfit.policies.flagging import Flagging
from costfit.policies.policy import Scored
from costfit.support.arrays import Floats, Ints
from costfit.support.numerics import clip_risk, logit, sum_by
from costfit.tasks.baseline import filled_baseline, typical_baseline
from costfit.tasks.outcome.summary import OneColumnSection

FOLDS = 10  # as in a fit
# A cell's risk is pulled toward the base rate, as if by this many average cases.
PRIOR_CASES = 5.0


def recalibrate(
    sample: Sample,
    score: Floats,
    is_log_odds: bool,
    seed: int,
    method: str = "auto",
    allow_steps: bool = True,
) -> tuple[Calibration, int]:
    """The calibrator that cross-validation picks for another model's score, and the number of folds."""
    folds = min(FOLDS, int(group_numbers(sample).max()) + 1)
    if folds < 2:
        raise CostfitError("All rows are in one group, so none can be held out. Leave out --group.")
    fold = assign_folds(sample, folds, seed, stratify=True)
    # `calibrate` leaves flat log odds alone, but another model's may be flat at the wrong level.
    allow_none = is_log_odds and np.sqrt(np.cov(score, aweights=sample.weight, ddof=0)) > 2 * FLAT_SPREAD
    return calibrate(
        score, sample.y, sample.weight, fold, method, bool(allow_none), allow_steps=allow_steps
    ), folds


class BaselineRule(Struct, frozen=True):
    typical: float
    direction: float
    """−1 for a score that falls as risk rises, as credit scores do."""
    is_risk: bool
    policy: Flagging
    calibrator: Calibrator

    @classmethod
    def learn(cls, sample: Sample, policy: Flagging, seed: int) -> Self | None:
        if sample.baseline is None:
            return None
        typical = typical_baseline(sample)
        values = filled_baseline(sample, typical)
        tally = Tally.of(values, sample.y, sample.weight)
        auc = np.average(midranks(tally.weight - tally.total), weights=tally.total)
        is_risk = len(tally.values) > 2 and tally.values[0] >= 0 and tally.values[-1] <= 1
        rule = cls(typical, 1.0 if auc >= 0.5 else -1.0, bool(is_risk), policy, Uncalibrated())
        calibration, _ = recalibrate(sample, rule.score(sample), rule.is_risk, seed)
        rule = replace(rule, calibrator=calibration.calibrator)
        return replace(rule, policy=policy.cut_on(rule.scored(sample), sample.weight))

    def score(self, sample: Sample) -> Floats:
        values = filled_baseline(sample, self.typical)
        return self.direction * (logit(clip_risk(values)) if self.is_risk else values)

    def scored(self, sample: Sample) -> Scored:
        score = self.score(sample)
        return Scored(self.calibrator.apply(score), score, sample.decision_inputs)

    def risk(self, sample: Sample) -> Floats:
        return self.scored(sample).prediction

    def admitted(self, sample: Sample) -> Floats:
        return self.policy.admitted(self.scored(sample)).astype(float)

    @property
    def notices(self) -> tuple[Notice, ...]:
        if self.direction > 0:
            return ()
        message = (
            "Higher values of the baseline go with fewer events, so its lowest values were flagged first."
        )
        return (Notice("reversed_baseline", message, "If it is not used that way, check --positive."),)


class OneColumnRule(Struct, frozen=True):
    """A risk for each cell of one column. With no column, every risk is the base rate."""

    column: str | None
    base_rate: float
    risks: Floats
    policy: Flagging
    cut: float | None = None
    """For a number, whose cells are: up to the cut, above it, missing."""
    levels: tuple[str, ...] = ()
    statement: OneColumnSection | None = None
    """The rule, for the summary."""

    def risk(self, sample: Sample) -> Floats:
        """Each row's risk. An unseen level gets the base rate."""
        if self.column is None:
            return np.full(len(sample), self.base_rate)
        column = sample.features.get_column(self.column)
        if self.cut is not None:
            return self.risks[cut_cells(column.to_numpy(), self.cut)]
        codes, names = level_codes(column)
        known = dict(zip(self.levels, self.risks, strict=True))
        return np.array([known.get(name, self.base_rate) for name in names])[codes]

    def admitted(self, sample: Sample) -> Floats:
        return self.policy.admitted(_scored(self.risk(sample), sample)).astype(float)


def _scored(risk: Floats, sample: Sample) -> Scored:
    return Scored(risk, risk, sample.decision_inputs)


def best_rule(sample: Sample, policy: Flagging) -> OneColumnRule:
    """The rule that costs least when each case is judged by the other cases in its cell."""
    base_rate, features = float(np.average(sample.y, weights=sample.weight)), sample.features
    merits, rules = {}, {}
    for names, cuts, levels, cells in _candidates(sample, policy):
        for name, cut, (merit, risks, own_policy) in zip(
            names, cuts, _judge(cells, len(levels) or 3, base_rate, sample, policy), strict=True
        ):
            merits[name], rules[name] = merit, (risks, own_policy, cut, levels)
    best = OneColumnRule(None, base_rate, np.empty(0), policy)
    if merits:
        name = min(features.columns, key=merits.__getitem__)
        best = OneColumnRule(name, base_rate, *rules[name])
    return replace(best, statement=_statement(best, sample))


def _candidates(
    sample: Sample, policy: Flagging
) -> Iterator[tuple[list[str], list[float | None], tuple[str, ...], Ints]]:
    """Some columns with their cuts, or one with its levels; and for each column, every row's cell."""
    features, gain = sample.features, policy.at(sample.decision_inputs).saving(sample.y)
    numbers = number_names(features)
    for some, block in number_blocks(features, numbers):
        cuts = _cheapest_cuts(block, sample, gain, policy)
        yield numbers[some], cuts.tolist(), (), np.where(np.isnan(block), 2, block > cuts[:, None])
    for name in set(features.columns).difference(numbers):
        codes, levels = level_codes(features.get_column(name))
        yield [name], [None], tuple(levels), codes[None]


def _judge(
    cells: Ints, count: int, base_rate: float, sample: Sample, policy: Flagging
) -> Iterator[tuple[tuple[float, float], Floats, Flagging]]:
    """For each way to put rows into `count` cells: its cost and Brier score, its risks, and its policy."""
    y, weight, prices = sample.y, sample.weight, policy.at(sample.decision_inputs)
    size = block_sums(cells, weight, count) + PRIOR_CASES
    events = block_sums(cells, weight * y, count) + PRIOR_CASES * base_rate
    places = cells + count * np.arange(len(cells))[:, None]
    risks, by_others = events / size, (events.take(places) - y) / (size - 1).take(places)
    flags, policies = prices.pays(by_others).astype(float), [policy] * len(cells)
    for k in range(len(cells)) if policy.is_rationed else ():
        rows = _scored(risks[k, cells[k]], sample)
        policies[k] = policy.cut_on(rows, weight)
        # Leaving a case out must not admit the non-events of a cell that has no room.
        flags[k] *= policies[k].admitted(rows) & policies[k].admitted(_scored(by_others[k], sample))
    costs = weight @ prices.cost(y, 0.0) - np.vecdot(flags, weight * prices.saving(y))
    # Where no column changes a decision, rounding must not pick among them.
    rounded = (float(f"{cost:.10g}") for cost in costs.tolist())
    merits = zip(rounded, np.vecdot((y - by_others) ** 2, weight).tolist(), strict=True)
    return zip(merits, risks, policies, strict=True)


def _statement(rule: OneColumnRule, sample: Sample) -> OneColumnSection:
    """The cells that are flagged, the largest first. With costs by row: those of more than average risk."""
    if rule.column is None:
        return OneColumnSection(None)
    column, risk, weight = sample.features.get_column(rule.column), rule.risk(sample), sample.weight
    cell = level_codes(column)[0] if rule.cut is None else cut_cells(column.to_numpy(), rule.cut)
    flag = rule.policy.at(sample.decision_inputs).pays(risk) * rule.admitted(sample)
    size, flagged = cell_sums(
        cell, (risk > rule.base_rate).astype(float) if rule.policy.columns else flag, weight
    )
    names = rule.levels or ("low", "high", MISSING_LEVEL)
    return OneColumnSection(
        column=rule.column,
        cut=rule.cut,
        flagged=[names[k] for k in np.argsort(-size, kind="stable") if flagged[k] > size[k] / 2],
        flag_rate=float(np.average(flag, weights=weight)),
    )


def _cheapest_cuts(block: Floats, sample: Sample, gain: Floats, policy: Flagging) -> Floats:
    """For each column, of the cuts that save most, the one that best separates the outcomes.

    `gain` is a flag's saving. A column with one value has its cut at infinity.
    """
    summands = sample.weight * np.array([np.ones(len(gain)), sample.y, gain, np.abs(gain)])
    values, sums = _in_order(block, summands)
    if values.shape[1] < 2:
        return np.full(len(block), np.inf)
    size, events, gains = np.cumsum(sums[:3], axis=2)[..., :-1]
    whole, all_events, all_gains, stakes = sums.sum(axis=2, keepdims=True)
    rest, is_cut = whole - size, values[:, :-1] < values[:, 1:]
    with np.errstate(divide="ignore", invalid="ignore"):
        below, above = np.maximum(gains / size, 0), np.maximum((all_gains - gains) / rest, 0)
        explained = events**2 / size + (all_events - events) ** 2 / rest
        if policy.capacity and not policy.columns:  # a side is flagged whole or not at all
            room = policy.capacity * sample.weight.sum() * (1 + 1e-12)
            saving = np.maximum(
                np.where(size <= room, size * below, 0), np.where(rest <= room, rest * above, 0)
            )
        else:  # the side that gains more for each case is served first
            room = (policy.capacity or 1.0) * whole
            first = np.minimum(np.where(below >= above, size, rest), room)
            saving = first * np.maximum(below, above) + (room - first) * np.minimum(below, above)
    saving[~(is_cut & (rest > 0))] = -np.inf
    cheapest = saving >= saving.max(axis=1, keepdims=True) - 1e-10 * stakes
    best, columns = np.argmax(np.where(cheapest, explained, -np.inf), axis=1), np.arange(len(block))
    return np.where(is_cut.any(axis=1), values[columns, best] / 2 + values[columns, best + 1] / 2, np.inf)


def _in_order(block: Floats, summands: Floats) -> tuple[Floats, Floats]:
    """Each column's values in rising order, and each kind of amount at them; 0 where a value is missing."""
    if len(block) == 1:  # a long column, which is far shorter as its distinct values
        present = ~np.isnan(block[0])
        tally = Tally.of(block[0, present], *summands[:2, present])
        return tally.values[None], np.array([[sum_by(tally.position, own[present])] for own in summands])
    order = np.argsort(block)
    values, sums = np.take_along_axis(block, order, axis=1), summands.take(order, axis=1)
    sums[:, np.isnan(values)] = 0
    return values, sums
