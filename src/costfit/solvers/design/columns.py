"""Stored rows read by column, for the methods that serve wide tables."""

import numpy as np

from costfit.solvers.design.stored import CHUNK_CELLS, StoredRows, cut
from costfit.solvers.design.sums import ColumnScaler
from costfit.solvers.kernels.gradients import lane_gradients
from costfit.solvers.kernels.lanes import LANES
from costfit.support.arrays import Floats, Ints
from costfit.support.threads import spread


class Columns:
    """The standardised columns z. Column 0 holds ones."""

    def __init__(self, rows: StoredRows, scaler: ColumnScaler) -> None:
        self._rows, self._scale = rows, scaler.scale
        self._centre, self._offset = rows.origins(scaler)
        self._origin = np.append(self._centre, self._offset)
        self._sparse = rows.sparse.slice(slice(0, len(rows.y))).tocsc()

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
        out, split = np.empty((len(slopes), 1 + len(self._scale))), 1 + len(self._centre)
        out[:, 0] = slopes.sum(axis=1)
        for first in range(0, len(slopes), LANES):
            self._dense_gradients(slopes[first : first + LANES], out[first : first + LANES, 1:split])
        if len(self._offset):
            out[:, split:] = (slopes @ self._sparse - out[:, :1] * self._offset) / self._scale[split - 1 :]
        return out

    def _dense_gradients(self, slopes: Floats, out: Floats) -> None:
        table, lanes = self._rows.table, np.zeros((slopes.shape[1], LANES))
        lanes[:, : len(slopes)] = slopes.T

        def fill(some: slice) -> None:
            products = lane_gradients(table, some.start, self._centre[some], lanes)
            out[:, some] = products.T[: len(slopes)] / self._scale[some]

        spread(fill, cut(slice(0, table.width), len(table.dense) // (2 * CHUNK_CELLS) + 1))
