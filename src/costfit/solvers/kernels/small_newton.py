"""Newton steps on a small table, from one penalty's solution to the next, with a fit in each lane.

A point is one table: the mean training loss, the held-out loss, the mean squared slope, then the gradient,
and last the coefficients.
"""

from typing import NamedTuple

import numpy as np

from costfit.solvers.kernels.blocks import BLOCK_ROWS, NOTHING_AHEAD, TILE, add_product
from costfit.solvers.kernels.compiling import kernel, subroutine
from costfit.solvers.kernels.formulas import Formula, curvatures, losses_and_slopes
from costfit.solvers.kernels.gradients import weigh
from costfit.solvers.kernels.lane_quadratics import UNKNOWN, LaneQuadratic, minimise_lanes
from costfit.solvers.kernels.lanes import (
    LANES,
    Lanes,
    any_nonzero,
    if_above,
    if_equal,
    load,
    magnitude,
    repeat,
    square_root,
    store,
)
from costfit.support.arrays import Floats, Ints

TOTALS = 3  # rows of a point before its gradient

_SLOW = 0.1  # a decrement that shrinks by less has a Hessian far from its point, and counts for more passes
_SLOW_PASSES = 4
_BACKTRACK = 0.3  # of a step that raised the objective


class SmallTable(NamedTuple):
    """The rows, and what stays the same in each lane."""

    cells: Floats
    """A 1 and the standardised columns, row by row."""
    y: Floats
    v: Floats
    fold: Ints
    offset: Floats
    left_out: Floats
    weight: Floats
    least_curvature: Floats


class Limits(NamedTuple):
    """As in `ProximalNewton`."""

    tolerance: float
    noise: float
    score_noise: float
    rounding: float
    jitter: float
    hessian_in_passes: float


@kernel
def evaluate(table: SmallTable, formula: Formula, point: Floats) -> None:
    """Fill in a point from its coefficients."""
    _evaluate(table, formula, point, np.empty((2, BLOCK_ROWS, LANES)))


@kernel
def descend(
    table: SmallTable,
    formula: Formula,
    limits: Limits,
    model: LaneQuadratic,
    here: Floats,
    guess: Floats,
    l1: Floats,
    l2: Floats,
    extra_passes: float,
    trace: Floats,
) -> tuple[int, Floats, float]:
    """Move the point `here` to the optimum, by way of a step from `guess`, an extrapolated point.

    `trace` gets the objectives after each pass, and its length limits the passes. Returns their number, or 0
    if some fit did not converge; the end of the last step; and the passes that the Hessian's age has cost so
    far, which are infinite where there is no Hessian yet.
    """
    there, room = np.empty_like(here), np.empty((2, BLOCK_ROWS, LANES))
    target = np.empty_like(l1)
    split, value = TOTALS + len(l1), _objective(here, l1, l2)
    trial, rejected, last = there[split:], repeat(0.0, here), repeat(np.inf, here)
    for passes in range(len(trace)):
        start = here if passes else guess
        if extra_passes >= limits.hessian_in_passes:
            _measure(table, formula, limits.jitter, start[split:], room, model)
            extra_passes = 0.0
        found, decrement = minimise_lanes(model, start[split:], start[TOTALS:split], l1, l2, target)
        if not found:
            break
        enough = value * limits.tolerance + limits.noise * limits.score_noise
        pending = if_above(enough, decrement, 0.0, _steep(here, l1, l2, limits.noise))
        if passes and not any_nonzero(pending):
            return passes, target, extra_passes
        for j in range(len(trial)):
            shorter = load(here, split + j) * (1 - _BACKTRACK) + load(trial, j) * _BACKTRACK
            store(trial, j, if_equal(rejected, 0.0, load(target, j), shorter))
        _evaluate(table, formula, there, room)
        reached = _objective(there, l1, l2)
        allowed = value + magnitude(value) * limits.rounding + square_root(load(here, 2)) * limits.score_noise
        worse = if_above(allowed, reached, 0.0, 1.0)
        for row in range(len(here)):
            store(here, row, if_equal(worse, 0.0, load(there, row), load(here, row)))
        value = if_equal(worse, 0.0, reached, value)
        store(trace, passes, value)
        if passes:  # a guess that fails need not lie downhill, so it is not shortened
            slow = any_nonzero(if_above(decrement, last * _SLOW, pending, 0.0))
            rejected, last, extra_passes = worse, decrement, extra_passes + (_SLOW_PASSES if slow else 1)
    return 0, target, extra_passes


@subroutine
def _objective(point: Floats, l1: Floats, l2: Floats) -> Lanes:
    total = load(point, 0)
    for j in range(len(l1)):
        size = magnitude(load(point, TOTALS + len(l1) + j))
        total += size * (load(l1, j) + load(l2, j) * size * 0.5)
    return total


@subroutine
def _steep(point: Floats, l1: Floats, l2: Floats, noise: float) -> Lanes:
    """1 in the lanes that break an optimality condition by more than `noise`, and 0 in the others."""
    steep = repeat(0.0, point)
    for j in range(len(l1)):
        coef, weight = load(point, TOTALS + len(l1) + j), load(l1, j)
        smooth = load(point, TOTALS + j) + load(l2, j) * coef
        away = magnitude(if_above(coef, 0.0, smooth + weight, smooth - weight))
        steep = if_above(noise, if_equal(coef, 0.0, magnitude(smooth) - weight, away), steep, 1.0)
    return steep


@subroutine
def _score(table: SmallTable, rows: slice, coefs: Floats, scores: Floats) -> None:
    offset = table.offset[rows]
    for i in range(len(offset)):
        store(scores, i, repeat(offset[i], scores))
    add_product(table.cells[rows, : len(coefs)], coefs, scores, table.y, NOTHING_AHEAD)


@subroutine
def _evaluate(table: SmallTable, formula: Formula, point: Floats, room: Floats) -> None:
    size, scores, losses = table.cells.shape[1], room[0], room[1]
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
def _measure(
    table: SmallTable, formula: Formula, jitter: float, coefs: Floats, room: Floats, model: LaneQuadratic
) -> None:
    """Each fit's own Hessian."""
    size, seconds, weighted, matrix = len(coefs), room[0], room[1], model.matrix
    for a in range(size):
        store(model.ridge, a, repeat(UNKNOWN, coefs))
        for b in range(size):
            store(matrix[a], b, repeat(0.0, coefs))
    for first in range(0, len(table.y), BLOCK_ROWS):
        rows = slice(first, first + BLOCK_ROWS)
        cells, v, fold = table.cells[rows], table.v[rows], table.fold[rows]
        _score(table, rows, coefs, seconds)
        curvatures(formula, table.y[rows], seconds)
        for i in range(len(v)):
            share = if_equal(load(table.left_out, 0), fold[i], 0.0, v[i]) / load(table.weight, 0)
            store(seconds, i, load(seconds, i) * share)
        for a in range(size):
            for i in range(len(v)):
                store(weighted, i, load(seconds, i) * cells[i, a])
            height = min(a // TILE * TILE + TILE, size)  # whole tiles are faster
            add_product(cells[:, :height].T, weighted, matrix[a], table.y, NOTHING_AHEAD)
    for a in range(size):
        for b in range(a):
            store(matrix[b], a, load(matrix[a], b))
        store(matrix[a], a, load(matrix[a], a) * (1 + jitter) + load(table.least_curvature, a))
