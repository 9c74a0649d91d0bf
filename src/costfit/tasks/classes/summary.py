"""The types of summary.json for several classes."""

from collections.abc import Sequence
from typing import ClassVar

from msgspec import Struct

from costfit.assess.estimates import Interval, Number
from costfit.assess.subgroups import Subgroup, SubgroupLine
from costfit.assess.verdicts import Decision
from costfit.report.summary import Summary
from costfit.tasks.outcome.summary import Reliability


class ActionDecision(Decision):
    single_action: str


class Confusion(Struct):
    """Each table has a row for each true class, and a column for each action."""

    classes: list[str]
    actions: list[str]
    price: list[list[float]]
    per_1000: list[list[float]]
    cost_per_1000: list[list[float]]
    actions_per_1000: list[float]


class ClassLine(Struct):
    label: str
    cases: float
    auc: Interval
    calibration: Reliability


class ActionLine(SubgroupLine):
    log_loss: Interval
    brier: Interval
    accuracy: Interval


class ClassSummary(Summary, kw_only=True, tag="classes"):
    judged_sections: ClassVar[tuple[str, ...]] = (*Summary.judged_sections, "confusion", "by_class")

    intercepts: dict[str, Number]
    decision: ActionDecision | None = None
    subgroups: Sequence[Subgroup[ActionLine]] | None = None
    confusion: Confusion | None = None
    by_class: list[ClassLine] | None = None
