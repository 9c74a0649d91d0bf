"""How uncertain the coefficients of a ridge fit are: the inverse of its penalised Hessian, or a sandwich.

With H the loss's Hessian plus the penalty's, S, a likelihood gives φ H⁻¹ (Nychka, 1988; Marra and Wood,
2012). Anything else gives H⁻¹ (M + φ S) H⁻¹, where M sums the squared gradients of independent units.

Such intervals allow for the shrinkage, and cover on average over the effects. Cost weights, survey weights
and groups need the sandwich. It is scaled by n / (n − k), for k effective coefficients, and takes t on n −
k; with G groups, by G / (G − 1) · (n − 1) / (n − k), and takes t on G − 1. A quantile's Hessian is Powell's
(1991) kernel estimate. The constants that widen a penalised fit's intervals were set on the first 100
simulations of benchmarks/intervals.py.
"""

from collections.abc import Callable
from functools import cached_property, partial, reduce
from typing import TYPE_CHECKING, Self

import numpy as np
import scipy.sparse as sp
from msgspec import Struct
from scipy.linalg import blas, helmert, lapack
from scipy.special import ndtri, stdtrit

from costfit.columns.sample import Sample
from costfit.solvers.design import Design
from costfit.solvers.problem import Problem
from costfit.support.arrays import Floats, Ints
from costfit.support.links import LOGIT
from costfit.support.numerics import distinct_places, softmax, weighted_quantile
from costfit.support.threads import spread_if_long

if TYPE_CHECKING:
    from costfit.learners.protocol import Basis, Objective, Source

MAX_COEFFICIENTS = 4_000  # a matrix of 128 MB, of which a few are held at once
MAX_COX_CELLS = 20_000_000  # rows times coefficients, since means over risk sets are dense
# As a share of each column's own curvature. It gives twin columns a huge variance in place of none.
SLIGHT_RIDGE = 1e-8
# As a share of the mean curvature. A heavy penalty shows that the effects were too faint to predict with,
# and is no evidence that they are as near to 0 as it makes them.
HEAVIEST_PENALTY = 0.25
STIFFEST = 6.0  # the same for a bend, a band's step or a gap, as a multiple of its own curvature
# A penalty is heaviest in samples that understate the effects, and so understate its pull on them.
PULL_ALLOWANCE = 1.4
COMMON = 0.03  # the share of rows from which a level is quicker in a dense product
BLOCK_CELLS = 250_000
NARROW = 300  # dense columns. With more, the products take most of the time, and BLAS has its own threads.
STRIPES = 4  # fixed, so that the number of threads changes no digit

_Pair = tuple[Floats, Floats]


class Covariance(Struct, frozen=True):
    """Of the intercept and then the coefficients; with several classes, of one class after another."""

    matrix: Floats
    degrees_of_freedom: float
    """Of Student's t; infinite for the normal distribution."""

    def critical(self, share: float = 0.95) -> float:
        """How many standard errors an interval reaches on each side."""
        return float(stdtrit(self.degrees_of_freedom, (1 + share) / 2))


