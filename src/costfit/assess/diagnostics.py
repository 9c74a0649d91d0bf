"""What the training table shows before any model is fitted: leaks, pure levels, twins, too few events."""

import hashlib
import math
from collections import defaultdict

import numpy as np
import polars as pl

from costfit.assess.leaks import leak_notices, pure_level_notices
from costfit.assess.tallies import level_codes
from costfit.assess.wording import count, listed
from costfit.data.cells import quote
from costfit.data.sample import Sample
from costfit.errors import Notice

MAX_TWIN_NOTICES = 5
CASES_A_PARAMETER = 10


def diagnose(sample: Sample, task: str, grouped: bool = True, cases: float | None = None) -> list[Notice]:
    """Warnings about the table. With `grouped`, the rows of a group count as one piece of evidence.

    `cases` is the whole table's weight, where `sample` is only a part of it.
    """
    if not len(sample) or np.ptp(sample.y) == 0:
        return []
    cases = cases or float(sample.weight.sum())
    outcome = task == "classification"
    leaks, leaking = leak_notices(sample, outcome)
    if not outcome:
        return [*leaks, *_few_rows(sample, cases), *_twins(sample.features)]
    levels = pure_level_notices(sample, sample.group if grouped else None, skip=leaking)
    return [*leaks, *levels, *_few_events(sample, cases), *_twins(sample.features)]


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


def _parameters(features: pl.DataFrame) -> int:
    return sum(
        min(column.n_unique() - 1, 1 + column.has_nulls())
        if column.dtype == pl.Float64
        else column.n_unique() - 1
        for column in features.get_columns()
    )


def _few_events(sample: Sample, cases: float) -> list[Notice]:
    events = cases * float(np.average(sample.y, weights=sample.weight))
    parameters = _parameters(sample.features)
    needed = math.ceil(riley_cases(parameters, float(np.clip(events / cases, 1e-12, 1 - 1e-12))))
    if cases >= needed:
        return []
    return [
        Notice(
            "few_events",
            f"There are {count(events)} events in {count(cases)} cases, for {parameters:,} "
            f"parameter{'s' * (parameters != 1)}. Riley's criteria ask for about {needed:,} cases.",
            "A penalty limits the harm, but single risks and effects may be unstable. Add rows, or drop "
            "columns and merge rare levels without looking at the outcome.",
        )
    ]


def _few_rows(sample: Sample, cases: float) -> list[Notice]:
    parameters = _parameters(sample.features)
    if cases >= CASES_A_PARAMETER * parameters:
        return []
    message = (
        f"There are {count(cases)} cases for {parameters:,} parameters: under {CASES_A_PARAMETER} for each."
    )
    return [Notice("few_rows", message, "Effects may be unstable. Add rows, or use fewer columns.")]


def _twins(features: pl.DataFrame) -> list[Notice]:
    alike = defaultdict(list)
    for column in features.get_columns():
        if (key := _fingerprint(column)) is not None:
            alike[key].append(quote(column.name))
    sets = [names for names in alike.values() if len(names) > 1]
    messages = [f"Columns {listed(names)} hold the same information." for names in sets[:MAX_TWIN_NOTICES]]
    if len(sets) > MAX_TWIN_NOTICES:
        messages[-1] += f" So do {len(sets) - MAX_TWIN_NOTICES:,} more sets of columns."
    advice = "They share one effect, so neither coefficient means much alone. Keep one, and --drop the rest."
    return [Notice("twin_columns", message, advice) for message in messages]


def _fingerprint(column: pl.Series) -> bytes | None:
    """The same for columns that differ only in units, direction or the names of levels; None if constant."""
    if column.dtype == pl.Float64:
        values = column.to_numpy()
    else:
        _, first_row, level = np.unique(level_codes(column)[0], return_index=True, return_inverse=True)
        values = np.argsort(np.argsort(first_row))[level].astype(float)
    present = values[~np.isnan(values)]
    if not len(present) or present.min() == present.max():
        return None
    unit = (values - present.min()) / np.ptp(present)
    # A prime number of steps, so that round values do not sit where rounding could go either way.
    grids = (
        np.nan_to_num(np.floor(side * 999_983 + 0.37), nan=-1).astype(np.int32) for side in (unit, 1 - unit)
    )
    return min(hashlib.sha256(grid.tobytes()).digest() for grid in grids)
