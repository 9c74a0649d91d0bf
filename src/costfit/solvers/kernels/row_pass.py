"""One pass over the rows that gives the losses and gradients of twelve fits.

Rows are taken a block at a time, and scores, slopes and gradient are all done while the block is in
the cache. Tables of coefficients, scores and gradients have one fit in each lane.
"""

import numpy as np

from costfit.solvers.kernels.blocks import (
    BLOCK_ROWS,
    GROUP_ROWS,
    NOTHING_AHEAD,
    PADDED_ROWS,
    RUN,
    add_product,
    ahead_of,
    centre_block,
    copy_rows,
    flush,
    sparse_gradient,
    sparse_scores,
)
from costfit.solvers.kernels.compiling import kernel, subroutine
from costfit.solvers.kernels.lanes import LANES, Lanes, if_equal, load, repeat, store
from costfit.solvers.kernels.loss_gradients import Formula, losses_and_slopes
from costfit.solvers.kernels.table import KernelTable
from costfit.support.arrays import Floats, Ints

_WORTH_SKIPPING = 0.7  # with a larger share of the columns in use, copying those costs what it saves
_BLOCK_COLUMNS = 16  # centred at a time: four tiles, so the copy of a wide table's columns stays small


@kernel
def lane_sums(
    table: KernelTable,
    start: int,
    stop: int,
    centre: Floats,
    formula: Formula,
    fits: Floats,
    left_out: Floats,
    used: Ints,
) -> Floats:
    """Over these rows: the training loss, held-out loss and squared slopes, followed by the gradient.

    `fits` has rows for the intercept, the centred dense columns, then the sparse ones. `left_out` is one
    row: the fold that each fit leaves out. Only the `used` dense columns have a coefficient in any fit.
    """
    (size, lanes), kind, split = fits.shape, fits.dtype, 1 + table.width
    out, sums, coefs = np.zeros((3 + size, lanes)), np.zeros((3 + size, lanes), kind), np.empty_like(fits)
    block, gradient = np.empty((table.width, PADDED_ROWS), kind), sums[3:]
    scores, losses = np.empty((BLOCK_ROWS, lanes), kind), np.empty((BLOCK_ROWS, lanes), kind)
    copy_rows(fits, coefs)
    skips = len(used) < _WORTH_SKIPPING * table.width
    kept, kept_coefs = np.empty((len(used) * skips, PADDED_ROWS), kind), np.empty((len(used), lanes), kind)
    _keep_rows(coefs[1:], used, kept_coefs)
    for first in range(start, stop, BLOCK_ROWS):
        count = min(BLOCK_ROWS, stop - first)
        rows, cells = slice(first, first + count), block[:, :count]
        centre_block(table, first * table.row_step, count, centre, block)
        sparse_scores(table, first, count, load(coefs, 0), coefs[split:], scores)
        if skips:
            _keep_rows(block, used, kept)
            add_product(kept[:, :count].T, kept_coefs, scores, table.dense, NOTHING_AHEAD)
        else:
            add_product(cells.T, coefs[1:], scores, table.dense, ahead_of(table, first, 1, 2))
        losses_and_slopes(formula, table.y[rows], scores, losses)
        weigh(table.v[rows], table.fold[rows], load(left_out, 0), scores, losses, sums)
        add_product(cells, scores, gradient[1:], table.dense, ahead_of(table, first, 0, 2 - skips))
        store(gradient, 0, load(gradient, 0) + sparse_gradient(table, first, count, scores, gradient[split:]))
        flush(sums.ravel(), out.ravel(), rows.stop - start, stop - start)
    return out


@kernel
def lane_gradients(table: KernelTable, start: int, centre: Floats, scale: Floats, slopes: Floats) -> Floats:
    """slopesᵀ @ (X − centre) / scale, for the dense columns from `start` on, as many as `centre` has."""
    count, aligned, out = len(slopes), np.empty_like(slopes), np.empty((LANES, len(centre)))
    block, sums = np.empty((_BLOCK_COLUMNS, count)), np.zeros((_BLOCK_COLUMNS, LANES))
    copy_rows(slopes, aligned)
    for first in range(0, len(centre), _BLOCK_COLUMNS):
        some = centre[first : first + _BLOCK_COLUMNS]
        centre_block(table, (start + first) * table.column_step, count, some, block)
        ahead = (start + first + len(some)) * table.column_step, RUN, 4
        add_product(block[: len(some), :count], aligned, sums, table.dense, ahead)
        for j in range(len(some)):
            store(sums, j, load(sums, j) * (1 / scale[first + j]))
            for lane in range(LANES):
                out[lane, first + j] = sums[j, lane]
            store(sums, j, repeat(0.0, sums))
    return out


@subroutine
def _keep_rows(table: Floats, kept: Ints, out: Floats) -> None:
    """out = table[kept]"""
    for row in range(len(kept)):
        source, copy = table[kept[row]], out[row]
        for i in range(len(source)):
            copy[i] = source[i]


@subroutine
def weigh(v: Floats, fold: Ints, left_out: Lanes, slopes: Floats, losses: Floats, totals: Floats) -> None:
    """Add up the losses, and multiply each slope by v, or by 0 in the lane that leaves the row out."""
    for first in range(0, len(v), GROUP_ROWS):
        training = held_out = squares = repeat(0.0, slopes)
        for i in range(first, min(first + GROUP_ROWS, len(v))):
            weight = if_equal(left_out, fold[i], 0.0, v[i])
            weighted_slope = weight * load(slopes, i)
            training += weight * load(losses, i)
            held_out += (v[i] - weight) * load(losses, i)
            squares += weighted_slope * load(slopes, i)
            store(slopes, i, weighted_slope)
        store(totals, 0, load(totals, 0) + training)
        store(totals, 1, load(totals, 1) + held_out)
        store(totals, 2, load(totals, 2) + squares)
