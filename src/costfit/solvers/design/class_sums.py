"""What the multinomial method asks of a block of rows. The answers of several blocks add up."""

from collections.abc import Callable
from copy import copy
from functools import reduce
from operator import add
from typing import Any, TypeVar, cast

import numpy as np

from costfit.losses import Squared
from costfit.solvers.design.in_memory import LocalRows, kernel_coefs
from costfit.solvers.design.stored import CHUNK_CELLS, cut
from costfit.solvers.design.sums import ColumnScaler, Curvature, Rows, Sums
from costfit.solvers.kernels.lanes import LANES, in_lanes
from costfit.solvers.kernels.multinomial_pass import class_lane_sums
from costfit.solvers.kernels.table import read_only
from costfit.support.arrays import Floats, Ints
from costfit.support.threads import spread

Answer = TypeVar("Answer")


def ask(rows: Rows, question: Callable[[LocalRows], Answer]) -> Answer:
    """The answer of rows in memory, or the sum of the answers of a cluster's blocks."""
    return question(rows) if isinstance(rows, LocalRows) else cast(Any, rows).ask(question)


def class_weights(rows: LocalRows, classes: int) -> Floats:
    """Σ v, as folds × classes."""
    cells = rows.fold * classes + np.where(rows.v > 0, rows.y, 0).astype(np.int64)
    return np.bincount(cells, rows.v, rows.fold_count * classes).astype(float).reshape(-1, classes)


def class_sums(
    rows: LocalRows, scaler: ColumnScaler, coefs: Floats, left_out: Ints, single: bool = False
) -> Sums:
    """As `Rows.sums`, for fits × classes × columns. The squared slopes are those of each row's own class."""
    centre, offset = rows.origins(scaler)
    contrasts = kernel_coefs(coefs[:, :-1] - coefs[:, -1:], scaler, offset)
    totals, gradient = np.empty((3, len(coefs))), np.empty_like(coefs)
    for first in range(0, len(coefs), LANES):
        some = slice(first, first + LANES)
        sums = _lane_sums(rows, centre, contrasts[some], left_out[some], single)
        totals[:, some], gradient[some, :-1] = sums[:3], sums[3:].T.reshape(contrasts[some].shape)
    gradient[:, -1] = -gradient[:, :-1].sum(axis=1)
    if len(offset):
        gradient[..., -len(offset) :] -= gradient[..., :1] * offset
    gradient[..., 1:] /= scaler.scale
    return Sums(totals[0], totals[1], totals[2], gradient)


def pair_curvatures(
    rows: LocalRows, scaler: ColumnScaler, coef: Floats, core: Ints, pairs: Ints
) -> Curvature:
    """As `Rows.curvature`, for each pair of classes in turn.

    With risks p, the pair (k, l) has h = v·pₖ·pₗ, and the pair (k, k) has h = v·pₖ·(1 − pₖ).
    """
    risks, plain = _risks(rows, scaler, coef), copy(rows)
    plain.loss = Squared()  # its curvature is 1, which leaves the weights as h
    leading = len(pairs), rows.fold_count
    matrix, diagonal = np.empty((*leading, len(core), len(core))), np.empty((*leading, coef.shape[1]))
    for index, (one, other) in enumerate(pairs):
        h = rows.v * risks[one] * (1 - risks[one] if one == other else risks[other])
        plain.table = read_only(rows.table._replace(v=h))
        found = plain.curvature(scaler, np.zeros(coef.shape[1]), core)
        matrix[index], diagonal[index] = found.matrix, found.diagonal
    return Curvature(matrix, diagonal)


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
