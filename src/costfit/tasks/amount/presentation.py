"""The summary of a count or an amount in words."""

from costfit.report.names import Statistic
from costfit.report.presentation import Contents, MethodSentences, Presentation, Section
from costfit.report.recommendation import Answer, Recommendation, SimpleRule
from costfit.support.wording import count, fixed, hundredths, number, percent, short, with_span
from costfit.tasks.amount.summary import AmountSummary

_EXCESS = (
    "The real total is {own} the predicted one where {where}, and {rest} among the rest.",
    lambda excess: f"{percent(abs(excess))} {'above' if excess > 0 else 'below'}",
)
_DEVIANCE = Statistic("deviance", "Deviance")


class AmountPresentation(Presentation):
    s: AmountSummary
    summary_type, chart_module = AmountSummary, "costfit.tasks.amount.charts"

    @property
    def exposure(self) -> str | None:
        return self.names.quoted(exposure) if (exposure := self.s.data.exposure) else None

    def recommendation(self) -> Recommendation:
        constant = "The average, for every case."
        if self.exposure:
            constant = f"One figure, times each row's {self.exposure}."
        return Recommendation(
            names=self.names,
            rule=self._rule(),
            benchmarks={"constant": SimpleRule("the same rate for everyone", constant, is_blind=True)},
            cost_sentence="Its deviance, a score of how far predictions fall from the real values, is {}.",
            statistics=[
                Statistic("deviance", "deviance"),
                Statistic("total_ratio", "predicted over observed total", hundredths),
                Statistic("gini", "Gini", fixed),
            ],
            cost_flags="--under-cost and --over-cost in place of --loss"
            + (" and --exposure" if self.exposure else ""),
            measure="deviance",
            unit_note="Deviance is 0 for perfect predictions. It forgives a gap more where the prediction is "
            "large.",
        )

    def _rule(self) -> Answer:
        question, totals = "Does the total come out right?", self.s.totals
        lines = ["The model predicts the average for cases like each one, and never less than 0."]
        if exposure := self.exposure:
            lines = [f"Each prediction is a rate per unit of {exposure}, times the row's {exposure}."]
        if totals:
            lines.append(
                f"For cases that it had not seen, it predicted {count(totals.predicted)} in all, against a "
                f"real {count(totals.observed)}: {with_span(totals.ratio, hundredths)} times as much."
            )
        if not totals or (ratio := totals.ratio["value"]) is None:
            return Answer(question, "Unknown", lines)
        if abs(ratio - 1) < 0.001:
            return Answer(question, "Within 0.1%", lines)
        return Answer(question, percent(abs(ratio - 1)), lines, "too high" if ratio > 1 else "too low")

    def contents(self) -> Contents:
        contents = Contents(
            part_one=[Section("adding_up", "How close it comes", "totals")],
            part_two=[Section("totals", "Totals and ranking", "totals")],
            step_statistics=(Statistic("total_ratio", "Predicted ÷ observed", fixed), _DEVIANCE),
            subgroup_statistics=[
                Statistic("predicted", "Predicted total", count),
                Statistic("observed", "Observed total", count),
                Statistic("total_ratio", "Predicted ÷ observed", hundredths),
                _DEVIANCE,
                Statistic("mae", "Mean absolute error"),
            ],
            main_subgroup_statistic=Statistic("total_ratio", "Predicted ÷ real total", hundredths),
            gap_sentences={"excess": _EXCESS},
            cost_heading="Mean absolute error",
        )
        if self.exposure:
            contents.predicted, contents.profile_bars = "rate", "where the exposure lies"
            contents.mean_target = f"total of the target per unit of {self.exposure}"
        return contents

    def methods(self) -> MethodSentences:
        data, model = self.s.data, self.s.model
        assert model is not None
        offset = f", and the logarithm of {data.exposure} as an offset" if data.exposure else ""
        power, factor = model.settings.get("power"), model.calibrator["factor"]
        scaled = f"Predictions were multiplied by {number(factor)}, so that out-of-fold totals match."
        return MethodSentences(
            target=f"The mean of {data.target} was modelled with a log link{offset}.",
            decision=[
                f"The Tweedie power was set to {short(power)}." if power else "",
                "The loss was half the unit deviance, by which models were also compared.",
                scaled if factor != 1 else "",
            ],
            measures="the mean deviance, predicted over observed totals, the Gini index of the Lorenz curve "
            "and errors",
        )
