"""The summary of a count or an amount in words."""

from typing import Any, ClassVar

from costfit.report.presentation import Presentation, Style
from costfit.support.wording import count, fixed, hundredths, number, percent, short, with_span
from costfit.tasks.amount.summary import AmountSummary


def _above_or_below(excess: float) -> str:
    return f"{percent(abs(excess))} {'above' if excess > 0 else 'below'}"


class AmountPresentation(Presentation):
    s: AmountSummary
    summary_type, chart_module = AmountSummary, "costfit.tasks.amount.charts"
    meeting_sections = (("adding_up", "How close it comes", "totals"),)
    sections = (("totals", "Totals and ranking", "totals"),)
    rival_names: ClassVar = {"constant": "the same rate for everyone"}
    gap_words: ClassVar = {
        "excess": (
            "The real total is {own} the predicted one where {where}, and {rest} among the rest.",
            _above_or_below,
        ),
    }
    served = ("total_ratio", "Predicted ÷ real total", hundredths)
    blind_rivals = ("constant",)
    headline_metrics = (
        ("deviance", "deviance", number),
        ("total_ratio", "predicted over observed total", hundredths),
        ("gini", "Gini", fixed),
    )
    step_metrics = (("total_ratio", "Predicted ÷ observed"), ("deviance", "Deviance"))
    measures = (
        "the mean deviance, predicted over observed totals, the Gini index of the Lorenz curve and errors"
    )

    def __init__(self, summary: dict[str, Any]) -> None:
        super().__init__(summary)
        self.exposure = self.s.data.exposure and self.names.quoted(self.s.data.exposure)
        if self.exposure:
            self.predicted, self.mean_target = "rate", f"total of the target per unit of {self.exposure}"
            self.profile_bars = "where the exposure lies"

    @property
    def measure(self) -> str:
        return "deviance"

    @property
    def cost_heading(self) -> str:
        return "Mean absolute error"

    def rival_note(self, rule: str) -> str:
        if rule == "baseline":
            return "Adjusted to this table."
        return (
            f"One figure, times each row's {self.exposure}."
            if self.exposure
            else "The average, for every case."
        )

    def unit_note(self) -> str:
        return "Deviance is 0 for perfect predictions. It forgives a gap more where the prediction is large."

    def rule_answer(self) -> tuple[str, str, str]:
        question = "Does the total come out right?"
        if not self.s.totals or (ratio := self.s.totals.ratio["value"]) is None:
            return question, "Unknown", ""
        if abs(ratio - 1) < 0.001:
            return question, "Within 0.1%", ""
        return question, percent(abs(ratio - 1)), "too high" if ratio > 1 else "too low"

    def rule_lines(self) -> list[str]:
        lines = ["The model predicts the average for cases like each one, and never less than 0."]
        if self.exposure:
            lines = [
                f"Each prediction is a rate per unit of {self.exposure}, times the row's {self.exposure}."
            ]
        if totals := self.s.totals:
            lines.append(
                f"For cases that it had not seen, it predicted {count(totals.predicted)} in all, against a "
                f"real {count(totals.observed)}: {with_span(totals.ratio, hundredths)} times as much."
            )
        return lines

    def cost_line(self) -> str:
        assert self.s.decision is not None
        deviance = number(self.s.decision.cost["value"])
        return f"Its deviance, a score of how far predictions fall from the real values, is {deviance}."

    def subgroup_columns(self) -> list[tuple[str, str, Style]]:
        return [
            ("predicted", "Predicted total", count),
            ("observed", "Observed total", count),
            ("total_ratio", "Predicted ÷ observed", hundredths),
            ("deviance", "Deviance", number),
            ("mae", "Mean absolute error", number),
        ]

    def target_sentence(self) -> str:
        data = self.s.data
        offset = f", and the logarithm of {data.exposure} as an offset" * bool(data.exposure)
        return f"The mean of {data.target} was modelled with a log link{offset}."

    def decision_sentences(self) -> list[str]:
        assert self.s.model is not None
        power, factor = self.s.model.settings.get("power"), self.s.model.calibrator["factor"]
        return [
            f"The Tweedie power was set to {short(power)}." if power else "",
            "The loss was half the unit deviance, by which models were also compared.",
            f"Predictions were multiplied by {number(factor)}, so that out-of-fold totals match."
            * (factor != 1),
        ]
