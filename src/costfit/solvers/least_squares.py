"""Least squares and ridge in closed form, by QR rather than the normal equations, which square the error.

The centred, scaled rows are reduced to a triangle, whose singular values show which directions the data
determine. Residuals in extended precision then recover the digits lost to rounding
(iterative refinement; Björck, 1967). A wide ridge takes a shortcut where that is seen to be accurate:
on 300 × 5,000 it is over 30 times as fast.
"""

from collections.abc import Iterator
from dataclasses import dataclass

import numpy as np
from scipy.linalg import block_diag, lapack, solve_triangular

from costfit.errors import CostfitError
from costfit.solvers.design.row_products import are_dominant
from costfit.solvers.problem import Problem
from costfit.solvers.results import TOLERANCE, Solution
from costfit.solvers.scaling import Scaling
from costfit.support.arrays import Floats, Ints
from costfit.support.limits import check_memory
from costfit.support.numerics import triangle_of
from costfit.support.spelling import constructor_suggests_keywords
from costfit.support.threads import workers

_CHUNK_CELLS = 200_000  # of a dense copy of some rows: 1.6 MB
_EPSILON = np.finfo(float).eps
_MAX_CONDITION = 1e6  # of the products between rows; solving with them then keeps ten digits
_MAX_REFINEMENTS = 5  # a safeguard: refinement ends sooner, once a step fails to halve


@constructor_suggests_keywords
@dataclass(frozen=True)
class LeastSquares:
    """Exact, for the squared loss with equal costs and no L1 part: QR with refinement (Björck, 1967).

    Where many solutions fit equally well, it gives the shortest, as a vanishing ridge penalty would.

    Examples
    --------
    >>> import costfit
    >>> costfit.solve([[0], [1], [2]], [1, 3, 5], solver=LeastSquares()).coef.round(3)
    array([2.])
    """

    def minimise(self, problem: Problem, penalty: float) -> Solution:
        _check_pairing(problem, penalty)
        scaling = Scaling.of(problem)
        system = _System(problem, scaling, penalty)
        with workers():
            found = system.by_row_products()
        coef, downhill = found or system.by_triangle()
        intercept, slopes = system.original(coef)
        losses = problem.loss.value(problem.y, intercept + problem.X.times(slopes))
        trace = np.array(
            [scaling.share @ losses + scaling.penalties.at(penalty).value(slopes * scaling.scale)]
        )
        violation = float(np.abs(downhill).max() / system.spread)
        solved = violation <= TOLERANCE
        return Solution(intercept, slopes, trace, solved, "optimal" if solved else "steps", violation)


def _check_pairing(problem: Problem, penalty: float) -> None:
    loss = problem.loss
    if not (loss.built_in and loss.name == "squared"):
        obstacle = f"the {type(loss).__name__} loss"
    elif not loss.constant_hessian:
        obstacle = "the Squared loss with unequal costs"
    elif penalty * problem.l1_ratio > 0 and problem.penalty_factor.any():
        obstacle = f"a lasso penalty (l1_ratio {problem.l1_ratio:g})"
    else:
        return
    raise CostfitError(
        f"LeastSquares, the exact solver, cannot minimise {obstacle}: no formula gives that optimum. "
        "Leave the choice of solver to costfit."
    )


