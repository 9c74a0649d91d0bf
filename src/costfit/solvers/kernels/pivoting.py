"""The exact path of the absolute loss, by complementary pivoting (Lemke, 1965).

With t = 1 / penalty, the optimum is piecewise linear in t. Rows and columns are both items, each with an
unknown x and a slope g, tied by g = G·x − (y, 0), where G = [[K, Z], [Zᵀ, −l2]]:

    item     x                   g                           inside                outside
    row      t · dual variable   minus the residual          g = 0                 x = t · low or t · high
    column   coefficient         correlation less the ridge  g = ±l1, as x's sign  x = 0

An item inside moves its x and one outside its g. One item or t, the driver, is moved until some item meets a
bound. That item changes sides and drives next. Only the equations of the items inside are kept inverted.
"""

from typing import NamedTuple

import numpy as np

from costfit.solvers.kernels.compiling import kernel, subroutine
from costfit.support.arrays import Floats, Ints, Mask

_LEAST_PIVOT = 1e-11  # of the fastest unknown's rate; a slower rate is rounding
_ROUNDING = 1e-3  # a coefficient that shrinks to this share once ties are restored was made by breaking them


class System(NamedTuple):
    """G, y and the bounds. Ties among them must have been broken, or the pivots may go in circles."""

    products: Floats
    """K, which stands for any columns that have only a ridge; or empty."""
    by_row: Floats
    by_column: Floats
    l2: Floats
    l1: Floats
    y: Floats
    low: Floats
    high: Floats


class SimplexBasis(NamedTuple):
    """Where a path stands. t counts as one more item, after the columns."""

    x: Floats
    g: Floats
    inside: Mask
    sign: Floats
    """A row's: 1 if it was last at `low`, −1 at `high`. A column's: that of its x, or 0 for the intercept."""
    t_column: Floats
    """t's column of the equations: Σ G·bound over the rows, each at the bound it last had."""
    equations: Ints
    unknowns: Ints
    inverse: Floats
    """A row for each of the `unknowns`, and a column for each of the `equations`."""
    size: Ints


@subroutine
def _add_scaled(out: Floats, amount: float, values: Floats) -> None:
    for k in range(len(values)):
        out[k] += amount * values[k]


@subroutine
def _add_column(system: System, basis: SimplexBasis, item: int, amount: float, out: Floats) -> None:
    """out += amount · the column of an item's x."""
    rows = len(system.y)
    if amount == 0:
        return
    if item == len(basis.g):
        _add_scaled(out, amount, basis.t_column)
    elif item >= rows:
        _add_scaled(out, amount, system.by_column[item - rows])
        out[item] -= amount * system.l2[item - rows]
    else:
        _add_scaled(out[rows:], amount, system.by_row[item])
        if len(system.products):
            _add_scaled(out, amount, system.products[item])


@subroutine
def _solve(basis: SimplexBasis, column: Floats, scratch: Floats, out: Floats) -> None:
    """out = inverse · the column's entries in the kept equations."""
    size = basis.size[0]
    for slot in range(size):
        scratch[slot] = column[basis.equations[slot]]
    for slot in range(size):
        row, total = basis.inverse[slot], 0.0
        for k in range(size):
            total += row[k] * scratch[k]
        out[slot] = total


@subroutine
def _exchange(basis: SimplexBasis, slot: int, solved: Floats) -> None:
    """Give a slot the column whose `_solve` is `solved`."""
    size = basis.size[0]
    pivot_row = basis.inverse[slot, :size]
    for k in range(size):
        pivot_row[k] /= solved[slot]
    for other in range(size):
        if other != slot and solved[other] != 0:
            _add_scaled(basis.inverse[other], -solved[other], pivot_row)


