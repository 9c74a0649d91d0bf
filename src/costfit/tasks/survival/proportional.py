"""Whether a column's effect changes over time, by its Schoenfeld residuals (Grambsch and Therneau, 1994)."""

from collections.abc import Iterator

import numpy as np
import polars as pl
from scipy.special import ndtri

from costfit.assess.tallies import level_codes, midranks
from costfit.columns.sample import Sample
from costfit.errors import Notice, Place
from costfit.learners.scorer import Scorer
from costfit.support.arrays import Floats
from costfit.support.wording import clipped, listed
from costfit.tasks.survival.censoring import FollowUp, LifeTable

FALSE_ALARM_RATE = 0.01  # for all columns together
# The least change that matters, from the first event to the last, in log hazard for a standard deviation.
CLEAR_CHANGE = 0.5
COMMON = 0.1  # the share of rows that a level needs to be tested
MIN_EVENTS = 30  # for the statistic to be about normal


def later_events_mislead(sample: Sample, scorer: Scorer, horizon: float) -> bool:
    """Whether effects clearly change over time, and enough events come on either side of the horizon."""
    events, early = sample.cases * sample.y, FollowUp.of(sample).duration <= horizon
    fewer = float(min(events @ early, events @ ~early))
    return fewer >= MIN_EVENTS and bool(proportionality_notices(sample, scorer))


def proportionality_notices(sample: Sample, scorer: Scorer) -> list[Notice]:
    table, rows = LifeTable.of(sample), np.flatnonzero(sample.y)
    if sample.cases[rows].sum() < MIN_EVENTS or np.count_nonzero(table.events) < 2:
        return []
    score = scorer.score(sample.features)
    mass = sample.weight * np.exp(np.maximum(score - score.max(), -300))
    at_risk, place, weight = table.total_at_risk(mass), table.place[rows], sample.weight[rows]
    lateness = midranks(table.events)[place] - 0.5
    changes = []
    for where, values in _terms(sample.features):
        z = (values - values.mean()) / values.std()
        residual = z[rows] - (table.total_at_risk(mass * z) / at_risk)[place]
        residual -= np.average(residual, weights=weight)
        pull = weight * lateness * residual
        if pull.any():
            change = pull.sum() / (weight @ (lateness * residual) ** 2)
            changes.append(
                (abs(pull.sum()) / np.sqrt(np.sum(pull**2 / sample.cases[rows])), abs(change), where)
            )
    least = -ndtri(FALSE_ALARM_RATE / 2 / max(len(changes), 1))
    changes.sort(key=lambda each: -each[0])
    places = {
        where.column: where for size, change, where in changes[::-1] if size > least and change > CLEAR_CHANGE
    }
    if not places:
        return []
    names = [
        clipped(each.column) + f" = {clipped(each.value or '')}" * bool(each.value)
        for each in places.values()
    ]
    message = f"The hazards are clearly not proportional: the effect changes over time for {listed(names)}."
    advice = (
        "A hazard ratio is then an average, up to the horizon where events suffice. For the risk by another "
        "time, fit again with that --horizon."
    )
    return [Notice("not_proportional", message, advice, tuple(places.values()))]


def _terms(features: pl.DataFrame) -> Iterator[tuple[Place, Floats]]:
    """Each number, less its extremes, and each common level as 0 or 1."""
    for column in features:
        if column.dtype != pl.Float64:
            codes, names = level_codes(column)
            shares = np.bincount(codes) / len(codes)
            common = np.flatnonzero((shares >= COMMON) & (shares <= 1 - COMMON))
            for code in common[1:] if len(common) == 2 and shares[common].sum() > 0.99 else common:
                yield Place(column.name, names[code]), (codes == code).astype(float)
        elif column.null_count() < len(column):
            values = column.fill_null(column.median()).to_numpy()
            if np.ptp(values := values.clip(*np.quantile(values, [0.01, 0.99]))):
                yield Place(column.name), values
