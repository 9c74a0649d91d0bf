"""Ridge where columns outnumber rows, as a problem with no more columns than rows.

A ridge solution is a combination of the training rows. So each fit replaces its columns, divided by the
roots of their penalty weights, by their principal components, which come from the small matrix of
products between rows. The penalty is still a ridge in that basis, and proximal Newton solves it there.
That makes a path on 300 × 5,000 over ten times as fast.
"""

from functools import partial
from typing import cast

import numpy as np
from msgspec.structs import asdict, replace

from costfit.solvers.design.columns import Columns
from costfit.solvers.design.in_memory import LocalRows
from costfit.solvers.design.row_products import are_dominant, row_products
from costfit.solvers.design.sums import ColumnScaler, Curvature, Rows, Sums
from costfit.solvers.newton.fits import Fits, FitState
from costfit.solvers.newton.proximal import ProximalNewton
from costfit.solvers.penalties import Penalty
from costfit.solvers.results import PathPoint, Solution
from costfit.solvers.scaling import PenaltyFamily
from costfit.support.arrays import Floats, Ints
from costfit.support.threads import spread

_LEAST_EIGENVALUE = 1e-13  # of the largest; the rest is rounding
# A smaller violation is left by the change of basis, and would take hundreds of passes to remove.
_SOLVED = 1e-9
_CORE = 48  # principal components are uncorrelated, so a diagonal serves all but the first


def kept_columns(fits: Fits) -> Ints:
    """Columns that stay as they are: free ones, and those whose penalty is by far the lightest."""
    varying = np.flatnonzero(~fits.penalties.constant[-1])
    return varying[are_dominant(fits.penalties.unit.l2[-1, varying])][1:]


class WideRidge:
    def __init__(self, rows: LocalRows, fits: Fits, empty: FitState, tolerance: float) -> None:
        self._unit = float(np.sqrt(empty.squared_slope[-1])) or 1.0
        self._rows, self._fits, self._kept = rows, fits, np.append(0, kept_columns(fits))
        self._columns = Columns(rows, fits.scaler)
        shares = fits.shares(rows.v, rows.fold)
        self._means = self._columns.gradients(shares)
        weight = np.where(fits.penalties.constant, np.inf, fits.penalties.unit.l2)
        weight[:, self._kept] = np.inf
        self._inverse_penalty = 1 / weight

        count, first = len(rows.y), len(self._kept)
        products = row_products(self._columns.take, count, self._inverse_penalty)
        self._cells, self._mix = np.zeros((len(shares), first + count, count)), products
        self._cells[:, 0], self._cells[:, 1:first] = 1, self._columns.take(self._kept[1:])
        values = np.array(spread(partial(self._find_components, shares), range(len(shares))))
        own = self._component_fits(values)
        start = np.zeros(own.variance.shape)
        start[:, 0] = empty.coefs[:, 0]
        core = first + (_CORE if len(shares) > 1 else count)  # a single fit has no warm start to lean on
        self._search = ProximalNewton(own, own.at(start), tolerance, core)

    def solve(self, strength: float) -> PathPoint:
        point, first = self._search.solve(strength), len(self._kept)
        reduced = np.column_stack([point.intercepts, point.coefs])
        mixes = np.array([own @ mix for own, mix in zip(reduced[:, first:], self._mix, strict=True)])
        coefs = self._columns.gradients(mixes) * self._inverse_penalty
        shift = np.vecdot(coefs, self._means)
        coefs[:, self._kept] = reduced[:, :first]
        coefs[:, 0] -= shift
        return self._fits.point_from_scores(
            self._rows, coefs, np.vecmat(reduced, self._cells), point.converged
        )

    def proved(self, point: PathPoint, strength: float) -> Solution | None:
        """A single fit's `point` as its solution, if the gradient over the real columns confirms it."""
        fits, intercept, coef = self._fits, float(point.intercepts[-1]), point.coefs[-1]
        here, penalty = fits.at(fits.scaler.standardised(intercept, coef)[None]), fits.penalties.at(strength)
        violation = penalty.breach(here.coefs, here.gradient).max() / self._unit
        if not (point.converged and violation <= _SOLVED):
            return None
        return Solution(
            intercept, coef, here.loss + penalty.value(here.coefs), True, "optimal", float(violation)
        )

    def _find_components(self, shares: Floats, fit: int) -> Floats:
        """Turn a fit's products into its `_mix`, and fill in its `_cells`. Returns the components' variances.

        Each component is scaled to a variance of 1. `_mix` gives it as a combination of rows.
        """
        products, share = self._mix[fit], shares[fit]
        products -= share @ products
        products -= (products @ share)[:, None]  # as if the columns were centred on the fit's own rows
        training = np.flatnonzero(share)
        root = np.sqrt(share[training])
        values, vectors = np.linalg.eigh(root[:, None] * products[np.ix_(training, training)] * root)
        real = np.flatnonzero(values > _LEAST_EIGENVALUE * values[-1])[::-1]
        mix = np.zeros_like(products)
        mix[: len(real), training] = (root[:, None] * vectors[:, real] / values[real]).T
        mix -= np.outer(mix.sum(axis=1), share)  # sums of exactly 0 make the columns' origin irrelevant
        self._cells[fit, len(self._kept) :], self._mix[fit] = mix @ products, mix
        return np.pad(values[real], (0, len(share) - len(real)))

    def _component_fits(self, values: Floats) -> Fits:
        fits, kept, unused = self._fits, self._kept, values == 0
        ridge = np.hstack([fits.penalties.unit.l2[:, kept], 1 / np.where(unused, np.inf, values)])
        ridge[:, len(kept) :][unused] = ridge.max()  # keeps them out of the core
        constant = np.hstack([fits.penalties.constant[:, kept], unused])
        return replace(
            _ComponentFits(**asdict(fits)),
            rows=cast(Rows, _OwnColumns(self._rows, self._cells, fits.left_out)),
            scaler=ColumnScaler(np.zeros(ridge.shape[1] - 1), np.ones(ridge.shape[1] - 1)),
            variance=np.hstack([fits.variance[:, kept], np.ones(values.shape)]),
            penalties=PenaltyFamily(Penalty(np.zeros(ridge.shape), ridge), constant),
        )


