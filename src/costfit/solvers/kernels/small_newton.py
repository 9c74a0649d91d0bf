"""Newton steps on a small table, from one penalty's solution to the next, with a fit in each lane."""

from typing import NamedTuple

import numpy as np

from costfit.solvers.kernels.blocks import BLOCK_ROWS
from costfit.solvers.kernels.compiling import kernel, subroutine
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
from costfit.solvers.kernels.loss_gradients import Formula
from costfit.solvers.kernels.small_sums import TOTALS, SmallTable, fill_point, measure
from costfit.support.arrays import Floats

_SLOW = 0.1  # a decrement that shrinks by less has a Hessian far from its point, and counts for more passes
_SLOW_PASSES = 4
_SHARED_COST = 3
_BACKTRACK = 0.3  # of a step that raised the objective


class Limits(NamedTuple):
    """As in `ProximalNewton`."""

    tolerance: float
    noise: float
    score_noise: float
    rounding: float
    jitter: float
    shared_passes: int
    """At one penalty. After these, each fit gets a Hessian of its own."""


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
    target, spare = np.empty_like(l1), np.zeros((table.cells.shape[1] // LANES, len(l1), LANES))
    split, value = TOTALS + len(l1), _objective(here, l1, l2)
    trial, rejected, last = there[split:], repeat(0.0, here), repeat(np.inf, here)
    for passes in range(len(trace)):
        start = here if passes else guess
        shared = passes < limits.shared_passes
        if extra_passes >= (_SHARED_COST if shared else 1 + len(l1) / 6):  # a Hessian's cost, in passes
            measure(table, formula, start[split:], shared, room, model.matrix, spare)
            for j in range(len(l1)):
                diagonal = load(model.matrix[j], j) * (1 + limits.jitter) + load(table.least_curvature, j)
                store(model.matrix[j], j, diagonal)
                store(model.ridge, j, repeat(UNKNOWN, l1))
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
        fill_point(table, formula, there, room)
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