class _System:
    """The problem on a column of ones and the standardised columns that vary."""

    def __init__(self, problem: Problem, scaling: Scaling, penalty: float) -> None:
        self.problem, self.share, self.varying = problem, scaling.share, ~scaling.constant
        self.centre, self.scale = scaling.centre[self.varying], scaling.scale[self.varying]
        self.ridge = np.r_[0, scaling.penalties.at(penalty).l2[self.varying]]
        self.level = problem.loss.best_constant(problem.y, scaling.share)
        self.spread = np.sqrt(self.share @ (problem.y - self.level) ** 2) or 1.0

    def _chunks(self, precision: type, least: int) -> Iterator[tuple[Floats, Ints]]:
        """Rows of [1, x − centre, y − level] with their numbers; a sparse design is never dense at once."""
        X, kept = self.problem.X, np.flatnonzero(self.share)
        size = max(least, _CHUNK_CELLS // (X.shape[1] + 2))
        origin = np.r_[0, self.centre, self.level].astype(precision)
        for rows in np.split(kept, range(size, len(kept), size)):
            columns = np.hstack([X.dense[rows], X.sparse[rows].toarray()])[:, self.varying]
            yield np.column_stack([np.ones(len(rows)), columns, self.problem.y[rows]]) - origin, rows

    def by_row_products(self) -> tuple[Floats, Floats] | None:
        """The solution and minus its gradient, for a wide ridge whose rows are far from collinear; else None.

        The coefficients are a combination of the rows, whose products make a small system.
        """
        kept, ridge = np.flatnonzero(self.share), self.ridge[1:]
        if len(ridge) <= len(kept) or are_dominant(ridge).any() or self.problem.X.sparse.shape[1]:
            return None
        root, ease = np.sqrt(self.share[kept]), np.sqrt(ridge.min() / ridge)
        cells = self.problem.X.dense
        cells = (
            cells if cells.shape == (len(kept), len(ridge)) else cells[np.ix_(kept, self.varying)]
        ) - self.centre
        cells *= ease / self.scale
        cells -= (means := self.share[kept] @ cells)  # what the rounding of `centre` left
        cells *= root[:, None]
        products = cells @ cells.T
        # Centring leaves the products singular along `root`, in which the target has no part.
        products += np.outer(root, root * products.diagonal().mean()) + ridge.min() * np.eye(len(kept))
        triangle, failed = lapack.dpotrf(products)
        if failed or not lapack.dpocon(triangle, np.linalg.norm(products, 1))[0] * _MAX_CONDITION > 1:
            return None
        errors = self.problem.y[kept] - self.level
        target = root * (errors - (offset := self.share[kept] @ errors))
        eased = lapack.dpotrs(triangle, target)[0] @ cells
        downhill = (target - cells @ eased) @ cells / ease - ridge * ease * eased
        return np.append(offset - means @ eased, ease * eased), downhill

    def by_triangle(self) -> tuple[Floats, Floats]:
        """The solution and minus its gradient."""
        coef, root = self._factor()
        last = np.inf
        for _ in range(_MAX_REFINEMENTS):
            downhill = self._downhill(coef)
            step = downhill @ root
            if not (size := np.linalg.norm(step)) < last:
                break
            coef, last = coef + root @ step, size / 2
            if (np.abs(root @ step) <= 1e-12 * np.abs(coef).max()).all():
                break
        return coef, downhill

    def _factor(self) -> tuple[Floats, Floats]:
        """A first solution, and a matrix F for which F·Fᵀ inverts the curvature."""
        width, count = len(self.ridge), int(np.count_nonzero(self.share))
        check_memory(100 * width * min(width, count), f"Exact least squares on {width - 1:,} columns")
        triangle: Floats = np.empty((0, width + 1))
        for chunk, rows in self._chunks(np.float64, 4 * width):
            chunk *= np.sqrt(self.share[rows, None]) / np.r_[1, self.scale, 1]
            triangle = triangle_of(np.vstack([triangle, chunk]))
        R, target = triangle[:, :-1], triangle[:, -1]
        if np.count_nonzero(self.ridge) > len(R):
            return _solve_wide_ridge(R, target, self.ridge, count)
        # A column far from 0 was rounded more coarsely, for its spread, before it came here.
        coarseness = np.r_[0, np.abs(self.centre) / self.scale]
        length = np.where(self.problem.standardize[self.varying], 1, 1 / self.scale)
        return _solve(R, target, self.ridge, count, coarseness, length)

    def _downhill(self, coef: Floats) -> Floats:
        """Minus the gradient, summed in the platform's longest float."""
        units, weights = np.r_[1, self.scale].astype(np.longdouble), self.problem.weights
        mix, total = np.append(-coef / units, 1), np.zeros(len(coef) + 1, np.longdouble)
        for chunk, rows in self._chunks(np.longdouble, 1):
            total += np.dot(weights[rows] * np.dot(chunk, mix), chunk)
        return (total[:-1] / units / weights.sum() - self.ridge * coef).astype(float)

    def original(self, coef: Floats) -> tuple[float, Floats]:
        slopes = np.zeros(len(self.varying))
        slopes[self.varying] = precise = coef[1:] / self.scale
        return float(self.level + coef[0] - precise @ self.centre), slopes


def _solve(
    R: Floats, target: Floats, ridge: Floats, count: int, coarseness: Floats, length: Floats | None
) -> tuple[Floats, Floats]:
    """Minimise |R·u − target|² + Σ ridge·u², and among ties |length·u|, with the intercept aside."""
    penalised, size = np.flatnonzero(ridge), np.sqrt(1 + ridge)
    ridge_rows = np.zeros((len(penalised), len(ridge)))
    ridge_rows[np.arange(len(penalised)), penalised] = np.sqrt(ridge[penalised])
    left, values, right = np.linalg.svd(np.vstack([R, ridge_rows]) / size, full_matrices=False)
    noise = 4 * np.sqrt(count) * values[0] + np.linalg.norm(right * coarseness / size, axis=1)
    real = values > _EPSILON * noise
    directions = right[real].T
    if length is not None and real.sum() < len(ridge):
        # Past a factor of a million between lengths, rounding in the directions would outweigh them.
        ease = np.r_[1, np.clip(np.median(length) / length, 1e-3, 1e3)][:, None]
        orthogonal, upper = np.linalg.qr(ease * directions)
        directions = ease * solve_triangular(upper, orthogonal.T).T
    root = directions / values[real] / size[:, None]
    return (root @ (target @ left[: len(R), real])).astype(np.longdouble), root


def _solve_wide_ridge(R: Floats, target: Floats, ridge: Floats, count: int) -> tuple[Floats, Floats]:
    """The penalised coefficients lie in the span of the rows, so as many unknowns as rows are enough."""
    free, penalised = np.flatnonzero(ridge == 0), np.flatnonzero(ridge)
    ease = np.sqrt(ridge[penalised].min() / ridge[penalised])[:, None]
    span = ease * np.linalg.qr(ease * R[:, penalised].T)[0]
    basis = block_diag(np.eye(len(free)), span)[np.argsort(np.r_[free, penalised])]
    narrow_ridge = np.r_[ridge[free], np.full(span.shape[1], ridge[penalised].min())]
    coef, root = _solve(R @ basis, target, narrow_ridge, count, np.zeros(len(narrow_ridge)), None)
    return basis @ coef, basis @ root
