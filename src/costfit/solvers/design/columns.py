"""The standardised columns of rows in memory, for the methods for wide tables."""

from functools import partial
from typing import Any

import numpy as np

from costfit.solvers.design.stored import CHUNK_CELLS, StoredRows, cut
from costfit.solvers.design.sums import ColumnScaler
from costfit.solvers.kernels.blocks import BLOCK_ROWS
from costfit.solvers.kernels.lanes import LANES, SINGLE_LANES, in_lanes
from costfit.solvers.kernels.rounded import LEVELS, round_columns, round_slopes, rounded_products
from costfit.solvers.kernels.row_pass import lane_gradients
from costfit.support.arrays import Floats, Ints, Singles
from costfit.support.threads import spread

_SINGLE_ERROR = 1e-5  # of a product in single precision, over the lengths of its two vectors


class Columns:
    """The standardised columns z. Column 0 holds ones."""

    def __init__(self, rows: StoredRows, scaler: ColumnScaler) -> None:
        self._rows, self._scale = rows, scaler.scale
        self._centre, self._offset = rows.origins(scaler)
        self._origin = np.append(self._centre, self._offset)
        self._sparse = rows.sparse.slice(slice(0, len(rows.y))).tocsc()
        count = rows.dense.size // (4 * CHUNK_CELLS) + 1
        even = count + count % 2 if count > 1 else 1  # so that two threads finish together
        self._parts = cut(slice(0, len(self._centre)), even)

    def take(self, which: Ints) -> Floats:
        """Some of the columns after the first, each as a row."""
        which, split = which - 1, len(self._centre)
        cells, dense = np.empty((len(which), len(self._rows.y))), which < split
        cells[dense] = self._rows.dense.T[which[dense]]
        if not dense.all():
            cells[~dense] = self._sparse[:, which[~dense] - split].T.toarray()
        cells -= self._origin[which, None]
        cells /= self._scale[which, None]
        return cells

    def gradients(self, slopes: Floats) -> Floats:
        """Σ slope·z for every column, for each row of `slopes`."""
        out, table = np.empty((len(slopes), 1 + len(self._scale))), self._rows.table

        def fill(fits: slice, some: slice) -> None:
            lanes, own = in_lanes(slopes[fits]), out[fits, 1:]
            products = lane_gradients(table, some.start, self._centre[some], self._scale[some], lanes)
            own[:, some] = products[: len(own)]

        for first in range(0, len(slopes), LANES):
            spread(partial(fill, slice(first, first + LANES)), self._parts)
        out[:, 0], out[:, 1 + len(self._centre) :] = slopes.sum(axis=1), self._sparse_gradients(slopes)
        return out

    def _sparse_gradients(self, slopes: Floats) -> Floats:
        if not len(self._offset):
            return slopes[:, :0]
        products = slopes @ self._sparse - slopes.sum(axis=1, keepdims=True) * self._offset
        return products / self._scale[len(self._centre) :]


class RoundedColumns(Columns):
    """With a 16-bit copy of the dense columns, for gradients that are quick and nearly right."""

    def __init__(self, rows: StoredRows, scaler: ColumnScaler) -> None:
        super().__init__(rows, scaler)
        width, groups, count = len(self._centre), -(-len(self._centre) // SINGLE_LANES), len(rows.y)
        self._rounded = np.zeros((groups, -(-count // 2), SINGLE_LANES), np.int32)
        self._parts, steps = cut(slice(0, groups), len(self._parts)) if width else [], np.empty(width)
        arrays = self._centre, self._scale, self._rounded, steps
        spread(lambda some: round_columns(rows.table, some.start, some.stop, *arrays), self._parts)
        self._steps, self.error = steps.astype(np.float32), np.full(1 + len(self._scale), _SINGLE_ERROR)
        self.error[1 : 1 + width] += steps
        self._most_sum = LEVELS * np.sqrt(np.bincount(np.arange(count) // BLOCK_ROWS)).sum()  # of Σ |whole|

    def rough_gradients(self, slopes: Floats, factors: Singles) -> tuple[Singles, Floats]:
        """The gradients of the columns after the first, times `factors`, and a bound on each fit's Σ |slope|.

        They are in single precision, for slopes of about 1. Before its factor, a gradient is off by at most
        its column's `error` times that bound: half for the column's rounding, and half for the slopes'.
        """
        out, split = np.empty_like(factors), 1 + len(self._centre)
        whole = np.zeros((-(-len(slopes) // LANES) * LANES, 2 * self._rounded.shape[1]), np.int16)
        round_slopes(slopes, whole, units := np.empty(len(slopes), np.float32))
        for first in range(0, len(slopes), LANES):
            fits = slice(first, first + LANES)
            self._dense_gradients(whole[fits].view(np.int32).T.copy(), units[fits], factors[fits], out[fits])
        out[:, 0], out[:, split:] = 0, self._sparse_gradients(slopes) * factors[:, split:]
        return out, units * self._most_sum

    def _dense_gradients(self, *arrays: Any) -> None:
        spread(
            lambda some: rounded_products(self._rounded, some.start, some.stop, self._steps, *arrays),
            self._parts,
        )
