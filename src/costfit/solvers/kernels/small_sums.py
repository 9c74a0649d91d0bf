"""Losses, gradients and Hessians on a small table, with a fit in each lane.

A point is one table: the mean training loss, the held-out loss, the mean squared slope, then the gradient,
and last the coefficients.
"""

from typing import NamedTuple

import numpy as np

from costfit.solvers.kernels.blocks import BLOCK_ROWS, NOTHING_AHEAD, TILE, add_product
from costfit.solvers.kernels.compiling import kernel, subroutine
from costfit.solvers.kernels.lanes import LANES, if_equal, load, repeat, store
from costfit.solvers.kernels.loss_gradients import Formula, curvatures, losses_and_slopes
from costfit.solvers.kernels.row_pass import weigh
from costfit.support.arrays import Floats, Ints

TOTALS = 3  # rows of a point before its gradient


class SmallTable(NamedTuple):
    """The rows, and what stays the same in each lane."""

    cells: Floats
    """A 1 and the standardised columns, fold by fold, padded to a multiple of LANES columns."""
    ends: Ints
    """Fold k has the rows ends[k] : ends[k + 1]."""
    y: Floats
    v: Floats
    fold: Ints
    offset: Floats
    left_out: Floats
    weight: Floats
    least_curvature: Floats


@kernel
def evaluate(table: SmallTable, formula: Formula, point: Floats) -> None:
    """Fill in a point from its coefficients."""
    fill_point(table, formula, point, np.empty((2, BLOCK_ROWS, LANES)))


@subroutine
def fill_point(table: SmallTable, formula: Formula, point: Floats, room: Floats) -> None:
    size, scores, losses = len(table.least_curvature), room[0], room[1]
    for row in range(TOTALS + size):
        store(point, row, repeat(0.0, point))
    for first in range(0, len(table.y), BLOCK_ROWS):
        rows = slice(first, first + BLOCK_ROWS)
        _score(table, rows, point[TOTALS + size :], scores)
        losses_and_slopes(formula, table.y[rows], scores, losses)
        weigh(table.v[rows], table.fold[rows], load(table.left_out, 0), scores, losses, point)
        add_product(table.cells[rows, :size].T, scores, point[TOTALS:], table.y, NOTHING_AHEAD)
    for row in range(TOTALS + size):
        if row != 1:
            store(point, row, load(point, row) / load(table.weight, 0))


@subroutine
def measure(
    table: SmallTable,
    formula: Formula,
    coefs: Floats,
    shared: bool,
    room: Floats,
    matrix: Floats,
    spare: Floats,
) -> None:
    """Each fit's Hessian. With `shared`, all take the last lane's second derivatives, which is far quicker.

    `spare` is room for one fold's matrix, as panels of LANES columns.
    """
    size, seconds, weighted = len(coefs), room[0], room[1]
    for a in range(size):
        for b in range(size):
            store(matrix[a], b, repeat(0.0, coefs))
    for fold in range(len(table.ends) - 1):
        share = if_equal(load(table.left_out, 0), fold, 0.0, 1.0) / load(table.weight, 0)
        for first in range(table.ends[fold], table.ends[fold + 1], BLOCK_ROWS):
            rows = slice(first, min(first + BLOCK_ROWS, table.ends[fold + 1]))
            cells, v = table.cells[rows], table.v[rows]
            _score(table, rows, coefs, seconds)
            curvatures(formula, table.y[rows], seconds)
            for a in range(0, size, LANES if shared else 1):
                if shared:  # a lane for each of the next columns
                    for i in range(len(v)):
                        store(weighted, i, load(cells[i], a // LANES) * (v[i] * seconds[i, LANES - 1]))
                else:
                    for i in range(len(v)):
                        store(weighted, i, load(seconds, i) * share * (v[i] * cells[i, a]))
                out, height = (
                    (spare[a // LANES], a + LANES) if shared else (matrix[a], a // TILE * TILE + TILE)
                )
                add_product(cells[:, : min(height, size)].T, weighted, out, table.y, NOTHING_AHEAD)
        for a in range(size if shared else 0):
            for b in range(min(a - a % LANES + LANES, size)):
                store(matrix[a], b, load(matrix[a], b) + share * spare[a // LANES, b, a % LANES])
                spare[a // LANES, b, a % LANES] = 0
    for a in range(size):
        for b in range(a):
            store(matrix[b], a, load(matrix[a], b))


@subroutine
def _score(table: SmallTable, rows: slice, coefs: Floats, scores: Floats) -> None:
    offset = table.offset[rows]
    for i in range(len(offset)):
        store(scores, i, repeat(offset[i], scores))
    add_product(table.cells[rows, : len(coefs)], coefs, scores, table.y, NOTHING_AHEAD)
