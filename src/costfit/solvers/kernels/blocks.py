"""The steps of a pass over a block of rows, with a fit in each lane: centring, scores and gradients."""

from typing import Any

import numpy as np

from costfit.solvers.kernels.compiling import subroutine
from costfit.solvers.kernels.lanes import (
    LANES,
    SINGLE_LANES,
    Lanes,
    by_precision,
    load,
    prefetch,
    repeat,
    store,
)
from costfit.solvers.kernels.table import KernelTable, stored_cells
from costfit.support.arrays import Floats

BLOCK_ROWS = 128  # a block's scores and losses then take 24 KB, and fit in the first-level cache
PADDED_ROWS = BLOCK_ROWS + 16  # or a block's columns would share few cache sets
# Long sums of like terms lose digits in single precision. So losses are added up in short groups, and
# both they and the gradient are soon moved to double precision.
GROUP_ROWS, _FLUSH_ROWS = 16, 16 * BLOCK_ROWS

RUN = 512  # neighbouring cells prefetched together; memory serves shorter runs more slowly
TILE = 4  # four sums fill the registers and hide the latency of a multiply-add

Ahead = tuple[int, int, int]
NOTHING_AHEAD = 0, 0, 0


@subroutine
def centre_block(table: KernelTable, corner: int, count: int, centre: Floats, block: Floats) -> None:
    """block = (X − centre)ᵀ, for `count` rows of the dense cells that begin at `corner`."""
    for j in range(len(centre)):
        cells, middle = table.dense[corner + j * table.column_step :], centre[j]
        if table.row_step == 1:
            for i in range(count):
                block[j, i] = cells[i] - middle
        else:
            for i in range(count):
                block[j, i] = cells[np.uint64(i * table.row_step)] - middle


@subroutine
def ahead_of(table: KernelTable, first: int, product: int, products: int) -> Ahead:
    """What one of a block's products prefetches: its share of the dense cells in the next RUN rows."""
    run, turns = table.column_step if table.row_step == 1 else RUN, RUN // BLOCK_ROWS * products
    turn = first % RUN // BLOCK_ROWS * products + product
    corner = (first - first % RUN + RUN) * table.row_step + turn * table.width // turns * run
    return corner, run, -(-TILE // products)


@subroutine
def add_product(matrix: Floats, table: Floats, out: Floats, source: np.ndarray, ahead: Ahead) -> None:
    """out += matrix @ table.

    Meanwhile cells of `source` are prefetched, or a tall path would take 10% to 25% longer. `ahead` has the
    first of them, the step from one RUN to the next, and how many to fetch for every four cells of `matrix`.
    """
    corner, run, rate = ahead
    height, width = matrix.shape
    for tile in range(height // TILE):
        i = tile * TILE
        first, second, third, fourth = matrix[i], matrix[i + 1], matrix[i + 2], matrix[i + 3]
        a, b, c, d = load(out, i), load(out, i + 1), load(out, i + 2), load(out, i + 3)
        for group in range(width // 4):
            cell = rate * (tile * width + 4 * group)
            prefetch(source, corner + cell // RUN * run + cell % RUN)
            if rate > 2:  # more than a cache line of doubles
                prefetch(source, corner + cell // RUN * run + cell % RUN + 8)
            for step in range(4):
                j: Any = np.uint64(4 * group + step)  # unsigned, so that no check of its sign is compiled
                lanes = load(table, j)
                a, b = a + lanes * first[j], b + lanes * second[j]
                c, d = c + lanes * third[j], d + lanes * fourth[j]
        for rest in range(width % 4):
            j = np.uint64(width - 1 - rest)
            lanes = load(table, j)
            a, b = a + lanes * first[j], b + lanes * second[j]
            c, d = c + lanes * third[j], d + lanes * fourth[j]
        store(out, i, a)
        store(out, i + 1, b)
        store(out, i + 2, c)
        store(out, i + 3, d)
    for row in range(height - height % TILE, height):
        a = load(out, row)
        for j in range(width):
            a += load(table, j) * matrix[row, j]
        store(out, row, a)


@subroutine
def sparse_scores(
    table: KernelTable, first: int, count: int, intercept: Lanes, coefs: Floats, scores: Floats
) -> None:
    """Start the scores of `count` rows: the intercept, the offset and the sparse columns."""
    for i in range(count):
        score = intercept + table.offset[first + i]
        for cell in stored_cells(table, first + i):
            score += load(coefs, table.columns[cell]) * table.values[cell]
        store(scores, i, score)


@subroutine
def sparse_gradient(table: KernelTable, first: int, count: int, slopes: Floats, gradient: Floats) -> Lanes:
    """Add to the sparse columns' gradient, and return the intercept's."""
    total = repeat(0.0, slopes)
    for i in range(count):
        slope = load(slopes, i)
        total += slope
        for cell in stored_cells(table, first + i):
            j = table.columns[cell]
            store(gradient, j, load(gradient, j) + slope * table.values[cell])
    return total


@subroutine
def flush(sums: Floats, out: Floats, done: int, count: int) -> None:
    """After `done` of `count` rows, move the three losses from `sums` to `out`, and at times the gradient.

    Both tables are given flat.
    """
    whole = done % _FLUSH_ROWS == 0 or done == count
    for i in range(len(sums) if whole else 3 * by_precision(sums, LANES, SINGLE_LANES)):
        out[i] += sums[i]
        sums[i] = 0


@subroutine
def copy_rows(source: Floats, out: Floats) -> None:
    """Numba aligns what it allocates, so vectors in such a copy straddle fewer cache lines."""
    for j in range(len(source)):
        store(out, j, load(source, j))
