"""How uncertain the coefficients of a ridge fit are: the inverse of its penalised Hessian, or a sandwich.

With H the loss's Hessian plus the penalty's, S, a likelihood gives φ H⁻¹ (Nychka, 1988; Marra and Wood,
2012). Anything else gives H⁻¹ (M + φ S) H⁻¹, where M sums the squared gradients of independent units.
docs/intervals.md has the reasons.
"""

from dataclasses import dataclass
from functools import cached_property, partial
from typing import TYPE_CHECKING, Any

import numpy as np
import scipy.sparse as sp
from scipy.linalg import helmert, lapack
from scipy.special import ndtri, stdtrit

from costfit.columns.sample import Sample
from costfit.solvers.design import Design
from costfit.solvers.problem import Problem
from costfit.support.arrays import Floats
from costfit.support.links import LOGIT
from costfit.support.numerics import softmax, weighted_quantile

if TYPE_CHECKING:
    from costfit.learners.protocol import Basis, Objective, Source

MAX_COEFFICIENTS = 4_000  # a matrix of 128 MB, of which a few are held at once
MAX_COX_CELLS = 20_000_000  # rows times coefficients, since means over risk sets are dense
# As a share of each column's own curvature. It gives twin columns a huge variance in place of none.
SLIGHT_RIDGE = 1e-8
# As a share of the mean curvature. A heavy penalty shows that the effects were too faint to predict with,
# and is no evidence that they are as near to 0 as it makes them.
HEAVIEST_PENALTY = 0.1
BLOCK_CELLS = 1_000_000


@dataclass(frozen=True)
class Covariance:
    """Of the intercept and then the coefficients; with several classes, of one class after another."""

    matrix: Floats
    degrees_of_freedom: float
    """Of Student's t; infinite for the normal distribution."""

    def critical(self, share: float = 0.95) -> float:
        """How many standard errors an interval reaches on each side."""
        return float(stdtrit(self.degrees_of_freedom, (1 + share) / 2))


@dataclass(frozen=True, eq=False)
class RidgeFit:
    """A solved problem, kept so that its covariance can be computed if it is asked for."""

    source: "Source"
    objective: "Objective"
    penalty: float
    estimate: Floats
    """The intercept and then the coefficients; with several classes, a row for each."""

    @property
    def basis(self) -> "Basis":
        return self.objective.basis

    @cached_property
    def covariance(self) -> Covariance | None:
        """None where there are too many coefficients or too few cases, or not all rows can be had at once."""
        if self.estimate.size > MAX_COEFFICIENTS:
            return None
        rows = self.source.census.rows
        return self.source.inspect(partial(_of_all_rows, rows, self.objective, self.penalty, self.estimate))


def _of_all_rows(
    rows: int, objective: "Objective", penalty: float, estimate: Floats, sample: Sample
) -> Covariance | None:
    if len(sample) < rows or (objective.loss.couples_rows and rows * estimate.size > MAX_COX_CELLS):
        return None
    with np.errstate(all="ignore"):
        found = covariance_of(objective.problem(sample), sample, penalty, estimate)
    return found if found and np.isfinite(found.matrix).all() else None


def covariance_of(problem: Problem, sample: Sample, penalty: float, estimate: Floats) -> Covariance | None:
    """`problem` is that of `sample`, which says what its weights mean and which rows belong together."""
    loss, y, cases = problem.loss, problem.y, sample.cases
    v, X = loss.row_weights(y, problem.weights), _Columns.of(problem.X)
    score = problem.X.times(estimate[..., 1:].T) + estimate[..., 0]
    if problem.offset is not None:
        score += problem.offset
    slopes, curvature, contrasts = _derivatives(problem, score, v, cases)
    scores = range(len(contrasts))
    hessian = np.block([[X.gram(v * curvature[:, j, k]) for k in scores] for j in scores])
    own = hessian.diagonal().copy()
    if sets := loss.risk_sets(y, v):
        between, gradients = sets.derivatives(score, X.whole())
        hessian -= between
        own[0] = 0  # there is no intercept

    mean_curvature = np.einsum("i,ijj->", v, curvature) / len(scores)
    ridge = min(penalty * v.sum(), HEAVIEST_PENALTY * mean_curvature) * _unit_ridge(problem, v)
    ridge = np.tile(ridge[X.order], len(scores)) + SLIGHT_RIDGE * own
    if (inverse := _inverse(hessian, ridge, own)) is None:
        return None
    used = np.count_nonzero(own) - inverse.diagonal() @ ridge  # the effective number of coefficients
    left = cases.sum() - used / len(scores)
    if not (left >= 1 and used > 0):
        return None

    dispersion = _dispersion(problem, sample, v, slopes[:, 0] ** 2 / curvature[:, 0, 0], left)
    if dispersion is not None:
        matrix, freedom = dispersion * inverse, left if loss.constant_hessian else np.inf
    else:
        units, freedom, correction = _units(sample, v, left)
        if freedom < 1:
            return None
        if sets:
            summed = units @ gradients
            meat = summed.T @ summed
        else:
            meat = X.summed_gram([units @ sp.diags_array(each) for each in slopes.T])
        meat *= correction
        meat[np.diag_indices_from(meat)] += ridge * np.vdot(inverse, meat) / used
        matrix = inverse @ meat @ inverse
        matrix = (matrix + matrix.T) / 2
    if len(estimate.shape) > 1:
        blocks = matrix.reshape(len(scores), X.width, len(scores), X.width)
        matrix = np.einsum("ja,jpkq,kb->apbq", contrasts, blocks, contrasts, optimize=True)
    places = (np.arange(contrasts.shape[1])[:, None] * X.width + np.argsort(X.order)).ravel()
    return Covariance(matrix.reshape(estimate.size, -1).take(places, 0).take(places, 1), float(freedom))


