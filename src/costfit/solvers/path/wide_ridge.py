"""Ridge where columns outnumber rows, as a problem with no more columns than rows.

A ridge solution is a combination of the training rows. So each fit replaces its columns, divided by the
roots of their penalty weights, by their principal components, which come from the small matrix of
products between rows. The penalty is the same in that basis, and proximal Newton solves it there.
"""

from typing import NamedTuple

import numpy as np

from costfit.solvers.design import Design
from costfit.solvers.design.in_memory import Columns, LocalRows
from costfit.solvers.design.stored import CHUNK_CELLS
from costfit.solvers.path.fits import Fits
from costfit.solvers.path.newton import ProximalNewton, intercept_only
from costfit.solvers.problem import ProblemForm
from costfit.solvers.results import PathPoint
from costfit.support.arrays import Floats, Ints
from costfit.support.threads import spread

_DOMINANT = 1e-4  # of the usual penalty weight; below it, a column's products would round off the others'
_LEAST_EIGENVALUE = 1e-13  # of the largest; the rest is rounding
_CORE = 128  # principal components are uncorrelated, so a diagonal serves all but the first


def kept_columns(fits: Fits) -> Ints:
    """Columns that stay as they are: free ones, and those whose penalty is by far the lightest."""
    weight, varies = fits.penalties.unit.l2[-1], ~fits.penalties.constant[-1]
    return np.flatnonzero(varies & (weight <= _DOMINANT * np.quantile(weight[varies], 0.9)))[1:]


class WideRidge:
    def __init__(self, rows: LocalRows, fits: Fits, tolerance: float) -> None:
        self._rows, self._fits, self._kept = rows, fits, kept_columns(fits)
        self._columns = Columns(rows, fits.scaler)
        shares = fits.shares(rows.v, rows.fold)
        self._means = self._columns.gradients(shares)
        weight = np.where(fits.penalties.constant, np.inf, fits.penalties.unit.l2)
        weight[:, [0, *self._kept]] = np.inf
        self._inverse_penalty = 1 / weight
        self._reduced = spread(lambda fit: self._reduce(fit, shares[fit], tolerance), range(len(shares)))

    def solve(self, strength: float) -> PathPoint:
        points = spread(lambda own: own.search.solve(strength), self._reduced)
        pairs, kept = list(zip(self._reduced, points, strict=True)), len(self._kept)
        mixes = np.array([own.mix @ point.coefs[0, kept:] for own, point in pairs])
        coefs = self._columns.gradients(mixes) * self._inverse_penalty
        coefs[:, 0] = [point.intercepts[0] for point in points] - np.vecdot(coefs, self._means)
        coefs[:, self._kept] = [point.coefs[0, :kept] for point in points]
        scores = np.array([point.intercepts[0] + own.cells @ point.coefs[0] for own, point in pairs])
        converged = all(point.converged for point in points)
        return self._fits.point_from_scores(self._rows, coefs, scores, converged)

    def _reduce(self, fit: int, share: Floats, tolerance: float) -> "_Reduced":
        products, root = self._row_products(fit), np.sqrt(share)
        values, vectors = np.linalg.eigh(root[:, None] * products * root)
        real = values > _LEAST_EIGENVALUE * values[-1]
        mix = root[:, None] * vectors[:, real] / np.sqrt(values[real])
        mix -= np.outer(share, mix.sum(axis=0))  # sums of exactly 0 make the columns' origin irrelevant
        cells = np.hstack([self._columns.take(self._kept).T, products @ mix])
        factor = np.append(self._fits.penalties.unit.l2[fit, self._kept], np.ones(real.sum()))
        loss = self._fits.loss
        rows = LocalRows(
            Design.from_matrix(cells),
            self._rows.y,
            share,
            loss,
            np.zeros(len(share), int),
            1,
            self._rows.offset,
        )
        fits = Fits.of(rows, ProblemForm(loss, 0, np.zeros(len(factor), bool), factor), cross_validate=False)
        search = ProximalNewton(fits, intercept_only(fits), tolerance, _CORE + len(self._kept))
        return _Reduced(cells, mix, search)

    def _row_products(self, fit: int) -> Floats:
        """Σ z·zᵀ / weight over the columns, each centred on the fit's own rows."""
        count, used = len(self._rows.y), np.flatnonzero(self._inverse_penalty[fit])
        products = np.zeros((count, count))
        for some in np.array_split(used, len(used) // max(CHUNK_CELLS // count, count) + 1):
            cells = self._columns.take(some)
            cells -= self._means[fit, some, None]
            cells *= np.sqrt(self._inverse_penalty[fit, some, None])
            products += cells.T @ cells
        return products


class _Reduced(NamedTuple):
    cells: Floats
    """The kept columns and then the principal components, for every row."""
    mix: Floats
    """Each component as a combination of rows."""
    search: ProximalNewton
