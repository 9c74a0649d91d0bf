"""Dense rows under the plain squared loss, reduced by one pass to each fold's matrix of products.

Separate passes for the moments, the gradient and the products make a tall lasso take half as long again.
"""

from functools import reduce
from operator import add

import numpy as np

from costfit.solvers.design.in_memory import LocalRows
from costfit.solvers.design.sums import ColumnScaler, Curvature, LogTotals, Moments, Sums
from costfit.solvers.kernels import products
from costfit.solvers.kernels.blocks import BLOCK_ROWS
from costfit.support.arrays import Floats, Ints
from costfit.support.threads import spread

_ANCHOR_ROWS = 15  # their median is near most of a fold's rows, even if a few are outliers


class FoldProducts:
    """`Rows` that need no further pass. Only for `Gram`: losses lose digits as a fit nears perfection."""

    def __init__(self, rows: LocalRows) -> None:
        self.cells, anchors = rows.cells, _anchors(rows)
        stripes = rows.stripes(rows.fold_count * (rows.table.width + 2) ** 2)
        with np.errstate(over="ignore", invalid="ignore"):  # the caller reports what is not finite
            lower = reduce(add, spread(lambda stripe: _lower_products(rows, stripe, anchors), stripes))
            weight, gaps, lower = lower[:, :1, 0], lower[:, 1:, 0], lower[:, 1:, 1:]
            self._moments = Moments.around(anchors, weight, gaps, np.diagonal(lower, axis1=1, axis2=2))
            self._weight, self._anchors, self._shift = weight, anchors, gaps / np.where(weight > 0, weight, 1)
            self._central = lower + np.tril(lower, -1).mT - self._shift[:, :, None] * gaps[:, None]

    def moments(self) -> Moments:
        return self._moments

    def log_totals(self) -> LogTotals:
        raise NotImplementedError("The squared loss is not a deviance.")

    def sums(self, scaler: ColumnScaler, coefs: Floats, left_out: Ints, single: bool = False) -> Sums:
        # The residual is a combination of the columns and the target. Arrays are folds × fits × columns.
        mix, means = np.column_stack([coefs[:, 1:] / scaler.scale, -np.ones(len(coefs))]), self._means(scaler)
        residual = coefs[:, 0] - self._anchors[:, -1:] - self._shift[:, -1:] + means[:, 1:] @ coefs[:, 1:].T
        spreads, total = mix @ self._central, self._weight * residual
        squares = np.maximum(np.vecdot(spreads, mix), 0) + total * residual
        gradient = total[..., None] * means[:, None]
        gradient[..., 1:] += spreads[..., :-1] / scaler.scale
        trains = np.arange(len(squares))[:, None] != left_out
        training, held_out = squares.sum(axis=0, where=trains), squares.sum(axis=0, where=~trains)
        return Sums(training / 2, held_out / 2, training, gradient.sum(axis=0, where=trains[..., None]))

    def curvature(self, scaler: ColumnScaler, coef: Floats, core: Ints) -> Curvature:
        means = self._means(scaler)
        matrix = (self._weight * means)[:, :, None] * means[:, None]
        matrix[:, 1:, 1:] += self._central[:, :-1, :-1] / np.outer(scaler.scale, scaler.scale)
        diagonal = np.maximum(np.diagonal(matrix, axis1=1, axis2=2), 0)
        return Curvature(matrix if len(core) == len(coef) else matrix[:, core[:, None], core], diagonal)

    def _means(self, scaler: ColumnScaler) -> Floats:
        """Each fold's means of the ones and of the columns z."""
        means = (self._anchors[:, :-1] - scaler.centre + self._shift[:, :-1]) / scaler.scale
        return np.column_stack([np.ones(len(means)), means])


def _anchors(rows: LocalRows) -> Floats:
    """For each fold, one of its own values in each column and in the target."""
    anchors, missing = np.zeros((rows.fold_count, rows.table.width + 1)), np.ones(rows.fold_count, bool)
    for chunk, ends in rows.by_fold(slice(0, len(rows.y)), least=BLOCK_ROWS):
        for k in np.flatnonzero(missing & (np.diff(ends) > 0)):
            some = chunk[ends[k] : ends[k + 1]][:_ANCHOR_ROWS]
            values = np.column_stack([rows.dense[some], rows.y[some]])
            anchors[k], missing[k] = np.sort(values, axis=0)[len(some) // 2], False
        if not missing.any():
            break
    return anchors


def _lower_products(rows: LocalRows, stripe: slice, anchors: Floats) -> Floats:
    """Each fold's lower triangle of Σ v·d·dᵀ, where d is a 1, then the cells and target less the anchors."""
    size = anchors.shape[1] + 1
    lower = np.zeros((rows.fold_count, size, size))
    for chunk, ends in rows.by_fold(stripe, least=BLOCK_ROWS):
        block = products.gather(rows.table, chunk, anchors)
        block[:, -1] = rows.y[chunk] - anchors[rows.fold[chunk], -1]
        products.add_dense_products(block, np.sqrt(rows.v[chunk]), ends, size, lower)
    return lower
