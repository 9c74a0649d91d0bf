"""A matrix kept as a dense block followed by a sparse one."""

from collections.abc import Sequence
from typing import Any, Self

import numpy as np
import scipy.sparse as sp
from msgspec import Struct

from costfit.support.arrays import Floats, Ints, Mask

CELLS_A_ROW = 16
"""What a row's loss costs, beside its cells."""


class Design(Struct, frozen=True):
    """Columns side by side: first those of `dense`, then those of `sparse`. Either block may be empty."""

    dense: Floats
    sparse: sp.csr_array

    @classmethod
    def from_matrix(cls, X: Any) -> Self:
        """Wrap a NumPy array or a SciPy sparse matrix."""
        if sp.issparse(X):
            return cls(np.empty((X.shape[0], 0)), sp.csr_array(X, dtype=np.float64))
        return cls(np.asarray(X, dtype=np.float64), sp.csr_array((len(X), 0)))

    @classmethod
    def from_codes(
        cls, dense: Floats, codes: Ints, sizes: Sequence[int], usual: Sequence[int] | None = None
    ) -> Self:
        """Numbers, then one indicator for each level of each column of `codes`. A code of −1 sets none.

        A column's `usual` level, unless −1, has its indicator less 1. Rows at that level then store nothing.
        """
        none: Ints = np.empty(0, np.int32)
        rows, columns, values = [none], [none], [np.empty(0, np.int8)]
        start, kind = 0, sp.get_index_dtype(maxval=len(dense))
        for own, size, level in zip(codes.T, sizes, usual or [-1] * len(sizes), strict=True):
            others = np.flatnonzero(own != level)
            own, others = own[others], others.astype(kind)
            parts = [(others, own, 1)]
            if level >= 0:  # in the order of the columns, so that nothing has to be sorted
                below, above = (own >= 0) & (own < level), own > level
                parts = [
                    (others[below], own[below], 1),
                    (others, np.full_like(own, level), -1),
                    (others[above], own[above], 1),
                ]
            for some, levels, value in parts:
                rows.append(some)
                columns.append(levels + start)
                values.append(np.full(len(some), value, np.int8))
            start += int(size)
        entries = np.concatenate(values), (np.concatenate(rows), np.concatenate(columns))
        del rows, columns, values
        sparse = sp.csr_array(entries, shape=(len(dense), start))
        del entries
        sparse.data = sparse.data.astype(np.float64)
        return cls(dense, sparse)

    @property
    def shape(self) -> tuple[int, int]:
        return len(self.dense), self.dense.shape[1] + self.sparse.shape[1]

    @property
    def cells(self) -> int:
        """Roughly how many numbers a pass over the rows reads."""
        return int(self.dense.size + self.sparse.nnz + CELLS_A_ROW * len(self.dense))

    def times(self, coef: Floats) -> Floats:
        """X·w, for one vector of coefficients or one in each column."""
        split = self.dense.shape[1]
        return self.dense @ coef[:split] + self.sparse @ coef[split:]

    def transpose_times(self, values: Floats) -> Floats:
        """Xᵀ·r, for one value a row or several."""
        return np.concatenate([self.dense.T @ values, self.sparse.T @ values])

    def without(self, columns: Mask) -> Self:
        """With zeros in these dense columns. Every solver gives a constant column a coefficient of 0."""
        assert not columns[self.dense.shape[1] :].any()
        if not columns.any():
            return self
        dense = self.dense.copy(order="F")
        dense[:, np.flatnonzero(columns)] = 0
        return type(self)(dense, self.sparse)

    def take(self, rows: Ints) -> Self:
        return type(self)(self.dense[rows], self.sparse[rows])
