"""The working rows and columns of an interior-point search, and its Newton equations."""

from collections.abc import Callable
from functools import cached_property
from typing import Self

import numpy as np
import scipy.sparse as sp
from msgspec import Struct
from scipy.linalg import cho_solve, lapack, solve_triangular

from costfit.solvers.quantile.program import QuantileDesign, disjoint_columns
from costfit.support.arrays import Floats, Ints, Mask
from costfit.support.numerics import triangle_of

# Up to this many columns, dense products beat sparse ones.
NARROW = 96
# So they do up to this many multiplications, which take as long as setting up the sparse ones.
_FEW_PRODUCTS = 50_000_000
# A Cholesky pivot this far below its diagonal has lost most of its digits.
WEAK_PIVOT = 1e-12

Solve = Callable[[Floats, Floats], tuple[Floats, Floats]]


class WorkingBlock(Struct, frozen=True, dict=True):
    """The matrix A: `dense` and `thin` side by side, then a row of the identity for each `kinked` column."""

    dense: Floats
    thin: sp.csr_array | None
    kinked: Ints
    free: Ints
    basis: Floats
    """Has made the `free` columns of `dense` orthogonal, so that nearly collinear ones keep their digits."""

    @classmethod
    def of(cls, table: QuantileDesign, rows: Ints, columns: Ints, l1: Floats, l2: Floats) -> Self:
        width = table.Z.dense.shape[1]
        split = int(np.searchsorted(columns, width))
        if len(columns) <= max(NARROW, 2 * split) or len(rows) * len(columns) ** 2 <= _FEW_PRODUCTS:
            split = len(columns)
        dense = table.gathered(rows, columns[:split])
        thin = table.Z.sparse[rows][:, columns[split:] - width] if split < len(columns) else None
        free = np.flatnonzero((l1[:split] == 0) & (l2[:split] == 0))
        if not 1 < len(free) <= max(2 * len(rows), NARROW):
            return cls(dense, thin, np.flatnonzero(l1), free[:0], np.empty((0, 0)))
        basis = _orthogonalising(dense[:, free])
        dense[:, free] = dense[:, free] @ basis
        return cls(dense, thin, np.flatnonzero(l1), free, basis)

    def rotate(self, linear_term: Floats) -> Floats:
        """A linear term in the table's coefficients, as one in A's."""
        linear_term = linear_term.copy()
        linear_term[self.free] = linear_term[self.free] @ self.basis
        return linear_term

    def unrotate(self, move: Floats) -> Floats:
        """A move of A's coefficients, as one of the table's."""
        move = move.copy()
        move[self.free] = self.basis @ move[self.free]
        return move

    @cached_property
    def _thin_columns(self) -> sp.csr_array:
        return sp.csc_array(self.thin).T

    def rows_times(self, move: Floats) -> Floats:
        """A·d without the rows of the identity."""
        if self.thin is None:
            return self.dense @ move
        return self.dense @ move[: self.dense.shape[1]] + self.thin @ move[self.dense.shape[1] :]

    def rows_transpose_times(self, values: Floats) -> Floats:
        """Aᵀ·a without the rows of the identity."""
        correlation = values @ self.dense
        return (
            correlation if self.thin is None else np.concatenate([correlation, self._thin_columns @ values])
        )

    def times(self, move: Floats) -> Floats:
        return np.concatenate([self.rows_times(move), move[self.kinked]])

    def transpose_times(self, values: Floats) -> Floats:
        total = self.rows_transpose_times(values[: len(self.dense)])
        total[self.kinked] += values[len(self.dense) :]
        return total

    def factor(self, weights: Floats, l2: Floats) -> Solve:
        """A solver for (d, a) in A·d + a / weights = shortfall and l2·d − Aᵀ·a = imbalance."""
        rows, diagonal = len(self.dense), l2.copy()
        diagonal[self.kinked] += weights[rows:]
        if len(l2) > max(2 * rows, NARROW):
            return self._factor_by_rows(weights, diagonal)
        inverse = self._inverse(weights[:rows], diagonal)

        def solve(shortfall: Floats, imbalance: Floats) -> tuple[Floats, Floats]:
            move = inverse(imbalance + self.transpose_times(weights * shortfall))
            return move, weights * (shortfall - self.times(move))

        return solve

    @cached_property
    def _split(self) -> tuple[Mask, sp.csc_array, sp.csc_array]:
        """Which columns share no row; those columns; and the other thin ones."""
        columns, apart = sp.csc_array(self.thin), disjoint_columns(self.thin)
        return np.pad(apart, (self.dense.shape[1], 0)), columns[:, apart], columns[:, ~apart]

    def _inverse(self, weights: Floats, diagonal: Floats) -> Callable[[Floats], Floats]:
        """Solves with Aᵀ·weights·A + diagonal, over the real rows.

        Columns that share no row make a diagonal block. Only its Schur complement needs factoring.
        """
        scaled, split = self.dense * np.sqrt(weights)[:, None], self.dense.shape[1]
        if self.thin is None:
            dense_root = _dense_root(scaled, diagonal)
            return lambda values: lapack.dpotrs(dense_root, values)[0]
        apart, levels, others = self._split
        weighted_levels, weighted_others = (sp.csr_array(each.T * weights) for each in (levels, others))
        pivots = levels.power(2).T @ weights + diagonal[apart]
        pivots[pivots == 0] = 1
        cross = sp.hstack(
            [sp.csr_array(weighted_levels @ self.dense), weighted_levels @ others], format="csr"
        )
        lower = np.zeros((cross.shape[1], cross.shape[1]))
        lower[:split, :split] = scaled.T @ scaled
        lower[split:, :split] = weighted_others @ self.dense
        lower[split:, split:] = (weighted_others @ others).toarray()
        sizes = lower.diagonal().copy()
        lower -= ((cross.T / pivots) @ cross).toarray()
        root = _damped_root(lower, diagonal[~apart], sizes)

        def solve(values: Floats) -> Floats:
            move = np.empty(len(values))
            move[~apart] = cho_solve(
                (root, False), values[~apart] - cross.T @ (values[apart] / pivots), check_finite=False
            )
            move[apart] = (values[apart] - cross @ move[~apart]) / pivots
            return move

        return solve

    def _factor_by_rows(self, weights: Floats, diagonal: Floats) -> Solve:
        """With far more columns than rows, eliminate all but those with a very small diagonal."""
        rows, split = self.dense.shape
        loose = np.sort(np.argsort(diagonal)[: min(rows, np.sum(diagonal < 1e-3 * np.median(diagonal)))])
        inverse_diagonal = 1 / np.where(diagonal > 0, diagonal, 1e-10 * weights[:rows].min())
        inverse_diagonal[loose] = 0
        scaled, kept = self.dense * np.sqrt(inverse_diagonal[:split]), self.dense[:, loose[loose < split]]
        if self.thin is None:
            outer = _dense_root(scaled.T, 1 / weights[:rows])
        else:
            thin_part = (self.thin * inverse_diagonal[split:]) @ self._thin_columns
            products = scaled @ scaled.T + thin_part.toarray()
            outer = _damped_root(products, 1 / weights[:rows], products.diagonal())
            kept = np.hstack([kept, self.thin[:, loose[loose >= split] - split].toarray()])
        kept = solve_triangular(outer, kept, trans="T")
        inner = _dense_root(kept, diagonal[loose])

        def solve(shortfall: Floats, imbalance: Floats) -> tuple[Floats, Floats]:
            linear_term = imbalance.copy()
            linear_term[self.kinked] += weights[rows:] * shortfall[rows:]
            rest = solve_triangular(
                outer, shortfall[:rows] - self.rows_times(inverse_diagonal * linear_term), trans="T"
            )
            loose_move = cho_solve((inner, False), linear_term[loose] + rest @ kept)
            dual = solve_triangular(outer, rest - kept @ loose_move)
            move = inverse_diagonal * (linear_term + self.rows_transpose_times(dual))
            move[loose] = loose_move
            return move, np.concatenate([dual, weights[rows:] * (shortfall[rows:] - move[self.kinked])])

        return solve


