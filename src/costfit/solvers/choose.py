"""Which method serves a problem: the loss and the shape of the data decide.

Every fold is solved at every penalty, and only the optimality conditions end a search. Gram and
ProximalNewton ask `Rows` for sums alone, so they run on a cluster. The methods for wide tables, quantiles,
exact least squares, descent and a caller's own loss need the rows in memory.

A small table has `PlainRows`, and loads no kernel. So modules with kernels are imported where needed.
"""

import math
from collections.abc import Callable
from typing import TYPE_CHECKING

import numpy as np
from msgspec import Struct

from costfit.errors import CostfitError
from costfit.solvers.design.plain import PlainRows
from costfit.solvers.design.sums import Rows
from costfit.solvers.newton.fits import CoxFits, Fits, FitState
from costfit.solvers.newton.hessian import core_limit
from costfit.solvers.newton.multinomial import ClassFits
from costfit.solvers.newton.proximal import EXACT, ProximalNewton, intercept_only
from costfit.solvers.newton.quadratic import Gram
from costfit.solvers.penalty_grid import Grid
from costfit.solvers.problem import MANY_COLUMNS, Problem, ProblemForm, Solver, Start
from costfit.solvers.results import PathPoint, Solution
from costfit.solvers.scaling import compiled_rows, rows_of
from costfit.solvers.user_loss import wrap_user_loss
from costfit.support.arrays import Floats, Ints
from costfit.support.threads import workers

if TYPE_CHECKING:
    from costfit.solvers.newton.wide_lasso import WideLasso
    from costfit.solvers.newton.wide_ridge import WideRidge

# Tolerances of a path, relative to the objective. Each further digit costs passes over the rows, which
# are cheap on a small table.
_SMALL_TABLE_CELLS = 150_000
_SMALL_TABLE_TOLERANCE, _LARGE_TABLE_TOLERANCE = 1e-14, 1e-9
_BLOCKS_TOLERANCE = 1e-10  # without the whole Hessian, each digit costs several passes


class PathMethod(Struct, frozen=True):
    """A method that solves every fold at one penalty after another. Falling penalties are fastest."""

    solve: Callable[[float], PathPoint]
    grid: Grid
    fold_weight: Floats
    solve_within: Callable[[float, float], PathPoint] | None = None
    """Any quicker way. It takes the penalty, and a tolerance relative to the objective."""


def minimise(
    problem: Problem,
    penalty: float,
    solver: Solver | None = None,
    start: Start | None = None,
    exact: bool = True,
) -> Solution:
    """Solve at one penalty, by `solver` or else by the best method. Never warns.

    Only Newton's method heeds `start` and `exact`: see `minimise_rows`.
    """
    if solver is not None and (problem.loss.scores_each_class or problem.loss.couples_rows):
        raise CostfitError(
            f"{type(solver).__name__} cannot minimise the {type(problem.loss).__name__} loss. Pass "
            "solver=None."
        )
    if solver is not None:
        return solver.minimise(problem, penalty)
    if problem.loss.is_pinball:
        from costfit.solvers.quantile.fits import minimise_absolute

        return minimise_absolute(problem, penalty)
    is_dense_ridge = problem.l1_ratio * penalty == 0 and not problem.X.sparse.shape[1]
    if not start and is_dense_ridge and problem.loss.constant_hessian:
        from costfit.solvers.least_squares import LeastSquares

        return LeastSquares().minimise(problem, penalty)
    problem = wrap_user_loss(problem)
    rows, settings = rows_of(problem), problem.settings
    del problem  # the rows keep a smaller copy of its levels
    return minimise_rows(rows, settings, penalty, start, exact)


def minimise_rows(
    rows: Rows, settings: ProblemForm, penalty: float, start: Start | None = None, exact: bool = True
) -> Solution:
    """Solve a smooth loss at one penalty, on rows that are only asked for sums.

    `start`, an intercept and coefficients near the answer, saves passes. Unless `exact`, the tolerance is
    a path's.
    """
    with workers():
        fits = _fits(rows, settings, cross_validate=False)
        empty = fits.at_mean() if start else intercept_only(fits)
        search = _newton(fits, empty, EXACT if exact else _path_tolerance(fits))
        if not start and penalty > 0 and (wide := _wide_method(fits, settings, empty, EXACT)):
            point = wide.solve(penalty)
            start = point.intercepts[0], point.coefs[0]
            if hasattr(wide, "proved") and (solution := wide.proved(point, penalty)):
                return solution
        if start:
            search.move_to(fits.scaler.standardised(*start).reshape(1, -1))
        return search.solution(penalty)


def method_for_problem(problem: Problem, fold: Ints, compiled: bool = True) -> PathMethod:
    """The method for a cross-validated path over rows in memory.

    Once loaded, kernels are the faster at any size. Without `compiled`, a small table does not wait for them.
    """
    # A weight of 3 is three rows; weights that are shares do not make the rows fewer.
    row_count = max(float(problem.weights.sum()), int(np.count_nonzero(problem.weights)))
    if problem.loss.is_pinball:
        return _quantile_method(problem, fold, row_count, compiled)
    problem = wrap_user_loss(problem)
    rows = compiled_rows(problem, fold) if compiled else rows_of(problem, fold)
    return method_for_rows(rows, problem.settings, row_count)


