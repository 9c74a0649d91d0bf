"""One pass over the rows that gives the multinomial losses and gradients of twelve fits.

It works as `gradients` does, with a table for each class. Scores are relative to the last class, which
therefore needs no products.
"""

import math

import numpy as np

from costfit.solvers.kernels.compiling import kernel, subroutine
from costfit.solvers.kernels.gradients import _add_product, _centre, _sparse_gradient, _sparse_scores
from costfit.solvers.kernels.lanes import (
    LANES,
    Lanes,
    exp_minus,
    if_above,
    if_equal,
    load,
    log_one_plus,
    repeat,
    store,
)
from costfit.solvers.kernels.table import KernelTable
from costfit.support.arrays import Floats, Ints

_BLOCK_ROWS = 128
_LOG_2 = math.log(2)


@kernel
def class_lane_sums(
    table: KernelTable, start: int, stop: int, centre: Floats, contrasts: Floats, left_out: Floats
) -> tuple[Floats, Floats]:
    """Over these rows: the training loss, held-out loss and squared slopes; and the contrasts' gradient."""
    others, size, _ = contrasts.shape
    totals, gradient = np.zeros((3, LANES)), np.zeros((others, size, LANES))
    coefs, split = contrasts.copy(), 1 + table.width  # numba aligns what it allocates
    block = np.empty((table.width, _BLOCK_ROWS + 8))
    scores = np.empty((others + 1, _BLOCK_ROWS + 1, LANES))  # padded, or classes would share cache sets
    for first in range(start, stop, _BLOCK_ROWS):
        count = min(_BLOCK_ROWS, stop - first)
        rows, cells = slice(first, first + count), block[:, :count]
        _centre(table, table.dense[first * table.row_step :], count, centre, block)
        for k in range(others):
            _sparse_scores(table, first, count, load(coefs[k], 0), coefs[k][split:], scores[k])
            _add_product(cells.T, coefs[k][1:], scores[k], table.dense, (0, 0, 0))
        _weighted_slopes(table.y[rows], table.v[rows], table.fold[rows], load(left_out, 0), scores, totals)
        ahead = (first + count) * table.row_step, table.row_step, table.column_step
        for k in range(others):
            _add_product(cells, scores[k], gradient[k][1:], table.dense, ahead)
            total = _sparse_gradient(table, first, count, scores[k], gradient[k][split:])
            store(gradient[k], 0, load(gradient[k], 0) + total)
    return totals, gradient


@subroutine
def _weighted_slopes(
    y: Floats, v: Floats, fold: Ints, left_out: Lanes, scores: Floats, totals: Floats
) -> None:
    """Add up the losses, and replace each score by v times its slope, or by 0 where the row is left out."""
    classes = len(scores)
    training, held_out, squares = repeat(0.0), repeat(0.0), repeat(0.0)
    for i in range(len(y)):
        own, top = int(y[i]) if v[i] > 0 else 0, repeat(0.0)
        store(scores[classes - 1], i, top)
        for k in range(classes - 1):
            top = if_above(load(scores[k], i), top, load(scores[k], i), top)
        behind = top - load(scores[own], i)
        # The leading class's 1 is kept out of the sum, so that a tiny loss keeps its digits.
        trailing, ties = repeat(0.0), repeat(-1.0)
        for k in range(classes):
            gap = top - load(scores[k], i)
            odds = exp_minus(gap)
            trailing += if_equal(gap, 0.0, 0.0, odds)
            ties += if_equal(gap, 0.0, 1.0, 0.0)
            store(scores[k], i, odds)
        rest = trailing + ties
        loss, weight = behind + _log_one_plus_any(rest, classes), if_equal(left_out, fold[i], 0.0, v[i])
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


@subroutine
def _log_one_plus_any(x: Lanes, bound: int) -> Lanes:
    """log(1 + x) for 1 + x up to `bound`, which is halved until it is at most 2."""
    halved = repeat(0.0)
    while bound > 2:
        halved += if_above(x, 1.0, _LOG_2, 0.0)
        x = if_above(x, 1.0, (x - 1.0) * 0.5, x)
        bound = (bound + 1) // 2
    return halved + log_one_plus(x)
