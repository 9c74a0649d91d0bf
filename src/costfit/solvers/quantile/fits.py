"""Single fits and paths. The first guess comes from a sample of the rows, or from the previous penalties."""

from contextlib import nullcontext
from functools import partial

import numpy as np
from msgspec.structs import replace

from costfit.solvers.problem import Problem
from costfit.solvers.quantile.program import PrimalDual, Program, QuantileDesign
from costfit.solvers.quantile.screening import (
    NEAR_ENOUGH,
    SOLVED_GAP,
    OnIterate,
    by_ascent,
    by_interior_point,
    distances,
    nearest,
    suits_ascent,
)
from costfit.solvers.results import Solution
from costfit.support.arrays import Floats, Ints, Mask
from costfit.support.threads import spread, workers

# Duality gaps, as shares of the objective, that a single fit and a path aim for.
FIT_GAP = 1e-11
PATH_GAP = 5e-7
# With more columns than this, a factorisation at each step costs more than dual ascent does.
MANY_COLUMNS = 500
# Along a path, this many rows are held in doubt for each that the last guess had on the wrong side.
BAND = 4
# On a smaller table the steps are mostly Python, and threads only wait for each other.
CELLS_WORTH_THREADS = 200_000


def needs_no_kernel(problem: Problem) -> bool:
    """Whether the table is small, and too narrow for pivoting or dual ascent to repay their loading."""
    return problem.is_small and problem.X.shape[1] < MANY_COLUMNS


def minimise_absolute(problem: Problem, penalty: float) -> Solution:
    """The optimum at one penalty. `violation` is the duality gap as a share of the objective."""
    return minimise_with_duals(problem, penalty)[0]


def minimise_with_duals(problem: Problem, penalty: float) -> tuple[Solution, Floats, float]:
    """The same, each row's dual variable, and the size of a typical error."""
    plain = needs_no_kernel(problem)
    table = QuantileDesign.for_problem(problem, plain)
    unit_program = table.programs(np.zeros(len(problem.y), np.int32), np.array([-1]))[0]
    program, trace = unit_program.at(penalty), []

    def on_iterate(coef: Floats) -> None:
        trace.append(table.unit * program.objective(coef, table.y - table.Z.times(coef)))

    with workers() if plain else nullcontext():  # on a small block, BLAS's threads only wait for each other
        point, gap = _pivoted(unit_program, penalty) or _cold_start(program, FIT_GAP, on_iterate)
    trace[-1:] = [table.unit * program.objective(point.coef, point.residual)]
    solved = gap <= SOLVED_GAP
    intercepts, coefs = table.originals(point.coef[None])
    solution = Solution(
        float(intercepts[0]), coefs[0], np.array(trace), solved, "optimal" if solved else "steps", gap
    )
    dual = np.zeros(len(problem.y))
    dual[problem.weights > 0] = point.dual
    return solution, dual, table.unit


def _pivoted(program: Program, penalty: float) -> tuple[PrimalDual, float] | None:
    """The end of the exact path and its gap, where the columns are too many for a cold start to be quick."""
    if penalty == 0 or len(program.l1) <= MANY_COLUMNS:
        return None
    from costfit.solvers.quantile.exact_path import Pivoting, suits_pivoting

    if not suits_pivoting(program):
        return None
    with workers():
        (point,) = Pivoting([program], penalty).solve(penalty)
    return (point, gap) if point and (gap := program.at(penalty).gap(point)) <= NEAR_ENOUGH else None


def _cold_start(
    program: Program, tolerance: float, on_iterate: OnIterate | None = None
) -> tuple[PrimalDual, float]:
    """Solve without a warm start. With many rows, a fit to a sample of them settles most signs."""
    guess, working = program.best_constant(), program.high > 0
    if (gap := program.gap(guess)) <= tolerance:
        return guess, gap
    count, width = int(working.sum()), len(guess.coef)
    if width > MANY_COLUMNS and suits_ascent(program):
        point, gap = by_ascent(program, guess, working, max(tolerance, NEAR_ENOUGH))
        if gap <= SOLVED_GAP:
            return point, gap
    size = int(2 * count ** (2 / 3) * width ** (1 / 3))
    can_screen = not (program.table.plain and program.table.Z.sparse.nnz)  # a kernel finds rare levels' rows
    if can_screen and count > max(4 * size, 2000):
        rough, _ = _cold_start(_sampled(program, size), 1e-4)
        guess = guess.with_coef(program.table, rough.coef)
        guess = guess.with_dual(program.table, program.sides(guess.residual))
        working = nearest(distances(program, guess.residual), size)
    return by_interior_point(program, guess, working, tolerance, on_iterate)


def _sampled(program: Program, size: int) -> Program:
    """The program on rows drawn in proportion to their weight. The draw affects the time, not the optimum."""
    table = program.table
    draws = np.random.default_rng(0).multinomial(size, program.high / program.high.sum())
    rows = np.flatnonzero(draws)
    share = draws[rows] / size
    sample = replace(table, Z=table.Z.take(rows), y=table.y[rows])
    return replace(program, table=sample, low=share * program.low.sum(), high=share * program.high.sum())