class RidgeFit(Struct, frozen=True, eq=False, dict=True):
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
    blocks = [[X.gram(v * curvature[:, j, k]) for k in scores] for j in scores]
    hessian = np.block(blocks) if len(scores) > 1 else blocks[0][0]
    del blocks
    own = hessian.diagonal().copy()
    if sets := loss.risk_sets(y, v):
        between, gradients = sets.derivatives(score, X.whole())
        hessian -= between
        own[0] = 0  # there is no intercept

    mean_curvature = np.einsum("i,ijj->", v, curvature) / len(scores)
    unit = np.tile(_unit_ridge(problem, v), len(scores))
    strength = np.full(len(own), min(penalty * v.sum(), HEAVIEST_PENALTY * mean_curvature))
    is_dense = np.tile(np.arange(X.width) <= problem.X.dense.shape[1], len(scores)) & (unit > 0)
    strength[is_dense] = np.minimum(strength, STIFFEST * own / unit)[is_dense]
    ridge = strength * unit + SLIGHT_RIDGE * own
    if (inverse := _inverse(hessian, ridge, own)) is None:
        return None
    used = np.count_nonzero(own) - inverse.diagonal() @ ridge  # the effective number of coefficients
    left = cases.sum() - used / len(scores)
    if not (left >= 1 and used > 0):
        return None

    # Where the coefficients would be at the lighter penalty, and how hard that one pulls on each.
    coef = (contrasts @ np.atleast_2d(estimate)).ravel()
    held_back = inverse @ ((penalty * v.sum() - strength) * unit * coef)
    coef += held_back
    pull = PULL_ALLOWANCE * strength * unit * (coef + inverse @ (strength * unit * coef))

    dispersion = _dispersion(problem, sample, v, slopes[:, 0] ** 2 / curvature[:, 0, 0], left)
    del problem  # its design is as large as a matrix below
    if dispersion is not None:
        beyond, freedom = pull**2 - dispersion * ridge, left if loss.constant_hessian else np.inf
        del X  # frees its copy of the levels before `bias` is made
        bias = inverse[beyond > 0].T
        bias *= np.sqrt(beyond[beyond > 0])
        matrix = blas.dgemm(1.0, bias, bias, dispersion, inverse.T, trans_b=True, overwrite_c=True).T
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
        meat[np.diag_indices_from(meat)] += np.maximum(ridge * np.vdot(inverse, meat) / used, pull**2)
        matrix = _sandwich(inverse, meat)
    matrix = blas.dger(1.0, held_back, held_back, a=matrix.T, overwrite_a=True).T
    if estimate.ndim > 1:
        width = estimate.shape[1]
        matrix = matrix.reshape(len(scores), width, len(scores), width)
        matrix = np.einsum("ja,jpkq,kb->apbq", contrasts, matrix, contrasts, optimize=True)
    return Covariance(matrix.reshape(estimate.size, -1), float(freedom))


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
    is_needed = problem.standardize[len(squares) :].any()
    squares = np.append(
        squares, share @ design.sparse.power(2) if is_needed else np.ones(design.sparse.shape[1])
    )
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
    for row in range(len(inverse)):  # LAPACK fills one triangle
        inverse[row, row:] = inverse[row:, row]
    inverse[idle, idle] = 0
    return inverse


