"""Columns that are nearly a copy of a quantity."""

from functools import partial

import numpy as np
import polars as pl

from costfit.assess.cells import explained_share
from costfit.assess.diagnostics import LEAK_ADVICE, MIN_CASES, leak_notices
from costfit.assess.tallies import Tally, level_codes, midranks
from costfit.columns.sample import Sample
from costfit.errors import Notice, Place
from costfit.support.arrays import Floats
from costfit.support.wording import percent
from costfit.tables.cells import quote

# Of the target's variance. A good honest predictor, such as last week's value, can reach 0.95.
LEAK_SHARE = 0.98


def quantity_leaks(sample: Sample) -> list[Notice]:
    y_rank = _ranks(sample.y, sample.weight)
    return leak_notices(sample, partial(_quantity_leak, sample=sample, y_rank=y_rank))[0]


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
    if share < LEAK_SHARE:
        return []
    explained = percent(round(share, 4))
    message = (
        f"Column {quote(column.name)} is nearly a copy of the target: alone it explains {explained} of it."
    )
    return [Notice("leak", message, LEAK_ADVICE, (Place(column.name),))]


def _ranks(values: Floats, weight: Floats) -> Floats:
    tally = Tally.of(values, values, weight)
    return midranks(tally.weight)[tally.position]


def _squared_correlation(a: Floats, b: Floats, weight: Floats) -> float:
    if np.ptp(a) == 0 or np.ptp(b) == 0:
        return 0.0
    a, b = ((values - np.average(values, weights=weight)) / np.ptp(values) for values in (a, b))
    return float((weight @ (a * b)) ** 2 / (weight @ a**2) / (weight @ b**2))
