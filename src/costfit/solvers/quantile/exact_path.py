"""One fit's path by pivoting, for tables with few rows. See `kernels.pivoting` for the method."""

import numpy as np

from costfit.solvers.kernels.pivoting import Basis, System, follow
from costfit.solvers.quantile.program import PrimalDual, Program, QuantileDesign
from costfit.support.arrays import Floats, Ints
from costfit.support.threads import spread

# Ties are broken by random changes of this relative size: far above rounding, and far below the gaps wanted.
_NUDGE = 1e-10
_PIVOTS_AN_ITEM = 30  # at one penalty; a safeguard, since a whole path takes a few for each row or column
_CHUNK_CELLS = 200_000  # of a weighted copy of some columns, which then stays in the cache
_MAX_ROWS = 3_000
_MAX_BASIS = 700
_BASIS_WORTH_THREADS = 100


def suits_pivoting(program: Program) -> bool:
    """Whether the table is small enough, in its rows and in how many rows and columns can be inside."""
    return program.row_count <= _MAX_ROWS and _basis_size(program) <= _MAX_BASIS


class Pivoting:
    """Several fits to one table, along falling penalties. The last has all the rows."""

    def __init__(self, programs: list[Program]) -> None:
        self._programs, self._columns = programs, _Columns(programs[-1])
        self._each = spread if _basis_size(programs[-1]) >= _BASIS_WORTH_THREADS else map
        self._paths: list[_Path] = []

    def solve(self, penalty: float) -> list[PrimalDual | None]:
        """Each fit's optimum, yet to be proved by its gap; None where the pivots did not get there."""
        if not penalty > 0:
            return [None] * len(self._programs)
        self._paths = self._paths or list(
            self._each(lambda program: _Path(self._columns, program, penalty), self._programs)
        )
        reached = list(self._each(lambda path: path.advance(penalty), self._paths))
        table, duals = self._columns.table, np.array([path.dual for path in self._paths])
        correlations = np.ascontiguousarray(table.Z.transpose_times(duals.T).T)
        coefs = np.array(
            [path.coefficients(own, penalty) for path, own in zip(self._paths, correlations, strict=True)]
        )
        residuals = np.subtract(table.y, table.Z.times(coefs.T).T, order="C")
        points = map(PrimalDual, coefs, residuals, duals, correlations)
        return [point if arrived else None for point, arrived in zip(points, reached, strict=True)]


class _Columns:
    """What all folds share: the columns that are pivoted on, and those that enter through row products."""

    def __init__(self, program: Program) -> None:
        self.table, self.merged = program.table, _merged_columns(program)
        self.kept = np.setdiff1d(np.arange(len(program.l1)), self.merged)
        self.by_row = np.ascontiguousarray(_cells(self.table, self.kept))
        self.by_column = np.ascontiguousarray(self.by_row.T)

    def row_products(self, inverse_ridge: Floats) -> Floats:
        """Σ z·zᵀ / ridge over the merged columns."""
        count = len(self.by_row) if len(self.merged) else 0
        products = np.zeros((count, count))
        for some in (
            np.array_split(self.merged, count * len(self.merged) // _CHUNK_CELLS + 1) if count else ()
        ):
            cells = _cells(self.table, some) * np.sqrt(inverse_ridge[some])
            products += cells @ cells.T
        return products


def _cells(table: QuantileDesign, columns: Ints) -> Floats:
    dense, sparse = table.Z.dense, table.Z.sparse
    split = np.searchsorted(columns, dense.shape[1])
    full = dense.take(columns[:split], axis=1)
    return (
        full if split == len(columns) else np.c_[full, sparse[:, columns[split:] - dense.shape[1]].toarray()]
    )


def _merged_columns(program: Program) -> Ints:
    """Those with only a ridge, if they outnumber the rows. One far lighter than usual would swamp the rest."""
    ridged = (program.l1 == 0) & (program.l2 > 0)
    if ridged.sum() <= len(program.low):
        return np.empty(0, np.int64)
    return np.flatnonzero(ridged & (program.l2 > 1e-4 * np.quantile(program.l2[ridged], 0.9)))


def _basis_size(program: Program) -> int:
    """The most rows and columns that can be inside at once, and one slot to pivot with."""
    rows, merged = program.row_count, len(_merged_columns(program))
    kept, curved = len(program.l1) - merged, np.count_nonzero(program.l2) - merged
    return min(rows, kept + merged) + min(kept, rows + curved) + 2


class _Path:
    """Follows the optimum down from an infinite penalty."""

    def __init__(self, columns: _Columns, program: Program, first_penalty: float) -> None:
        self._columns, self._y = columns, program.table.y
        merged = np.setdiff1d(columns.merged, np.flatnonzero(program.constant))
        self._inverse_ridge = np.zeros(len(program.l2))
        self._inverse_ridge[merged] = 1 / program.l2[merged]
        random, rows = np.random.default_rng(0), len(self._y)
        y = self._y + _NUDGE * random.random(rows)
        shrunk = 1 - _NUDGE * random.random(rows + len(columns.kept))
        # With some L1 weight on every column but the intercept, the path starts at a constant.
        l1 = np.maximum(program.at(1.0).l1[columns.kept], _NUDGE / first_penalty) * shrunk[rows:]
        self._system = System(
            columns.row_products(self._inverse_ridge),
            columns.by_row,
            columns.by_column,
            program.l2[columns.kept],
            l1,
            y,
            program.low * shrunk[:rows],
            program.high * shrunk[:rows],
        )
        self._basis = _at_best_constant(self._system, _basis_size(program))
        self._work = np.empty((4, len(self._basis.x)))
        self._is_sound, self._nudge = True, np.r_[y - self._y, np.zeros(len(l1))]
        self.dual, self._kept_coef = np.zeros(rows), np.zeros(len(l1))

    def advance(self, penalty: float) -> bool:
        """Move to a lower penalty, and say whether that succeeded."""
        basis, rows = self._basis, len(self._y)
        if not (self._is_sound and basis.x[-1] <= 1 / penalty):
            return False
        self._is_sound = follow(self._system, basis, 1 / penalty, _PIVOTS_AN_ITEM * len(basis.x), self._work)
        if self._is_sound:
            size, x = basis.size[0], basis.x.copy()
            x[basis.unknowns[:size]] -= basis.inverse[:size, :size] @ self._nudge[basis.equations[:size]]
            self.dual = np.minimum(np.maximum(x[:rows] * penalty, self._system.low), self._system.high)
            self._kept_coef = x[rows:-1]
        return self._is_sound

    def coefficients(self, correlation: Floats, penalty: float) -> Floats:
        """Of all columns. A merged column's is its correlation over its ridge."""
        coef = correlation * self._inverse_ridge / penalty
        coef[self._columns.kept] = self._kept_coef
        return coef


def _at_best_constant(system: System, slots: int) -> Basis:
    """The basis at t = 0: the intercept, and the one row that it passes through."""
    rows, items = len(system.y), len(system.y) + len(system.l1)
    order = np.argsort(system.y)
    place = np.searchsorted(np.cumsum((system.high - system.low)[order]), system.high.sum())
    row = order[place]
    x, g, pull, sign = np.zeros(items + 1), np.zeros(items), np.zeros(items), np.zeros(items + 1)
    x[rows], g[:rows] = system.y[row], system.y[row] - system.y
    sign[order[: place + 1]], sign[order[place + 1 :]] = 1, -1
    bounds = np.where(sign[:rows] > 0, system.low, system.high)
    pull[: len(system.products)], pull[rows:] = (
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
    return Basis(x, g, inside, sign, pull, equations, equations.copy(), inverse, np.array([2]))