@subroutine
def _add_equation(system: System, basis: SimplexBasis, item: int, scratch: Floats) -> None:
    """Keep an item's equation, in a new last slot whose unknown is its g."""
    size, last = basis.size[0], basis.inverse[basis.size[0]]
    scratch[:], last[:size], last[size] = 0.0, 0.0, -1.0
    _add_column(system, basis, item, 1.0, scratch)  # G is symmetric
    scratch[len(basis.g)] = basis.t_column[item]
    for slot in range(size):
        _add_scaled(last, scratch[basis.unknowns[slot]], basis.inverse[slot, :size])
        basis.inverse[slot, size] = 0.0
    basis.equations[size], basis.size[0] = item, size + 1


@subroutine
def _drop_equation(basis: SimplexBasis, item: int, slot: int) -> None:
    """Forget an item's equation, and the slot that holds its g."""
    last = basis.size[0] - 1
    place = _find(basis.equations, last + 1, item)
    for k in range(last + 1):
        basis.inverse[slot, k] = basis.inverse[last, k]
    for k in range(last):
        basis.inverse[k, place] = basis.inverse[k, last]
    basis.unknowns[slot], basis.equations[place] = basis.unknowns[last], basis.equations[last]
    basis.size[0] = last


@subroutine
def _find(items: Ints, size: int, item: int) -> int:
    for slot in range(size):
        if items[slot] == item:
            return slot
    return -1


@subroutine
def _bound(system: System, basis: SimplexBasis, row: int) -> float:
    return system.low[row] if basis.sign[row] > 0 else system.high[row]


@subroutine
def _first_bound(
    system: System, basis: SimplexBasis, dx: Floats, dg: Floats, end: float, heading: float, noise: float
) -> tuple[float, int, float]:
    """The longest step, the item that ends it, and that item's sign there. A row's dx is from its bound."""
    rows, t = len(system.y), len(basis.g)
    step, first, first_sign = np.inf, -1, 1.0
    if heading * dx[t] > 0:
        step, first = (end - basis.x[t]) / dx[t], t
    for k in range(t):
        sign = basis.sign[k]
        if k >= rows and basis.inside[k]:
            room, speed = sign * basis.x[k], -sign * dx[k]
        elif k >= rows:
            sign = 1.0 if dg[k] > 0 else -1.0
            room, speed = system.l1[k - rows] - sign * basis.g[k], sign * dg[k]
        elif basis.inside[k]:
            room, speed = sign * (basis.x[k] - basis.x[t] * _bound(system, basis, k)), -sign * dx[k]
            width = system.high[k] - system.low[k]
            far_room, far_speed = max(width * basis.x[t] - room, 0.0), -speed - width * dx[t]
            if far_speed > noise and far_room < step * far_speed:
                step, first, first_sign = far_room / far_speed, k, -sign
        elif system.high[k] > 0:
            room, speed = sign * basis.g[k], -sign * dg[k]
        else:
            continue
        if speed > noise and max(room, 0.0) < step * speed:
            step, first, first_sign = max(room, 0.0) / speed, k, sign
    return step, first, first_sign


@subroutine
def _refine(system: System, basis: SimplexBasis, dg: Floats, scratch: Floats, solved: Floats) -> None:
    """Undo the rounding of past steps, from the equations themselves."""
    rows, t = len(system.y), len(basis.g)
    dg[:] = 0.0
    _add_scaled(dg, -1.0, system.y)
    for k in range(t):
        if not basis.inside[k]:
            basis.x[k] = basis.x[t] * _bound(system, basis, k) if k < rows else 0.0
        _add_column(system, basis, k, basis.x[k], dg)
    for k in range(t):
        if basis.inside[k]:
            dg[k] -= basis.sign[k] * system.l1[k - rows] if k >= rows else 0.0
        else:
            basis.g[k] = dg[k]
    _solve(basis, dg, scratch, solved)
    for slot in range(basis.size[0]):
        basis.x[basis.unknowns[slot]] -= solved[slot]