def _sandwich(bread: Floats, meat: Floats) -> Floats:
    """bread · meat · bread, which overwrites both. As a square, it stays symmetric along twin columns."""
    factor, order, rank, _ = lapack.dpstrf(meat.T, tol=0, overwrite_a=True)
    factor[rank:] *= 0  # what is not finite must stay so
    for row in bread:
        row[:] = row[order - 1]
    # In blocks, to skip the factor's zeros. BLAS has a triangular product, but SciPy holds the GIL for it.
    for first in range(0, len(bread), step := max(BLOCK_CELLS // len(bread), 1)):
        some = slice(first, first + step)
        bread[:, some] = bread[:, first:] @ np.triu(factor[some, first:]).T
    return np.matmul(bread, bread.T, out=meat)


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
    # Wider indices would make SciPy copy the design's in every product.
    cases, rows = sample.cases, np.arange(len(v), dtype=sp.get_index_dtype(maxval=len(v)))
    if sample.group is None:
        return sp.csr_array((v / np.sqrt(cases), (rows, rows))), left, cases.sum() / left
    group = distinct_places(sample.group)[1].astype(rows.dtype)
    count = int(group.max()) + 1
    correction = count / max(count - 1, 1) * (cases.sum() - 1) / left
    return sp.csr_array((v, (group, rows))), count - 1, correction


class _Columns(Struct, frozen=True):
    """A column of ones and the design. Products of common levels are taken densely, which is quicker."""

    numbers: Floats
    common: sp.csr_array
    dense_places: Ints
    """Where the ones, the numbers and the common levels stand among all columns."""
    rare: sp.csr_array
    """As wide as all columns, and empty at those places."""

    @classmethod
    def of(cls, design: Design) -> Self:
        sparse, start = sp.csr_array(design.sparse), design.dense.shape[1] + 1
        rows, levels = sparse.shape
        is_common = np.bincount(sparse.indices, minlength=levels) > COMMON * rows
        common, others = np.flatnonzero(is_common), np.flatnonzero(~is_common)
        rare = sparse[:, others]
        entries = rare.data, (start + others).astype(rare.indices.dtype)[rare.indices], rare.indptr
        places = np.append(np.arange(start), start + common)
        return cls(design.dense, sparse[:, common], places, sp.csr_array(entries, (rows, start + levels)))

    @property
    def width(self) -> int:
        return int(self.rare.shape[1])

    def whole(self) -> Floats:
        whole: Floats = self.rare.toarray()
        whole[:, self.dense_places] = self._dense(slice(None))
        return whole

    def gram(self, weight: Floats) -> Floats:
        """Xᵀ diag(weight) X."""

        def products(rows: slice) -> _Pair:
            dense = self._dense(rows)
            weighted = weight[rows, None] * dense
            return dense.T @ weighted, self.rare[rows].T @ weighted

        top, side = self._added(products, len(weight), len(self.dense_places))
        return _joined(self.dense_places, top, side, self.rare, sp.diags_array(weight) @ self.rare)

    def summed_gram(self, sums: list[sp.csr_array]) -> Floats:
        """GᵀG, where G holds each of `sums` times X, side by side."""
        rare = sp.hstack([each @ self.rare for each in sums], format="csr")

        def products(units: slice) -> _Pair:
            dense = np.hstack([self._summed(each[units]) for each in sums])
            return dense.T @ dense, rare[units].T @ dense

        places = np.add.outer(self.width * np.arange(len(sums)), self.dense_places).ravel()
        top, side = self._added(products, rare.shape[0], len(places))
        return _joined(places, top, side, rare, rare)

    def _dense(self, rows: slice) -> Floats:
        numbers = self.numbers[rows]
        return np.hstack([np.ones((len(numbers), 1)), numbers, self.common[rows].toarray()])

    def _summed(self, sums: sp.csr_array) -> Floats:
        numbers = [sums @ column for column in self.numbers.T]
        return np.column_stack([sums.sum(axis=1), *numbers, (sums @ self.common).toarray()])

    def _added(self, products: Callable[[slice], _Pair], count: int, width: int) -> _Pair:
        """The sum over blocks of rows."""
        step = max(BLOCK_CELLS // len(self.dense_places), 1000)
        blocks = [slice(start, min(start + step, count)) for start in range(0, count, step)]

        def total(some: list[slice]) -> _Pair:
            return reduce(_add, map(products, some))

        if width > NARROW:
            return total(blocks)
        shares = [blocks[first::STRIPES] for first in range(min(STRIPES, len(blocks)))]
        return reduce(_add, spread_if_long(count, total, shares))


def _add(one: _Pair, other: _Pair) -> _Pair:
    return one[0] + other[0], one[1] + other[1]


def _joined(places: Ints, top: Floats, side: Floats, rare: sp.csr_array, weighted: sp.csr_array) -> Floats:
    """The products of dense columns with each other, of rare ones with them, and of rare with rare."""
    columns, weighted, size = sp.csr_array(rare.T), sp.csr_array(weighted), rare.shape[1]
    whole, step = np.empty((size, size)), max(BLOCK_CELLS // size, 1)
    for first in range(0, size, step):  # as one sparse matrix, they could take more memory than `whole`
        (columns[first : first + step] @ weighted).toarray(out=whole[first : first + step])
    side[places] = top
    whole[:, places], whole[places] = side, side.T
    return whole