class _ComponentFits(Fits, frozen=True):
    def means(self, by_fold: Floats, chosen: Ints | slice = slice(None)) -> Floats:
        """The sums of `_OwnColumns` are by fit already."""
        return (by_fold[chosen].T / self.weight[chosen]).T


class _OwnColumns:
    """The sums of `Rows` where every fit has columns of its own, the first of them ones."""

    def __init__(self, rows: LocalRows, cells: Floats, left_out: Ints) -> None:
        self._rows, self._columns, self.cells = rows, cells, cells.size
        self._training = rows.v * (rows.fold != left_out[:, None])
        self._scores = np.zeros(self._training.shape)

    def sums(self, scaler: ColumnScaler, coefs: Floats, left_out: Ints, single: bool = False) -> Sums:
        rows, training = self._rows, self._training
        self._scores = np.vecmat(coefs, self._columns) + rows.offset
        value, slope = rows.loss.value(rows.y, self._scores), rows.loss.slope(rows.y, self._scores)
        # A held-out row's loss may overflow, and must then spoil only its own sum.
        inside, outside = np.where(training > 0, value, 0), np.where(rows.v > training, value, 0)
        slope = np.where(training > 0, slope, 0)
        return Sums(
            np.vecdot(training, inside),
            np.vecdot(rows.v - training, outside),
            np.vecdot(training * slope, slope),
            np.matvec(self._columns, training * slope),
        )

    def curvature(self, scaler: ColumnScaler, coef: Floats, core: Ints) -> Curvature:
        """For each fit, over its training rows, and at the scores of its own latest pass."""
        bends = self._rows.loss.curvature(self._rows.y, self._scores)
        h, some = self._training * np.where(self._training > 0, bends, 0), self._columns[:, core]
        diagonal = np.einsum("kjn,kjn,kn->kj", self._columns, self._columns, h)
        return Curvature((some * h[:, None]) @ some.transpose(0, 2, 1), diagonal)
