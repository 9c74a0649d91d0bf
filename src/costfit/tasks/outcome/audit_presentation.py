"""An audit's summary in words."""

from typing import ClassVar

from costfit.report.presentation import DOUBTS
from costfit.support.wording import number, share, short, with_span
from costfit.tasks.outcome.presentation import CALIBRATORS, OutcomePresentation
from costfit.tasks.outcome.summary import AuditSection
from costfit.tasks.outcome.terms import stated_rule

_STATE_COSTS = (
    "No costs were given, so there is no verdict. Give --miss-cost, or --event-cost and --action-cost; until "
    "then, flags count a miss as one false alarm."
)


class AuditPresentation(OutcomePresentation):
    """Of a score that some other model made."""

    kind_of_run, metrics_are_from = "audit", "As given"
    doubts: ClassVar = DOUBTS | {
        "miscalibrated": "As given, its risks run too high or too low: act only on those of the saved model."
    }

    @property
    def audit(self) -> AuditSection:
        assert self.s.audit is not None
        return self.s.audit

    @property
    def subject(self) -> str:
        return "the corrected score" if self.is_corrected else "the score"

    @property
    def is_corrected(self) -> bool:
        return self.audit.method != "none"

    def flag_sentence(self) -> str:
        if not self.is_corrected:
            return super().flag_sentence()
        rule = f"Flag a case {stated_rule(self.s.costs, self.s.threshold, 'corrected risk')}."
        if (lowest := self.audit.lowest_flagged) is None:
            return rule
        return f"{rule} That is where {self.names.quoted(self.audit.score)} is {short(lowest, 4)} or more."

    def saving_answer(self) -> tuple[str, str, list[str]]:
        answer, against, lines = super().saving_answer()
        if self.audit.is_risk and self.is_corrected:
            cost = self.amount(1000 * (self.s.validation.metrics["cost"]["value"] or 0))
            lines.append(f"Acting on the score as given, with no correction, would cost {cost}.")
        return answer, against, lines

    @property
    def is_priced(self) -> bool:
        return self.audit.costs_stated

    @property
    def title(self) -> tuple[str, str]:
        return f"How well {self.names.quoted(self.audit.score)} predicts:", self.target

    def unpriced_answers(self) -> list[tuple[str, str, str]]:
        metrics, given = self.s.validation.metrics, self.s.calibration and self.s.calibration.before
        ranks = "The score puts a case with the outcome above one without"
        if (auc := metrics["auc"])["value"] is not None:
            ranks += f" {with_span(auc, share)} of the time; a coin would do so half of the time."
        if self.has_warning("reversed_score") or self.has_warning("nothing_learned"):
            ranks = f"{self.verdict_line()} {ranks}"
        honest = (
            "Not a risk"
            if not self.audit.is_risk
            else "No"
            if given and given.miscalibrated
            else "No sign otherwise"
        )
        meaning = "Of cases that are given a risk of one in five, one in five should have the outcome. " + (
            "The saved model leaves these risks as they are."
            if self.audit.method == "none"
            else "The saved model corrects the score so that this holds."
        )
        return [
            ("How well does it rank?", f"{share(auc['value'])} right", ranks),
            ("Does it mean what it says?", honest, meaning),
            ("Is it worth acting on?", "Needs costs", _STATE_COSTS),
        ]

    def closing_lines(self) -> list[str]:
        if self.is_priced:
            return super().closing_lines()
        return [self.unpriced_answers()[0][2], *self.accuracy_lines(), _STATE_COSTS]

    def verdict_line(self) -> str:
        if self.has_warning("reversed_score"):
            return "The score runs backwards: higher values go with fewer events."
        return super().verdict_line()

    def accuracy_lines(self) -> list[str]:
        return [*super().accuracy_lines(), self.recalibration_line()]

    def recalibration_line(self) -> str:
        """What the recalibration is worth."""
        if not self.audit.is_risk:
            return "The score is not a risk between 0 and 1. The saved recalibration turns it into one."
        if self.audit.method == "none":
            return "No recalibration clearly improves these risks, so the saved one leaves them as they are."
        given, mended = (step.metrics for step in self.s.steps or [])
        losses, costs = (
            f"from {number(given[name]['value'], digits)} to {number(mended[name]['value'], digits)}"
            for name, digits in (("log_loss", 4), ("cost", 3))
        )
        also = f", and the cost a case {costs}" * self.is_priced
        return f"Judged by cross-validation, the saved recalibration takes the log loss {losses}{also}."

    def decision_sentences(self) -> list[str]:
        judged = "The risks were" if self.audit.is_risk else "The score's ranking was"
        return [
            f"{judged} judged as given in column {self.audit.score}. This is external validation only if the "
            "score's model never saw these rows.",
            *(self._stated() if self.is_priced else []),
            f"A recalibration was chosen and judged by {self.audit.folds}-fold cross-validation: "
            f"{CALIBRATORS[self.audit.method]}.",
        ]
