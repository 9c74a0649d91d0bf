"""A scaled copy of the design, stored for methods that visit one row at a time."""

from functools import cached_property
from typing import TYPE_CHECKING, Self

import numpy as np
import scipy.sparse as sp
from msgspec import Struct

from costfit.solvers.design.matrix import Design
from costfit.solvers.design.sums import ColumnScaler
from costfit.support.arrays import Floats, Ints, Mask

if TYPE_CHECKING:
    from costfit.solvers.kernels.rowwise import RowMajor

# A column with this share of non-zero entries is stored densely, however it was given.
DENSE_SHARE = 0.25


class ScaledDesign(Struct, frozen=True, dict=True):
    """Z is a column of ones, the well-filled columns as (x − centre) / scale, and the rest as x / scale."""

    Z: Design
    order: Ints
    """The design's column behind each column of Z but the first."""
    scaler: ColumnScaler
    """What was taken from each of the design's columns, and what it was then divided by."""

    @classmethod
    def of(cls, X: Design, rows: Mask, columns: Mask, scaler: ColumnScaler) -> Self:
        """Copy these rows and columns."""
        X = X if rows.all() else X.take(np.flatnonzero(rows))
        (count, width), stored = X.dense.shape, X.sparse.shape[1]
        filled = np.r_[np.count_nonzero(X.dense, axis=0), np.bincount(X.sparse.indices, minlength=stored)]
        is_full = filled >= DENSE_SHARE * count
        full, thin = np.flatnonzero(columns & is_full), np.flatnonzero(columns & ~is_full)

        dense, split = np.ones((count, 1 + len(full))), 1 + np.searchsorted(full, width)
        dense[:, 1:split] = X.dense if split == 1 + width else X.dense[:, full[full < width]]
        dense[:, split:] = X.sparse[:, full[full >= width] - width].toarray()
        dense -= np.r_[0, scaler.centre[full]]
        dense /= np.r_[1, scaler.scale[full]]

        blocks = [sp.csr_array(X.dense[:, thin[thin < width]]), X.sparse[:, thin[thin >= width] - width]]
        sparse = sp.hstack(blocks, format="csr")
        sparse.sum_duplicates()
        sparse.data /= scaler.scale[thin][sparse.indices]
        return cls(
            Design(dense, sparse), np.r_[full, thin], ColumnScaler(scaler.centre * is_full, scaler.scale)
        )

    @cached_property
    def rows(self) -> "RowMajor":
        """Z as kernels take it."""
        from costfit.solvers.kernels.rowwise import RowMajor

        dense, sparse = self.Z.dense, self.Z.sparse
        columns = (sparse.indices + dense.shape[1]).astype(np.uint32)
        return RowMajor(dense, sparse.indptr.astype(np.uint64), columns, sparse.data)

    def arrange(self, values: Floats, first: float = 0.0) -> Floats:
        """A value for each of the design's columns as one for each of Z's."""
        return np.concatenate([[first], values[self.order]])

    def original(self, coef: Floats) -> tuple[float, Floats]:
        """Z's coefficients as the design's intercept and coefficients; 0 for a column that was not copied."""
        placed = np.zeros(len(self.scaler.scale))
        placed[self.order] = coef[1:]
        intercept, slopes = self.scaler.original(coef[0], placed)
        return float(intercept), slopes