def _derivatives(problem: Problem, score: Floats, v: Floats, cases: Floats) -> tuple[Floats, Floats, Floats]:
    """Each row's gradient and Hessian in its free scores, and the rows that turn all its scores into those.

    The scores of several classes sum to 0, so one fewer is free.
    """
    loss, y = problem.loss, problem.y
    slopes = loss.row_slopes(y, score, v)
    if loss.scores_each_class:
        contrasts, risk = helmert(score.shape[1]), softmax(score)
        mean, squares = (
            risk @ contrasts.T,
            np.tensordot(risk, contrasts.T[:, :, None] * contrasts.T[:, None], 1),
        )
        return slopes @ contrasts.T, squares - mean[:, :, None] * mean[:, None], contrasts
    if loss.couples_rows:
        curvature = slopes + y[:, 1]
    elif loss.is_pinball:
        curvature = _pinball_curvature(problem, y - score, v, cases.sum())
    elif loss.variance_power is not None:
        curvature = loss.expected_curvature(score)
    else:
        curvature = loss.curvature(y, score)
    return slopes[:, None], curvature[:, None, None], np.ones((1, 1))


def _pinball_curvature(problem: Problem, error: Floats, v: Floats, cases: float) -> Floats:
    """The kink, spread over a kernel (Powell, 1991) of Hall and Sheather's (1988) width."""
    over, under = np.abs(problem.loss.slope(np.array([-1.0, 1.0]), np.zeros(2)))
    quantile = under / (under + over)
    z = ndtri(quantile)
    reach = (1.96**2 * 1.5 * np.exp(-(z**2)) / (2 * np.pi) / (2 * z**2 + 1) / cases) ** (1 / 3)
    reach = min(reach, 0.9 * quantile, 0.9 * (1 - quantile))
    low, high = weighted_quantile(error, v, quantile + np.array([-reach, reach]))
    width = (high - low) / 2
    return (under + over) * np.exp(-((error / width) ** 2) / 2) / (width * np.sqrt(2 * np.pi))


def _unit_ridge(problem: Problem, v: Floats) -> Floats:
    """The second derivative of a penalty of 1, for the intercept and each coefficient."""
    share, design = v / v.sum(), problem.X
    squares = np.einsum("i,ij,ij->j", share, design.dense, design.dense)
    squares = np.append(squares, share @ design.sparse.power(2))
    variance = np.maximum(squares - design.transpose_times(share) ** 2, 0)
    return np.append(0.0, problem.penalty_factor * np.where(problem.standardize, variance, 1))


def _inverse(hessian: Floats, ridge: Floats, own: Floats) -> Floats | None:
    """Of the Hessian plus the ridge, in its place. A column of zeros was not estimated, and gets zeros."""
    idle = np.flatnonzero(own == 0)
    hessian[idle], hessian[:, idle] = 0, 0
    hessian[np.diag_indices_from(hessian)] += np.where(own == 0, 1, ridge)
    factor, failed = lapack.dpotrf(hessian.T, overwrite_a=True)
    if failed:
        return None
    inverse: Floats = lapack.dpotri(factor, overwrite_c=True)[0].T
    inverse += np.tril(inverse, -1).T
    inverse[idle, idle] = 0
    return inverse


