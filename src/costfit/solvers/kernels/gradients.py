"""One pass over the rows that gives the losses and gradients of twelve fits.

Rows are taken a block at a time, and scores, slopes and gradient are all done while the block is in
the cache. Tables of coefficients, scores and gradients have one fit in each lane.
"""

from typing import NamedTuple

import numpy as np

from costfit.solvers.kernels.compiling import kernel, subroutine
from costfit.solvers.kernels.formulas import Formula, losses_and_slopes
from costfit.solvers.kernels.lanes import (
    LANES,
    Lanes,
    if_equal,
    load,
    prefetch,
    repeat,
    store,
)
from costfit.solvers.kernels.table import KernelTable, stored_cells
from costfit.support.arrays import Floats, Ints

_BLOCK_ROWS = 128  # a block's scores and losses then take 24 KB, and fit in the first-level cache
_BLOCK_COLUMNS = 16  # centred at a time: four tiles, so the copy of a wide table's columns stays small
_TILE = 4  # four sums of twelve lanes fill the registers and hide the latency of a multiply-add


class LaneFits(NamedTuple):
    """Tables with one fit in each lane."""

    coefs: Floats
    """Rows for the intercept, the centred dense columns, then the sparse ones."""
    left_out: Floats
    """One row: the fold that each fit leaves out."""


@kernel
def lane_sums(
    table: KernelTable, start: int, stop: int, centre: Floats, formula: Formula, fits: LaneFits
) -> Floats:
    """Over these rows: the training loss, held-out loss and squared slopes, followed by the gradient."""
    out, coefs = np.zeros((3 + len(fits.coefs), LANES)), np.empty((len(fits.coefs), LANES))
    gradient, split = out[3:], 1 + table.width
    for j in range(len(coefs)):  # numba aligns what it allocates, so no vector straddles two cache lines
        store(coefs, j, load(fits.coefs, j))
    block = np.empty((table.width, _BLOCK_ROWS + 8))  # padded, or its rows would share few cache sets
    scores, losses = np.empty((_BLOCK_ROWS, LANES)), np.empty((_BLOCK_ROWS, LANES))
    for first in range(start, stop, _BLOCK_ROWS):
        count = min(_BLOCK_ROWS, stop - first)
        rows, cells = slice(first, first + count), block[:, :count]
        _centre(table, table.dense[first * table.row_step :], count, centre, block)
        _sparse_scores(table, first, count, load(coefs, 0), coefs[split:], scores)
        _add_product(cells.T, coefs[1:], scores, table.dense, (0, 0, 0))
        losses_and_slopes(formula, table.y[rows], scores, losses)
        _weigh(table.v[rows], table.fold[rows], load(fits.left_out, 0), scores, losses, out)
        ahead = (first + count) * table.row_step, table.row_step, table.column_step
        _add_product(cells, scores, gradient[1:], table.dense, ahead)
        total = _sparse_gradient(table, first, count, scores, gradient[split:])
        store(gradient, 0, load(gradient, 0) + total)
    return out


@kernel
def lane_gradients(table: KernelTable, start: int, centre: Floats, slopes: Floats) -> Floats:
    """(X − centre)ᵀ @ slopes, for the dense columns from `start` on, as many as `centre` has."""
    out, block = np.zeros((len(centre), LANES)), np.empty((_BLOCK_COLUMNS, len(slopes)))
    for first in range(0, len(centre), _BLOCK_COLUMNS):
        some = centre[first : first + _BLOCK_COLUMNS]
        _centre(table, table.dense[(start + first) * table.column_step :], len(slopes), some, block)
        ahead = (start + first + len(some)) * table.column_step, table.row_step, table.column_step
        _add_product(block[: len(some), : len(slopes)], slopes, out[first:], table.dense, ahead)
    return out


@subroutine
def _centre(table: KernelTable, corner: Floats, count: int, centre: Floats, block: Floats) -> None:
    """block = (X − centre)ᵀ, for `count` rows of the dense cells that begin at `corner`."""
    for j in range(len(centre)):
        cells, middle = corner[j * table.column_step :], centre[j]
        if table.row_step == 1:
            for i in range(count):
                block[j, i] = cells[i] - middle
        else:
            for i in range(count):
                block[j, i] = cells[np.uint64(i * table.row_step)] - middle


@subroutine
def _add_product(
    matrix: Floats, table: Floats, out: Floats, dense: Floats, ahead: tuple[int, int, int]
) -> None:
    """out += matrix @ table.

    Meanwhile the next block of `dense` is prefetched from memory. `ahead` has that
    block's first cell, and its steps from row to row and from column to column.
    """
    corner, row_step, column_step = ahead
    height, width = matrix.shape
    for tile in range(height // _TILE):
        i = tile * _TILE
        first, second, third, fourth = matrix[i], matrix[i + 1], matrix[i + 2], matrix[i + 3]
        a, b, c, d = load(out, i), load(out, i + 1), load(out, i + 2), load(out, i + 3)
        for j in range(width):
            prefetch(dense, corner + (i + j % _TILE) * column_step + j * row_step)
            lanes = load(table, j)
            a += lanes * first[j]
            b += lanes * second[j]
            c += lanes * third[j]
            d += lanes * fourth[j]
        store(out, i, a)
        store(out, i + 1, b)
        store(out, i + 2, c)
        store(out, i + 3, d)
    for row in range(height - height % _TILE, height):
        a = load(out, row)
        for j in range(width):
            a += load(table, j) * matrix[row, j]
        store(out, row, a)


@subroutine
def _sparse_scores(
    table: KernelTable, first: int, count: int, intercept: Lanes, coefs: Floats, scores: Floats
) -> None:
    for i in range(count):
        score = intercept + table.offset[first + i]
        for cell in stored_cells(table, first + i):
            score += load(coefs, table.columns[cell]) * table.values[cell]
        store(scores, i, score)


@subroutine
def _sparse_gradient(table: KernelTable, first: int, count: int, slopes: Floats, gradient: Floats) -> Lanes:
    """Add to the sparse columns' gradient, and return the intercept's."""
    total = repeat(0.0)
    for i in range(count):
        slope = load(slopes, i)
        total += slope
        for cell in stored_cells(table, first + i):
            j = table.columns[cell]
            store(gradient, j, load(gradient, j) + slope * table.values[cell])
    return total


@subroutine
def _weigh(v: Floats, fold: Ints, left_out: Lanes, slopes: Floats, losses: Floats, totals: Floats) -> None:
    """Add up the losses, and multiply each slope by v, or by 0 in the lane that leaves the row out."""
    training, held_out, squares = repeat(0.0), repeat(0.0), repeat(0.0)
    for i in range(len(v)):
        weight = if_equal(left_out, fold[i], 0.0, v[i])
        weighted_slope = weight * load(slopes, i)
        training += weight * load(losses, i)
        held_out += (v[i] - weight) * load(losses, i)
        squares += weighted_slope * load(slopes, i)
        store(slopes, i, weighted_slope)
    store(totals, 0, load(totals, 0) + training)
    store(totals, 1, load(totals, 1) + held_out)
    store(totals, 2, load(totals, 2) + squares)
