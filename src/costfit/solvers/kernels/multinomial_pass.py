"""One pass over the rows that gives the multinomial losses and gradients of twelve fits.

It works as `row_pass` does, with a table for each class. Scores are relative to the last class, which
therefore needs no products.
"""

import numpy as np

from costfit.solvers.kernels.blocks import (
    BLOCK_ROWS,
    GROUP_ROWS,
    PADDED_ROWS,
    add_product,
    ahead_of,
    centre_block,
    flush,
    sparse_gradient,
    sparse_scores,
)
from costfit.solvers.kernels.compiling import kernel, subroutine
from costfit.solvers.kernels.exp_log import exp_minus, log_one_plus_any
from costfit.solvers.kernels.lanes import Lanes, if_above, if_equal, load, repeat, store
from costfit.solvers.kernels.table import KernelTable
from costfit.support.arrays import Floats, Ints


@kernel
def class_lane_sums(
    table: KernelTable, start: int, stop: int, centre: Floats, contrasts: Floats, left_out: Floats
) -> Floats:
    """Over these rows: the training loss, held-out loss and squared slopes, then each contrast's gradient."""
    (others, size, lanes), kind, split = contrasts.shape, contrasts.dtype, 1 + table.width
    out, sums = np.zeros((3 + others * size, lanes)), np.zeros((3 + others * size, lanes), kind)
    coefs, block = contrasts.copy(), np.empty((table.width, PADDED_ROWS), kind)
    scores = np.empty((others + 1, BLOCK_ROWS + 1, lanes), kind)  # padded, or classes would share cache sets
    for first in range(start, stop, BLOCK_ROWS):
        count = min(BLOCK_ROWS, stop - first)
        rows, cells = slice(first, first + count), block[:, :count]
        centre_block(table, first * table.row_step, count, centre, block)
        for k in range(others):
            sparse_scores(table, first, count, load(coefs[k], 0), coefs[k][split:], scores[k])
            add_product(cells.T, coefs[k][1:], scores[k], table.dense, ahead_of(table, first, k, 2 * others))
        _weighted_slopes(table.y[rows], table.v[rows], table.fold[rows], load(left_out, 0), scores, sums)
        for k in range(others):
            gradient = sums[3 + k * size :]
            add_product(
                cells, scores[k], gradient[1:], table.dense, ahead_of(table, first, others + k, 2 * others)
            )
            total = sparse_gradient(table, first, count, scores[k], gradient[split:])
            store(gradient, 0, load(gradient, 0) + total)
        flush(sums.ravel(), out.ravel(), rows.stop - start, stop - start)
    return out


@subroutine
def _weighted_slopes(
    y: Floats, v: Floats, fold: Ints, left_out: Lanes, scores: Floats, totals: Floats
) -> None:
    """Add up the losses, and replace each score by v times its slope, or by 0 where the row is left out."""
    classes = len(scores)
    for first in range(0, len(y), GROUP_ROWS):
        training = held_out = squares = zero = repeat(0.0, scores)
        for i in range(first, min(first + GROUP_ROWS, len(y))):
            own, top = int(y[i]) if v[i] > 0 else 0, zero
            store(scores[classes - 1], i, top)
            for k in range(classes - 1):
                top = if_above(load(scores[k], i), top, load(scores[k], i), top)
            behind = top - load(scores[own], i)
            # The leading class's 1 is kept out of the sum, so that a tiny loss keeps its digits.
            trailing, ties = zero, zero - 1.0
            for k in range(classes):
                gap = top - load(scores[k], i)
                odds = exp_minus(gap)
                trailing += if_equal(gap, 0.0, 0.0, odds)
                ties += if_equal(gap, 0.0, 1.0, 0.0)
                store(scores[k], i, odds)
            rest = trailing + ties
            loss, weight = behind + log_one_plus_any(rest), if_equal(left_out, fold[i], 0.0, v[i])
            share = weight / (rest + 1.0)
            for k in range(classes):
                store(scores[k], i, load(scores[k], i) * share)
            slope = load(scores[own], i) - weight
            store(scores[own], i, slope)
            training += weight * loss
            held_out += (v[i] - weight) * loss
            squares += slope * slope * (1 / v[i] if v[i] > 0 else 0.0)
        store(totals, 0, load(totals, 0) + training)
        store(totals, 1, load(totals, 1) + held_out)
        store(totals, 2, load(totals, 2) + squares)
