"""How much follow-up stands behind the horizon."""

from typing import Any

import numpy as np

from costfit.columns.sample import Sample
from costfit.errors import Notice
from costfit.support.arrays import Floats
from costfit.support.wording import count, percent, plain_number
from costfit.tables.levels import spell
from costfit.tasks.settings import Settings
from costfit.tasks.survival.censoring import FEW_FOLLOWED, MOSTLY_CENSORED, FollowUp, LifeTable, strata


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


def describe_follow_up(
    sample: Sample, risk: Floats, settings: Settings
) -> tuple[dict[str, Any], list[Notice]]:
    """The summary's `follow_up`, and a warning where little of it reaches the horizon."""
    assert settings.horizon is not None
    horizon, table, cases = float(settings.horizon), LifeTable.of(sample), sample.cases
    duration, competing = FollowUp.of(sample).duration, FollowUp.of(sample).competing
    ended = (duration <= horizon) * (sample.y + competing)
    followed = float(cases @ ((duration >= horizon) * (1 - ended)))
    uncensored = float(table.uncensored(horizon))
    halved = table.times[table.uncensored(np.append(table.times[1:], np.inf)) <= 0.5]
    overall, unshown = _overall_risk(sample, risk, horizon)
    rivals = [] if settings.competing is None else settings.competing
    rivals = rivals if isinstance(rivals, list | tuple | set) else [rivals]
    section = {
        "duration": settings.duration,
        "horizon": horizon,
        "competing_label": " or ".join(map(spell, rivals)) or None,
        "events": cases @ (ended * sample.y),
        "competing": cases @ (ended * competing),
        "followed": followed,
        "censored": cases @ ((duration < horizon) * (1 - ended)),
        "uncensored_share": uncensored,
        "risk": overall,
        "median": halved[0] if len(halved) else None,
        "longest": table.times[-1],
    }
    if unshown:
        message = (
            f"{percent(unshown)} of cases lie in a range of risks where hardly any were followed to "
            f"{plain_number(horizon)}. Their risks rest on the model alone, and the figures leave them out."
        )
        return {"follow_up": section}, [Notice("short_follow_up", message, "Give a shorter --horizon.")]
    if not (uncensored < MOSTLY_CENSORED or (followed < FEW_FOLLOWED and section["censored"] > followed)):
        return {"follow_up": section}, []
    message = (
        f"Only {count(followed)} of {count(cases.sum())} cases were followed to {plain_number(horizon)} "
        f"without an event; {percent(1 - uncensored)} of follow-up breaks off before then."
    )
    advice = "Every figure leans on those few. Give a shorter --horizon."
    return {"follow_up": section}, [Notice("short_follow_up", message, advice)]