class _FoldPath:
    """One fit at one penalty after another. Its last two optima, extended in a line, guess the next."""

    def __init__(self, program: Program) -> None:
        self.program = program
        self.previous: list[tuple[float, PrimalDual]] = []
        self.band = 0
        self.ascent_failures = 0

    def solve(self, penalty: float, offered: PrimalDual | None) -> tuple[PrimalDual, float]:
        """The optimum and its gap. An `offered` point is taken if its gap proves it."""
        program, point = self.program.at(penalty), offered
        if point is None or not (gap := program.gap(point)) <= PATH_GAP:
            point, gap = self._warm(program, penalty) if self.previous else _cold_start(program, PATH_GAP)
        self.previous = [*self.previous[-1:], (penalty, point)]
        return point, gap

    def _warm(self, program: Program, penalty: float) -> tuple[PrimalDual, float]:
        last = self.previous[-1][1]
        if (gap := program.gap(last)) <= PATH_GAP:
            return last, gap
        guess = self._extend(penalty)
        distance = distances(program, guess.residual)
        working = nearest(distance, self.band + 100) | _interpolated(program, last)
        guess = guess.with_dual(program.table, np.where(working, last.dual, program.sides(guess.residual)))
        if self.ascent_failures < 2 and suits_ascent(program):
            point, gap = by_ascent(program, guess, working, PATH_GAP)
            self.ascent_failures = 0 if gap <= PATH_GAP else self.ascent_failures + 1
        if gap > PATH_GAP:
            point, gap = by_interior_point(program, guess, working, PATH_GAP)
        mispredicted = _interpolated(program, point) | ((point.residual > 0) != (guess.residual > 0))
        self.band = max(BAND * int(np.count_nonzero(mispredicted & (program.high > 0))), int(0.8 * self.band))
        return point, gap

    def _extend(self, penalty: float) -> PrimalDual:
        (far_penalty, far), (near_penalty, near) = self.previous[0], self.previous[-1]
        if not 0 < penalty < near_penalty < far_penalty:
            return near
        stride = min(np.log(near_penalty / penalty) / np.log(far_penalty / near_penalty), 1.0)
        coef = near.coef + stride * (near.coef - far.coef)
        return replace(near, coef=coef, residual=near.residual + stride * (near.residual - far.residual))


def _interpolated(program: Program, point: PrimalDual) -> Mask:
    """Rows whose dual variable lies well between its bounds."""
    return (point.dual > 0.99 * program.low) & (point.dual < 0.99 * program.high)


class QuantilePath:
    """The fit without each fold in turn, and last the fit on all rows. Falling penalties are fastest."""

    def __init__(self, problem: Problem, fold: Ints) -> None:
        from costfit.solvers.quantile.exact_path import Pivoting, suits_pivoting

        self.table, self._fold = QuantileDesign.for_problem(problem), fold
        self._programs = self.table.programs(fold, np.append(np.arange(fold.max() + 1), -1))
        self._paths = [_FoldPath(program) for program in self._programs]
        self._suits_pivoting = suits_pivoting(self._programs[-1])
        self._start_pivoting = partial(Pivoting, self._programs)
        self._pivoting: Pivoting | None = None

    def solve(self, penalty: float) -> tuple[Floats, Floats, bool]:
        """Each fit's intercept and coefficients, and whether all are optimal."""
        few_cells = self.table.Z.dense.size + self.table.Z.sparse.nnz < CELLS_WORTH_THREADS
        with workers():
            offers = self._offers(penalty)
            each = map if few_cells or all(offers) else spread
            found = list(each(lambda k: self._paths[k].solve(penalty, offers[k]), range(len(offers))))
        intercepts, coefs = self.table.originals(np.array([point.coef for point, _ in found]))
        return intercepts, coefs, all(gap <= SOLVED_GAP for _, gap in found)

    def errors(self) -> Floats:
        """At the last penalty solved: each row's error when held out, and in the fit on all rows.

        Rows without weight have errors of 0.
        """
        errors, weighted = np.zeros((2, len(self._fold))), np.flatnonzero(self.table.problem.weights)
        fold, residuals = self._fold[weighted], [path.previous[-1][1].residual for path in self._paths]
        for k, residual in enumerate(residuals[:-1]):
            errors[0, weighted[fold == k]] = residual[fold == k]
        errors[1, weighted] = residuals[-1]
        return self.table.unit * errors

    def _offers(self, penalty: float) -> list[PrimalDual | None]:
        if penalty == 0 or not self._suits_pivoting:
            return [None] * len(self._paths)
        self._pivoting = self._pivoting or self._start_pivoting(penalty)
        return self._pivoting.solve(penalty)
