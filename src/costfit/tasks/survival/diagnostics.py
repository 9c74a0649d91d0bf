"""How much follow-up stands behind the horizon, and whether effects change over time.

The latter is tested by Schoenfeld residuals (Grambsch and Therneau, 1994).
"""

from collections.abc import Iterator
from dataclasses import dataclass

import numpy as np
import polars as pl
from msgspec.structs import replace
from scipy.special import ndtri

from costfit.assess.judgement import Sections
from costfit.assess.sample_size import Requirement
from costfit.assess.tallies import level_codes, midranks
from costfit.columns.sample import Census, Sample
from costfit.columns.target import Target
from costfit.errors import Notice, Place
from costfit.learners.scorer import Scorer
from costfit.model.predictor import Predictor
from costfit.options.calls import Settings
from costfit.support.arrays import Floats
from costfit.support.wording import clipped, count, listed, percent, plain_number
from costfit.tables.levels import spell
from costfit.tasks.outcome.diagnostics import OutcomeDiagnostics
from costfit.tasks.survival.censoring import (
    FEW_FOLLOWED,
    MOSTLY_CENSORED,
    FollowUp,
    LifeTable,
    at_horizon,
    strata,
)
from costfit.tasks.survival.summary import FollowUpSummary

FALSE_ALARM_RATE = 0.01  # for all columns together
# The least change that matters, from the first event to the last, in log hazard for a standard deviation.
CLEAR_CHANGE = 0.5
COMMON = 0.1  # the share of rows that a level needs to be tested
MIN_EVENTS = 30  # for the statistic to be about normal


@dataclass(frozen=True)
class SurvivalDiagnostics(OutcomeDiagnostics):
    horizon: float
    settings: Settings

    def leaks(self, sample: Sample, grouped: bool) -> list[Notice]:
        found = super().leaks(at_horizon(sample, self.horizon), grouped)
        others = [each for each in found if each.code != "separation"]
        if len(others) == len(found):
            return found
        # Where a level's follow-up stops short, only its events are settled: count its censored rows too.
        seen = super().leaks(at_horizon(sample, self.horizon, np.ones(len(sample))), grouped)
        return others + [each for each in seen if each.code == "separation"]

    def examine(
        self, sample: Sample, model: Predictor, census: Census, folds: int
    ) -> tuple[Sections, list[Notice]]:
        sections, notices = describe_follow_up(sample, model(sample), self.settings)
        return sections, notices + proportionality_notices(sample, model.scorer.parts[0])

    def sample_size(self, census: Census, parameters: int, size: str) -> Requirement:
        """Few censored cases are no shortage, so past half the cases, more events ask for no more rows."""
        needed, notice = super().sample_size(
            replace(census, events=min(census.events, census.cases / 2)), parameters, size
        )
        message = (
            f"There are {count(census.events)} events in {size}. Riley's criteria ask for {needed:,} cases."
        )
        return needed, notice if 2 * census.events <= census.cases else replace(notice, message=message)

    def response_columns(self, sample: Sample, target: Target) -> dict[str, pl.Series]:
        own = FollowUp.of(sample)
        endings = ["Censored", "Event", "Competing event"][: 3 if target.competing else 2]
        ending = pl.Series(endings, dtype=pl.Enum(endings)).gather((own.y + 2 * own.competing).astype(int))
        return {target.name: ending, str(target.duration): pl.Series(own.duration)}

    def as_one_number(self, sample: Sample) -> Sample:
        return at_horizon(sample, self.horizon)


def _overall_risk(sample: Sample, risk: Floats, horizon: float) -> tuple[float, float]:
    """The risk by the horizon, and the share of cases for which only their predictions speak.

    The usual estimate from one curve stands, unless that by ranges of risk is a standard error away.
    """
    usual, parts = float(LifeTable.of(sample).incidence(horizon)), list(strata(sample, risk, horizon))
    if not any(table.reaches(horizon) for _, table in parts):
        return usual, 0.0
    share, adjusted, unshown = sample.weight / sample.weight.sum(), 0.0, 0.0
    for rows, table in parts:
        if table.reaches(horizon):
            adjusted += share[rows].sum() * float(table.incidence(horizon))
        else:
            adjusted += share[rows] @ risk[rows]
            unshown += share[rows].sum()
    is_clear = (adjusted - usual) ** 2 * sample.cases.sum() > usual * (1 - usual)
    return adjusted if is_clear else usual, unshown


def describe_follow_up(sample: Sample, risk: Floats, settings: Settings) -> tuple[Sections, list[Notice]]:
    """The summary's `follow_up`, and a warning where little of it reaches the horizon."""
    assert settings.horizon is not None and settings.duration is not None
    horizon, table, cases = float(settings.horizon), LifeTable.of(sample), sample.cases
    duration, competing = FollowUp.of(sample).duration, FollowUp.of(sample).competing
    ended = (duration <= horizon) * (sample.y + competing)
    followed = float(cases @ ((duration >= horizon) * (1 - ended)))
    uncensored = float(table.uncensored(horizon))
    halved = table.times[table.uncensored(np.append(table.times[1:], np.inf)) <= 0.5]
    overall, unshown = _overall_risk(sample, risk, horizon)
    rivals = [] if settings.competing is None else settings.competing
    rivals = rivals if isinstance(rivals, list | tuple | set) else [rivals]
    section = FollowUpSummary(
        duration=settings.duration,
        horizon=horizon,
        competing_label=" or ".join(map(spell, rivals)) or None,
        events=float(cases @ (ended * sample.y)),
        competing=float(cases @ (ended * competing)),
        followed=followed,
        censored=float(cases @ ((duration < horizon) * (1 - ended))),
        uncensored_share=uncensored,
        risk=overall,
        median=halved[0] if len(halved) else None,
        longest=table.times[-1],
    )
    if unshown:
        message = (
            f"{percent(unshown)} of cases lie in a range of risks where hardly any were followed to "
            f"{plain_number(horizon)}. Their risks rest on the model alone, and the figures leave them out."
        )
        return {"follow_up": section}, [Notice("short_follow_up", message, "Give a shorter --horizon.")]
    if not (uncensored < MOSTLY_CENSORED or (followed < FEW_FOLLOWED and section.censored > followed)):
        return {"follow_up": section}, []
    message = (
        f"Only {count(followed)} of {count(cases.sum())} cases were followed to {plain_number(horizon)} "
        f"without an event; {percent(1 - uncensored)} of follow-up breaks off before then."
    )
    advice = "Every figure leans on those few. Give a shorter --horizon."
    return {"follow_up": section}, [Notice("short_follow_up", message, advice)]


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
        score_terms = weight * lateness * residual
        if score_terms.any():
            change = score_terms.sum() / (weight @ (lateness * residual) ** 2)
            changes.append(
                (
                    abs(score_terms.sum()) / np.sqrt(np.sum(score_terms**2 / sample.cases[rows])),
                    abs(change),
                    where,
                )
            )
    least = -ndtri(FALSE_ALARM_RATE / 2 / max(len(changes), 1))
    changes.sort(key=lambda each: -each[0])
    places = {
        where.column: where for size, change, where in changes[::-1] if size > least and change > CLEAR_CHANGE
    }
    if not places:
        return []
    names = [
        clipped(each.column) + (f" = {clipped(each.value or '')}" if each.value else "")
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
            values = (column.fill_null(column.median()) if column.has_nulls() else column).to_numpy()
            if np.ptp(values := values.clip(*np.quantile(values, [0.01, 0.99]))):
                yield Place(column.name), values
