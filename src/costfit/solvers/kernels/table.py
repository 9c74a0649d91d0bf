"""The rows as kernels see them: plain arrays of fixed types, so that each kernel compiles only once."""

from typing import NamedTuple

import numpy as np

from costfit.solvers.kernels.compiling import subroutine
from costfit.support.arrays import Floats, Ints


class KernelTable(NamedTuple):
    """A dense block, a sparse block in compressed rows, and each row's target, weight, fold and offset."""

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
    offset: Floats


def as_table(
    dense: Floats, sparse: tuple[Ints, Ints, Floats], y: Floats, v: Floats, fold: Ints, offset: Floats
) -> KernelTable:
    """Wrap the arrays. The dense block is copied only if it has gaps in memory."""
    if not (dense.flags.forc and dense.flags.aligned):
        dense = np.array(dense, order="F")
    height, width = dense.shape
    row_step, column_step = (1, height) if dense.flags.f_contiguous else (width, 1)
    y, v, offset = (np.require(values, np.float64, ["C", "A"]) for values in (y, v, offset))
    return read_only(
        KernelTable(
            dense.ravel("K"), row_step, column_step, width, *sparse, y, v, fold.astype(np.int32), offset
        )
    )


def read_only(table: KernelTable) -> KernelTable:
    """Views that cannot be written. To numba, a writable array is another type, and means compiling again."""
    views = [field.view() if isinstance(field, np.ndarray) else field for field in table]
    for view in views:
        if isinstance(view, np.ndarray):
            view.flags.writeable = False
    return KernelTable._make(views)


@subroutine
def stored_cells(table: KernelTable, row: int) -> range:
    """Where a row's sparse cells are in `columns` and `values`."""
    return range(table.row_starts[row], table.row_starts[row + 1])
