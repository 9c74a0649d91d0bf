"""The exact minimum of a quadratic plus an elastic-net penalty, by an active-set method.

With the nonzero coefficients and their signs known, the minimum solves a linear system (Osborne, Presnell
and Turlach, 2000). Move toward its solution, dropping any coefficient that reaches 0; once there, add the
columns whose gradient exceeds their L1 weight. Each change updates a Cholesky factor in O(m²), which is kept
for the next call. Unlike coordinate descent, the cost does not grow with the columns' correlation.
"""

from typing import NamedTuple

import numpy as np

from costfit.solvers.kernels.blocks import NOTHING_AHEAD, TILE, add_product
from costfit.solvers.kernels.compiling import kernel, subroutine
from costfit.solvers.kernels.lanes import LANES, load, store
from costfit.support.arrays import Floats, Ints

TIE = 1 + 1e-10  # a gradient must exceed its L1 weight by more than rounding
_ADMITTED = 0.1  # fewer at a time need more solves, and more are often dropped again
PIVOT_FLOOR = 1e-13  # of the diagonal; a column that others explain this well is collinear with them


class Quadratics(NamedTuple):
    """For each of several fits, a matrix H and what is known of its factor."""

    matrix: Floats
    factor: Floats
    """L, with L·Lᵀ = H + diag(ridge) over the columns order[:used]."""
    ridge: Floats
    order: Ints
    used: Ints


@kernel
def minimise_quadratics(
    known: Quadratics, fits: Ints, start: Floats, gradient: Floats, l1: Floats, l2: Floats, out: Floats
) -> None:
    """For each fit named, out = argmin g·d + d·H·d / 2 + Σ l1·|w| + l2·w² / 2, where d = w − start."""
    scratch, panel = np.empty((4, start.shape[1])), np.empty((start.shape[1], LANES))
    for k in fits:
        active = _Active(
            known.matrix[k], known.factor[k], known.ridge[k], known.order[k], l1[k], l2[k], out[k], panel
        )
        known.used[k] = _minimise(active, known.used[k], start[k], gradient[k], scratch)


class _Active(NamedTuple):
    matrix: Floats
    factor: Floats
    ridge: Floats
    order: Ints
    l1: Floats
    l2: Floats
    coef: Floats
    panel: Floats


@subroutine
def _minimise(a: _Active, count: int, start: Floats, gradient: Floats, scratch: Floats) -> int:
    sign, downhill, step, moved = scratch[0], scratch[1], scratch[2], scratch[3]  # sign is 0 if inactive
    count = _begin(a, count, start, scratch)
    _negative_gradient(a, start, gradient, sign, moved, downhill, True)
    for _ in range(100 + 20 * len(start)):
        _solve(a, count, downhill, step)
        share, blocker = _ratio_test(a, count, sign, step)
        for i in range(count):
            a.coef[a.order[i]] += share * step[i]
            downhill[a.order[i]] *= 1 - share
        if blocker >= 0:
            a.coef[a.order[blocker]] = sign[a.order[blocker]] = 0.0
            count = _drop(a, count, blocker, step, moved)
            continue
        _negative_gradient(a, start, gradient, sign, moved, downhill, False)
        before, count = count, _admit(a, count, sign, downhill)
        if count == before:
            break
    return count


@subroutine
def _begin(a: _Active, count: int, start: Floats, scratch: Floats) -> int:
    """Start from `start`, with the factor brought to its nonzero coefficients and to the present ridge."""
    sign = scratch[0]
    for j in range(len(start)):
        sign[j] = 0.0
    for i in range(count):
        if a.ridge[a.order[i]] != a.l2[a.order[i]]:
            count = i
            break
    for i in range(count - 1, -1, -1):
        if start[a.order[i]] == 0 and a.l1[a.order[i]] > 0:
            count = _drop(a, count, i, scratch[1], scratch[2])
    for i in range(count):
        sign[a.order[i]] = 1.0
    known = count
    for j in range(len(start)):
        if sign[j] == 0 and (start[j] != 0 or a.l1[j] == 0):
            a.order[count], sign[j] = j, 1.0
            count += 1
        a.coef[j] = start[j]
        if start[j] < 0:
            sign[j] = -1.0
    _extend(a, known, count)
    return count


@subroutine
def _negative_gradient(
    a: _Active,
    start: Floats,
    gradient: Floats,
    sign: Floats,
    moved: Floats,
    downhill: Floats,
    at_start: bool,
) -> None:
    """Minus the gradient: at the start, of the active columns; later, without its L1 part, of the others."""
    for j in range(len(start)):
        moved[j] = a.coef[j] - start[j]
    for j in range(len(start)):
        if at_start:
            downhill[j] = -gradient[j] - a.l2[j] * start[j] - a.l1[j] * sign[j]
        elif sign[j] == 0:
            downhill[j] = -gradient[j] - _dot(a.matrix[j], moved, len(moved))


