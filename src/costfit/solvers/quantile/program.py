"""The absolute loss as a program in well-scaled units, and the duality gap that certifies an answer."""

from functools import cached_property
from types import ModuleType
from typing import Self, cast

import numpy as np
import scipy.sparse as sp
from msgspec import Struct
from msgspec.structs import replace

from costfit.losses import Absolute
from costfit.solvers.design.scaled import ScaledDesign
from costfit.solvers.problem import Problem
from costfit.solvers.quantile import plain_gap
from costfit.solvers.scaling import PenaltyFamily, Scaling, check_spread, rows_of
from costfit.support.arrays import Floats, Ints, Mask

# An L1 weight that no gradient can exceed holds a constant column at 0.
PROHIBITIVE_L1 = 1e100
# Errors count toward the gap's scale up to this many typical ones, so that outliers cannot loosen it.
OUTLIER = 100.0


def disjoint_columns(matrix: sp.csr_array) -> Mask:
    """Columns that share no row, as the levels of one category do: each is the rarest in all its rows."""
    (rows, width), (row, column) = matrix.shape, matrix.nonzero()
    rank = np.argsort(np.argsort(np.bincount(column, minlength=width), kind="stable"))
    rarest = np.full(rows, width)
    np.minimum.at(rarest, row, rank[column])
    return np.bincount(column, rank[column] > rarest[row], width) == 0


class QuantileDesign(ScaledDesign, frozen=True, dict=True):
    """A problem's rows of positive weight, shared by all folds, with the target as (y − origin) / unit."""

    problem: Problem
    y: Floats
    origin: float
    unit: float
    plain: bool
    """Whether NumPy does all the work, so that no kernel is loaded."""

    @classmethod
    def for_problem(cls, problem: Problem, plain: bool = False) -> Self:
        scaling, loss, kept = Scaling.of(problem), cast(Absolute, problem.loss), problem.weights > 0
        layout = ScaledDesign.of(problem.X, kept, ~scaling.constant, scaling)
        y, v = problem.y[kept], problem.weights[kept]
        origin, unit = loss.best_constant(y, v), loss.typical_error(y, v)
        return cls(layout.Z, layout.order, layout.scaler, problem, (y - origin) / unit, origin, unit, plain)

    @cached_property
    def gap_sums(self) -> ModuleType:
        """Where `row_sums`, `penalty_sums` and `column_gap` come from."""
        if self.plain:
            return plain_gap
        from costfit.solvers.kernels import duality_gap

        return duality_gap

    def gathered(self, rows: Ints, columns: Ints) -> Floats:
        """These rows and columns of Z, as a dense block."""
        if self.plain:
            return np.hstack([self.Z.dense[rows], self.Z.sparse[rows].toarray()]).take(columns, axis=1)
        from costfit.solvers.kernels.rowwise import gather_rows

        block, place = np.zeros((len(rows), len(columns))), np.full(self.Z.shape[1], -1)
        place[columns] = np.arange(len(columns))
        gather_rows(self.rows, rows, place, block)
        return block

    @cached_property
    def leverage(self) -> Floats:
        """How far each row's prediction moves, roughly, when the dense coefficients do."""
        return np.sqrt(np.einsum("ij,ij->i", self.Z.dense, self.Z.dense))

    @cached_property
    def mean_squares(self) -> Floats:
        """Of each of Z's columns."""
        dense, sparse = self.Z.dense, self.Z.sparse
        return np.r_[np.einsum("ij,ij->j", dense, dense), sparse.power(2).sum(axis=0)] / len(dense)

    @cached_property
    def factored_width(self) -> int:
        """The columns that an interior-point step has to factor."""
        return self.Z.shape[1] - int(disjoint_columns(self.Z.sparse).sum())

    @cached_property
    def quotas(self) -> Ints:
        """How many of a sparse column's rows may well change sides when its coefficient moves."""
        return 2 + np.sqrt(np.bincount(self.rows.columns, minlength=self.Z.shape[1])).astype(np.int64) // 2

    def programs(self, fold: Ints, left_out: Ints) -> list["Program"]:
        """The programs at a penalty of 1, each without one fold of the problem's rows; −1 leaves none out."""
        rows, programs = rows_of(self.problem, fold), []
        training = check_spread(rows.moments().leaving_out(left_out))
        under, over = cast(Absolute, self.problem.loss).prices
        weights = self.problem.loss.row_weights(self.problem.y, self.problem.weights)
        for fit, k in enumerate(left_out):
            columns, v = training[fit, :-1], (weights * (fold != k))[self.problem.weights > 0]
            penalties = PenaltyFamily.of(self.problem.settings, columns, self.scaler.scale)
            l1, l2 = self.arrange(penalties.unit.l1), self.arrange(penalties.unit.l2) * self.unit
            reach = self.scaler.scale / np.where(penalties.constant, self.scaler.scale, columns.deviation)
            bounds, constant = (
                (-over * v / v.sum(), under * v / v.sum()),
                np.r_[False, penalties.constant[self.order]],
            )
            programs.append(Program(self, *bounds, l1, l2, self.arrange(reach, first=1), constant))
        return programs

    def originals(self, coefs: Floats) -> tuple[Floats, Floats]:
        """Several fits' intercepts and coefficients, in the units of the problem."""
        placed = np.zeros((len(coefs), len(self.scaler.scale)))
        placed[:, self.order] = coefs[:, 1:] * self.unit
        return self.scaler.original(self.origin + coefs[:, 0] * self.unit, placed)


