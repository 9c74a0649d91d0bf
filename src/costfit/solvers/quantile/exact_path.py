"""Paths by pivoting, for tables with few rows. `kernels.pivoting` describes the method."""

from functools import partial

import numpy as np

from costfit.solvers.design.row_products import are_dominant, row_products
from costfit.solvers.kernels.pivoting import SimplexBasis, System, follow, read_answer
from costfit.solvers.quantile.program import PrimalDual, Program, QuantileDesign
from costfit.solvers.quantile.screening import suits_ascent
from costfit.support.arrays import Floats, Ints
from costfit.support.threads import spread

# Ties are broken by random changes of this relative size: far above rounding, and far below the gaps wanted.
_NUDGE = 1e-10
_PIVOTS_AN_ITEM = 30  # at one penalty; a safeguard, since a whole path takes a few for each row or column
# A path takes time as the square of the rows. With more, screening them at each penalty is quicker.
_MAX_ROWS = 2_000
_MAX_CELLS_BESIDE_ASCENT = 100_000  # rows times basis; with more, dual ascent is quicker where it applies
_MAX_BASIS = 700  # each fit keeps a square inverse of this size: 4 MB
_BASIS_WORTH_THREADS = 100  # with a smaller one, a penalty takes less time than a thread takes to wake


def suits_pivoting(program: Program) -> bool:
    """Whether the table is small enough, in its rows and in how many rows and columns can be inside."""
    if program.row_count > _MAX_ROWS:
        return False
    merged = _merged_columns(program)
    size = _basis_size(program, merged)
    if suits_ascent(program) and not len(merged):
        return size <= _MAX_BASIS and program.row_count * size <= _MAX_CELLS_BESIDE_ASCENT
    return size <= _MAX_BASIS


def _merged_columns(program: Program) -> Ints:
    """The columns with only a ridge, if they outnumber the rows. Row products then stand for them."""
    ridged = np.flatnonzero((program.l1 == 0) & (program.l2 > 0))
    return ridged[~are_dominant(program.l2[ridged])] if len(ridged) > len(program.low) else ridged[:0]


def _basis_size(program: Program, merged: Ints) -> int:
    """The most rows and columns that can be inside at once, and room for a pivot."""
    rows, columns = program.row_count, len(program.l1)
    curved = int(np.count_nonzero(program.l2)) - len(merged)
    return min(rows, columns) + min(columns - len(merged), rows + curved) + 2


class Pivoting:
    """Several fits to one table, of which the last has all the rows."""

    def __init__(self, programs: list[Program], first_penalty: float) -> None:
        self._table, merged = programs[-1].table, _merged_columns(programs[-1])
        self._kept = np.setdiff1d(np.arange(self._table.Z.shape[1]), merged)
        self._inverse_ridge = np.zeros((len(programs), self._table.Z.shape[1]))
        for own, program in zip(self._inverse_ridge, programs, strict=True):
            varying = merged[~program.constant[merged]]
            own[varying] = 1 / program.l2[varying]
        products = [np.empty((0, 0))] * len(programs)
        if len(merged):
            products = row_products(partial(_columns, self._table), len(self._table.y), self._inverse_ridge)
        by_column = np.ascontiguousarray(_columns(self._table, self._kept))
        cells, slots = (np.ascontiguousarray(by_column.T), by_column), _basis_size(programs[-1], merged)
        self._paths = [
            _Path(_system(program, own, cells, self._kept, first_penalty), self._table.y, slots)
            for program, own in zip(programs, products, strict=True)
        ]
        self._each = spread if slots >= _BASIS_WORTH_THREADS else map

    def solve(self, penalty: float) -> list[PrimalDual | None]:
        """Each fit's optimum at a penalty above 0, for its gap to prove; None where pivoting failed."""
        answers = self._each(lambda path: path.solve(penalty), self._paths)
        duals, kept_coefs, residuals = map(np.array, zip(*answers, strict=True))
        Z = self._table.Z
        correlations = (
            np.hstack([duals @ Z.dense, duals @ Z.sparse]) if Z.sparse.shape[1] else duals @ Z.dense
        )
        coefs = correlations * self._inverse_ridge / penalty
        coefs[:, self._kept] = kept_coefs
        points = map(PrimalDual, coefs, residuals, duals, correlations)
        return [point if path.is_sound else None for point, path in zip(points, self._paths, strict=True)]


