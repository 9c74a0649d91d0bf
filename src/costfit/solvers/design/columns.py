"""The standardised columns of rows in memory, for the methods for wide tables."""

import numpy as np

from costfit.solvers.design.stored import CHUNK_CELLS, StoredRows, cut
from costfit.solvers.design.sums import ColumnScaler
from costfit.solvers.kernels.blocks import TILE
from costfit.solvers.kernels.lanes import LANES, SINGLE_LANES, in_lanes
from costfit.solvers.kernels.rounded import round_columns, rounded_products
from costfit.solvers.kernels.row_pass import lane_gradients
from costfit.support.arrays import Floats, Ints
from costfit.support.threads import spread

_SINGLE_ERROR = 1e-5  # of a product in single precision, over the lengths of its two vectors


class Columns:
    """The standardised columns z. Column 0 holds ones."""

    _kind: type[np.floating] = np.float64

    def __init__(self, rows: StoredRows, scaler: ColumnScaler) -> None:
        self._rows, self._scale = rows, scaler.scale
        self._centre, self._offset = rows.origins(scaler)
        self._origin = np.append(self._centre, self._offset)
        self._sparse = rows.sparse.slice(slice(0, len(rows.y))).tocsc()
        self._parts = cut(slice(0, len(self._centre)), rows.dense.size // (4 * CHUNK_CELLS) + 1)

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
        out = np.empty((len(slopes), 1 + len(self._scale)), self._kind)
        split = 1 + len(self._centre)
        out[:, 0] = slopes.sum(axis=1)
        for first in range(0, len(slopes), LANES):
            self._dense_gradients(slopes[first : first + LANES], out[first : first + LANES])
        if len(self._offset):
            out[:, split:] = (slopes @ self._sparse - out[:, :1] * self._offset) / self._scale[split - 1 :]
        return out

    def _dense_gradients(self, slopes: Floats, out: Floats) -> None:
        table, lanes = self._rows.table, in_lanes(slopes)

        def fill(some: slice) -> None:
            products = lane_gradients(table, some.start, self._centre[some], self._scale[some], lanes)
            out[:, 1:][:, some] = products[: len(slopes)]

        spread(fill, self._parts)


class RoundedColumns(Columns):
    """With a 16-bit copy of the dense columns. `gradients` are in single precision, for slopes of about 1.

    A gradient is off by at most its column's `error` times Σ |slope|.
    """

    _kind = np.float32

    def __init__(self, rows: StoredRows, scaler: ColumnScaler) -> None:
        super().__init__(rows, scaler)
        width, groups = len(self._centre), -(-len(self._centre) // SINGLE_LANES)
        self._rounded, steps = np.zeros((groups, len(rows.y), SINGLE_LANES), np.int16), np.empty(width)
        self._parts = cut(slice(0, groups), len(self._parts)) if width else []
        spread(
            lambda some: round_columns(rows.table, some.start, some.stop, self._centre, self._rounded, steps),
            self._parts,
        )
        self._steps, self.error = steps / self._scale[:width], np.full(1 + len(self._scale), _SINGLE_ERROR)
        self.error[1 : 1 + width] += self._steps

    def _dense_gradients(self, slopes: Floats, out: Floats) -> None:
        padded: np.ndarray = np.zeros((-(-len(slopes) // TILE) * TILE, slopes.shape[1]), np.float32)
        padded[: len(slopes)] = slopes
        spread(
            lambda some: rounded_products(self._rounded, some.start, some.stop, self._steps, padded, out),
            self._parts,
        )