class PrimalDual(Struct, frozen=True):
    """Coefficients with their residuals, and the rows' dual variables with their correlation, Zᵀ·dual."""

    coef: Floats
    residual: Floats
    dual: Floats
    correlation: Floats

    def with_dual(self, table: QuantileDesign, dual: Floats) -> Self:
        """The same coefficients; only rows whose dual variable changed are read."""
        if table.plain:
            return type(self)(self.coef, self.residual, dual, table.Z.transpose_times(dual))
        from costfit.solvers.kernels.rowwise import add_rows

        changed, correlation = np.flatnonzero(dual != self.dual), self.correlation.copy()
        add_rows(table.rows, changed, dual[changed] - self.dual[changed], correlation)
        return type(self)(self.coef, self.residual, dual, correlation)

    def with_coef(self, table: QuantileDesign, coef: Floats) -> Self:
        return type(self)(coef, table.y - table.Z.times(coef), self.dual, self.correlation)


class Program(Struct, frozen=True, dict=True):
    """Minimise Σ max(high·r, low·r) + Σ l1·|w| + Σ l2·w² / 2, where r = y − Z·w."""

    table: QuantileDesign
    low: Floats
    high: Floats
    l1: Floats
    l2: Floats
    reach: Floats
    """The change in each coefficient that moves predictions by about one unit."""
    constant: Mask

    @cached_property
    def row_count(self) -> int:
        """How many rows carry weight."""
        return int(np.count_nonzero(self.high))

    def at(self, penalty: float) -> Self:
        """The same program with its penalty multiplied."""
        l1 = np.where(self.constant, PROHIBITIVE_L1, np.minimum(self.l1 * penalty, PROHIBITIVE_L1))
        return replace(self, l1=l1, l2=np.minimum(self.l2 * penalty, PROHIBITIVE_L1))

    def sides(self, residual: Floats) -> Floats:
        """The dual variables that go with these residuals' signs."""
        return np.where(residual > 0, self.high, self.low)

    def best_constant(self) -> PrimalDual:
        """The optimum under an infinite penalty. Rows that the constant hits share the balance evenly."""
        y, widths = self.table.y, self.high - self.low
        level = Absolute(self.high.sum(), -self.low.sum()).best_constant(y, widths)
        dual, hit = self.sides(y - level), (y == level) & (widths > 0)
        dual[hit] -= widths[hit] * np.clip(dual.sum() / (widths[hit].sum() or 1), -1, 0)
        coef = np.r_[level, np.zeros(len(self.l1) - 1)]
        return PrimalDual(coef, y - level, dual, self.table.Z.transpose_times(dual))

    def objective(self, coef: Floats, residual: Floats) -> float:
        sums = self.table.gap_sums
        loss = sums.row_sums(self.low, self.high, residual, self.low, OUTLIER)[0]
        return loss + sums.penalty_sums(self.l1, self.l2, coef)[0]

    def gap_scale(self, point: PrimalDual) -> float:
        """The objective that gaps are measured against, kept above the rounding of the residuals."""
        sums = self.table.gap_sums
        penalty, total, _ = sums.penalty_sums(self.l1, self.l2, point.coef)
        cut_loss = sums.row_sums(self.low, self.high, point.residual, point.dual, OUTLIER)[1]
        return _gap_scale(cut_loss + penalty, total)

    def gap(self, point: PrimalDual) -> float:
        """How far the objective can be above its minimum, as a share of it."""
        sums = self.table.gap_sums
        loss, cut_loss, rows = sums.row_sums(self.low, self.high, point.residual, point.dual, OUTLIER)
        penalty, total, largest = sums.penalty_sums(self.l1, self.l2, point.coef)
        scale = _gap_scale(cut_loss + penalty, total)
        columns = sums.column_gap(
            self.l1, self.l2, point.coef, point.correlation, self.reach, scale + largest
        )
        return min(rows + columns, loss + penalty) / scale


def _gap_scale(cut_objective: float, coef_total: float) -> float:
    return cut_objective + 1e-8 * (1 + coef_total)
