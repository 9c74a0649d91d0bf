"""What an outcome's training rows show: columns that say too much, and whether the cases suffice."""

import math
from collections import defaultdict
from collections.abc import Collection
from functools import partial

import numpy as np
import polars as pl
from msgspec.structs import replace

from costfit.assess.diagnostics import LEAK_ADVICE, MAX_NOTICES, MIN_CASES, leak_notices
from costfit.assess.sample_size import Requirement
from costfit.assess.tallies import (
    Tally,
    cell_sums,
    cut_cells,
    explained_by_cut,
    explained_share,
    level_codes,
    midranks,
)
from costfit.columns.blocks import block_ranks, screened
from costfit.columns.encoding import MISSING_LEVEL
from costfit.columns.sample import Census, Sample
from costfit.errors import Notice, Place
from costfit.support.arrays import Floats, Ints, Mask
from costfit.support.numerics import groups_by
from costfit.support.wording import clipped, count, fixed, listed, percent, short
from costfit.tables.cells import quote
from costfit.tasks.task import Diagnostics

# What one column alone must reach to look like a copy of the outcome. Honest predictors seldom come near.
LEAK_AUC = 0.98
LEAK_SHARE = 0.7
# The chance that any level of the whole table is named for being pure by luck.
FALSE_ALARM_RATE = 0.02


class OutcomeDiagnostics(Diagnostics):
    def leaks(self, sample: Sample, grouped: bool) -> list[Notice]:
        return cost_leaks(sample) + outcome_leaks(sample, grouped)

    def sample_size(self, census: Census, parameters: int, size: str) -> Requirement:
        needed = math.ceil(
            riley_cases(parameters, float(np.clip(census.events / census.cases, 1e-12, 1 - 1e-12)))
        )
        return needed, Notice(
            "few_events",
            f"There are {count(census.events)} events in {size}. Riley's criteria ask for about {needed:,} "
            f"{'independent ' * census.grouped}cases.",
            "A penalty limits the harm, but single risks and effects may be unstable. Add rows, or drop "
            "columns and merge rare levels without looking at the outcome.",
        )


def outcome_leaks(sample: Sample, grouped: bool) -> list[Notice]:
    """With `grouped`, the rows of a group count as one piece of evidence."""
    suspects = replace(sample, features=screened(sample.features, partial(_rank_poorly, sample=sample)))
    notices, leaking = leak_notices(suspects, partial(_outcome_leak, sample=sample))
    return notices + _pure_level_notices(sample, sample.group if grouped else None, skip=leaking)


def cost_leaks(sample: Sample) -> list[Notice]:
    """A cost that is filled in only once the event has happened would pick the rows to flag by itself."""
    advice = "Give what each row would cost if the event happened, as it is known beforehand."
    return [
        Notice("leak", f"The costs in column {quote(name)} all but give the outcome.", advice, (Place(name),))
        for name, costs in sample.decision_inputs.items()
        if _outcome_leak(pl.Series(name, costs), sample)
    ]


def _rank_poorly(block: Floats, sample: Sample) -> Mask:
    """Which columns cannot leak: no cut explains a greater share of the outcome than the column's AUC."""
    events, ranks = sample.weight * sample.y, block_ranks(block, sample.weight)[1]
    others = sample.weight - events
    return np.abs(ranks @ (events / events.sum() - others / others.sum())) + 0.5 < LEAK_SHARE


def _outcome_leak(column: pl.Series, sample: Sample) -> list[Notice]:
    y, weight, cases = sample.y, sample.weight, np.maximum(sample.cases, 1)
    cell, auc = (
        _best_cut(column.to_numpy(), y, weight)
        if column.dtype == pl.Float64
        else (level_codes(column)[0], 0.5)
    )
    share = explained_share(cell, sample)
    size, events = cell_sums(cell, y, weight)
    notices = []
    rarer = min(cases @ y, cases @ (1 - y))
    if rarer >= MIN_CASES and (share >= LEAK_SHARE or auc >= LEAK_AUC):
        evidence = f"its AUC is {fixed(auc)}" if auc >= LEAK_AUC else f"it explains {percent(share)} of it"
        message = f"Column {quote(column.name)} alone all but gives the outcome: {evidence}."
        notices.append(Notice("leak", message, LEAK_ADVICE, (Place(column.name),)))
    if np.all((events == 0) | (events == size)) and (column.dtype == pl.Float64 or share > 0.5):
        message = f"Column {quote(column.name)} splits the two outcomes perfectly."
        advice = "The data set no upper limit on its effect, so read nothing into the coefficient's size."
        notices.append(Notice("separation", message, advice, (Place(column.name),)))
    return notices


