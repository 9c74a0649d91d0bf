"""An outcome's summary in words."""

from typing import Any, ClassVar

from costfit.report.methods import SIMPLEST
from costfit.report.presentation import Presentation, Style
from costfit.support.wording import (
    clipped,
    count,
    fixed,
    hundredths,
    listed,
    number,
    percent,
    share,
    short,
    with_span,
)
from costfit.tasks.outcome.summary import AuditSection, OutcomeSummary

_CALIBRATORS = {"none": "no calibration", "platt": "Platt scaling", "isotonic": "isotonic regression"}


class OutcomePresentation(Presentation):
    s: OutcomeSummary
    summary_type, chart_module = OutcomeSummary, "costfit.tasks.outcome.charts"
    sections = (
        ("calibration", "Calibration", "calibration"),
        ("costs", "If the costs are wrong", "cost_ratios"),
        ("discrimination", "Discrimination", "discrimination"),
    )
    rival_names: ClassVar = {"nobody": "flagging nobody", "everybody": "flagging everybody"}
    blind_rivals = ("nobody", "everybody")
    headline_metrics = (("auc", "AUC", fixed), ("calibration_slope", "calibration slope", hundredths))
    step_metrics = (("auc", "AUC"), ("log_loss", "Log loss"))
    measures = "discrimination (AUC), calibration (curve, slope and intercept), net benefit and cost"
    per = ("_per_1000", "for 1,000 cases")
    mean_target, predicted = "share with the outcome", "risk"

    @classmethod
    def of(cls, summary: dict[str, Any]) -> Presentation:
        return (AuditPresentation if "audit" in summary else cls)(summary)

    @property
    def target(self) -> str:
        data = self.s.data
        return (
            data.target
            if str(data.positive).lower() in ("1", "true", "yes")
            else f"{data.target} = {data.positive}"
        )

    def rival_name(self, rule: str) -> str:
        if rule != "one_column":
            return super().rival_name(rule)
        column = self.s.one_column and self.s.one_column.column
        return "the best rule on one column" + (f" ({clipped(column)})" if column else "")

    def rule_answer(self) -> tuple[str, str, str]:
        return "Whom do we flag?", f"Risk ≥ {percent(self.s.threshold)}", ""

    def rule_lines(self) -> list[str]:
        lines = [
            f"Flag a case when its risk is {percent(self.s.threshold)} or more, since a miss costs "
            f"{short(self.s.costs['miss'], 6)} and a false alarm {short(self.s.costs['false_alarm'], 6)}."
        ]
        if self.s.decision:
            each = {name: count(value) for name, value in self.s.decision.per_1000.items()}
            lines.append(
                f"Of 1,000 cases, {each['flagged']} are flagged. Of those with the outcome, "
                f"{each['caught']} are caught and {each['missed']} are missed."
            )
        return lines

    def cost_line(self) -> str:
        assert self.s.decision is not None
        return f"Mistakes cost {number(self.s.decision.cost_per_1000['value'])} for 1,000 cases."

    def subgroup_columns(self) -> list[tuple[str, str, Style]]:
        return [
            ("mean_risk", "Mean risk", share),
            ("event_rate", "Had the outcome", share),
            ("calibration_slope", "Calibration slope", hundredths),
            ("calibration_intercept", "Calibration intercept", hundredths),
            ("auc", "AUC", hundredths),
            ("flag_rate", "Flagged", share),
            ("sensitivity", "Events caught", share),
            ("cost", "Cost a case", number),
        ]

    def slider_stops(self) -> list[dict[str, str]]:
        """The text of every readout at each ratio, so that the page's script needs no arithmetic."""
        curve = self.s.cost_ratios
        assert curve is not None

        def at(lists: Any, position: int) -> dict[str, Any]:
            return {key: values[position] for key, values in lists.items()}

        return [
            {
                "ratio": f"{short(ratio)} : 1",
                "threshold": percent(curve.threshold[k]),
                **{name: count(value) for name, value in at(curve.per_1000, k).items()},
                "cost": number(curve.cost_per_1000["value"][k]),
                "saving": with_span(at(curve.saving_per_1000, k)),
            }
            for k, ratio in enumerate(curve.ratio)
        ]

    def target_sentence(self) -> str:
        data = self.s.data
        return f"The outcome was {data.target} = {data.positive}, with {count(data.events)} events."

    def sample_size_sentence(self) -> str:
        if not (size := self.s.sample_size):
            return ""
        criteria = f"Riley's criteria for {size.parameters:,} parameters, with an R² of 15% of its maximum,"
        found = f"{criteria} ask for {size.needed:,} independent cases, and there were {count(size.cases)}"
        if size.enough is None:
            return f"{found}; that covers a linear model, and no such criterion exists for this one."
        return f"{found}: the sample was {'large enough' if size.enough else 'too small'}."

    def decision_sentences(self) -> list[str]:
        costs = self.s.costs
        rule = (
            f"A miss cost {short(costs['miss'], 6)} and a false alarm {short(costs['false_alarm'], 6)}, so "
            f"cases were flagged at a risk of {percent(self.s.threshold)} or more. No class was resampled."
        )
        return [rule, self._weighting(), self._calibration()]

    def _weighting(self) -> str:
        if self.s.model and self.s.model.training_loss == "weighted":
            return (
                "Training weighted the classes by these costs, and the log of their ratio was then taken "
                "off the score, so that the costs count once."
            )
        won = ", which cross-validated better than weighting them by the costs"
        return f"Training gave the classes equal weight{won * bool(self.contested('training_loss'))}."

    def _calibration(self) -> str:
        chosen = self.s.choices["calibration"].chosen
        if others := [_CALIBRATORS[name] for name in self.contested("calibration")]:
            return (
                f"On out-of-fold scores we compared {listed(others)}, and kept {SIMPLEST}: "
                f"{_CALIBRATORS[chosen]}."
            )
        if chosen == "none":
            return "Risks were not recalibrated."
        return f"Risks were calibrated out of fold by {_CALIBRATORS[chosen]}."


class AuditPresentation(OutcomePresentation):
    """Of a score that some other model made."""

    kind_of_run, metrics_are_from = "audit", "As given"

    @property
    def audit(self) -> AuditSection:
        assert self.s.audit is not None
        return self.s.audit

    @property
    def subject(self) -> str:
        return "the score" if self.audit.is_risk else "the recalibrated score"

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
        return (
            f"Judged by cross-validation, the saved recalibration takes the log loss from "
            f"{number(given['log_loss']['value'], 4)} to {number(mended['log_loss']['value'], 4)}, and the "
            f"cost a case from {number(given['cost']['value'])} to {number(mended['cost']['value'])}."
        )

    def decision_sentences(self) -> list[str]:
        judged = "The risks were" if self.audit.is_risk else "The score's ranking was"
        return [
            f"{judged} judged as given in column {self.audit.score}, at a threshold of "
            f"{percent(self.s.threshold)} set by the costs. This is external validation only if the score's "
            "model never saw these rows.",
            f"A recalibration was chosen and judged by {self.audit.folds}-fold cross-validation: "
            f"{_CALIBRATORS[self.audit.method]}.",
        ]
