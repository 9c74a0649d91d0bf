"""Rows laid out for kernels, and their division into ranges for threads and for the cache."""

from collections.abc import Iterator
from itertools import pairwise
from typing import Any, Self

import numpy as np
import scipy.sparse as sp
from msgspec import Struct

from costfit.solvers.design.matrix import CELLS_A_ROW, Design
from costfit.solvers.design.sums import ColumnScaler
from costfit.solvers.kernels.products import sort_by_fold
from costfit.solvers.kernels.table import as_table, read_only
from costfit.support.arrays import Floats, Ints

CHUNK_CELLS = 400_000
"""As many cells as stay in the cache while they are read several times."""

_SORTED_CELLS = 150_000  # sorted into folds at a time; a copy of them stays in the second-level cache
_STRIPE_CELLS = 100_000  # less is not worth waking a thread for
_MAX_STRIPES = 16  # enough to keep several threads busy; each more is another partial sum to store and add
_MAX_CALL_CELLS = 20_000_000  # keeps each kernel call short, for Ctrl-C
_TYPICAL_ROWS = 101  # odd, so that their median is one of them
_MOSTLY = 0.75  # of those rows; shifting a column that is about half filled would save nothing


class CompactSparse(Struct, frozen=True):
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
        shift = _typical_values(matrix, v)
        if shift.any():
            blocks = cut(slice(0, len(v)), min(matrix.nnz // CHUNK_CELLS + 1, len(v)))  # to save memory
            less = [matrix[rows] - _same_in_every_row(shift, rows.stop - rows.start) for rows in blocks]
            matrix = sp.vstack(less, format="csr")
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
    some = matrix[np.searchsorted(reached, reached[-1] * np.linspace(0.01, 0.99, _TYPICAL_ROWS))]
    full = np.flatnonzero(np.bincount(some.indices, minlength=some.shape[1]) > _MOSTLY * _TYPICAL_ROWS)
    typical = np.zeros(some.shape[1])
    typical[full] = np.median(some[:, full].toarray(), axis=0)
    return typical


def _same_in_every_row(row: Floats, count: int) -> sp.csr_array:
    columns = np.flatnonzero(row).astype(np.int32)
    starts = np.arange(count + 1) * len(columns)
    starts = starts.astype(sp.get_index_dtype(maxval=starts[-1]))
    return sp.csr_array((np.tile(row[columns], count), np.tile(columns, count), starts), (count, len(row)))


class StoredRows:
    """A design with each row's target, weight, fold and offset. The dense block is shared, not copied."""

    def __init__(
        self, X: Design, y: Floats, v: Floats, fold: Ints, fold_count: int, offset: Floats | None = None
    ) -> None:
        sparse = CompactSparse.of(X.sparse, v)
        self.table = as_table(
            X.dense, sparse.arrays, y, v, fold, np.zeros(len(y)) if offset is None else offset
        )
        self.shift, self.fold_count = sparse.shift, fold_count
        self.cells = X.dense.size + len(sparse.values) + CELLS_A_ROW * len(y)

    def __setstate__(self, state: dict[str, Any]) -> None:
        vars(self).update(state, table=read_only(state["table"]))

    @property
    def y(self) -> Floats:
        return self.table.y

    @property
    def v(self) -> Floats:
        return self.table.v

    @property
    def fold(self) -> Ints:
        return self.table.fold

    @property
    def offset(self) -> Floats:
        return self.table.offset

    @property
    def dense(self) -> Floats:
        table = self.table
        return table.dense.reshape((len(table.y), table.width), order="F" if table.row_step == 1 else "C")

    @property
    def sparse(self) -> CompactSparse:
        return CompactSparse(self.table.row_starts, self.table.columns, self.table.values, self.shift)

    def origins(self, scaler: ColumnScaler) -> tuple[Floats, Floats]:
        """The centres that kernels subtract from dense columns, and the sparse ones' remaining offsets."""
        split = self.table.width
        return np.array(scaler.centre[:split]), scaler.centre[split:] - self.shift

    def stripes(self, answer_size: int) -> list[slice]:
        """Ranges of rows for threads to share; fewer where each must build a large answer.

        They depend on the table alone and are added in order, so the number of threads changes no digit.
        """
        count = min(self.cells // _STRIPE_CELLS, _MAX_STRIPES, max(self.cells // (16 * answer_size), 2))
        return cut(slice(0, len(self.y)), max(count - count % 2, 1, self.cells // _MAX_CALL_CELLS))

    def by_fold(self, stripe: slice, least: int) -> Iterator[tuple[Ints, Ints]]:
        """The stripe's rows that carry weight, in chunks with about `least` or more of each fold.

        A chunk is (rows, ends), and fold k has rows[ends[k] : ends[k + 1]].
        """
        length = max(_SORTED_CELLS // (self.table.width + CELLS_A_ROW), least * self.fold_count)
        for chunk in cut(stripe, (stripe.stop - stripe.start) // length + 1):
            order, ends = sort_by_fold(self.table, chunk.start, chunk.stop, self.fold_count)
            yield order[: ends[-1]], ends


def cut(whole: slice, count: int) -> list[slice]:
    """`count` nearly equal parts of a range."""
    ends = [whole.start + (whole.stop - whole.start) * index // count for index in range(count + 1)]
    return [slice(start, stop) for start, stop in pairwise(ends)]
