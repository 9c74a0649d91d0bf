"""The working rows and columns of an interior-point search, and its Newton equations."""

from collections.abc import Callable
from dataclasses import dataclass
from functools import cached_property
from typing import Any, Self

import numpy as np
import scipy.sparse as sp
from scipy.linalg import lapack

from costfit.arrays import Floats, Ints
from costfit.design import Design

# Up to this many columns, dense products beat sparse ones.
NARROW = 128
# A Cholesky pivot this far below its diagonal has lost most of its digits.
WEAK_PIVOT = 1e-12

Solve = Callable[[Floats, Floats], tuple[Floats, Floats]]


@dataclass(frozen=True)
class Block:
    """The matrix A: `matrix`, then one row of the identity for each `kinked` column."""

    matrix: Any
    kinked: Ints
    free: Ints
    basis: Floats
    """Turns the `free` columns into orthogonal ones, so that near twins keep their digits."""

    @classmethod
    def of(cls, Z: Design, rows: Ints, columns: Ints, l1: Floats, l2: Floats) -> Self:
        split = np.searchsorted(columns, width := Z.dense.shape[1])
        matrix: Any = Z.dense[rows][:, columns[:split]]
        if split < len(columns):
            thin = Z.sparse[rows][:, columns[split:] - width]
            narrow = len(columns) <= max(NARROW, 2 * split)
            matrix = np.hstack([matrix, thin.toarray()]) if narrow else sp.hstack([matrix, thin], format="csr")
        free = np.flatnonzero((l1 == 0) & (l2 == 0))
        if sp.issparse(matrix) or not 1 < len(free) <= max(len(rows), NARROW):
            return cls(matrix, np.flatnonzero(l1), free[:0], np.empty((0, 0)))
        _, sizes, directions = np.linalg.svd(np.linalg.qr(matrix[:, free], mode="r"), full_matrices=False)
        real = sizes > 1e-13 * sizes[0]
        basis = np.zeros((len(free), len(free)))
        basis[:, : real.sum()] = directions[real].T * (np.sqrt(len(rows)) / sizes[real])
        matrix[:, free] = matrix[:, free] @ basis
        return cls(matrix, np.flatnonzero(l1), free, basis)

    def rotate(self, force: Floats) -> Floats:
        """A force on the original columns, as one on `matrix`'s."""
        force = force.copy()
        force[self.free] = force[self.free] @ self.basis
        return force

    def unrotate(self, move: Floats) -> Floats:
        """A move of `matrix`'s coefficients, as one of the original columns'."""
        move = move.copy()
        move[self.free] = self.basis @ move[self.free]
        return move

    @cached_property
    def _transposed(self) -> Any:
        return self.matrix.T

    def times(self, move: Floats) -> Floats:
        return np.concatenate([self.matrix @ move, move[self.kinked]])

    def transpose_times(self, values: Floats) -> Floats:
        rows = self.matrix.shape[0]
        total = self._transposed @ values[:rows]
        total[self.kinked] += values[rows:]
        return total

    def factor(self, weights: Floats, l2: Floats) -> Solve:
        """A solver for (d, a) in A·d + a / weights = shortfall and l2·d − Aᵀ·a = imbalance."""
        rows, columns = self.matrix.shape
        diagonal = l2.copy()
        diagonal[self.kinked] += weights[rows:]
        if columns > max(2 * rows, NARROW):
            return self._factor_by_rows(weights, diagonal)
        root = _cholesky_root(self.matrix, weights[:rows], diagonal)

        def solve(shortfall: Floats, imbalance: Floats) -> tuple[Floats, Floats]:
            move = lapack.dpotrs(root, imbalance + self.transpose_times(weights * shortfall))[0]
            return move, weights * (shortfall - self.times(move))

        return solve

    def _factor_by_rows(self, weights: Floats, diagonal: Floats) -> Solve:
        """With far more columns than rows, eliminate the columns. A slight damping stands in for no penalty."""
        rows = self.matrix.shape[0]
        give = 1 / np.maximum(diagonal, 1e-10 * weights[:rows].max())
        root = _cholesky_root(self._transposed, give, 1 / weights[:rows])

        def solve(shortfall: Floats, imbalance: Floats) -> tuple[Floats, Floats]:
            force = imbalance.copy()
            force[self.kinked] += weights[rows:] * shortfall[rows:]
            dual = lapack.dpotrs(root, shortfall[:rows] - self.matrix @ (give * force))[0]
            move = give * (force + self._transposed @ dual)
            return move, np.concatenate([dual, weights[rows:] * (shortfall[rows:] - move[self.kinked])])

        return solve


def _cholesky_root(matrix: Any, weights: Floats, diagonal: Floats) -> Floats:
    """An upper triangle R with RᵀR = matrixᵀ·weights·matrix + diagonal, damped only as far as rounding asks."""
    scaled = matrix * np.sqrt(weights)[:, None]
    gram = scaled.T @ scaled
    gram = gram.toarray() if sp.issparse(gram) else gram
    whole = gram.diagonal() + diagonal
    whole[whole == 0] = 1
    for damping in (1e-14, 1e-12, 1e-9, 1e-6):
        np.fill_diagonal(gram, whole * (1 + damping))
        root, failed = lapack.dpotrf(gram)
        if not sp.issparse(scaled) and (failed or (root.diagonal() ** 2 / whole).min() < WEAK_PIVOT):
            return np.linalg.qr(np.vstack([scaled, np.diag(np.sqrt(diagonal + 1e-20 * whole))]), mode="r")
        if not failed:
            break
    return root