def _dispersion(problem: Problem, sample: Sample, v: Floats, pearson: Floats, left: float) -> float | None:
    """The factor by which the loss is the likelihood of these rows; None where it is no likelihood."""
    loss, factor = problem.loss, sample.response.weight_factor
    if sample.group is not None or not loss.built_in:
        return None
    if not np.allclose(v, sample.cases * (1 if factor is None else factor), rtol=1e-9, atol=0):
        return None
    if loss.link == LOGIT or loss.scores_each_class or loss.couples_rows:
        return 1.0
    found = float(v @ pearson / left)
    if loss.constant_hessian or loss.variance_power == 2:
        return found
    is_poisson = loss.variance_power == 1 and abs(found - 1) < max(0.1, 2 * np.sqrt(2 / left))
    return 1.0 if is_poisson else None


def _units(sample: Sample, v: Floats, left: float) -> tuple[sp.csr_array, float, float]:
    """A matrix that sums rows' gradients into independent units; the t's freedom; a small-sample factor."""
    cases, rows = sample.cases, np.arange(len(v))
    if sample.group is None:
        return sp.csr_array((v / np.sqrt(cases), (rows, rows))), left, cases.sum() / left
    group = np.unique(sample.group, return_inverse=True)[1]
    count = int(group.max()) + 1
    correction = count / max(count - 1, 1) * (cases.sum() - 1) / left
    return sp.csr_array((v, (group, rows))), count - 1, correction


@dataclass(frozen=True)
class _Columns:
    """A column of ones and the design, with common levels moved to the dense block, where BLAS is quicker."""

    numbers: Floats
    common: sp.csr_array
    rare: sp.csr_array
    order: Any
    """The place of each column among the intercept and the design's."""

    @classmethod
    def of(cls, design: Design) -> "_Columns":
        sparse, start = sp.csr_array(design.sparse), design.dense.shape[1] + 1
        is_common = np.bincount(sparse.indices, minlength=sparse.shape[1]) > 0.03 * sparse.shape[0]
        common, rare = np.flatnonzero(is_common), np.flatnonzero(~is_common)
        order = np.concatenate([np.arange(start), start + common, start + rare])
        return cls(design.dense, sparse[:, common], sparse[:, rare], order)

    @property
    def width(self) -> int:
        return len(self.order)

    def _dense(self, rows: Any) -> Floats:
        numbers = self.numbers[rows]
        return np.hstack([np.ones((len(numbers), 1)), numbers, self.common[rows].toarray()])

    def whole(self) -> Floats:
        return np.hstack([self._dense(slice(None)), self.rare.toarray()])

    def _blocks(self, count: int) -> list[slice]:
        step = max(BLOCK_CELLS // (self.width - self.rare.shape[1]), 1000)
        return [slice(start, min(start + step, count)) for start in range(0, count, step)]

    def gram(self, weight: Floats) -> Floats:
        """Xᵀ diag(weight) X."""
        top, side = 0.0, 0.0
        for rows in self._blocks(len(weight)):
            dense = self._dense(rows)
            weighted = weight[rows, None] * dense
            top, side = top + dense.T @ weighted, side + self.rare[rows].T @ weighted
        return _symmetric(top, side, self.rare.T @ (sp.diags_array(weight) @ self.rare))

    def summed_gram(self, sums: list[sp.csr_array]) -> Floats:
        """GᵀG, where G holds each of `sums` times X, side by side."""
        rare = sp.hstack([each @ self.rare for each in sums], format="csr")
        top, side = 0.0, 0.0
        for units in self._blocks(rare.shape[0]):
            dense = np.hstack([self._summed(each[units]) for each in sums])
            top, side = top + dense.T @ dense, side + rare[units].T @ dense
        split, count = self.width - self.rare.shape[1], len(sums)
        parts = np.split(np.arange(count * self.width), [count * split])
        places = np.hstack([part.reshape(count, -1) for part in parts]).ravel()
        whole = _symmetric(top, side, rare.T @ rare)
        return whole if count == 1 else whole[np.ix_(places, places)]

    def _summed(self, sums: sp.csr_array) -> Floats:
        numbers = [sums @ column for column in self.numbers.T]
        return np.column_stack([sums.sum(axis=1), *numbers, (sums @ self.common).toarray()])


def _symmetric(top: Any, side: Any, corner: sp.csr_array) -> Floats:
    return np.block([[top, side.T], [side, corner.toarray()]])
