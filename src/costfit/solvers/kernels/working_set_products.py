"""Products with the columns of one working set. `cells` has a row for each slot."""

import numpy as np

from costfit.solvers.kernels.blocks import NOTHING_AHEAD, add_product
from costfit.solvers.kernels.compiling import kernel, subroutine
from costfit.solvers.kernels.lanes import LANES
from costfit.support.arrays import Floats, Ints


@kernel
def fill_products(cells: Floats, h: Floats, slots: Ints, jitter: float, matrix: Floats) -> None:
    """Write the rows and columns of Σ h·z·zᵀ that belong to these slots."""
    weighted = np.zeros((len(h), LANES))
    for first in range(0, len(slots), LANES):
        _fill_some(cells, h, slots[first : first + LANES], weighted, np.zeros((len(cells), LANES)), matrix)
    for slot in slots:
        matrix[slot, slot] *= 1 + jitter


@subroutine
def _fill_some(
    cells: Floats, h: Floats, slots: Ints, weighted: Floats, products: Floats, matrix: Floats
) -> None:
    for i in range(len(h)):
        for lane in range(len(slots)):
            weighted[i, lane] = cells[slots[lane], i] * h[i]
    add_product(cells, weighted, products, h, NOTHING_AHEAD)
    for j in range(len(cells)):
        for lane in range(len(slots)):
            matrix[j, slots[lane]] = matrix[slots[lane], j] = products[j, lane]


@kernel
def largest_breach(
    cells: Floats, weighted_slopes: Floats, coef: Floats, l1: Floats, l2: Floats, gradient: Floats
) -> float:
    """Fill in the loss's gradient, and return the furthest that a slot is from its optimality condition."""
    largest = 0.0
    for j in range(len(cells)):
        total = 0.0
        for i in range(len(weighted_slopes)):
            total += cells[j, i] * weighted_slopes[i]
        gradient[j], smooth = total, total + l2[j] * coef[j]
        largest = max(largest, abs(smooth + np.copysign(l1[j], coef[j])) if coef[j] else abs(smooth) - l1[j])
    return largest


@kernel
def add_score_change(cells: Floats, coef: Floats, target: Floats, change: Floats) -> None:
    """What each row's score gains from `coef` to `target`."""
    for j in range(len(cells)):
        step = target[j] - coef[j]
        if step != 0:
            for i in range(len(change)):
                change[i] += step * cells[j, i]
