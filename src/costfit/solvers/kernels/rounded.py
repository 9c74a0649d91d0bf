"""Centred columns rounded to 16 bits: a quarter of the memory to read, for four digits.

They are stored as groups × rows × SINGLE_LANES, so that here each lane holds a column, and none is idle.
With exact columns in their place, the wide lasso takes a fifth longer.
"""

import numpy as np

from costfit.solvers.kernels.blocks import BLOCK_ROWS, RUN, add_product, centre_block
from costfit.solvers.kernels.compiling import kernel, subroutine
from costfit.solvers.kernels.lanes import SINGLE_LANES, repeat, store
from costfit.solvers.kernels.table import KernelTable
from costfit.support.arrays import Floats, Ints

_LEVELS = 32_000  # on each side of 0


@kernel
def round_columns(
    table: KernelTable, start: int, stop: int, centre: Floats, out: Ints, steps: Floats
) -> None:
    """Fill in these groups of `out` with X − centre in whole steps, and `steps` with each column's step."""
    block = np.empty((SINGLE_LANES, out.shape[1]))
    for group in range(start, stop):
        first = group * SINGLE_LANES
        some = centre[first : first + SINGLE_LANES]
        centre_block(table, first * table.column_step, out.shape[1], some, block)
        for lane in range(len(some)):
            steps[first + lane] = _round(block[lane], table.v, out[group, :, lane])


@subroutine
def _round(cells: Floats, v: Floats, out: Ints) -> float:
    largest = 0.0
    for i in range(len(cells)):
        cells[i] *= v[i] > 0
        largest = max(largest, abs(cells[i]))
    factor = _LEVELS / max(largest, 1e-300)
    for i in range(len(cells)):
        out[i] = np.int32(np.rint(cells[i] * factor))
    return largest / _LEVELS


@kernel
def rounded_products(groups: Ints, start: int, stop: int, steps: Floats, slopes: Floats, out: Floats) -> None:
    """For the columns in these groups, out[fit, 1 + j] = steps[j] · column j @ slopes[fit]."""
    block = np.empty((BLOCK_ROWS, SINGLE_LANES), slopes.dtype)
    sums = np.empty((len(slopes), SINGLE_LANES), slopes.dtype)
    for group in range(start, stop):
        _group_products(groups[group].ravel(), slopes, block, block.ravel(), sums)
        first = group * SINGLE_LANES
        for fit in range(len(out)):
            for lane in range(min(SINGLE_LANES, len(steps) - first)):
                out[fit, 1 + first + lane] = sums[fit, lane] * steps[first + lane]


@subroutine
def _group_products(cells: Ints, slopes: Floats, block: Floats, flat_block: Floats, sums: Floats) -> None:
    for fit in range(len(sums)):
        store(sums, fit, repeat(0.0, sums))
    for first in range(0, slopes.shape[1], BLOCK_ROWS):
        some = cells[first * SINGLE_LANES : (first + BLOCK_ROWS) * SINGLE_LANES]
        for i in range(len(some)):
            flat_block[i] = some[i]
        add_product(slopes[:, first : first + BLOCK_ROWS], block, sums, some, (len(some), RUN, 6))
