"""The rows as kernels see them: plain arrays of fixed types, so that each kernel compiles only once."""

from typing import NamedTuple

import numpy as np

from costfit.arrays import Floats, Ints
from costfit.kernels.compiling import part


class Table(NamedTuple):
    """A dense block, a sparse block in compressed rows, and each row's target, weight and fold."""

    dense: Floats
    """The cell in row i and column j is dense[i · row_step + j · column_step], whatever the layout."""
    row_step: int
    column_step: int
    width: int
    row_starts: Ints
    columns: Ints
    values: Floats
    y: Floats
    v: Floats
    fold: Ints


def as_table(dense: Floats, sparse: tuple[Ints, Ints, Floats], y: Floats, v: Floats, fold: Ints) -> Table:
    """Wrap the arrays. The dense block is copied only if it has gaps in memory."""
    if not (dense.flags.forc and dense.flags.aligned):
        dense = np.array(dense, order="F")
    height, width = dense.shape
    row_step, column_step = (1, height) if dense.flags.f_contiguous else (width, 1)
    flat = dense.ravel("K")
    flat.flags.writeable = False  # of this view alone; numba would compile again for each kind of array
    y, v = (np.require(values, np.float64, "CWA") for values in (y, v))
    return Table(flat, row_step, column_step, width, *sparse, y, v, fold.astype(np.int32))


@part
def stored_cells(table: Table, row: int) -> range:
    """Where a row's sparse cells are in `columns` and `values`."""
    return range(table.row_starts[row], table.row_starts[row + 1])
