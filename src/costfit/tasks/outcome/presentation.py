"""An outcome's summary in words."""

from typing import Any, ClassVar

from costfit.report.methods import SIMPLEST
from costfit.report.presentation import Presentation, Style
from costfit.support.wording import (
    capital,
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
from costfit.tasks.outcome.terms import stated_costs, stated_rule

_CALIBRATORS = {"none": "no calibration", "platt": "Platt scaling", "isotonic": "isotonic regression"}
_STATE_COSTS = (
    "No costs were given, so there is no verdict. Give --miss-cost, or --event-cost and --action-cost; until "
    "then, flags count a miss as one false alarm."
)


class OutcomePresentation(Presentation):
    s: OutcomeSummary
    summary_type, chart_module = OutcomeSummary, "costfit.tasks.outcome.charts"
    sections = (
        ("calibration", "Calibration", "calibration"),
        ("costs", "If the costs are wrong", "cost_ratios"),
        ("discrimination", "Discrimination", "discrimination"),
    )
    rival_names: ClassVar = {
        "nobody": "flagging nobody",
        "everybody": "flagging everybody",
        "random": "flagging at random",
    }
    blind_rivals = ("nobody", "everybody", "random")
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
        if self.s.threshold is not None:
            return "Whom do we flag?", f"Risk ≥ {percent(self.s.threshold)}", ""
        return "Whom do we flag?", "Where it pays most" if self.capacity else "Where it pays", ""

    @property
    def capacity(self) -> float | None:
        return self.s.costs.get("capacity")

    def rule_lines(self) -> list[str]:
        lines = [
            f"Flag a case {stated_rule(self.s.costs, self.s.threshold)}.",
            f"{capital(stated_costs(self.s.costs))}.",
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
        what = "Events and actions" if "event" in self.s.costs else "Mistakes"
        return f"{what} cost {number(self.s.decision.cost_per_1000['value'])} for 1,000 cases."

    def accuracy_lines(self) -> list[str]:
        metrics, lines = self.s.validation.metrics, super().accuracy_lines()
        if "auc_gain" in metrics and metrics["auc_gain"]["value"] is not None:
            lines.append(
                f"The baseline's AUC is {fixed(metrics['baseline_auc']['value'])}, so the gain is "
                f"{with_span(metrics['auc_gain'], fixed)}."
            )
        return lines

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
                "ratio": short(curve.event_cost[k], 4) if "event" in self.s.costs else f"{short(ratio)} : 1",
                "threshold": "by row" if curve.threshold[k] is None else percent(curve.threshold[k]),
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
        return [*self._stated(), "No class was resampled.", self._weighting(), self._calibration()]

    def _stated(self) -> list[str]:
        costs, data = self.s.costs, self.s.data
        lines = [
            f"{capital(stated_costs(costs, past=True))}; a case is flagged "
            f"{stated_rule(costs, self.s.threshold)}."
        ]
        if data.prevalence:
            lines.append(
                f"Events were oversampled, so cases were weighted to a rate of {percent(data.prevalence)}."
            )
        if data.baseline:
            lines.append(
                f"The score in {data.baseline} was calibrated, and held to the same costs and capacity."
            )
        return lines

    def _weighting(self) -> str:
        if self.s.model and self.s.model.training_loss == "weighted":
            return (
                "Training weighted the classes by these costs, and the log of their ratio was then taken "
                "off the score, so that the costs count once."
            )
        if self.s.data.prevalence:
            return "Training counted each observed case alike, and the log odds were then moved to that rate."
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

    @property
    def is_priced(self) -> bool:
        return self.audit.costs_stated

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
        return [
            ("How well does it rank?", f"AUC {fixed(auc['value'], 2)}", ranks),
            ("Does it mean what it says?", honest, self.recalibration_line()),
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
            f"{_CALIBRATORS[self.audit.method]}.",
        ]