def _columns(table: QuantileDesign, which: Ints) -> Floats:
    """Some of Z's columns, each as a row."""
    dense, sparse = table.Z.dense, table.Z.sparse
    split = np.searchsorted(which, dense.shape[1])
    cells = dense if split == dense.shape[1] else dense.take(which[:split], axis=1)
    if split < len(which):
        cells = np.hstack([cells, sparse[:, which[split:] - dense.shape[1]].toarray()])
    return cells.T


def _system(
    program: Program, products: Floats, cells: tuple[Floats, Floats], kept: Ints, first_penalty: float
) -> System:
    """The program with its ties broken. Bounds only shrink, so that the dual variables stay feasible."""
    random, rows = np.random.default_rng(0), len(program.low)
    y = program.table.y + _NUDGE * random.random(rows)
    for_rows, for_columns = np.split(1 - _NUDGE * random.random(rows + len(kept)), [rows])
    # With some L1 weight on every column but the intercept, the path starts at a constant.
    l1 = np.maximum(program.at(1.0).l1[kept], _NUDGE / first_penalty) * for_columns
    return System(products, *cells, program.l2[kept], l1, y, program.low * for_rows, program.high * for_rows)


class _Path:
    """One fit, which starts at an infinite penalty."""

    def __init__(self, system: System, y: Floats, slots: int) -> None:
        self._system, self._basis, self._y = system, _at_best_constant(system, slots), y
        self._work = np.empty((4, len(self._basis.x)))
        self.is_sound = True

    def solve(self, penalty: float) -> tuple[Floats, Floats, Floats]:
        """The dual variables, the coefficients of the columns that were not merged, and the residuals."""
        system, basis = self._system, self._basis
        if self.is_sound:
            self.is_sound = follow(system, basis, 1 / penalty, _PIVOTS_AN_ITEM * len(basis.x), self._work)
        answer = np.zeros(len(self._y)), np.zeros(len(system.l1)), np.zeros(len(self._y))
        if self.is_sound:
            read_answer(system, basis, self._y, self._work, *answer)
        return answer


def _at_best_constant(system: System, slots: int) -> SimplexBasis:
    """The basis at t = 0: the intercept, and the one row that it passes through."""
    rows, items = len(system.y), len(system.y) + len(system.l1)
    order = np.argsort(system.y)
    place = np.searchsorted(np.cumsum((system.high - system.low)[order]), system.high.sum())
    row = order[place]
    x, g, t_column, sign = np.zeros(items + 1), np.zeros(items), np.zeros(items), np.zeros(items + 1)
    x[rows], g[:rows] = system.y[row], system.y[row] - system.y
    sign[order[: place + 1]], sign[order[place + 1 :]] = 1, -1
    bounds = np.where(sign[:rows] > 0, system.low, system.high)
    t_column[: len(system.products)], t_column[rows:] = (
        system.products @ bounds[: len(system.products)],
        bounds @ system.by_row,
    )
    inside, equations, inverse = (
        np.zeros(items + 1, bool),
        np.zeros(slots, np.int64),
        np.zeros((slots, slots)),
    )
    inside[[row, rows, items]], equations[:2] = True, (row, rows)
    inverse[:2, :2] = [[0, 1], [1, -system.products[row, row] if len(system.products) else 0]]
    return SimplexBasis(x, g, inside, sign, t_column, equations, equations.copy(), inverse, np.array([2]))
