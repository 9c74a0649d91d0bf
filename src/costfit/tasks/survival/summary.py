"""What a time to an event adds to an outcome's summary.json."""

from typing import ClassVar

from msgspec import Struct

from costfit.assess.estimates import Number, Numbers
from costfit.tasks.outcome.summary import OutcomeSummary


class FollowUpSummary(Struct):
    duration: str
    horizon: float
    competing_label: str | None
    events: float
    competing: float
    followed: float
    censored: float
    uncensored_share: float
    risk: float
    median: Number
    longest: float


class RiskGroup(Struct):
    lowest: float
    highest: float
    observed: Numbers
    predicted: Numbers
    followed: list[float]


class OverTime(Struct):
    times: list[float]
    groups: list[RiskGroup]


class SurvivalSummary(OutcomeSummary, kw_only=True, tag="survival"):
    judged_sections: ClassVar[tuple[str, ...]] = (*OutcomeSummary.judged_sections, "over_time")

    follow_up: FollowUpSummary
    over_time: OverTime | None = None
