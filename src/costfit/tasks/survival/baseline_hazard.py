"""The baseline hazard, which turns hazard ratios into risks."""

from collections.abc import Sequence
from typing import Any

import numpy as np

from costfit.columns.sample import ResponseRows, Sample
from costfit.learners.covariance import RidgeFit
from costfit.learners.hazard_scorer import LARGEST_LOG_HAZARD, HazardScorer
from costfit.support.arrays import Floats
from costfit.support.numerics import sum_by, weighted_quantile
from costfit.tasks.survival.censoring import FollowUp, LifeTable, from_the_end

MAX_TIMES = 100  # that a model keeps: about a hundredth of the events lies between two of them
MAX_ROUNDS = 200  # a few do, unless nearly all who are at risk leave at once


def with_baseline(
    causes: Sequence[Any], log_hazards: Floats, rows: ResponseRows, horizon: float
) -> HazardScorer:
    """For each cause, from the rows' log hazards of it."""
    table = LifeTable.of(rows)
    ended = table.events + table.competing
    ratios = np.exp(log_hazards.clip(-LARGEST_LOG_HAZARD, LARGEST_LOG_HAZARD))
    cumulative = [np.cumsum(np.append(0, steps)) for steps in _steps(table, rows, ratios)]
    times = table.times[ended > 0]
    if not (stepwise := len(times) <= MAX_TIMES):
        times = weighted_quantile(times, ended[ended > 0], np.linspace(0, 1, MAX_TIMES))
    times = np.union1d(times, [horizon, table.times[-1]])
    baselines = tuple(
        tuple(each[np.searchsorted(table.times, times, "right")].tolist()) for each in cumulative
    )
    return HazardScorer(tuple(causes), horizon, tuple(times.tolist()), baselines, stepwise)


def with_baseline_error(
    matrix: Floats, sample: Sample, fit: RidgeFit, horizon: float, competes: bool
) -> Floats:
    """A Cox fit's covariance, with the logarithm of its baseline hazard by the horizon as the intercept.

    That has an error of its own, and falls by the risk sets' mean row times any error in the coefficients
    (Tsiatis, 1981). `sample` has the fit's cause as its event; `competes` if that is not the target.
    """
    table, design, weight = LifeTable.of(sample), fit.basis.design(sample.features), sample.weight
    score = design.times(fit.estimate[1:])
    ratio = np.exp((score - np.average(score, weights=weight)).clip(-LARGEST_LOG_HAZARD, LARGEST_LOG_HAZARD))
    at_risk = table.total_at_risk(weight * ratio)
    steps = table.events / at_risk

    # Each time counts by how far its hazard moves the target's risk by the horizon.
    event_free = np.cumprod(np.append(1, 1 - (table.events + table.competing) / table.at_risk))[:-1]
    gains = event_free * (table.competing if competes else table.events) / table.at_risk
    to_come = from_the_end(gains * (table.times <= horizon))
    counts = (to_come if competes else event_free - to_come + gains) * (table.times <= horizon)
    if not counts @ steps > 0:
        return matrix
    counts /= at_risk * (counts @ steps)
    observed = weight * sample.y * counts[table.place]
    expected = weight * ratio * np.cumsum(counts * steps)[table.place]
    variance = np.sum(observed**2 / sample.cases)
    if sample.group is not None:
        by_group = sum_by(np.unique(sample.group, return_inverse=True)[1], observed - expected)
        variance = max(variance, len(by_group) * np.var(by_group, ddof=1))

    mean_row, joint = design.transpose_times(expected), matrix.copy()
    joint[0, 1:] = joint[1:, 0] = -matrix[1:, 1:] @ mean_row
    joint[0, 0] = variance - joint[0, 1:] @ mean_row
    return joint


def _steps(table: LifeTable, rows: ResponseRows, ratios: Floats) -> Floats:
    """Each cause's hazard at each time, by maximum likelihood (Kalbfleisch and Prentice, 1973).

    A row that ends at a time is at risk for only a part of that step. Counting it whole, as Breslow's
    estimate does, gives risks that are too low where many tie. That part and the step are found in turn.
    """
    events = np.array([table.events, table.competing][: len(ratios)])
    ends = np.flatnonzero(FollowUp.of(rows).ended)
    place, mass = table.place[ends], rows.weight * ratios
    censored = np.ones(len(rows.y))
    censored[ends] = 0
    later = [
        np.append(table.total_at_risk(each)[1:], 0) + sum_by(table.place, each * censored) for each in mass
    ]
    # Where all who are left end at once, their hazard is capped as if half a row stayed.
    most = np.full(len(table.times), 500.0)
    if not table.censored[-1]:
        most[-1] = np.log(2 * table.at_risk[-1] / rows.weight.min())
    part, steps = np.ones(len(ends)), np.zeros(events.shape)
    for _ in range(MAX_ROUNDS):
        exposure = later + np.array([np.bincount(place, each[ends] * part, len(most)) for each in mass])
        before, steps = steps, events / np.maximum(exposure, 1e-300)
        if np.allclose(steps, before, rtol=1e-8, atol=0):
            break
        hazard = (steps[:, place] * ratios[:, ends]).sum(axis=0).clip(1e-4, most[place])
        part = 1 / hazard - 1 / np.expm1(hazard)
    return steps
