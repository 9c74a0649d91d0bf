"""The classes within the cells of one column: for a baseline's risks, and for finding a leak."""

from dataclasses import dataclass
from functools import partial
from typing import Self

import numpy as np
import polars as pl

from costfit.assess.diagnostics import LEAK_ADVICE, MIN_CASES, leak_notices
from costfit.assess.tallies import level_codes
from costfit.columns.sample import Sample
from costfit.errors import Notice, Place
from costfit.support.arrays import Floats, Ints
from costfit.support.limits import MAX_CLASSES
from costfit.support.numerics import weighted_quantile
from costfit.support.wording import percent
from costfit.tables.cells import quote

PRIOR_CASES = 5.0  # a cell's risks are pulled toward the base rates, as if by this many average cases
BINS = 20
LEAK_SHARE = 0.97  # of the classes' variance; petal width explains 0.9 of the species of an iris


def class_weights(cell: Ints, sample: Sample, cells: int = 0) -> Floats:
    """Cells × classes."""
    size = max(cells, int(cell.max()) + 1) * sample.classes
    return (
        np.bincount(cell * sample.classes + sample.y.astype(int), sample.weight, size)
        .reshape(-1, sample.classes)
        .astype(float)
    )


def base_rates(sample: Sample) -> Floats:
    """With half a case of each class, so that none has a risk of 0."""
    counts = class_weights(np.zeros(len(sample), int), sample)[0] + 0.5
    return counts / counts.sum()


def _cuts(values: Floats, weight: Floats, bins: int) -> Floats:
    """Between few distinct values, or at quantiles of many."""
    present = ~np.isnan(values)
    distinct = np.unique(values[present])
    if len(distinct) <= max(bins, MAX_CLASSES):
        return distinct[:-1] / 2 + distinct[1:] / 2
    return np.unique(weighted_quantile(values, weight * present, np.linspace(0, 1, bins + 1)[1:-1]))


def _cells(values: Floats, cuts: Floats) -> Ints:
    return np.where(np.isnan(values), len(cuts) + 1, np.searchsorted(cuts, values))


@dataclass(frozen=True)
class BaselineRisks:
    """Today's score as a rival: the share of each class among training rows with a like score."""

    cuts: Floats
    risks: Floats

    @classmethod
    def learn(cls, sample: Sample) -> Self | None:
        if sample.baseline is None:
            return None
        cuts = _cuts(sample.baseline, sample.weight, BINS)
        counts = class_weights(
            _cells(sample.baseline, cuts), sample, len(cuts) + 2
        ) + PRIOR_CASES * base_rates(sample)
        return cls(cuts, counts / counts.sum(axis=1, keepdims=True))

    def __call__(self, sample: Sample) -> Floats:
        assert sample.baseline is not None
        return self.risks[_cells(sample.baseline, self.cuts)]


def class_leaks(sample: Sample) -> list[Notice]:
    return leak_notices(sample, partial(_class_leak, sample=sample))[0]


def _class_leak(column: pl.Series, sample: Sample) -> list[Notice]:
    if column.dtype == pl.Float64:
        cell = _cells(column.to_numpy(), _cuts(column.to_numpy(), sample.weight, min(len(sample) // 5, 200)))
    else:
        cell = level_codes(column)[0]
    counts, cases = class_weights(cell, sample), np.maximum(sample.cases, 1).sum()
    counts = counts[counts.any(axis=1)]
    if len(counts) > cases / 2 or cases < MIN_CASES * sample.classes:
        return []
    within, overall = (
        part.sum() - ((part**2).sum(axis=1) / part.sum(axis=1)).sum()
        for part in (counts, counts.sum(axis=0)[None])
    )
    if (share := 1 - within / overall * (cases - 1) / (cases - len(counts))) < LEAK_SHARE:
        return []
    message = (
        f"Column {quote(column.name)} alone all but gives the class: it explains {percent(round(share, 3))} "
        "of it."
    )
    return [Notice("leak", message, LEAK_ADVICE, (Place(column.name),))]