def method_for_rows(rows: Rows, settings: ProblemForm, row_count: float) -> PathMethod:
    """The method for a smooth loss, on rows that are only asked for sums."""
    if settings.loss.constant_hessian and not isinstance(rows, PlainRows):
        rows = _reduced_if_dense_and_tall(rows)
    fits = _fits(rows, settings, cross_validate=True)
    start, tolerance = intercept_only(fits), _path_tolerance(fits)
    steepest = np.abs(start.gradient[-1]).reshape(settings.classes or 1, -1).max(axis=0)[1:]
    grid = Grid.of(fits, settings, steepest, row_count, *_units(fits, start))
    count, columns = start.coefs.shape
    if wide := _wide_method(fits, settings, start, tolerance):
        solve = wide.solve
    elif fits.loss.constant_hessian and columns <= core_limit(count):
        solve = Gram(fits, start).solve
    else:
        newton = _newton(fits, start, tolerance)
        return PathMethod(newton.solve, grid, fits.fold_weight, newton.solve)
    return PathMethod(solve, grid, fits.fold_weight)


def _fits(rows: Rows, settings: ProblemForm, cross_validate: bool) -> Fits:
    fits = Fits.of(rows, settings, cross_validate)
    if settings.loss.scores_each_class:
        return ClassFits.over(fits, settings.classes)
    if settings.loss.couples_rows:
        return CoxFits.over(fits)
    if fits.is_plain:
        return fits
    from costfit.solvers.newton.small_tables import copied_if_small

    return copied_if_small(fits)


def _newton(fits: Fits, start: FitState, tolerance: float) -> ProximalNewton:
    if not fits.is_plain:
        from costfit.solvers.newton.small_tables import SmallFits, SmallNewton

        if isinstance(fits, SmallFits):
            return SmallNewton(fits, start, tolerance)
    return ProximalNewton(fits, start, tolerance)


def _reduced_if_dense_and_tall(rows: Rows) -> Rows:
    from costfit.solvers.design.fold_products import FoldProducts
    from costfit.solvers.design.in_memory import LocalRows

    if not isinstance(rows, LocalRows) or len(rows.shift):
        return rows
    most = min(max(len(rows.y), MANY_COLUMNS), core_limit(rows.fold_count + 1))
    return FoldProducts(rows) if rows.table.width < most else rows


def _units(fits: Fits, start: FitState) -> tuple[float, float]:
    """How far a score moves for one unit of slope, and how large a slope is. Log odds have no unit."""
    if fits.loss.separable:
        return 1.0, 1.0
    return 1 / fits.curvature_unit, math.sqrt(start.squared_slope[-1]) or 1.0


def _wide_method(
    fits: Fits, settings: ProblemForm, start: FitState, tolerance: float
) -> "WideLasso | WideRidge | None":
    """A method for rows in memory with more columns than rows, or None where the general one is as good."""
    if fits.is_plain:
        return None
    from costfit.solvers.design.in_memory import LocalRows
    from costfit.solvers.newton.wide_lasso import WideLasso
    from costfit.solvers.newton.wide_ridge import WideRidge, kept_columns

    rows, columns = fits.rows, np.count_nonzero(~fits.penalties.constant[-1])
    if not isinstance(rows, LocalRows) or columns <= max(count := len(rows.y), MANY_COLUMNS):
        return None
    if not fits.loss.compiled_form:  # these methods judge a step by the value of each row's single score
        return None
    if settings.l1_ratio > 0:
        return WideLasso(rows, fits, start, tolerance)
    well_filled = rows.cells > count * columns / 10
    if well_filled and count <= 2 * core_limit(len(start.coefs)) and len(kept_columns(fits)) < count:
        return WideRidge(rows, fits, start, tolerance)
    return None


def _path_tolerance(fits: Fits) -> float:
    if fits.rows.cells > _SMALL_TABLE_CELLS:
        return _LARGE_TABLE_TOLERANCE
    return _SMALL_TABLE_TOLERANCE if fits.blocks == 1 else _BLOCKS_TOLERANCE


def _quantile_method(problem: Problem, fold: Ints, row_count: float, compiled: bool) -> PathMethod:
    from costfit.solvers.quantile.fits import QuantilePath
    from costfit.solvers.quantile.smoothed import SmoothedPath, suits_smoothing

    fits = Fits.of(rows_of(problem, fold), problem.settings, cross_validate=True)
    smooth = not compiled and suits_smoothing(problem)
    path = SmoothedPath(problem, fold) if smooth else QuantilePath(problem, fold)
    loss, y = problem.loss, problem.y
    v = loss.row_weights(y, problem.weights)
    slopes = v * loss.slope(y, np.asarray(loss.best_constant(y, v))) / v.sum()
    gradient = problem.X.transpose_times(slopes - slopes.sum() * v / v.sum()) / fits.scaler.scale

    def solve(strength: float) -> PathPoint:
        intercepts, coefs, converged = path.solve(strength)
        outside, inside = v * loss.value(path.errors(), np.zeros(1))
        held_out = np.bincount(fold, outside).astype(float)
        return PathPoint(intercepts, coefs, inside.sum() / v.sum(), held_out, converged)

    return PathMethod(
        solve, Grid.of(fits, problem.settings, gradient, row_count, loss.score_unit(y, v)), fits.fold_weight
    )
