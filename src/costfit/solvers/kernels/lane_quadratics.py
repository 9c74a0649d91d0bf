"""The method of `active_set` for small matrices, with a fit in each lane.

Each lane has active columns of its own, so a factor is not updated but made anew, with the others masked.
That costs the cube of the columns, and pays while they are few: see `newton.small_tables`.
"""

from typing import NamedTuple

from costfit.solvers.kernels.active_set import PIVOT_FLOOR, TIE
from costfit.solvers.kernels.compiling import subroutine
from costfit.solvers.kernels.lanes import (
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
from costfit.support.arrays import Floats

INACTIVE, UNKNOWN = -1.0, -2.0  # in place of a ridge


class LaneQuadratic(NamedTuple):
    """A matrix H in each lane, and its factor. Arrays are columns × lanes, or columns × columns × lanes."""

    matrix: Floats
    factor: Floats
    """L, with L·Lᵀ = H + diag(ridge) over the active columns. Its diagonal is inverted, and 0 if inactive."""
    ridge: Floats
    sign: Floats
    downhill: Floats
    """Minus the gradient: of an active column, with its L1 part."""
    step: Floats


@subroutine
def minimise_lanes(
    q: LaneQuadratic, start: Floats, gradient: Floats, l1: Floats, l2: Floats, out: Floats
) -> tuple[bool, Lanes]:
    """out = argmin g·d + d·H·d / 2 + Σ l1·|w| + l2·w² / 2, where d = w − start.

    Returns whether it was found, and twice the fall from `start`: the Newton decrement.
    """
    size, decrement, settled = len(start), repeat(0.0, out), repeat(1.0, out)
    for j in range(size):
        coef, weight = load(start, j), load(l1, j)
        sign = if_equal(coef, 0.0, if_equal(weight, 0.0, 1.0, 0.0), if_above(coef, 0.0, 1.0, -1.0))
        store(out, j, coef)
        store(q.sign, j, sign)
        store(q.downhill, j, 0.0 - load(gradient, j) - load(l2, j) * coef - weight * sign)
    _admit(q, l1, settled)
    for _ in range(20 + 4 * size):
        _factorise(q, l2)
        full_fall, share = _solve(q), repeat(1.0, out)
        for j in range(size):
            reach = _reach(q, j, l1, out)
            share = if_above(share, reach, reach, share)
        decrement += full_fall * share * (2.0 - share)
        _move(q, share, l1, out)
        settled = if_equal(share, 1.0, 1.0, 0.0)
        if not _admit(q, l1, settled) and not any_nonzero(settled - 1.0):
            return True, decrement
    return False, decrement


@subroutine
def _admit(q: LaneQuadratic, l1: Floats, settled: Lanes) -> bool:
    """In the settled lanes, add the columns that break their condition at least half as much as the worst."""
    worst = repeat(0.0, settled)
    for j in range(len(l1)):
        breach = _breach(q, j, l1) * settled
        worst = if_above(breach, worst, breach, worst)
    if not any_nonzero(worst):
        return False
    for j in range(len(l1)):
        downhill = load(q.downhill, j)
        sign = if_above(_breach(q, j, l1) * settled, worst * 0.5, if_above(downhill, 0.0, 1.0, -1.0), 0.0)
        store(q.sign, j, load(q.sign, j) + sign)
        store(q.downhill, j, downhill - load(l1, j) * sign)
    return True


@subroutine
def _breach(q: LaneQuadratic, j: int, l1: Floats) -> Lanes:
    return if_equal(load(q.sign, j), 0.0, magnitude(load(q.downhill, j)) - load(l1, j) * TIE, 0.0)


@subroutine
def _factorise(q: LaneQuadratic, l2: Floats) -> None:
    """Cholesky's method, for the rows from the first whose ridge or membership has changed."""
    size = first = len(l2)
    for j in range(size - 1, -1, -1):
        ridge = if_equal(load(q.sign, j), 0.0, INACTIVE, load(l2, j))
        if any_nonzero(ridge - load(q.ridge, j)):
            first = j
            store(q.ridge, j, ridge)
    for j in range(size if first < size else 0):
        above = q.factor[j]
        if j >= first:
            diagonal = load(q.matrix[j], j) + load(l2, j)
            pivot, least = diagonal - _dot(above, above, j), diagonal * PIVOT_FLOOR
            inverse = 1.0 / square_root(if_above(pivot, least, pivot, least))
            store(above, j, if_equal(load(q.sign, j), 0.0, 0.0, inverse))
        for i in range(max(j + 1, first), size):
            entry = (load(q.matrix[j], i) - _dot(q.factor[i], above, j)) * load(above, j)
            store(q.factor[i], j, if_equal(load(q.sign, i), 0.0, 0.0, entry))


@subroutine
def _solve(q: LaneQuadratic) -> Lanes:
    """step = (L·Lᵀ)⁻¹ downhill, forward and then back. Returns step · downhill."""
    fall = repeat(0.0, q.step)
    for i in range(len(q.step)):
        solved = (load(q.downhill, i) - _dot(q.factor[i], q.step, i)) * load(q.factor[i], i)
        store(q.step, i, solved)
        fall += solved * solved
    for i in range(len(q.step) - 1, -1, -1):
        row = q.factor[i]
        solved = load(q.step, i) * load(row, i)
        store(q.step, i, solved)
        for t in range(i):
            store(q.step, t, load(q.step, t) - solved * load(row, t))
    return fall


@subroutine
def _reach(q: LaneQuadratic, j: int, l1: Floats, coefs: Floats) -> Lanes:
    """The share of the step at which a coefficient with an L1 weight reaches 0; 2 if it never does."""
    toward_zero = if_equal(load(l1, j), 0.0, 0.0, 0.0 - load(q.step, j) * load(q.sign, j))
    return if_above(toward_zero, 0.0, magnitude(load(coefs, j)) / toward_zero, 2.0)


@subroutine
def _move(q: LaneQuadratic, share: Lanes, l1: Floats, coefs: Floats) -> None:
    """Take this share of the step, and drop the coefficients that reach 0."""
    for j in range(len(coefs)):
        sign, reach, downhill = load(q.sign, j), _reach(q, j, l1, coefs), load(q.downhill, j)
        moved = downhill * (1.0 - share)
        if any_nonzero(magnitude(sign) - 1.0):
            moved = if_equal(sign, 0.0, downhill - share * _dot(q.matrix[j], q.step, len(coefs)), moved)
        store(coefs, j, if_above(reach, share, load(coefs, j) + share * load(q.step, j), 0.0))
        store(q.sign, j, if_above(reach, share, sign, 0.0))
        store(q.downhill, j, if_above(reach, share, moved, moved + load(l1, j) * sign))


@subroutine
def _dot(left: Floats, right: Floats, length: int) -> Lanes:
    total = repeat(0.0, left)
    for t in range(length):
        total += load(left, t) * load(right, t)
    return total
