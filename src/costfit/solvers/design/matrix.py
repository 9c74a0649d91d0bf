"""A matrix kept as a dense block followed by a sparse one."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any, Self

import numpy as np
import scipy.sparse as sp

from costfit.support.arrays import Floats, Ints, Mask

CELLS_A_ROW = 16
"""What a row's loss costs, beside its cells."""


@dataclass(frozen=True)
class Design:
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
    def from_codes(cls, dense: Floats, codes: Ints, sizes: Sequence[int]) -> Self:
        """Numbers, then one indicator for each level of each column of `codes`. A code of −1 sets none."""
        known = codes >= 0
        starts = np.cumsum([0, *sizes], dtype=np.int32)
        columns = np.add(codes, starts[:-1], order="C")
        columns = columns.ravel() if known.all() else columns[known]
        # SciPy would widen the columns to the type of these.
        row_starts = np.append(0, np.cumsum(known.sum(axis=1))).astype(sp.get_index_dtype(maxval=codes.size))
        shape = (len(dense), int(starts[-1]))
        return cls(dense, sp.csr_array((np.ones(len(columns)), columns, row_starts), shape=shape))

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
