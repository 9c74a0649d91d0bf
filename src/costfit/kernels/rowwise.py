"""Loops over chosen rows, for the absolute loss. Its dual gives each row one number between two bounds."""

from typing import NamedTuple

import numpy as np

from costfit.arrays import Floats, Ints, Mask
from costfit.kernels.compiling import kernel, part


class Rows(NamedTuple):
    """A dense block, then a sparse one by rows, whose `columns` count on from the dense block's."""

    dense: Floats
    starts: Ints
    columns: Ints
    values: Floats


@kernel
def add_rows(Z: Rows, rows: Ints, amounts: Floats, total: Floats) -> None:
    """total += Σ amount · z over the given rows."""
    for k in range(len(rows)):
        i, amount = rows[k], amounts[k]
        for j in range(Z.dense.shape[1]):
            total[j] += amount * Z.dense[i, j]
        for at in range(Z.starts[i], Z.starts[i + 1]):
            total[Z.columns[at]] += amount * Z.values[at]


@kernel
def gather_rows(Z: Rows, rows: Ints, place: Ints, block: Floats) -> None:
    """Copy these rows into a dense block of zeros. Column j goes to place[j], or nowhere if that is −1."""
    for k in range(len(rows)):
        i = rows[k]
        for j in range(Z.dense.shape[1]):
            if place[j] >= 0:
                block[k, place[j]] = Z.dense[i, j]
        for at in range(Z.starts[i], Z.starts[i + 1]):
            if place[Z.columns[at]] >= 0:
                block[k, place[Z.columns[at]]] = Z.values[at]


@kernel
def fill_quotas(Z: Rows, order: Ints, residual: Floats, quotas: Ints, chosen: Mask) -> None:
    """Choose rows, in the given order, until each sparse column has its quota below the fit and above it."""
    for i in order:
        side = int(residual[i] > 0)
        for at in range(Z.starts[i], Z.starts[i + 1]):
            if quotas[Z.columns[at], side] > 0:
                quotas[Z.columns[at], side] -= 1
                chosen[i] = True


@part
def _shrunk(pull: float, l1: float) -> float:
    return pull - min(max(pull, -l1), l1)


@kernel
def ascend(
    Z: Rows,
    rows: Ints,
    y: Floats,
    bounds: tuple[Floats, Floats],
    dual: Floats,
    pull: Floats,
    l1: Floats,
    give: Floats,
    free: Ints,
    coef: Floats,
    tolerance: float,
    visits: int,
) -> bool:
    """Maximise the dual one row at a time, in place. False if `visits` to rows were not enough.

    A coefficient is `give` times its shrunk `pull`. A `free` one adds an anchor that follows it after each
    sweep, which drives its pull to 0. Rows that rest firmly on a bound sit out until the others settle.
    """
    low, high = bounds
    width = Z.dense.shape[1]
    anchor = np.zeros(len(coef))
    for j in free:
        anchor[j] = coef[j] - give[j] * pull[j]
    for j in range(len(coef)):
        coef[j] = anchor[j] + give[j] * _shrunk(pull[j], l1[j])
    queue, count, firm, target, draw = rows.copy(), len(rows), np.inf, 0.0, 1
    stride, look_again = 1.0, 0
    while visits > 0:
        whole, gap, largest, k = count == len(rows), 0.0, 0.0, 0
        visits -= count + 1
        while k < count:
            draw = (draw * 48271) % 2147483647  # a fixed order of rows converges far more slowly
            pick = k + ((draw * (count - k)) >> 31)
            i = queue[pick]
            queue[pick], queue[k] = queue[k], i
            residual, curvature = y[i], 0.0
            for j in range(width):
                residual -= Z.dense[i, j] * coef[j]
                curvature += Z.dense[i, j] * Z.dense[i, j] * give[j]
            for at in range(Z.starts[i], Z.starts[i + 1]):
                residual -= Z.values[at] * coef[Z.columns[at]]
                curvature += Z.values[at] * Z.values[at] * give[Z.columns[at]]
            room = (high[i] if residual > 0 else low[i]) - dual[i]
            if room == 0 and abs(residual) > firm:
                count -= 1
                queue[k], queue[count] = queue[count], i
                continue
            k += 1
            if room == 0:
                continue
            gap += room * residual
            largest = max(largest, abs(residual))
            moved = min(max(dual[i] + residual / curvature, low[i]), high[i])
            step, dual[i] = moved - dual[i], moved
            for j in range(width):
                pull[j] += step * Z.dense[i, j]
                coef[j] = anchor[j] + give[j] * _shrunk(pull[j], l1[j])
            for at in range(Z.starts[i], Z.starts[i + 1]):
                j = Z.columns[at]
                pull[j] += step * Z.values[at]
                coef[j] = anchor[j] + give[j] * _shrunk(pull[j], l1[j])
        for j in free:
            gap += abs(pull[j])
        if whole and gap <= tolerance:
            return True
        stride = 1.0 if largest > 0 else 2 * stride if whole else stride  # hurry while no row is in the way
        for j in free:
            coef[j] += stride * give[j] * pull[j]
            anchor[j] = coef[j] - give[j] * pull[j]
        firm = 2 * largest if largest > 0 else np.inf
        if whole:
            target, look_again = max(gap / 30, tolerance / 2), visits - 5 * len(rows)
        elif gap <= target or visits < look_again or largest == 0:
            count = len(rows)
    return False
