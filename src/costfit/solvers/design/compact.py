"""A sparse block with as few stored cells as a shift of each column allows."""

from dataclasses import dataclass
from typing import Self

import numpy as np
import scipy.sparse as sp

from costfit.support.arrays import Floats, Ints


@dataclass(frozen=True)
class CompactSparse:
    """The rows of X − shift, compressed, with unsigned indices so that kernels need not check their sign.

    A column that is mostly filled is shifted by one of its own values. An indicator that is mostly 1
    then stores only its zeros, and a column near 1.7e9 keeps its digits in products.
    """

    row_starts: Ints
    columns: Ints
    values: Floats
    shift: Floats

    @classmethod
    def of(cls, matrix: sp.csr_array, v: Floats) -> Self:
        """Compact a matrix whose rows weigh v. It is left unchanged."""
        if not matrix.has_canonical_format:
            matrix = matrix.copy()
            matrix.sum_duplicates()
        filled = np.bincount(matrix.indices, np.repeat(v, np.diff(matrix.indptr)), matrix.shape[1])
        full = np.flatnonzero(filled > v.sum() / 2)
        shift = np.zeros(matrix.shape[1])
        if len(full):
            shift[full] = _typical_values(matrix, v)[full]
            matrix = matrix - _same_in_every_row(shift, len(v))
        values = np.require(matrix.data, np.float64, ["C", "A"])
        return cls(matrix.indptr.astype(np.uint64), matrix.indices.astype(np.uint32), values, shift)

    @property
    def arrays(self) -> tuple[Ints, Ints, Floats]:
        """What kernels take."""
        return self.row_starts, self.columns, self.values

    def slice(self, rows: slice) -> sp.csr_array:
        """Some neighbouring rows, still shifted."""
        starts = self.row_starts[rows.start : rows.stop + 1].astype(np.int64)
        cells = slice(starts[0], starts[-1])
        arrays = self.values[cells], self.columns[cells], starts - starts[0]
        return sp.csr_array(arrays, shape=(len(starts) - 1, len(self.shift)))


def _typical_values(matrix: sp.csr_array, v: Floats) -> Floats:
    """For each column, its middle value among a few rows that are evenly spaced by weight."""
    reached = np.cumsum(v)
    rows = np.searchsorted(reached, reached[-1] * np.linspace(0.02, 0.98, 31))
    return np.median(matrix[rows].toarray(), axis=0)


def _same_in_every_row(row: Floats, count: int) -> sp.csr_array:
    columns = np.flatnonzero(row).astype(np.int32)
    starts = np.arange(count + 1) * len(columns)
    starts = starts.astype(sp.get_index_dtype(maxval=starts[-1]))
    return sp.csr_array((np.tile(row[columns], count), np.tile(columns, count), starts), (count, len(row)))
