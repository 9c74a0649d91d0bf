"""Rows in this process's memory: the sums of `Rows`."""

from functools import reduce
from itertools import pairwise, starmap
from operator import add, iadd

import numpy as np

from costfit.losses import Loss
from costfit.losses.deviance import log_totals
from costfit.solvers.design.matrix import Design
from costfit.solvers.design.stored import CHUNK_CELLS, StoredRows, cut
from costfit.solvers.design.sums import ColumnScaler, Curvature, LogTotals, Moments, Sums
from costfit.solvers.kernels import products
from costfit.solvers.kernels.blocks import BLOCK_ROWS
from costfit.solvers.kernels.lanes import LANES, in_lanes
from costfit.solvers.kernels.loss_gradients import compiled_formula
from costfit.solvers.kernels.row_pass import lane_sums
from costfit.support.arrays import Floats, Ints
from costfit.support.threads import spread


class LocalRows(StoredRows):
    """The `Rows` of a design. `v` includes any price that the loss puts on a row; folds count from 0."""

    def __init__(
        self,
        X: Design,
        y: Floats,
        v: Floats,
        loss: Loss,
        fold: Ints,
        fold_count: int,
        offset: Floats | None = None,
    ) -> None:
        super().__init__(X, y, v, fold, fold_count, offset)
        self.loss, self._formula = loss, compiled_formula(loss)

    def moments(self) -> Moments:
        stripes = self.stripes(8 * self.fold_count * (self.table.width + len(self.shift) + 1))
        with np.errstate(over="ignore", invalid="ignore"):  # the caller reports what is not finite
            return reduce(add, spread(self._moments, stripes))

    def log_totals(self) -> LogTotals:
        power = self.loss.variance_power
        assert power is not None
        folds = (np.flatnonzero(self.fold == k) for k in range(self.fold_count))
        totals = [log_totals(power, self.y[own], self.v[own], self.offset[own]) for own in folds]
        return LogTotals(*np.transpose(totals))

    def sums(self, scaler: ColumnScaler, coefs: Floats, left_out: Ints, single: bool = False) -> Sums:
        centre, offset = self.origins(scaler)
        raw, out = kernel_coefs(coefs, scaler, offset), np.empty((len(coefs), 3 + coefs.shape[1]))
        for first in range(0, len(raw), LANES):
            some = slice(first, first + LANES)
            out[some] = self._lane_sums(centre, raw[some], left_out[some], single)
        gradient = out[:, 3:]
        if len(offset):
            gradient[:, -len(offset) :] -= gradient[:, :1] * offset
        gradient[:, 1:] /= scaler.scale
        return Sums(out[:, 0], out[:, 1], out[:, 2], gradient)

    def curvature(self, scaler: ColumnScaler, coef: Floats, core: Ints) -> Curvature:
        centre, offset = self.origins(scaler)
        raw = kernel_coefs(coef, scaler, offset)
        stripes = self.stripes(self.fold_count * (len(core) ** 2 + len(coef)))
        # Allocated here, since memory that a pool's thread has had is kept for that thread.
        lowers = [(stripe, np.zeros((self.fold_count, len(core), len(core)))) for stripe in stripes]
        parts = spread(lambda each: self._products(*each, centre, raw, core), lowers)
        matrix, sums = parts.pop(0)
        for more_matrix, more_sums in parts:
            matrix += more_matrix
            sums += more_sums
        offset, scale = np.append(np.zeros(1 + len(centre)), offset), np.append(1.0, scaler.scale)
        diagonal = (sums[..., 1] - 2 * offset * sums[..., 0] + offset**2 * matrix[:, :1, 0]) / scale**2
        for own in matrix:
            products.standardise_products(own, offset[core], scale[core])
        diagonal[:, core] = np.diagonal(matrix, axis1=1, axis2=2)
        return Curvature(matrix, np.maximum(diagonal, 0))

    def _moments(self, stripe: slice) -> Moments:
        folds, width = self.fold_count, self.table.width + 1
        count, weight = np.zeros((2, folds, 1))
        anchor, sums = np.zeros((folds, width)), np.zeros((folds, 2, width))
        for rows, ends in self.by_fold(stripe, least=64):
            sizes = np.diff(ends)
            if len(new := np.flatnonzero((sizes > 0) & (count[:, 0] == 0))):
                anchor[new] = np.column_stack([self.dense[rows[ends[new]]], self.y[rows[ends[new]]]])
            count[:, 0] += sizes
            weight[:, 0] += np.bincount(self.fold[rows], self.v[rows], folds)
            products.add_dense_moments(self.table, rows, ends, anchor, sums)
        dense = Moments.around(anchor, weight, sums[:, 0], sums[:, 1])
        return Moments.side_by_side(dense[:, :-1], self._sparse_moments(stripe, count, weight), dense[:, -1:])

    def _sparse_moments(self, stripe: slice, count: Floats, weight: Floats) -> Moments:
        """Those of the stored cells, plus those of the zeros."""
        sums = np.zeros((self.fold_count, len(self.shift), 5))
        products.add_sparse_moments(self.table, stripe.start, stripe.stop, sums)
        stored = Moments.around(*np.moveaxis(sums[..., 1:], -1, 0))
        zeros = np.zeros_like(stored.mean)
        rest = np.where(sums[..., 0] < count, np.maximum(weight - stored.weight, 1e-16 * weight), 0)
        both = stored + Moments(rest, zeros, zeros)
        return Moments(weight + zeros, both.mean + self.shift, both.squares)

    def _lane_sums(self, centre: Floats, raw: Floats, left_out: Ints, single: bool) -> Floats:
        coefs, folds = in_lanes(raw, single), in_lanes(left_out, single)
        used = np.flatnonzero(raw[:, 1 : 1 + len(centre)].any(axis=0))

        def over(rows: slice) -> Floats:
            if self._formula:
                return lane_sums(self.table, rows.start, rows.stop, centre, self._formula, coefs, folds, used)
            chunks = cut(rows, (rows.stop - rows.start) * (len(centre) + 64) // CHUNK_CELLS + 1)
            return reduce(add, (self._plain_sums(chunk, centre, coefs, folds) for chunk in chunks))

        return reduce(iadd, spread(over, self.stripes(coefs.size))).T[: len(raw)]

    def _plain_sums(self, rows: slice, centre: Floats, coefs: Floats, left_out: Floats) -> Floats:
        """What the kernel computes, through the NumPy methods that every loss has."""
        X = Design(self.dense[rows] - centre, self.sparse.slice(rows))
        y, v, score = self.y[rows, None], self.v[rows, None], coefs[0] + X.times(coefs[1:])
        score += self.offset[rows, None]
        training = v * (self.fold[rows, None] != left_out)
        value, slope = self.loss.value(y, score), self.loss.slope(y, score)
        # A held-out row may lie outside the loss's domain, and must then spoil only its own sum.
        inside, outside = np.where(training > 0, value, 0), np.where(v > training, value, 0)
        slope = np.where(training > 0, slope, 0)
        with np.errstate(over="ignore", invalid="ignore"):
            weighted = training * slope
            totals = np.sum([training * inside, (v - training) * outside, weighted * slope, weighted], axis=1)
            return np.vstack([totals, X.transpose_times(weighted)])

    def _products(
        self, stripe: slice, lower: Floats, centre: Floats, raw: Floats, core: Ints
    ) -> tuple[Floats, Floats]:
        """Each fold's lower triangle of Σ h·x·xᵀ over the core, and Σ h·x, Σ h·x² of other columns."""
        split = 1 + len(centre)
        lead = int(np.searchsorted(core, split))
        place = np.zeros(len(raw) - split, np.uint32)
        place[core[lead:] - split] = np.arange(lead, len(core))
        sums = np.zeros((self.fold_count, len(raw), 2))
        centres = np.tile(centre, (self.fold_count, 1))
        for rows, ends in self.by_fold(stripe, least=BLOCK_ROWS):
            block = products.gather(self.table, rows, centres)
            score = block[:, :split] @ raw[:split] + self.offset[rows]
            if len(place):
                products.add_sparse_scores(self.table, rows, raw[split:], score)
            h = self.v[rows] * self.loss.curvature(self.y[rows], score)
            root, folds = np.sqrt(h), list(enumerate(starmap(slice, pairwise(ends.tolist()))))
            if lead < split:
                for k, own in folds:
                    sums[k, :split, 1] += h[own] @ np.square(block[own, :split])
                block = block.take(core[:lead], axis=1)
            products.add_dense_products(block, root, ends, lead, lower)
            if len(place):
                leading = block[:, :lead] * root[:, None]
                for k, own in folds:
                    arguments = rows[own], root[own], leading[own], place, lower[k], sums[k, split:]
                    products.add_sparse_products(self.table, *arguments)
        return lower, sums


def kernel_coefs(coefs: Floats, scaler: ColumnScaler, offset: Floats) -> Floats:
    """Coefficients for unscaled columns, the sparse ones uncentred as well."""
    raw = coefs.copy()
    raw[..., 1:] /= scaler.scale
    if len(offset):
        raw[..., 0] -= raw[..., -len(offset) :] @ offset
    return raw
