"""A Newton step on one working set. `cells` has a row for each slot.

The sets of all fits do not fit in the cache together. So one call does all that reads a set.
"""

import numpy as np

from costfit.solvers.kernels.active_set import Quadratics, minimise_quadratics
from costfit.solvers.kernels.compiling import kernel, subroutine
from costfit.support.arrays import Floats, Ints

_NEW_AT_ONCE = 23  # with the slopes, eight triples


@kernel
def newton_step(
    known: Quadratics,
    cells: Floats,
    new: Ints,
    h: Floats,
    weighted_slopes: Floats,
    coef: Floats,
    l1: Floats,
    l2: Floats,
    jitter: float,
    floor: float,
    quadratic: bool,
    gradient: Floats,
    target: Floats,
    change: Floats,
) -> tuple[bool, bool]:
    """Fill in the loss's gradient, and the `new` slots' part of Σ h·z·zᵀ.

    Then, if some slot is further than `floor` from its optimality condition, fill in the end of the step and
    what it adds to each row's score. Returns whether there is a step, and whether its end is within `floor`.
    That is known only for a `quadratic` loss, whose slopes there follow from h.
    """
    size, vectors = len(cells), np.empty((1 + min(len(new), _NEW_AT_ONCE), len(h)))
    products = np.empty((len(vectors), size))
    for first in range(0, max(len(new), 1), _NEW_AT_ONCE):
        slots = new[first : first + _NEW_AT_ONCE]
        _weigh(cells, slots, h, weighted_slopes, vectors)
        _products(cells, vectors[: 1 + len(slots)], products)
        _enter(products[1:], slots, jitter, known.matrix[0], known.ridge[0])
    for j in range(size):
        gradient[j] = products[0, j]
    if _largest_breach(products[0], coef, l1, l2) <= floor:
        return False, True
    minimise_quadratics(
        known,
        np.zeros(1, np.int64),
        coef[:size].reshape(1, size),
        gradient[:size].reshape(1, size),
        l1[:size].reshape(1, size),
        l2[:size].reshape(1, size),
        target[:size].reshape(1, size),
    )
    _add_score_change(cells, coef, target, change)
    if not quadratic:
        return True, False
    for i in range(len(h)):
        vectors[0, i] = weighted_slopes[i] + h[i] * change[i]
    _products(cells, vectors[:1], products)
    return True, _largest_breach(products[0], target, l1, l2) <= floor


@subroutine
def _weigh(cells: Floats, slots: Ints, h: Floats, weighted_slopes: Floats, vectors: Floats) -> None:
    for i in range(len(h)):
        vectors[0, i] = weighted_slopes[i]
    for k in range(len(slots)):
        column, weighted = cells[slots[k]], vectors[1 + k]
        for i in range(len(h)):
            weighted[i] = column[i] * h[i]


@subroutine
def _products(cells: Floats, vectors: Floats, out: Floats) -> None:
    """out = vectors @ cellsᵀ, twelve sums at a time. At the edges, some are computed twice.

    The four slots are far apart, so that memory is read in four long runs.
    """
    quarter, last = (len(cells) + 3) // 4, len(cells) - 1
    for p in range(quarter):
        q, r, s = min(p + quarter, last), min(p + 2 * quarter, last), min(p + 3 * quarter, last)
        for a in range(0, len(vectors), 3):
            b, c = min(a + 1, len(vectors) - 1), min(a + 2, len(vectors) - 1)
            ap = aq = ar = as_ = bp = bq = br = bs = cp = cq = cr = cs = 0.0
            for i in range(cells.shape[1]):
                x, y, z = vectors[a, i], vectors[b, i], vectors[c, i]
                ap, bp, cp = ap + x * cells[p, i], bp + y * cells[p, i], cp + z * cells[p, i]
                aq, bq, cq = aq + x * cells[q, i], bq + y * cells[q, i], cq + z * cells[q, i]
                ar, br, cr = ar + x * cells[r, i], br + y * cells[r, i], cr + z * cells[r, i]
                as_, bs, cs = as_ + x * cells[s, i], bs + y * cells[s, i], cs + z * cells[s, i]
            out[a, p], out[a, q], out[a, r], out[a, s] = ap, aq, ar, as_
            out[b, p], out[b, q], out[b, r], out[b, s] = bp, bq, br, bs
            out[c, p], out[c, q], out[c, r], out[c, s] = cp, cq, cr, cs


@subroutine
def _enter(products: Floats, slots: Ints, jitter: float, matrix: Floats, ridge: Floats) -> None:
    for j in range(products.shape[1]):
        for k in range(len(slots)):
            matrix[j, slots[k]] = matrix[slots[k], j] = products[k, j]
    for slot in slots:
        matrix[slot, slot] *= 1 + jitter
        ridge[slot] = np.nan  # matches no penalty, so a factor that holds the slot is redone


@subroutine
def _largest_breach(gradient: Floats, coef: Floats, l1: Floats, l2: Floats) -> float:
    largest = 0.0
    for j in range(len(gradient)):
        smooth = gradient[j] + l2[j] * coef[j]
        largest = max(largest, abs(smooth + np.copysign(l1[j], coef[j])) if coef[j] else abs(smooth) - l1[j])
    return largest


@subroutine
def _add_score_change(cells: Floats, coef: Floats, target: Floats, change: Floats) -> None:
    for j in range(len(cells)):
        step = target[j] - coef[j]
        if step != 0:
            for i in range(len(change)):
                change[i] += step * cells[j, i]
