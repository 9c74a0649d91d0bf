"""The rival that a reviewer thinks of first: one cut on a number, or a list of one category's levels."""

from dataclasses import dataclass

import numpy as np
import polars as pl

from costfit.assess.cells import cut_cells, explained_by_cut, sides
from costfit.assess.tallies import Tally, cell_sums, level_codes
from costfit.columns.sample import Sample
from costfit.policies.flagging import Flagging
from costfit.support.arrays import Floats

# A cell's risk is pulled toward the base rate, as if by this many average cases.
PRIOR_CASES = 5.0


@dataclass(frozen=True)
class OneColumnRule:
    """A risk for each cell of one column. With no column, every risk is the base rate."""

    column: str | None
    base_rate: float
    risks: Floats
    cut: float | None = None
    """For a number, whose cells are: up to the cut, above it, missing."""
    levels: tuple[str, ...] = ()

    def risk(self, features: pl.DataFrame) -> Floats:
        """Each row's risk. An unseen level gets the base rate."""
        if self.column is None:
            return np.full(len(features), self.base_rate)
        if self.cut is not None:
            return self.risks[cut_cells(features.get_column(self.column).to_numpy(), self.cut)]
        codes, names = level_codes(features.get_column(self.column))
        known = dict(zip(self.levels, self.risks, strict=True))
        return np.array([known.get(name, self.base_rate) for name in names])[codes]


def best_rule(sample: Sample, policy: Flagging) -> OneColumnRule:
    """The rule that costs least when each case is judged by the other cases in its cell."""
    base_rate = float(np.average(sample.y, weights=sample.weight))
    best, lowest = OneColumnRule(None, base_rate, np.empty(0)), (np.inf, np.inf)
    for column in sample.features.get_columns():
        names: list[str] = []
        if column.dtype == pl.Float64:
            cut = _cheapest_cut(column.to_numpy(), sample, policy)
            size, events = cell_sums(cut_cells(column.to_numpy(), cut), sample.y, sample.weight, 3)
        else:
            cut, (codes, names) = None, level_codes(column)
            size, events = cell_sums(codes, sample.y, sample.weight, len(names))
        padded = size + PRIOR_CASES, events + PRIOR_CASES * base_rate
        event_risk, other_risk = (padded[1] - 1) / (padded[0] - 1), padded[1] / (padded[0] - 1)
        cost = policy.miss_cost * events @ ~policy.flag(event_risk)
        cost += policy.false_alarm_cost * (size - events) @ policy.flag(other_risk)
        brier = events @ (1 - event_risk) ** 2 + (size - events) @ other_risk**2
        # Where no column changes a decision, rounding must not pick among them.
        if (merit := (float(f"{cost:.10g}"), float(brier))) < lowest:
            lowest = merit
            best = OneColumnRule(column.name, base_rate, padded[1] / padded[0], cut, tuple(names))
    return best


def _cheapest_cut(values: Floats, sample: Sample, policy: Flagging) -> float:
    """Of the cuts that cost least, the one that best separates the outcomes."""
    present = ~np.isnan(values)
    tally = Tally.of(values[present], sample.y[present], sample.weight[present])
    if len(tally.values) < 2:
        return np.inf
    below, above = (
        np.minimum(policy.miss_cost * events, policy.false_alarm_cost * (size - events))
        for size, events in sides(tally)
    )
    cost = below + above
    best = np.argmax(np.where(cost <= cost.min() + 1e-10 * cost.max(), explained_by_cut(tally), -np.inf))
    return float(tally.values[best] / 2 + tally.values[best + 1] / 2)
