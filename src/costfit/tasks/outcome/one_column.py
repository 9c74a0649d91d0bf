"""The rival that a reviewer thinks of first: one cut on a number, or a list of one category's levels."""

from dataclasses import dataclass, field, replace
from typing import Any

import numpy as np
import polars as pl

from costfit.assess.cells import cut_cells, explained_by_cut, sides
from costfit.assess.tallies import MISSING_LEVEL, Tally, cell_sums, level_codes
from costfit.columns.sample import Sample
from costfit.policies.flagging import Flagging
from costfit.policies.policy import Scored
from costfit.support.arrays import Floats
from costfit.support.numerics import sum_by

# A cell's risk is pulled toward the base rate, as if by this many average cases.
PRIOR_CASES = 5.0


@dataclass(frozen=True)
class OneColumnRule:
    """A risk for each cell of one column. With no column, every risk is the base rate."""

    column: str | None
    base_rate: float
    risks: Floats
    policy: Flagging
    cut: float | None = None
    """For a number, whose cells are: up to the cut, above it, missing."""
    levels: tuple[str, ...] = ()
    statement: dict[str, Any] = field(default_factory=dict)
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
        return np.asarray(self.policy.admitted(_scored(self.risk(sample), sample)))


def _scored(risk: Floats, sample: Sample) -> Scored:
    return Scored(risk, risk, sample.amounts)


def best_rule(sample: Sample, policy: Flagging) -> OneColumnRule:
    """The rule that costs least when each case is judged by the other cases in its cell."""
    y, weight, prices = sample.y, sample.weight, policy.at(sample.amounts)
    base_rate, gain = float(np.average(y, weights=weight)), prices.saving(y)
    untouched = float(weight @ prices.cost(y, 0.0))
    best, lowest = OneColumnRule(None, base_rate, np.empty(0), policy), (np.inf, np.inf)
    for column in sample.features.get_columns():
        names: list[str] = []
        if column.dtype == pl.Float64:
            cut = _cheapest_cut(column.to_numpy(), sample, gain, policy.capacity)
            cell = cut_cells(column.to_numpy(), cut)
        else:
            cut, (cell, names) = None, level_codes(column)
        size, events = cell_sums(cell, y, weight, len(names) or 3)
        size, events = size + PRIOR_CASES, events + PRIOR_CASES * base_rate
        by_others = (events[cell] - y) / (size[cell] - 1)
        own_policy, flags = policy, prices.pays(by_others).astype(float)
        if policy.is_rationed:
            rows = _scored((events / size)[cell], sample)
            own_policy = policy.cut_on(rows, weight)
            # Leaving a case out would rank the non-events first within the cell that is only partly taken.
            room = np.asarray(own_policy.admitted(rows))
            flags *= np.where((room > 0) & (room < 1), room, own_policy.admitted(_scored(by_others, sample)))
            flags *= min(1.0, (policy.capacity or 1) / max(np.average(flags, weights=weight), 1e-300))
        cost, brier = untouched - weight @ (flags * gain), weight @ (y - by_others) ** 2
        # Where no column changes a decision, rounding must not pick among them.
        if (merit := (float(f"{cost:.10g}"), float(brier))) < lowest:
            lowest = merit
            best = OneColumnRule(column.name, base_rate, events / size, own_policy, cut, tuple(names))
    return replace(best, statement=_statement(best, sample))


def _statement(rule: OneColumnRule, sample: Sample) -> dict[str, Any]:
    """The cells that are flagged, the largest first. With costs by row: those of more than average risk."""
    if rule.column is None:
        return {"column": None}
    column, risk, weight = sample.features.get_column(rule.column), rule.risk(sample), sample.weight
    cell = level_codes(column)[0] if rule.cut is None else cut_cells(column.to_numpy(), rule.cut)
    flag = rule.policy.at(sample.amounts).pays(risk) * rule.admitted(sample)
    size, flagged = cell_sums(
        cell, (risk > rule.base_rate).astype(float) if rule.policy.columns else flag, weight
    )
    names = rule.levels or ("low", "high", MISSING_LEVEL)
    return {
        "column": rule.column,
        "cut": rule.cut,
        "flagged": [names[k] for k in np.argsort(-size, kind="stable") if flagged[k] > size[k] / 2],
        "flag_rate": float(np.average(flag, weights=weight)),
        "by_lot": bool(((flag > 0) & (flag < 1)).any()),
    }


def _cheapest_cut(values: Floats, sample: Sample, gain: Floats, capacity: float | None) -> float:
    """Of the cuts that save most, the one that best separates the outcomes. `gain` is a flag's saving."""
    present = ~np.isnan(values)
    weight = sample.weight[present]
    tally = Tally.of(values[present], sample.y[present], weight)
    if len(tally.values) < 2:
        return np.inf
    gains = replace(tally, total=sum_by(tally.position, weight * gain[present]))
    size, total = np.array(sides(gains)).transpose(1, 0, 2)
    rate, room = np.maximum(total / size, 0), (capacity or 1.0) * weight.sum()
    # The side that gains more for each case is served first.
    first = np.minimum(np.where(rate[0] >= rate[1], *size), room)
    saving = first * rate.max(axis=0) + (room - first) * rate.min(axis=0)
    slack = 1e-10 * (weight @ np.abs(gain[present]))
    best = np.argmax(np.where(saving >= saving.max() - slack, explained_by_cut(tally), -np.inf))
    return float(tally.values[best] / 2 + tally.values[best + 1] / 2)
