"""An outcome's summary in words."""

from typing import ClassVar

from costfit.report.methods import SIMPLEST
from costfit.report.presentation import Presentation, Style
from costfit.report.summary import Summary
from costfit.support.wording import (
    capital,
    clipped,
    count,
    fixed,
    hundredths,
    listed,
    number,
    percent,
    points,
    share,
    with_span,
)
from costfit.tasks.outcome.sliders import Slider, cost_slider, staff_slider
from costfit.tasks.outcome.summary import OutcomeSummary
from costfit.tasks.outcome.terms import (
    is_cut_by_capacity,
    one_column_rule,
    stated_costs,
    stated_rule,
    what_happens,
)

CALIBRATORS = {"none": "no calibration", "platt": "Platt scaling", "isotonic": "isotonic regression"}


def _too_low_or_high(error: float) -> str:
    return f"{points(abs(error))} too {'low' if error > 0 else 'high'}"


class OutcomePresentation(Presentation):
    s: OutcomeSummary
    summary_type: ClassVar[type[Summary]] = OutcomeSummary
    chart_module = "costfit.tasks.outcome.charts"
    meeting_sections = (("staff", "If only some cases can be followed up", "capacity"),)
    sections: ClassVar[tuple[tuple[str, str, str], ...]] = (
        ("calibration", "Calibration", "calibration"),
        ("costs", "If the costs are wrong", "cost_ratios"),
        ("top_cases", "The top of the list", "capacity"),
        ("discrimination", "Discrimination", "discrimination"),
    )
    rival_names: ClassVar = {
        "nobody": "flagging nobody",
        "everybody": "flagging everybody",
        "random": "flagging at random",
    }
    rival_notes: ClassVar = {"random": "As many cases as there is room for, drawn by lot."}
    gap_words: ClassVar = {
        "sensitivity": (
            "Of cases with the outcome, {own} are caught where {where}, and {rest} among the rest.",
            share,
        ),
        "false_alarm_rate": (
            "Of cases without the outcome, {own} are flagged where {where}, and {rest} among the rest.",
            share,
        ),
        "risk_error": ("Risks run {own} where {where}, and {rest} among the rest.", _too_low_or_high),
    }
    served = ("sensitivity", "Caught, of those with the outcome", share)
    blind_rivals = ("nobody", "everybody", "random")
    headline_metrics: ClassVar[tuple[tuple[str, str, Style], ...]] = (
        ("auc", "AUC", fixed),
        ("calibration_slope", "calibration slope", hundredths),
    )
    step_metrics = (("auc", "AUC"), ("log_loss", "Log loss"))
    measures = "discrimination (AUC), calibration (curve, slope and intercept), net benefit and cost"
    calibrator_rule = SIMPLEST
    per = ("_per_1000", "for 1,000 cases")
    mean_target, predicted = "share with the outcome", "risk"

    @property
    def target(self) -> str:
        name, positive = self.s.data.target, str(self.s.data.positive)
        if (label := self.names.value(name, positive, 160)) != clipped(positive, 160):
            return label
        return super().target + f" being “{clipped(positive)}”" * (
            positive.lower() not in ("1", "true", "yes")
        )

    @property
    def title(self) -> tuple[str, str]:
        return "Who is at risk:", self.target

    def rival_name(self, rule: str) -> str:
        if rule != "one_column":
            return super().rival_name(rule)
        column = self.s.one_column and self.s.one_column.column
        return "the best rule on one column" + (f" ({self.names.column(column)})" if column else "")

    def rival_note(self, rule: str) -> str:
        if rule == "one_column" and self.s.one_column:
            return one_column_rule(self.s.one_column, self.names, by_row=self.s.threshold is None)
        if rule == "baseline" and self.capacity:
            return f"{super().rival_note(rule)} Its ties may leave places empty."
        return super().rival_note(rule)

    def unit_note(self) -> str:
        words = (
            "A miss is a case with the outcome that is not flagged; a false alarm is a flag on a case "
            "without it."
        )
        if "event" in self.s.costs:
            return super().unit_note()
        in_alarms = self.s.costs["false_alarm"] == 1 and not self.s.cost_unit
        unit = "One unit is the cost of a false alarm." if in_alarms else super().unit_note()
        return f"{words} {unit}".strip()

    def amount(self, value: float | None) -> str:
        return super().amount(value) + " units" * (not self.s.cost_unit)

    def saving_answer(self) -> tuple[str, str, list[str]]:
        answer, against, lines = super().saving_answer()
        if not (against and self.s.decision and "event" in self.s.costs):
            return answer, against, lines
        # Most of this cost is of events that no action prevents, so a share of it would say little.
        name = self.blind_rival()
        saved = self.names.cost(self.s.decision.rules[name].saving_per_1000["value"])
        lines += [self.saving_line("nobody")] * (name != "nobody" and not self.s.data.baseline)
        return saved, f"for 1,000 cases, against {self.rival_name(name)}", lines

    def rule_answer(self) -> tuple[str, str, str]:
        if self.s.threshold is not None:
            if self.s.decision and not self.s.decision.flag_rate["value"]:
                return "Whom do we flag?", "Nobody", ""
            sign = ">" if is_cut_by_capacity(self.s.costs, self.s.threshold) else "≥"
            return "Whom do we flag?", f"Risk {sign} {percent(self.s.threshold)}", ""
        return "Whom do we flag?", "Where it pays most" if self.capacity else "Where it pays", ""

    @property
    def capacity(self) -> float | None:
        return self.s.costs.get("capacity")

    def flag_sentence(self) -> str:
        return f"Flag a case {stated_rule(self.s.costs, self.s.threshold)}."

    def rule_lines(self) -> list[str]:
        lines, threshold = [self.flag_sentence()], self.s.threshold
        is_stepped = self.s.choices["calibration"].chosen == "isotonic"
        if empty := [str(each.message) for each in self.s.warnings if each.code == "tie_at_cutoff"]:
            lines += [*empty, "To fill them, use predict --top N."]
        elif is_stepped and threshold is not None and is_cut_by_capacity(self.s.costs, threshold):
            lines.append("Many cases have just that risk, and of those the highest scores are flagged too.")
        lines.append(f"{capital(stated_costs(self.names))}.")
        return lines + ([what_happens(self.s.decision.counts)] if self.s.decision else [])

    @property
    def is_held_back_by_ties(self) -> bool:
        """Whether it learned something, and shows no clear saving while places stay empty."""
        verdict = self.s.decision and self.s.decision.verdict
        return verdict in ("no_saving", "unproven") and self.has_warning("tie_at_cutoff")

    def should_we_use_it(self) -> tuple[str, str]:
        return ("Not yet", "doubtful") if self.is_held_back_by_ties else super().should_we_use_it()

    def verdict_line(self) -> str:
        if not (self.s.decision and self.is_held_back_by_ties):
            return super().verdict_line()
        return (
            f"{capital(self.subject)} tells cases apart, but ties leave places on the list empty. Until they "
            f"are filled, it shows no clear saving on {self.rival_name(self.s.decision.rival)}."
        )

    def cost_line(self) -> str:
        assert self.s.decision is not None
        what = "Events and actions" if "event" in self.s.costs else "Mistakes"
        return f"{what} cost {self.amount(self.s.decision.cost_per_1000['value'])} for 1,000 cases."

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

    def cost_slider(self) -> Slider:
        return cost_slider(self.s, self.names)

    def staff_slider(self) -> Slider:
        return staff_slider(self.s, self.names)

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
            f"{capital(stated_costs(self.names, past=True))}; a case is flagged "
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
        if others := [CALIBRATORS[name] for name in self.contested("calibration")]:
            return (
                f"On out-of-fold scores we compared {listed(others)}, and kept {self.calibrator_rule}: "
                f"{CALIBRATORS[chosen]}."
            )
        if chosen == "none":
            return "Risks were not recalibrated."
        return f"Risks were calibrated out of fold by {CALIBRATORS[chosen]}."
