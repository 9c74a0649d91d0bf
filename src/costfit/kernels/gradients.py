"""One pass over the rows that gives the losses and gradients of twelve fits.

Rows are taken a block at a time, and scores, slopes and gradient are all done while the block is in
the cache. Tables of coefficients, scores and gradients have one fit in each lane.
"""

from typing import NamedTuple

import numpy as np

from costfit.arrays import Floats
from costfit.kernels.compiling import kernel, part
from costfit.kernels.lanes import (
    Lanes,
    aligned_zeros,
    exp_minus,
    if_above,
    if_equal,
    load,
    log_one_plus,
    magnitude,
    repeat,
    store,
)
from costfit.kernels.table import Table, stored_cells

_BLOCK_ROWS = 128
_TILE = 4  # four sums of twelve lanes fill the registers and hide the latency of a multiply-add


class Formula(NamedTuple):
    """The log loss, or else Huber's loss, which is the squared loss where delta is infinite."""

    logistic: bool
    under: float = 1.0
    over: float = 1.0
    delta: float = np.inf


class Fits(NamedTuple):
    """Tables with one fit in each lane."""

    coefs: Floats
    """Rows for the intercept, the centred dense columns, then the sparse ones."""
    left_out: Floats
    """One row: the fold that each fit leaves out."""


@kernel
def lane_sums(table: Table, start: int, stop: int, centre: Floats, formula: Formula, fits: Fits) -> Floats:
    """Over these rows: the training loss, held-out loss and squared slopes, followed by the gradient."""
    out = aligned_zeros(3 + len(fits.coefs))
    totals, gradient, coefs, split = out[:3], out[3:], aligned_zeros(len(fits.coefs)), 1 + table.width
    for j in range(len(coefs)):
        store(coefs, j, load(fits.coefs, j))
    block, scores = np.empty((table.width, _BLOCK_ROWS + 8)), aligned_zeros(_BLOCK_ROWS)
    for first in range(start, stop, _BLOCK_ROWS):
        count = min(_BLOCK_ROWS, stop - first)
        _centre(table, first, count, centre, block)
        _sparse_scores(table, first, count, load(coefs, 0), coefs[split:], scores)
        _add_product(block[:, :count].T, coefs[1:], scores)
        _scores_to_slopes(table, first, count, formula, load(fits.left_out, 0), scores, totals)
        _add_product(block[:, :count], scores, gradient[1:])
        total = _sparse_gradient(table, first, count, scores, gradient[split:])
        store(gradient, 0, load(gradient, 0) + total)
    return out


@part
def _centre(table: Table, first: int, count: int, centre: Floats, block: Floats) -> None:
    for j in range(table.width):
        cells, middle = table.dense[first * table.row_step + j * table.column_step :], centre[j]
        if table.row_step == 1:
            for i in range(count):
                block[j, i] = cells[i] - middle
        else:
            for i in range(count):
                block[j, i] = cells[np.uint64(i * table.row_step)] - middle


@part
def _add_product(matrix: Floats, table: Floats, out: Floats) -> None:
    """out += matrix @ table."""
    height, width = matrix.shape
    for tile in range(height // _TILE):
        i = tile * _TILE
        first, second, third, fourth = matrix[i], matrix[i + 1], matrix[i + 2], matrix[i + 3]
        a, b, c, d = load(out, i), load(out, i + 1), load(out, i + 2), load(out, i + 3)
        for j in range(width):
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


@part
def _sparse_scores(
    table: Table, first: int, count: int, intercept: Lanes, coefs: Floats, scores: Floats
) -> None:
    for i in range(count):
        score = intercept
        for cell in stored_cells(table, first + i):
            score += load(coefs, table.columns[cell]) * table.values[cell]
        store(scores, i, score)


@part
def _sparse_gradient(table: Table, first: int, count: int, slopes: Floats, gradient: Floats) -> Lanes:
    """Add to the sparse columns' gradient, and return the intercept's."""
    total = repeat(0.0)
    for i in range(count):
        slope = load(slopes, i)
        total += slope
        for cell in stored_cells(table, first + i):
            j = table.columns[cell]
            store(gradient, j, load(gradient, j) + slope * table.values[cell])
    return total


@part
def _scores_to_slopes(
    table: Table, first: int, count: int, formula: Formula, left_out: Lanes, scores: Floats, totals: Floats
) -> None:
    """Replace each score by v·slope, or by 0 in the lane that leaves the row out."""
    y, v, fold = table.y[first:], table.v[first:], table.fold[first:]
    training, held_out, squares = repeat(0.0), repeat(0.0), repeat(0.0)
    for i in range(count):
        if formula.logistic:
            value, slope = _logistic(y[i], load(scores, i))
        else:
            value, slope = _huber(y[i], load(scores, i), formula)
        weight = if_equal(left_out, fold[i], 0.0, v[i])
        pull = weight * slope
        training += weight * value
        held_out += (v[i] - weight) * value
        squares += pull * slope
        store(scores, i, pull)
    store(totals, 0, load(totals, 0) + training)
    store(totals, 1, load(totals, 1) + held_out)
    store(totals, 2, load(totals, 2) + squares)


@part
def _logistic(y: float, score: Lanes) -> tuple[Lanes, Lanes]:
    small = exp_minus(magnitude(score))
    tail = small / (1.0 + small)
    step = if_above(
        score, 0.0, 1.0 - y, -y
    )  # the slope far from 0, kept apart so that tails keep their digits
    return step * score + log_one_plus(small), step + if_above(score, 0.0, 0.0 - tail, tail)


@part
def _huber(y: float, score: Lanes, formula: Formula) -> tuple[Lanes, Lanes]:
    error = y - score
    size = magnitude(error)
    inner = if_above(size, formula.delta, formula.delta, size)
    value = if_above(error, 0.0, formula.under, formula.over) * inner * (size - inner * 0.5)
    return value, if_above(error, 0.0, -formula.under, formula.over) * inner