def _best_cut(values: Floats, y: Floats, weight: Floats) -> tuple[Ints, float]:
    """The cells of the cut that best separates the outcomes, and the column's AUC in its better direction."""
    present = ~np.isnan(values)
    tally = Tally.of(values[present], y[present], weight[present])
    if len(tally.values) < 2:
        return cut_cells(values, np.inf), 0.5
    cell = cut_cells(values, tally.values[np.argmax(explained_by_cut(tally))])
    others = tally.weight - tally.total
    # A ranking among a few filled cells says little about the column as a whole.
    if tally.total.sum() <= weight @ y / 2 or others.sum() <= weight @ (1 - y) / 2:
        return cell, 0.5
    auc = float(np.average(midranks(others), weights=tally.total))
    return cell, max(auc, 1 - auc)


def _pure_level_notices(sample: Sample, group: Ints | None, skip: Collection[str]) -> list[Notice]:
    """Warnings of levels where the outcome never, or always, occurs, beyond what luck gives among so many."""
    rate = float(np.clip(np.average(sample.y, weights=sample.cases), 1e-12, 1 - 1e-12))
    candidates, tested = [], 0
    for column in sample.features.get_columns():
        codes, phrases = _levels(column)
        size, events = cell_sums(codes, sample.y, sample.cases, len(phrases))
        tested += int(np.count_nonzero(size))
        pure = (size > 0) & ((events == 0) | (events == size))
        if column.name in skip or not pure.any():
            continue
        cases = size if group is None else groups_by(codes[pure[codes]], group[pure[codes]], len(pure))
        for code in np.flatnonzero(pure):
            surprise = -cases[code] * math.log(rate if events[code] else 1 - rate)
            candidates.append((surprise, column.name, bool(events[code]), phrases[code], size[code]))
    found = defaultdict(list)
    for surprise, name, always, phrase, cases_there in sorted(candidates, reverse=True):
        if surprise > math.log(tested / FALSE_ALARM_RATE):
            found[name, always].append(Place(name, phrase, float(cases_there)))
    return [_pure_level(always, places, rate) for (_, always), places in found.items()][:MAX_NOTICES]


def _pure_level(always: bool, places: list[Place], rate: float) -> Notice:
    where = [
        f"{clipped(each.column)} = {clipped(each.value or '')} ({count(each.cases)} cases)" for each in places
    ]
    return Notice(
        "separation" if always else "outcome_never_occurs",
        f"The outcome {'always' if always else 'never'} occurs where {listed(where)}, "
        f"against {percent(rate)} of all cases.",
        "If the outcome is already settled for such cases, they flatter every figure: remove those rows, "
        "or --drop the column if it is only known afterwards.",
        tuple(places),
    )


def _levels(column: pl.Series) -> tuple[Ints, list[str]]:
    """A category's levels. A number has three: its lowest value, anything higher, and missing."""
    if column.dtype != pl.Float64:
        return level_codes(column)
    values = column.to_numpy()
    lowest = float(np.min(values, where=~np.isnan(values), initial=np.inf))
    shown = short(lowest, 10)
    return cut_cells(values, lowest), [shown, f"above {shown}", MISSING_LEVEL]


def riley_cases(parameters: int, rate: float) -> float:
    """The cases needed to develop a risk model, by the three criteria of Riley and others (2019, 2020).

    Predictor effects shrink by at most 10%; the apparent Nagelkerke R² is at most 0.05 too high; the
    overall risk is known within 0.05. As they advise where nothing is known, R² is 15% of its maximum.
    """
    most = 1 - (rate**rate * (1 - rate) ** (1 - rate)) ** 2
    r2 = 0.15 * most
    shrinkages = (0.9, r2 / (r2 + 0.05 * most))
    for_shrinkage = max(parameters / ((s - 1) * math.log1p(-r2 / s)) for s in shrinkages)
    return max(for_shrinkage, (1.96 / 0.05) ** 2 * rate * (1 - rate))
