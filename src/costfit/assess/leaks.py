"""Columns and levels that say too much about the target."""

import math
from collections import defaultdict
from collections.abc import Collection

import numpy as np
import polars as pl

from costfit.assess.cells import cut_cells, explained_by_cut, explained_share
from costfit.assess.tallies import Tally, cell_sums, level_codes, midranks
from costfit.columns.sample import Sample
from costfit.errors import Notice
from costfit.support.arrays import Floats, Ints
from costfit.support.wording import clipped, count, fixed, listed, percent, short
from costfit.tables.cells import quote

# What one column alone must reach to look like a copy of the target.
LEAK_AUC = 0.98
LEAK_SHARE_OF_OUTCOME = 0.7
LEAK_SHARE_OF_QUANTITY = 0.98
# With fewer cases of the rarer outcome, or of a quantity, chance alone makes near-copies.
MIN_CASES = 8
# The chance that any level of the whole table is named for being pure by luck.
FALSE_ALARM_RATE = 0.02
MAX_NOTICES = 5

_LEAK_ADVICE = "If it is not known at the moment of prediction, leave it out with --drop."


def leak_notices(sample: Sample, outcome: bool) -> tuple[list[Notice], set[str]]:
    """Warnings of columns that all but give the target, and those columns' names."""
    found: dict[str, list[Notice]] = {}
    y_rank = sample.y if outcome else _ranks(sample.y, sample.weight)
    for column in sample.features.get_columns():
        notices = _outcome_leak(column, sample) if outcome else _quantity_leak(column, sample, y_rank)
        if notices:
            found[column.name] = notices
    shown, rest = list(found)[:MAX_NOTICES], [quote(name) for name in list(found)[MAX_NOTICES:]]
    notices = [notice for name in shown for notice in found[name]]
    if rest:
        notices.append(Notice("leak", f"The same holds for {listed(rest, 20)}.", _LEAK_ADVICE))
    return notices, set(found)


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
    if rarer >= MIN_CASES and (share >= LEAK_SHARE_OF_OUTCOME or auc >= LEAK_AUC):
        evidence = f"its AUC is {fixed(auc)}" if auc >= LEAK_AUC else f"it explains {percent(share)} of it"
        message = f"Column {quote(column.name)} alone all but gives the outcome: {evidence}."
        notices.append(Notice("leak", message, _LEAK_ADVICE))
    if np.all((events == 0) | (events == size)) and (column.dtype == pl.Float64 or share > 0.5):
        message = f"Column {quote(column.name)} splits the two outcomes perfectly."
        advice = "The data set no upper limit on its effect, so read nothing into the coefficient's size."
        notices.append(Notice("separation", message, advice))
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


def _quantity_leak(column: pl.Series, sample: Sample, y_rank: Floats) -> list[Notice]:
    if column.dtype == pl.Float64:
        rows = ~np.isnan(column.to_numpy())
        values, weight = column.to_numpy()[rows], sample.weight[rows]
        if np.maximum(sample.cases[rows], 1).sum() < MIN_CASES or weight.sum() < sample.weight.sum() / 4:
            return []
        # Ranks catch a copy on another scale, such as the target's logarithm.
        pairs = (values, sample.y[rows]), (_ranks(values, weight), y_rank[rows])
        share = max(_squared_correlation(a, b, weight) for a, b in pairs)
    else:
        share = explained_share(level_codes(column)[0], sample)
    if share < LEAK_SHARE_OF_QUANTITY:
        return []
    explained = percent(round(share, 4))
    message = (
        f"Column {quote(column.name)} is nearly a copy of the target: alone it explains {explained} of it."
    )
    return [Notice("leak", message, _LEAK_ADVICE)]


def _ranks(values: Floats, weight: Floats) -> Floats:
    tally = Tally.of(values, values, weight)
    return midranks(tally.weight)[tally.position]


def _squared_correlation(a: Floats, b: Floats, weight: Floats) -> float:
    if np.ptp(a) == 0 or np.ptp(b) == 0:
        return 0.0
    a, b = ((values - np.average(values, weights=weight)) / np.ptp(values) for values in (a, b))
    return float((weight @ (a * b)) ** 2 / (weight @ a**2) / (weight @ b**2))


def pure_level_notices(sample: Sample, group: Ints | None, skip: Collection[str]) -> list[Notice]:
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
        cases = size if group is None else _groups_in(codes, group, pure)
        for code in np.flatnonzero(pure):
            surprise = -cases[code] * math.log(rate if events[code] else 1 - rate)
            candidates.append((surprise, column.name, bool(events[code]), phrases[code], size[code]))
    found = defaultdict(list)
    for surprise, name, always, phrase, cases_there in sorted(candidates, reverse=True):
        if surprise > math.log(tested / FALSE_ALARM_RATE):
            found[name, always].append(f"{phrase} ({count(cases_there)} cases)")
    return [_pure_level(always, places, rate) for (_, always), places in found.items()][:MAX_NOTICES]


def _pure_level(always: bool, places: list[str], rate: float) -> Notice:
    return Notice(
        "separation" if always else "outcome_never_occurs",
        f"The outcome {'always' if always else 'never'} occurs where {listed(places)}, "
        f"against {percent(rate)} of all cases.",
        "If the outcome is already settled for such cases, they flatter every figure: remove those rows, "
        "or --drop the column if it is only known afterwards.",
    )


def _levels(column: pl.Series) -> tuple[Ints, list[str]]:
    """A category's levels. A number has three: its lowest value, anything higher, and missing."""
    name = clipped(column.name)
    if column.dtype != pl.Float64:
        codes, levels = level_codes(column)
        return codes, [f"{name} = {clipped(level)}" for level in levels]
    values = column.to_numpy()
    lowest = float(np.min(values, where=~np.isnan(values), initial=np.inf))
    shown = short(lowest, 10)
    return cut_cells(values, lowest), [f"{name} = {shown}", f"{name} is above {shown}", f"{name} is missing"]


def _groups_in(codes: Ints, group: Ints, wanted: np.ndarray) -> Ints:
    """How many groups have a row in each of the wanted levels."""
    rows = wanted[codes]
    pairs = np.unique(group[rows].astype(np.int64) * len(wanted) + codes[rows])
    return np.bincount(pairs % len(wanted), minlength=len(wanted))
