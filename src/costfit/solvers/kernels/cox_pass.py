"""The partial likelihood of twelve fits: their scores, then running sums over time, then their gradients.

X stays in its own order. Scores and slopes are kept from the longest duration to the shortest, so that the
rows at risk at any time come first. `support.risk_sets` has the same sums in NumPy for one fit, which serve
the other learners without compiling.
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
from costfit.solvers.kernels.exp_log import exp_minus, log
from costfit.solvers.kernels.lanes import (
    LANES,
    Lanes,
    any_nonzero,
    if_above,
    if_equal,
    load,
    magnitude,
    nearest_whole,
    repeat,
    store,
)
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
    leaves: Floats
    """1 for the rows that Efron's method takes out of the risk set while their tied events take place."""
    most_terms: tuple[float, float]
    """Of Efron's sum at one time: so many a row that leaves, and so many more."""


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

    `scores` become v times the slopes. `steps` is room for two rows at each time with an event: the hazard's
    step, and the part of it that a row which leaves then does not see.
    Sums of exp(score) are relative to the highest score so far, so no score is too large or too small.
    """
    skip, zero = load(left_out, 0), repeat(0.0, scores)
    top, at_risk, events, event_scores, training = zero + _ABSENT, zero, zero, zero, zero
    all_top, all_at_risk, all_events, all_event_scores, whole = zero + _ABSENT, zero, 0.0, zero, zero
    tied, cases, count, all_tied, all_cases, all_count = zero, zero, zero, zero, zero, zero
    any_tied, time = False, 0
    for i in range(len(rows.v)):
        v, event = rows.v[i], rows.event[i]
        score, weight = if_above(v, 0.0, load(scores, i), _ABSENT), if_equal(skip, rows.fold[i], 0.0, v)
        all_top, all_at_risk, all_ratio = _join(all_top, all_at_risk, score, repeat(v, score))
        top, at_risk, ratio = _join(top, at_risk, if_above(weight, 0.0, score, _ABSENT), weight)
        store(scores, i, ratio)
        events += weight * event
        event_scores += (weight * event) * score
        all_events += v * event
        all_event_scores += score * (v * event)
        if rows.leaves[i] or any_tied:
            any_tied, leaving = True, weight * rows.leaves[i]
            tied, all_tied = _add(tied, ratio, leaving), _add(all_tied, all_ratio, zero + v * rows.leaves[i])
            cases, count = cases + leaving, count + if_above(leaving, 0.0, 1.0, 0.0)
            all_cases, all_count = all_cases + v * rows.leaves[i], all_count + rows.leaves[i]
        if rows.closes[i]:
            total, all_total = _above_zero(at_risk), _above_zero(all_at_risk)
            if any_tied:
                logs, step, missed = _over_ties(total, tied, _terms(cases, count, rows.most_terms))
                all_logs = _over_ties(all_total, all_tied, _terms(all_cases, all_count, rows.most_terms))[0]
                tied, cases, count, all_tied, all_cases, all_count = zero, zero, zero, zero, zero, zero
            else:
                logs, step, missed, all_logs = log(total), 1.0 / total, zero, log(all_total)
            training += events * (logs + top) - event_scores
            whole += (all_logs + all_top) * all_events - all_event_scores
            store(steps, time, events * step)
            store(steps, time + 1, events * missed)
            events, event_scores, all_events, all_event_scores = zero, zero, 0.0, zero
            any_tied, time = False, time + 2
    hazard, unseen, squares = zero, zero, zero
    for i in range(len(rows.v) - 1, -1, -1):
        if rows.closes[i]:
            time -= 2
            hazard, unseen = hazard + load(steps, time), load(steps, time + 1)
        ratio = load(scores, i)
        slope = if_above(ratio, 0.0, ratio, 1.0) * (hazard - unseen * rows.leaves[i]) - rows.event[i]
        weighted = if_equal(skip, rows.fold[i], 0.0, rows.v[i]) * slope
        store(scores, i, weighted)
        squares += weighted * slope
        rescale = if_above(ratio, 0.0, 1.0, magnitude(ratio))
        hazard, unseen = hazard * rescale, unseen * rescale
    out = np.empty((3, LANES))
    store(out, 0, training)
    store(out, 1, whole - training)
    store(out, 2, squares)
    return out


@subroutine
def _terms(cases: Lanes, count: Lanes, most: tuple[float, float]) -> Lanes:
    """One for each case that leaves, and at least one for each row, as in `support.risk_sets`."""
    terms, limit = if_above(cases, count, nearest_whole(cases), count), count * most[0] + most[1]
    terms = if_above(terms, limit, limit, terms)
    return if_above(terms, 1.0, terms, 1.0)


@subroutine
def _above_zero(total: Lanes) -> Lanes:
    return if_above(total, _TINY, total, _TINY)


@subroutine
def _over_ties(total: Lanes, tied: Lanes, terms: Lanes) -> tuple[Lanes, Lanes, Lanes]:
    """The means of log S, 1 / S and gone / S, where S is at risk once a share `gone` of `tied` has left."""
    logs, step, missed, k = log(total), 1.0 / total, repeat(0.0, total), 1.0
    while any_nonzero(if_above(terms, k, 1.0, 0.0)):
        counts, gone = if_above(terms, k, 1.0, 0.0), if_above(terms, k, k / terms, 0.0)
        left = total - gone * tied
        logs, step, missed = logs + counts * log(left), step + counts / left, missed + gone / left
        k += 1.0
    return logs / terms, step / terms, missed / terms


@subroutine
def _add(total: Lanes, ratio: Lanes, weight: Lanes) -> Lanes:
    """Add a row to another sum that is relative to the same top, by the ratio that `_join` gave."""
    return if_above(ratio, 0.0, total + weight * ratio, total * magnitude(ratio) + weight)


@subroutine
def _join(top: Lanes, total: Lanes, score: Lanes, weight: Lanes) -> tuple[Lanes, Lanes, Lanes]:
    """Add a row to Σ weight · exp(score − top). Last comes exp(−|score − top|), negated at a new top."""
    ratio = exp_minus(magnitude(score - top))
    total = if_above(score, top, total * ratio + weight, total + weight * ratio)
    return if_above(score, top, score, top), total, if_above(score, top, ratio * -1.0, ratio)
