"""How much follow-up stands behind the horizon."""

from typing import Any

import numpy as np

from costfit.assess.censoring import FEW_FOLLOWED, MOSTLY_CENSORED, LifeTable, strata
from costfit.columns.sample import Sample
from costfit.errors import Notice
from costfit.support.arrays import Floats
from costfit.support.wording import count, percent, plain_number
from costfit.tables.levels import spell
from costfit.tasks.settings import Settings


def describe_follow_up(
    sample: Sample, risk: Floats, settings: Settings
) -> tuple[dict[str, Any], list[Notice]]:
    """The summary's `follow_up`, and a warning where little of it reaches the horizon."""
    assert sample.duration is not None and settings.horizon is not None
    horizon, table, cases = float(settings.horizon), LifeTable.of(sample), sample.cases
    competing = 0 * sample.y if sample.competing is None else sample.competing
    ended = (sample.duration <= horizon) * (sample.y + competing)
    followed = float(cases @ ((sample.duration >= horizon) * (1 - ended)))
    uncensored = float(table.uncensored(horizon))
    halved = table.times[table.uncensored(np.append(table.times[1:], np.inf)) <= 0.5]
    events = unshown = 0.0
    parts = list(strata(sample, risk, horizon))
    any_reaches = any(own.reaches(horizon) for _, own in parts)
    for rows, own in parts:
        weight = sample.weight[rows] / sample.weight.sum()
        if own.reaches(horizon) or not any_reaches:
            events += weight.sum() * float(own.incidence(horizon))
        else:  # only the predictions say what became of these
            events += weight @ risk[rows]
            unshown += weight.sum()
    rivals = [] if settings.competing is None else settings.competing
    rivals = rivals if isinstance(rivals, list | tuple | set) else [rivals]
    section = {
        "duration": settings.duration,
        "horizon": horizon,
        "competing_label": " or ".join(map(spell, rivals)) or None,
        "events": cases @ (ended * sample.y),
        "competing": cases @ (ended * competing),
        "followed": followed,
        "censored": cases @ ((sample.duration < horizon) * (1 - ended)),
        "uncensored_share": uncensored,
        "risk": events,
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