@subroutine
def _ratio_test(a: _Active, count: int, sign: Floats, step: Floats) -> tuple[float, int]:
    """How much of the step keeps every sign, and the position of the coefficient that ends it, or −1."""
    share, blocker = 1.0, -1
    for i in range(count):
        j = a.order[i]
        if a.l1[j] > 0 and sign[j] * (a.coef[j] + share * step[i]) < 0:
            share, blocker = max(-a.coef[j] / step[i], 0.0), i
    return share, blocker


@subroutine
def _admit(a: _Active, count: int, sign: Floats, downhill: Floats) -> int:
    """Add the columns that break their condition at least `_ADMITTED` as much as the worst one does."""
    worst, known = 0.0, count
    for j in range(len(sign)):
        if sign[j] == 0:
            worst = max(worst, abs(downhill[j]) - a.l1[j] * TIE)
    for j in range(len(sign)):
        if worst > 0 and sign[j] == 0 and abs(downhill[j]) - a.l1[j] * TIE >= worst * _ADMITTED:
            a.order[count], sign[j] = j, 1.0 if downhill[j] > 0 else -1.0
            downhill[j] -= a.l1[j] * sign[j]
            count += 1
    _extend(a, known, count)
    return count


@subroutine
def _extend(a: _Active, known: int, count: int) -> None:
    """Cholesky's method for the columns order[known:count], a new row of the factor in each lane.

    The panel is solved against the known rows a tile at a time. Its sums are kept negated, so that they add.
    """
    for first in range(known, count, LANES):
        last = min(first + LANES, count)
        for top in range(0, last, TILE):
            bottom, tiled = min(top + TILE, last), top if top + TILE <= first else 0
            for t in range(top, bottom):
                for lane in range(LANES):
                    a.panel[t, lane] = -a.matrix[a.order[min(first + lane, last - 1)], a.order[t]]
            add_product(a.factor[top:bottom, :tiled], a.panel, a.panel[top:], a.l1, NOTHING_AHEAD)
            for t in range(top, bottom):
                j, row, total = a.order[t], a.factor[t], load(a.panel, t)
                for s in range(tiled, t):
                    if t >= first:
                        row[s] = a.panel[s, t - first]
                    total += load(a.panel, s) * row[s]
                store(a.panel, t, total)
                if t >= first:
                    a.ridge[j], least = a.l2[j], PIVOT_FLOOR * (a.matrix[j, j] + a.l2[j])
                    row[t] = np.sqrt(max(a.l2[j] - a.panel[t, t - first], least))
                store(a.panel, t, total * (-1 / row[t]))


@subroutine
def _drop(a: _Active, count: int, position: int, cosine: Floats, sine: Floats) -> int:
    """Remove one row of the factor, and rotate those after it back into a triangle."""
    for i in range(position, count - 1):
        row, below = a.factor[i], a.factor[i + 1]
        a.order[i] = a.order[i + 1]
        for t in range(position):
            row[t] = below[t]
        carry = below[position]
        for t in range(np.uint64(position), np.uint64(i)):
            following = below[t + np.uint64(1)]
            row[t] = cosine[t] * carry + sine[t] * following
            carry = cosine[t] * following - sine[t] * carry
        row[i] = np.sqrt(carry * carry + below[i + 1] * below[i + 1])
        cosine[i], sine[i] = carry / row[i], below[i + 1] / row[i]
    return count - 1


@subroutine
def _solve(a: _Active, count: int, downhill: Floats, step: Floats) -> None:
    """step = (L·Lᵀ)⁻¹ downhill[order], forward and then back."""
    first = 0  # once the active columns have settled, only those admitted since have a gradient
    while first < count and downhill[a.order[first]] == 0:
        step[first], first = 0.0, first + 1
    factor = a.factor
    for top in range(first, count, 4):  # four rows at a time, which memory serves faster than one
        p, q, r, s = top, min(top + 1, count - 1), min(top + 2, count - 1), min(top + 3, count - 1)
        w = x = y = z = 0.0
        for t in range(np.uint64(first), np.uint64(top)):
            w, x = w + factor[p, t] * step[t], x + factor[q, t] * step[t]
            y, z = y + factor[r, t] * step[t], z + factor[s, t] * step[t]
        step[s], step[r], step[q], step[p] = z, y, x, w
        for i in range(top, s + 1):
            total = step[i] + _dot(factor[i, top:], step[top:], i - top)
            step[i] = (downhill[a.order[i]] - total) / factor[i, i]
    for end in range(count, 0, -4):
        top = max(end - 4, 0)
        for i in range(end - 1, top - 1, -1):
            step[i] /= factor[i, i]
            for k in range(top, i):
                step[k] -= step[i] * factor[i, k]
        if top:
            p, q, r, s = top, top + 1, top + 2, top + 3
            w, x, y, z = step[p], step[q], step[r], step[s]
            for k in range(top):
                step[k] -= w * factor[p, k] + x * factor[q, k] + y * factor[r, k] + z * factor[s, k]


@subroutine
def _dot(left: Floats, right: Floats, length: int) -> float:
    total = 0.0
    for t in range(length):
        total += left[t] * right[t]
    return total
