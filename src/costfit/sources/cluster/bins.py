"""Out-of-fold scores as fine bins, whose number does not grow with the rows."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Self

import numpy as np
import polars as pl

from costfit.columns.sample import Sample
from costfit.learners.protocol import OutOfFold
from costfit.learners.scorer import Scorer
from costfit.support.arrays import Floats, Ints

BINS_A_UNIT = 128
"""Of log odds, for an outcome."""
ERROR_BINS_A_UNIT = 32
"""Of the logarithm of the error's size, for a quantity. No calibrator reads these, so fewer serve."""

_SUREST = 50.0  # no risk is told apart beyond these log odds


@dataclass(frozen=True)
class BinSums:
    """For each fold, side and bin: Σ weight and Σ weight · value.

    For an outcome the value is the score and the side is the class. For a quantity they are the error and
    its sign, since its losses depend on nothing else.
    """

    sums: pl.DataFrame

    @classmethod
    def of(cls, sample: Sample, fold: Ints, refits: Sequence[Scorer], is_outcome: bool) -> Self:
        score = np.empty(len(sample))
        for number, refit in enumerate(refits):
            rows = np.flatnonzero(fold == number)
            score[rows] = refit.score(sample.features[rows])
        value: Floats = score if is_outcome else sample.y - score
        side = sample.y if is_outcome else np.sign(value)
        place = value.clip(-_SUREST, _SUREST) if is_outcome else np.log(np.abs(value).clip(min=1e-300))
        columns = {
            "fold": fold.astype(np.int8),
            "side": side.astype(np.int8),
            "bin": np.floor(place * (BINS_A_UNIT if is_outcome else ERROR_BINS_A_UNIT)).astype(np.int32),
            "weight": sample.weight,
            "total": sample.weight * value,
        }
        return cls(_summed(pl.DataFrame(columns)))

    def __add__(self, other: Self) -> Self:
        return type(self)(_summed(pl.concat([self.sums, other.sums])))

    def as_rows(self, is_outcome: bool) -> OutOfFold:
        """A weighted row for each bin, at the mean of its values."""
        sums = self.sums.sort("fold", "side", "bin")
        fold, side, place, weight, total = (column.to_numpy(writable=True) for column in sums)
        if not is_outcome:
            return OutOfFold(np.zeros(len(sums)), total / weight, weight, fold.astype(np.int64))
        # Both classes share one score, or a calibrator could tell them apart within a bin.
        shared = np.unique(place, return_inverse=True)[1]
        score = (np.bincount(shared, total) / np.bincount(shared, weight))[shared]
        return OutOfFold(score, side.astype(np.float64), weight, fold.astype(np.int64))


def _summed(rows: pl.DataFrame) -> pl.DataFrame:
    return rows.group_by("fold", "side", "bin").sum()
