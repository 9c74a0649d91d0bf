"""The partial likelihood of twelve fits: their scores, then running sums over time, then their gradients.

X stays in its own order. Scores and slopes are kept from the longest duration to the shortest, so that the
rows at risk at any time come first.
"""

from typing import NamedTuple

import numpy as np

from costfit.solvers.kernels.blocks import (
    BLOCK_ROWS,
    PADDED_ROWS,
    add_product,
    ahead_of,
    centre_block,
    copy_rows,
    sparse_gradient,
    sparse_scores,
)
from costfit.solvers.kernels.compiling import kernel, subroutine
from costfit.solvers.kernels.lanes import LANES, Lanes, if_above, if_equal, load, magnitude, repeat, store
from costfit.solvers.kernels.series import exp_minus, log
from costfit.solvers.kernels.table import KernelTable
from costfit.support.arrays import Floats, Ints, Mask

_ABSENT = -1e300  # the score of a row that is not counted; finite, so that 0 times it is 0
_TINY = 1e-300  # stands in for an empty sum under a logarithm


class Timeline(NamedTuple):
    """The rows, from the longest duration to the shortest."""

    v: Floats
    event: Floats
    fold: Ints
    closes: Mask
    """Whether the row is the last of those that share a duration with some event."""


@kernel
def write_scores(
    table: KernelTable, start: int, stop: int, centre: Floats, coefs: Floats, place: Ints, out: Floats
) -> None:
    """out[place[i]] = row i's score in each lane."""
    block, scores = np.empty((table.width, PADDED_ROWS)), np.empty((BLOCK_ROWS, LANES))
    aligned = np.empty((len(coefs), LANES))
    copy_rows(coefs, aligned)
    for first in range(start, stop, BLOCK_ROWS):
        count = min(BLOCK_ROWS, stop - first)
        centre_block(table, first * table.row_step, count, centre, block)
        sparse_scores(table, first, count, repeat(0.0, scores), aligned[1 + table.width :], scores)
        add_product(block[:, :count].T, aligned[1:], scores, table.dense, ahead_of(table, first, 0, 1))
        for i in range(count):
            store(out, place[first + i], load(scores, i))


@kernel
def gradient_from_slopes(
    table: KernelTable, start: int, stop: int, centre: Floats, size: int, place: Ints, slopes: Floats
) -> Floats:
    """Σ slope·x over these rows, for the ones, the centred dense columns and the sparse ones."""
    block, own = np.empty((table.width, PADDED_ROWS)), np.empty((BLOCK_ROWS, LANES))
    out = np.zeros((size, LANES))
    for first in range(start, stop, BLOCK_ROWS):
        count = min(BLOCK_ROWS, stop - first)
        for i in range(count):
            store(own, i, load(slopes, place[first + i]))
        centre_block(table, first * table.row_step, count, centre, block)
        add_product(block[:, :count], own, out[1:], table.dense, ahead_of(table, first, 0, 1))
        store(out, 0, load(out, 0) + sparse_gradient(table, first, count, own, out[1 + table.width :]))
    return out


@kernel
def losses_over_time(rows: Timeline, left_out: Floats, scores: Floats, steps: Floats) -> Floats:
    """The training loss, the loss that the held-out rows add, and the squared slopes.

    `scores` become v times the slopes. `steps` is room for the hazard's step at each time with an event.
    Sums of exp(score) are relative to the highest score so far, so no score is too large or too small.
    """
    skip, zero = load(left_out, 0), repeat(0.0, scores)
    top, at_risk, events, event_scores, training = zero + _ABSENT, zero, zero, zero, zero
    all_top, all_at_risk, all_events, all_event_scores, whole = zero + _ABSENT, zero, 0.0, zero, zero
    time = 0
    for i in range(len(rows.v)):
        v, event = rows.v[i], rows.event[i]
        score, weight = if_above(v, 0.0, load(scores, i), _ABSENT), if_equal(skip, rows.fold[i], 0.0, v)
        all_top, all_at_risk, _ = _join(all_top, all_at_risk, score, repeat(v, score))
        top, at_risk, ratio = _join(top, at_risk, if_above(weight, 0.0, score, _ABSENT), weight)
        store(scores, i, ratio)
        events += weight * event
        event_scores += (weight * event) * score
        all_events += v * event
        all_event_scores += score * (v * event)
        if rows.closes[i]:
            total = if_above(at_risk, _TINY, at_risk, _TINY)
            training += events * (log(total) + top) - event_scores
            whole += (log(all_at_risk + _TINY) + all_top) * all_events - all_event_scores
            store(steps, time, events / total)
            events, event_scores, all_events, all_event_scores = zero, zero, 0.0, zero
            time += 1
    hazard, squares = zero, zero
    for i in range(len(rows.v) - 1, -1, -1):
        if rows.closes[i]:
            time -= 1
            hazard += load(steps, time)
        ratio = load(scores, i)
        slope = if_above(ratio, 0.0, ratio, 1.0) * hazard - rows.event[i]
        weighted = if_equal(skip, rows.fold[i], 0.0, rows.v[i]) * slope
        store(scores, i, weighted)
        squares += weighted * slope
        hazard = hazard * if_above(ratio, 0.0, 1.0, magnitude(ratio))
    out = np.empty((3, LANES))
    store(out, 0, training)
    store(out, 1, whole - training)
    store(out, 2, squares)
    return out


@subroutine
def _join(top: Lanes, total: Lanes, score: Lanes, weight: Lanes) -> tuple[Lanes, Lanes, Lanes]:
    """Add a row to Σ weight · exp(score − top). Last comes exp(−|score − top|), negated at a new top."""
    ratio = exp_minus(magnitude(score - top))
    total = if_above(score, top, total * ratio + weight, total + weight * ratio)
    return if_above(score, top, score, top), total, if_above(score, top, ratio * -1.0, ratio)
