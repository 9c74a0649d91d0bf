"""Out-of-fold scores in a size that does not grow with the rows: fine bins, or else a sample."""

from collections.abc import Sequence
from typing import Self

import numpy as np
import polars as pl
from msgspec import Struct

from costfit.columns.response import Response
from costfit.columns.sample import Sample
from costfit.learners.protocol import Binning, OutOfFold
from costfit.learners.scorer import Scorer
from costfit.sources.cluster.folds import FoldAssignment, chance
from costfit.sources.cluster.reading import Typed
from costfit.sources.memory import score_out_of_fold
from costfit.support.arrays import Ints

_SALT = 2**40 + 1  # makes this draw independent of folds and other samples


class BinSums(Struct, frozen=True):
    """For each fold, side and bin of a `Binning`: Σ weight and Σ weight · value."""

    sums: pl.DataFrame

    @classmethod
    def of(cls, sample: Sample, fold: Ints, refits: Sequence[Scorer], binning: Binning) -> Self:
        side, place, value = binning.place(sample.y, score_out_of_fold(sample, fold, refits).score)
        columns = {
            "fold": fold.astype(np.int8),
            "side": side.astype(np.int8),
            "bin": place.astype(np.int32),
            "weight": sample.weight,
            "total": sample.weight * value,
        }
        return cls(_summed(pl.DataFrame(columns)))

    def __add__(self, other: Self) -> Self:
        return type(self)(_summed(pl.concat([self.sums, other.sums])))

    def as_rows(self, binning: Binning) -> OutOfFold:
        """A weighted row for each bin."""
        sums = self.sums.sort("fold", "side", "bin")
        fold, side, place, weight, total = (column.to_numpy(writable=True) for column in sums)
        score, y = binning.as_rows(side.astype(np.float64), place, total, weight)
        return OutOfFold(score, Response(y), weight, fold.astype(np.int64))


def _summed(rows: pl.DataFrame) -> pl.DataFrame:
    return rows.group_by("fold", "side", "bin").sum()


def sample_out_of_fold(
    assignment: FoldAssignment, refits: Sequence[Scorer], rate: float, typed: Typed
) -> list[OutOfFold]:
    """One block's share of out-of-fold scores, for a task that cannot sum them into bins."""
    drawn = typed.where(chance(typed.row, _SALT) < rate)
    return [score_out_of_fold(drawn.sample, assignment.folds(drawn.key), refits)]
