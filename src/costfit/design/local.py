"""Rows in this process's memory, answering the three sums without a copy of the dense block."""

from collections.abc import Iterator
from functools import reduce
from itertools import pairwise
from operator import add

import numpy as np

from costfit.arrays import Floats, Ints
from costfit.design.compact import CompactSparse
from costfit.design.matrix import Design
from costfit.design.moments import Moments
from costfit.design.sums import Curvature, Frame, Sums
from costfit.kernels import products
from costfit.kernels.gradients import Fits, Formula, lane_sums
from costfit.kernels.lanes import LANES
from costfit.kernels.table import as_table
from costfit.losses import Huber, Logistic, Loss, Squared
from costfit.threads import spread

# Work is cut by the table's shape alone and added in order, so the number of threads changes no digit.
_STRIPE_CELLS = 100_000
_MAX_STRIPES = 16
_MAX_CALL_CELLS = 20_000_000  # keeps each kernel call short, for Ctrl-C
_CHUNK_CELLS = 400_000  # stays in the cache while each fold picks its rows from it


class LocalRows:
    """The `Rows` of a design. `v` includes any price that the loss puts on a row; folds count from 0."""

    def __init__(self, X: Design, y: Floats, v: Floats, loss: Loss, fold: Ints, fold_count: int) -> None:
        self.dense = X.dense
        self.sparse = CompactSparse.of(X.sparse, v)
        self.table = as_table(X.dense, self.sparse.arrays, y, v, fold)
        self.y, self.v, self.fold = self.table.y, self.table.v, self.table.fold
        self.loss, self.fold_count = loss, fold_count
        self._split = X.dense.shape[1]
        self.cells = X.dense.size + len(self.sparse.values) + 16 * len(y)

    def moments(self) -> Moments:
        """One row for each fold; the columns of X, then the target."""
        with np.errstate(over="ignore", invalid="ignore"):  # the caller reports what is not finite
            return reduce(add, spread(self._moments, self._stripes(self.fold_count * len(self.sparse.shift))))

    def sums(self, frame: Frame, coefs: Floats, left_out: Ints) -> Sums:
        """Losses and gradients, for one fit in each row of `coefs`."""
        centre, offset = self._origins(frame)
        raw = self._raw(frame, coefs)
        gradient, totals = np.empty_like(raw), np.empty((3, len(raw)))
        for first in range(0, len(raw), LANES):
            fits = slice(first, first + LANES)
            gradient[fits], totals[:, fits] = self._lane_sums(centre, raw[fits], left_out[fits])
        if len(offset):
            gradient[:, 1 + self._split :] -= gradient[:, :1] * offset
        gradient[:, 1:] /= frame.scale
        return Sums(totals[0], totals[1], totals[2], gradient)

    def curvature(self, frame: Frame, coef: Floats, core: Ints) -> Curvature:
        """Second derivatives at the scores of one fit, for each fold."""
        centre, offset = self._origins(frame)
        raw = self._raw(frame, coef)
        stripes = self._stripes(self.fold_count * (len(core) ** 2 + len(coef)))
        parts = spread(lambda rows: self._products(rows, centre, raw, core), stripes)
        matrix, sums = parts.pop(0)
        for more_matrix, more_sums in parts:
            matrix += more_matrix
            sums += more_sums
        offset = np.concatenate([np.zeros(1 + self._split), offset])
        scale = np.append(1.0, frame.scale)
        diagonal = (sums[..., 1] - 2 * offset * sums[..., 0] + offset**2 * matrix[:, :1, 0]) / scale**2
        for own in matrix:
            products.standardise_products(own, offset[core], scale[core])
        diagonal[:, core] = np.diagonal(matrix, axis1=1, axis2=2)
        return Curvature(matrix, np.maximum(diagonal, 0))

    def _origins(self, frame: Frame) -> tuple[Floats, Floats]:
        """What kernels subtract from dense columns, and what is left for algebra to take from sparse ones."""
        return frame.centre[: self._split], frame.centre[self._split :] - self.sparse.shift

    def _raw(self, frame: Frame, coefs: Floats) -> Floats:
        """Coefficients for the columns as kernels see them."""
        raw = coefs.copy()
        raw[..., 1:] /= frame.scale
        if len(self.sparse.shift):
            raw[..., 0] -= raw[..., 1 + self._split :] @ self._origins(frame)[1]
        return raw

    def _stripes(self, answer_size: int) -> list[slice]:
        """Ranges of rows for threads to share; fewer where each must build a large answer."""
        pairs = (
            min(self.cells // _STRIPE_CELLS, _MAX_STRIPES, max(self.cells // (8 * answer_size + 1), 2)) // 2
        )
        return _cut(slice(0, len(self.y)), max(2 * pairs, 1, self.cells // _MAX_CALL_CELLS))

    def _by_fold(self, stripe: slice, least: int = 0) -> Iterator[tuple[int, Ints]]:
        """A fold and some of its rows that carry weight, until the stripe is covered."""
        length = max(_CHUNK_CELLS // (self._split + 16), least * self.fold_count, 1)
        for chunk in _cut(stripe, -((stripe.start - stripe.stop) // length)):
            order, ends = products.sort_by_fold(self.table, chunk.start, chunk.stop, self.fold_count)
            for k in np.flatnonzero(np.diff(ends)):
                yield k, order[ends[k] : ends[k + 1]]

    def _moments(self, stripe: slice) -> Moments:
        count, weight = np.zeros((2, self.fold_count, 1))
        anchor, sums = (
            np.zeros((self.fold_count, self._split + 1)),
            np.zeros((self.fold_count, 2, self._split + 1)),
        )
        for k, rows in self._by_fold(stripe, 64):
            if not count[k, 0]:
                anchor[k] = np.append(self.dense[rows[0]], self.y[rows[0]])
            count[k, 0] += len(rows)
            weight[k, 0] += products.add_dense_moments(self.table, rows, anchor[k], sums[k])
        dense = Moments.around(anchor, weight, sums[:, 0], sums[:, 1])
        sparse = self._sparse_moments(stripe, count, weight)
        return Moments.side_by_side(dense[:, :-1], sparse, dense[:, -1:])

    def _sparse_moments(self, stripe: slice, count: Floats, weight: Floats) -> Moments:
        sums = np.zeros((self.fold_count, len(self.sparse.shift), 5))
        products.add_sparse_moments(self.table, stripe.start, stripe.stop, sums)
        stored = Moments.around(*np.moveaxis(sums[..., 1:], -1, 0))
        zeros = np.zeros_like(stored.mean)
        rest = np.where(sums[..., 0] < count, np.maximum(weight - stored.weight, 1e-16 * weight), 0)
        both = stored + Moments(rest, zeros, zeros)
        return Moments(weight + zeros, both.mean + self.sparse.shift, both.squares)

    def _lane_sums(self, centre: Floats, raw: Floats, left_out: Ints) -> tuple[Floats, Floats]:
        coefs, lanes_left_out = np.zeros((raw.shape[1], LANES)), np.zeros(LANES)
        coefs[:, : len(raw)], lanes_left_out[: len(raw)] = raw.T, left_out
        formula, fits = _formula(self.loss), Fits(coefs, lanes_left_out)

        def compiled(rows: slice) -> Floats:
            return lane_sums(self.table, rows.start, rows.stop, centre, formula, fits)

        def plain(rows: slice) -> Floats:
            chunks = _cut(rows, (rows.stop - rows.start) * (self._split + 64) // _CHUNK_CELLS + 1)
            return reduce(add, (self._plain_sums(chunk, centre, coefs, lanes_left_out) for chunk in chunks))

        out = reduce(add, spread(compiled if formula else plain, self._stripes(coefs.size // 4)))[
            :, : len(raw)
        ]
        return out[3:].T, out[:3]

    def _plain_sums(self, rows: slice, centre: Floats, coefs: Floats, left_out: Floats) -> Floats:
        """What the kernel computes, through the NumPy methods that every loss has."""
        X = Design(self.dense[rows] - centre, self.sparse.slice(rows))
        y, v, score = self.y[rows, None], self.v[rows, None], coefs[0] + X.times(coefs[1:])
        training = v * (self.fold[rows, None] != left_out)
        value, slope = self.loss.value(y, score), self.loss.slope(y, score)
        pull = training * slope
        totals = np.sum([training * value, (v - training) * value, pull * slope, pull], axis=1)
        return np.vstack([totals, X.transpose_times(pull)])

    def _products(self, stripe: slice, centre: Floats, raw: Floats, core: Ints) -> tuple[Floats, Floats]:
        """Each fold's lower triangle of Σ h·x·xᵀ over the core, and Σ h·x, Σ h·x² of other columns."""
        split = 1 + self._split
        lead = int(np.searchsorted(core, split))
        place = np.zeros(len(raw) - split, np.uint32)
        place[core[lead:] - split] = np.arange(lead, len(core))
        lower, sums = (
            np.zeros((self.fold_count, len(core), len(core))),
            np.zeros((self.fold_count, len(raw), 2)),
        )
        for k, rows in self._by_fold(stripe, min(lead, 256)):
            block, score = products.gather(self.table, rows, centre, raw)
            root = np.sqrt(self.v[rows] * self.loss.curvature(self.y[rows], score))
            block *= root
            if lead < split:
                sums[k, :split, 1] += np.vecdot(block, block)
                block = block[core[:lead]]
            lower[k, :lead, :lead] += block @ block.T
            if len(place):
                leading = np.ascontiguousarray(block.T)
                products.add_sparse_products(
                    self.table, rows, root, leading, place, lower[k], sums[k, split:]
                )
        return lower, sums


def _cut(rows: slice, count: int) -> list[slice]:
    length = rows.stop - rows.start
    ends = [rows.start + length * index // max(count, 1) for index in range(count + 1)]
    return [slice(start, stop) for start, stop in pairwise(ends)]


def _formula(loss: Loss) -> Formula | None:
    """The compiled form of a built-in loss. A subclass may have changed the methods, so it has none."""
    if type(loss) is Logistic:
        return Formula(logistic=True)
    if type(loss) is Squared:
        return Formula(False, *loss.prices)
    if type(loss) is Huber:
        return Formula(False, *loss.prices, float(loss.delta))
    return None
