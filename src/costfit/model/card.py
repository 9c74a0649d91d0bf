"""A points score as a person uses it: its conditions in words, and the risk at each total."""

from typing import Self

import numpy as np
from msgspec import Struct

from costfit.columns.labels import Labels
from costfit.columns.schema import DateRule, NumberRule, Schema
from costfit.learners.points.scorer import Condition, PointsScorer
from costfit.model.saved import SavedModel
from costfit.policies.flagging import Flagging
from costfit.policies.policy import Scored
from costfit.support.wording import share

SECONDS_A_DAY = 86_400


class Box(Struct, frozen=True):
    """One line to tick."""

    column: str
    words: str
    points: int
    if_missing: bool
    """Whether a blank ticks it too, which `words` does not say."""


class Total(Struct, frozen=True):
    points: int
    risk: float
    flag: bool | None
    """None where each row's own costs decide."""


class Card(Struct, frozen=True):
    conditions: list[Box]
    totals: list[Total]
    """Every total that a row can reach, the least first."""

    @classmethod
    def of(cls, model: SavedModel, labels: Labels) -> Self:
        scorer, decision = model.scorer, model.decision
        assert isinstance(scorer, PointsScorer)
        assert isinstance(decision, Flagging)
        boxes = [
            Box(
                each.column,
                _words(each, model.schema, labels),
                points,
                each.if_missing and each.test != "missing",
            )
            for each, points in zip(scorer.conditions, scorer.points, strict=True)
        ]
        totals = scorer.possible_totals()
        score = scorer.base + scorer.step * np.array(totals) - model.shift
        risk = model.calibrator.apply(score)
        flags = [None] * len(totals) if decision.columns else decision.flags(Scored(risk, score, {})).tolist()
        return cls(boxes, list(map(Total, totals, risk.tolist(), flags)))

    def sentences(self, subject: str, every: bool) -> list[str]:
        """The conditions, and the risk at the ends and where flagging starts, or at `every` total."""
        lines = [
            f"{'Add' if box.points > 0 else 'Take away'} {in_points(abs(box.points))} if {box.words}"
            f"{', or is missing' * box.if_missing}."
            for box in self.conditions
        ] or ["No condition earned a point, so every case has the same risk."]
        first = next((total for total in self.totals if total.flag), None)
        ends = (self.totals[0], self.totals[len(self.totals) // 2], first, self.totals[-1])
        lines += [
            f"At a total of {in_points(total.points)}, the risk of {subject} is {share(total.risk)}."
            for total in self.totals
            if every or total in ends
        ]
        if first:
            return [*lines, f"Flag a case with {in_points(first.points)} or more."]
        by_row = self.totals[0].flag is None
        return [*lines, "Whether to flag depends on each case's costs." if by_row else "No total is flagged."]


def in_points(count: int) -> str:
    return f"{count} point{'s' * (abs(count) != 1)}"


def _words(condition: Condition, schema: Schema, labels: Labels) -> str:
    name = labels.column(condition.column)
    if condition.test == "missing":
        return f"{name} is missing"
    if condition.test == "among":
        return f"{name} is " + " or ".join(
            f"“{labels.value(condition.column, each)}”" for each in condition.levels
        )
    rule = schema.columns[schema.names.index(condition.column)]
    threshold, upward = condition.threshold, condition.test == "at_least"
    if isinstance(rule, DateRule):
        moment = (
            str(np.datetime64(round(threshold * SECONDS_A_DAY), "s"))
            .removesuffix("T00:00:00")
            .replace("T", " ")
        )
        return f"{name} is {moment} or later" if upward else f"{name} is before {moment}"
    assert isinstance(rule, NumberRule)
    # With every digit, or a person would tick other boxes than the model does.
    value = f"{threshold:{',' * (abs(threshold) >= 10_000)}.15g} {rule.unit}".strip()
    if rule.percent_signs:
        value = f"{100 * threshold:.14g}%"
    return f"{name} is {value} or more" if upward else f"{name} is below {value}"
