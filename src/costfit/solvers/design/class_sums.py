"""What the multinomial method asks of a block of rows. The answers of several blocks add up."""

from copy import copy
from functools import reduce
from operator import add

import numpy as np

from costfit.losses import Squared
from costfit.solvers.design.in_memory import LocalRows, kernel_coefs
from costfit.solvers.design.stored import CHUNK_CELLS, cut
from costfit.solvers.design.sums import ColumnScaler, Curvature, Sums, pair_weights
from costfit.solvers.kernels.lanes import LANES, in_lanes
from costfit.solvers.kernels.multinomial_pass import class_lane_sums
from costfit.solvers.kernels.table import read_only
from costfit.support.arrays import Floats, Ints
from costfit.support.threads import spread


class ClassRows(LocalRows):
    """The rows of a problem whose y numbers a class."""

    def class_sums(self, scaler: ColumnScaler, coefs: Floats, left_out: Ints, single: bool = False) -> Sums:
        """As `Rows.sums`, for fits × classes × columns. The squared slopes are of each row's own class."""
        centre, offset = self.origins(scaler)
        contrasts = kernel_coefs(coefs[:, :-1] - coefs[:, -1:], scaler, offset)
        totals, gradient = np.empty((3, len(coefs))), np.empty_like(coefs)
        for first in range(0, len(coefs), LANES):
            some = slice(first, first + LANES)
            sums = _lane_sums(self, centre, contrasts[some], left_out[some], single)
            totals[:, some], gradient[some, :-1] = sums[:3], sums[3:].T.reshape(contrasts[some].shape)
        gradient[:, -1] = -gradient[:, :-1].sum(axis=1)
        if len(offset):
            gradient[..., -len(offset) :] -= gradient[..., :1] * offset
        gradient[..., 1:] /= scaler.scale
        return Sums(totals[0], totals[1], totals[2], gradient)

    def pair_curvatures(self, scaler: ColumnScaler, coef: Floats, core: Ints, pairs: Ints) -> Curvature:
        """As `Rows.curvature`, for each pair of classes in turn."""
        plain = copy(self)
        plain.loss = Squared()  # its curvature is 1, which leaves the weights as h

        def products(h: Floats) -> Curvature:
            plain.table = read_only(self.table._replace(v=h))
            return plain.curvature(scaler, np.zeros(coef.shape[1]), core)

        return Curvature.stacked(map(products, pair_weights(self.v, _risks(self, scaler, coef), pairs)))


def _lane_sums(rows: LocalRows, centre: Floats, contrasts: Floats, left_out: Ints, single: bool) -> Floats:
    lanes, folds = in_lanes(contrasts, single), in_lanes(left_out, single)
    parts = spread(
        lambda stripe: class_lane_sums(rows.table, stripe.start, stripe.stop, centre, lanes, folds),
        rows.stripes(2 * contrasts[0].size),
    )
    return reduce(add, parts)[:, : len(contrasts)]


def _risks(rows: LocalRows, scaler: ColumnScaler, coef: Floats) -> Floats:
    """Under one fit, as classes × rows."""
    centre, offset = rows.origins(scaler)
    raw, split = kernel_coefs(coef, scaler, offset), 1 + len(centre)
    scores = np.empty((len(coef), len(rows.y)))
    for chunk in cut(slice(0, len(rows.y)), rows.dense.size // CHUNK_CELLS + 1):
        scores[:, chunk] = raw[:, :1] + raw[:, 1:split] @ (rows.dense[chunk] - centre).T
        if len(offset):
            scores[:, chunk] += (rows.sparse.slice(chunk) @ raw[:, split:].T).T
    scores -= scores.max(axis=0)
    np.exp(scores, out=scores)
    scores /= scores.sum(axis=0)
    return scores