def _orthogonalising(matrix: Floats) -> Floats:
    """A square B for which matrix·B has orthogonal columns of unit size, then zeros for any redundant."""
    _, sizes, directions = np.linalg.svd(np.linalg.qr(matrix, mode="r"), full_matrices=False)
    real = sizes > 1e-13 * sizes[0]
    basis = np.zeros((matrix.shape[1], matrix.shape[1]))
    basis[:, : real.sum()] = directions[real].T * (np.sqrt(len(matrix)) / sizes[real])
    return basis


def _dense_root(matrix: Floats, diagonal: Floats) -> Floats:
    """R with RᵀR = matrixᵀ·matrix + diagonal: by Cholesky, or by QR where that loses too many digits."""
    gram = matrix.T @ matrix
    whole = gram.diagonal() + diagonal
    whole[whole == 0] = 1
    gram.flat[:: len(gram) + 1] = whole
    root, failed = lapack.dpotrf(gram.T, overwrite_a=True)
    if failed or (root.diagonal() ** 2 / whole).min(initial=1) < WEAK_PIVOT:
        return triangle_of(np.vstack([matrix, np.diag(np.sqrt(diagonal + 1e-22 * whole))]))
    return root


def _damped_root(lower: Floats, diagonal: Floats, sizes: Floats) -> Floats:
    """R with RᵀR = a matrix, given by its lower triangle, + diagonal; damped only as far as rounding asks.

    The matrix's own diagonal was worked out from numbers of these `sizes`.
    """
    whole, sizes = lower.diagonal() + diagonal, sizes + diagonal
    whole[sizes == 0] = 1
    for damping in (1e-14, 1e-12, 1e-9, 1e-6):
        np.fill_diagonal(lower, whole + damping * sizes)
        root, failed = lapack.dpotrf(lower.T, clean=False)
        if not failed:
            break
    return root