@kernel
def follow(system: System, basis: SimplexBasis, end: float, pivots: int, work: Floats) -> bool:
    """Move t to `end`. False, with the basis spoilt, if `pivots` or the slots ran out.

    `work` has four rows as long as x.
    """
    rows, t = len(system.y), len(basis.g)
    dx, dg, scratch, solved = work[0], work[1], work[2], work[3]
    heading = 1.0 if end >= basis.x[t] else -1.0
    driver, way = t, heading
    for _ in range(pivots):
        dx[:], dg[:], fastest = 0.0, 0.0, 0.0
        if basis.inside[driver]:
            dx[driver] = way
            _add_column(system, basis, driver, way, dg)
        else:
            dg[driver] = -way
        _solve(basis, dg, scratch, solved)
        for slot in range(basis.size[0]):
            dx[basis.unknowns[slot]], fastest = -solved[slot], max(fastest, abs(solved[slot]))
            _add_column(system, basis, basis.unknowns[slot], -solved[slot], dg)
        if not basis.inside[driver]:
            dg[driver] = way

        step, item, sign = _first_bound(system, basis, dx, dg, end, heading, _LEAST_PIVOT * fastest)
        if item < 0 or basis.size[0] == len(basis.equations):
            return False
        for k in range(t + 1):
            if not basis.inside[k]:
                basis.g[k] += step * dg[k]
            else:
                basis.x[k] += step * (dx[k] + (dx[t] * _bound(system, basis, k) if k < rows else 0.0))

        if item < rows and sign != basis.sign[item]:  # a row has crossed to its other bound
            shift = basis.sign[item] * (system.high[item] - system.low[item])
            _add_column(system, basis, item, shift, basis.t_column)
            if item != driver:
                solved[_find(basis.unknowns, basis.size[0], item)] += shift * dx[t]
            if driver != t:
                _solve(basis, basis.t_column, scratch, dx)
                _exchange(basis, _find(basis.unknowns, basis.size[0], t), dx)
        if item != driver:
            slot = _find(basis.unknowns, basis.size[0], item)
            if slot < 0:
                slot = basis.size[0]
                _add_equation(system, basis, item, scratch)
                solved[slot] = -dg[item]
            for k in range(basis.size[0]):
                solved[k] *= way
            _exchange(basis, slot, solved)
            basis.unknowns[slot] = driver
            if not basis.inside[driver]:
                _drop_equation(basis, driver, slot)
        if item == t:
            basis.x[t] = end
            _refine(system, basis, dg, scratch, solved)
            return True
        basis.inside[item], basis.sign[item] = not basis.inside[item], sign
        basis.g[item] = sign * system.l1[item - rows] if item >= rows else 0.0
        if item >= rows:
            basis.x[item] = 0.0
        else:
            basis.x[item] = basis.x[t] * _bound(system, basis, item)
        driver, way = item, -sign if item >= rows and not basis.inside[item] else sign
    return False


@kernel
def read_answer(
    system: System, basis: SimplexBasis, y: Floats, work: Floats, dual: Floats, coef: Floats, residual: Floats
) -> None:
    """Fill in the last three from a basis that `follow` has left, for y as it was before ties were broken."""
    rows, t = len(y), len(basis.g)
    x, g, scratch, solved = work[0], work[1], work[2], work[3]
    for k in range(t):
        x[k], g[k] = basis.x[k], system.y[k] - y[k] if k < rows else 0.0
    _solve(basis, g, scratch, solved)
    for slot in range(basis.size[0]):
        x[basis.unknowns[slot]] -= solved[slot]
    g[:] = 0.0
    for i in range(rows):
        dual[i] = min(max(x[i] / basis.x[t], system.low[i]), system.high[i])
        if len(system.products):
            _add_scaled(g, dual[i] * basis.x[t], system.products[i])
    for j in range(t - rows):
        coef[j] = x[rows + j] if abs(x[rows + j]) > _ROUNDING * abs(basis.x[rows + j]) else 0.0
        _add_column(system, basis, rows + j, coef[j], g)
    for i in range(rows):
        residual[i] = y[i] - g[i]
