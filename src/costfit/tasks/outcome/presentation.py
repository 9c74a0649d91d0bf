"""An outcome's summary in words, from a fit or from an audit of a score that some other model made."""

from typing import ClassVar

from costfit.report.methods import SIMPLEST
from costfit.report.names import Statistic
from costfit.report.presentation import Contents, MethodSentences, Presentation, Section
from costfit.report.recommendation import Recommendation
from costfit.report.summary import Summary
from costfit.support.wording import capital, clipped, count, fixed, hundredths, listed, percent, points, share
from costfit.tasks.outcome.recommendation import recommend_flags, stated_costs, stated_rule
from costfit.tasks.outcome.sliders import Slider, cost_slider, staff_slider
from costfit.tasks.outcome.summary import AuditSection, OutcomeSummary

CALIBRATORS = {"none": "no calibration", "platt": "Platt scaling", "isotonic": "isotonic regression"}
_GAPS = {
    "sensitivity": (
        "Of cases with the outcome, {own} are caught where {where}, and {rest} among the rest.",
        share,
    ),
    "false_alarm_rate": (
        "Of cases without the outcome, {own} are flagged where {where}, and {rest} among the rest.",
        share,
    ),
    "risk_error": (
        "Risks run {own} where {where}, and {rest} among the rest.",
        lambda error: f"{points(abs(error))} too {'low' if error > 0 else 'high'}",
    ),
}
_AUC = Statistic("auc", "AUC", fixed)


class OutcomePresentation(Presentation):
    s: OutcomeSummary
    summary_type: ClassVar[type[Summary]] = OutcomeSummary
    chart_module = "costfit.tasks.outcome.charts"
    statistics: tuple[Statistic, ...] = (
        _AUC,
        Statistic("calibration_slope", "calibration slope", hundredths),
    )
    calibrator_rule = SIMPLEST

    @property
    def target(self) -> str:
        name, positive = self.s.data.target, str(self.s.data.positive)
        if (label := self.names.value(name, positive)) != self.names.code(positive):
            return label
        if positive.lower() in ("1", "true", "yes"):
            return super().target
        return f"{super().target} being “{clipped(positive)}”"

    @property
    def risk(self) -> str:
        """What follows "when its"."""
        return "risk"

    def recommendation(self) -> Recommendation:
        return recommend_flags(self.s, self.names, self.statistics, self.risk)

    def contents(self) -> Contents:
        audit, cost = self.s.audit, self.cost_heading("Error rate")
        return Contents(
            kind_of_run="audit" if audit else "report",
            title=f"How well {self.names.quoted(audit.score)} predicts:" if audit else "Who is at risk:",
            part_one=[Section("staff", "If only some cases can be followed up", "capacity")],
            part_two=[
                Section("calibration", "Calibration", "calibration"),
                Section(
                    "costs",
                    "If the costs are wrong" if self.s.costs_stated else "What each cost would mean",
                    "cost_ratios",
                ),
                Section("top_cases", "The top of the list", "capacity"),
                Section("discrimination", "Discrimination", "discrimination"),
            ],
            step_statistics=(_AUC, Statistic("log_loss", "Log loss")),
            subgroup_statistics=[
                Statistic("mean_risk", "Mean risk", share),
                Statistic("event_rate", "Had the outcome", share),
                Statistic("calibration_slope", "Calibration slope", hundredths),
                Statistic("calibration_intercept", "Calibration intercept", hundredths),
                Statistic("auc", "AUC", hundredths),
                Statistic("flag_rate", "Flagged", share),
                Statistic("sensitivity", "Events caught", share),
                Statistic("cost", cost),
            ],
            main_subgroup_statistic=Statistic("sensitivity", "Caught, of those with the outcome", share),
            gap_sentences=_GAPS,
            predicted="risk",
            cost_heading=cost,
            mean_target="share with the outcome",
        )

    def cost_slider(self) -> Slider:
        return cost_slider(self.s, self.names)

    def staff_slider(self) -> Slider:
        return staff_slider(self.s, self.names)

    def methods(self) -> MethodSentences:
        data = self.s.data
        if self.s.audit:
            decision = self._audit_method(self.s.audit)
        else:
            decision = [*self._stated(), "No class was resampled.", self._training(), self._calibration()]
        return MethodSentences(
            target=f"The outcome was {data.target} = {data.positive}, with {count(data.events)} events.",
            sample_size=self._sample_size(),
            decision=decision,
            measures="discrimination (AUC), calibration (curve, slope and intercept), net benefit and cost",
        )

    def _audit_method(self, audit: AuditSection) -> list[str]:
        judged = "The risks were" if audit.is_risk else "The score's ranking was"
        return [
            f"{judged} judged as given in column {audit.score}. This is external validation only if the "
            "score's model never saw these rows.",
            *(self._stated() if self.s.costs_stated else []),
            f"A recalibration was chosen and judged by {audit.folds}-fold cross-validation: "
            f"{CALIBRATORS[audit.method]}.",
        ]

    def _sample_size(self) -> str:
        if not (size := self.s.sample_size):
            return ""
        criteria = f"Riley's criteria for {size.parameters:,} parameters, with an R² of 15% of its maximum,"
        found = f"{criteria} ask for {size.needed:,} independent cases, and there were {count(size.cases)}"
        if size.enough is None:
            return f"{found}; that covers a linear model, and no such criterion exists for this one."
        return f"{found}: the sample was {'large enough' if size.enough else 'too small'}."

    def _stated(self) -> list[str]:
        costs, data = self.s.costs, self.s.data
        lines = [
            f"{capital(stated_costs(self.names, past=True))}; a case is flagged "
            f"{stated_rule(costs, self.s.threshold)}."
        ]
        if not self.s.costs_stated:
            lines.insert(0, "No costs were stated, so both mistakes counted alike.")
        if data.prevalence:
            lines.append(
                f"Events were oversampled, so cases were weighted to a rate of {percent(data.prevalence)}."
            )
        if data.baseline:
            lines.append(
                f"The score in {data.baseline} was calibrated, and held to the same costs and capacity."
            )
        return lines

    def _training(self) -> str:
        if self.s.model and self.s.model.training_loss == "weighted":
            return (
                "Training weighted the classes by these costs, and the log of their ratio was then taken "
                "off the score, so that the costs count once."
            )
        if self.s.data.prevalence:
            return "Training counted each observed case alike, and the log odds were then moved to that rate."
        won = ", which cross-validated better than weighting them by the costs"
        return f"Training gave the classes equal weight{won if self.s.contested('training_loss') else ''}."

    def _calibration(self) -> str:
        chosen = self.s.choices["calibration"].chosen
        if others := [CALIBRATORS[name] for name in self.s.contested("calibration")]:
            return (
                f"On out-of-fold scores we compared {listed(others)}, and kept {self.calibrator_rule}: "
                f"{CALIBRATORS[chosen]}."
            )
        if chosen == "none":
            return "Risks were not recalibrated."
        return f"Risks were calibrated out of fold by {CALIBRATORS[chosen]}."
