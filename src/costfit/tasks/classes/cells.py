"""The classes within the cells of one column: for a baseline's risks, and for finding a leak."""

from typing import Self

import numpy as np
from msgspec import Struct

from costfit.columns.sample import Sample
from costfit.support.arrays import Floats, Ints
from costfit.support.limits import MAX_CLASSES
from costfit.support.numerics import weighted_quantile

PRIOR_CASES = 5.0  # a cell's risks are pulled toward the base rates, as if by this many average cases
BINS = 20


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


def cuts_of(values: Floats, weight: Floats, bins: int) -> Floats:
    """Between few distinct values, or at quantiles of many."""
    present = ~np.isnan(values)
    distinct = np.unique(values[present])
    if len(distinct) <= max(bins, MAX_CLASSES):
        return distinct[:-1] / 2 + distinct[1:] / 2
    return np.unique(weighted_quantile(values, weight * present, np.linspace(0, 1, bins + 1)[1:-1]))


def cells_of(values: Floats, cuts: Floats) -> Ints:
    return np.where(np.isnan(values), len(cuts) + 1, np.searchsorted(cuts, values))


class BaselineRisks(Struct, frozen=True):
    """Today's score as a benchmark: the share of each class among training rows with a like score."""

    cuts: Floats
    risks: Floats

    @classmethod
    def learn(cls, sample: Sample) -> Self | None:
        if sample.baseline is None:
            return None
        cuts = cuts_of(sample.baseline, sample.weight, BINS)
        counts = class_weights(
            cells_of(sample.baseline, cuts), sample, len(cuts) + 2
        ) + PRIOR_CASES * base_rates(sample)
        return cls(cuts, counts / counts.sum(axis=1, keepdims=True))

    def __call__(self, sample: Sample) -> Floats:
        assert sample.baseline is not None
        return self.risks[cells_of(sample.baseline, self.cuts)]
