"""A quantity's summary in words."""

from costfit.report.names import Statistic
from costfit.report.presentation import Contents, MethodSentences, Presentation, Section
from costfit.report.recommendation import Answer, Recommendation, SimpleRule
from costfit.support.wording import fixed, number, percent, share, with_span
from costfit.tasks.quantity.summary import QuantitySummary

_RIVALS = {
    "constant": SimpleRule("a constant forecast", "The same figure for every case.", is_blind=True),
    "least_squares": SimpleRule(
        "plain least squares",
        "The textbook straight-line formula, which takes no account of costs.",
        is_peer=True,
    ),
}
_GAPS = {
    "mae": ("Predictions are off by {own} on average where {where}, and by {rest} among the rest.", number),
    "mean_error": (
        "Predictions run {own} where {where}, and {rest} among the rest.",
        lambda error: f"{number(abs(error))} too {'low' if error > 0 else 'high'}",
    ),
}
_R2, _RMSE = Statistic("r2", "R²", fixed), Statistic("rmse", "RMSE")


class QuantityPresentation(Presentation):
    s: QuantitySummary
    summary_type, chart_module = QuantitySummary, "costfit.tasks.quantity.charts"

    @property
    def by_squared_error(self) -> bool:
        """Whether a mean was judged by its squared error, since no cost was given."""
        return self.s.decision is not None and self.s.decision.measure == "squared_error"

    @property
    def has_ties(self) -> bool:
        """Whether enough values equal their prediction to show in a share."""
        if not (coverage := self.s.coverage):
            return False
        return (coverage.after["value"] or 0) - (coverage.strictly_below["value"] or 0) >= 0.01

    def recommendation(self) -> Recommendation:
        found = Recommendation(
            names=self.names,
            rule=self._how_often_enough() if self.s.costs_stated else self._how_far_off(),
            benchmarks=_RIVALS,
            cost_sentence="Errors cost {} a case.",
            cost_flags="--under-cost and --over-cost: what each unit too low costs, and each unit too high",
            cost_leads=bool(self.s.decision),
            statistics=[Statistic("mae", "mean absolute error")],
            unit_note=self.names.unit_note(),
        )
        if not self.s.costs_stated:
            found.measure = "squared error" if self.by_squared_error else "absolute error"
            found.cost_sentence, found.unit_note = f"The average {found.measure} is {{}}.", ""
            found.statistics = [*found.statistics, _R2]
        if self.by_squared_error:
            found.unit_note = "A squared error is an error times itself, so large errors count most."
        return found

    def _how_far_off(self) -> Answer:
        if not self.s.decision:
            return Answer("How far off is it?", "Unknown", [])
        error = self.s.validation.metrics["mae"]
        line = f"On cases that it had not seen, it was off by {with_span(error)} on average."
        return Answer("How far off is it?", number(error["value"]), [line], "on average")

    def _how_often_enough(self) -> Answer:
        question = "How often is it enough?"
        under, over = (self.names.price(self.s.costs[side]) for side in ("under", "over"))
        aim = f"Each unit too low costs {under}, and each unit too high {over}."
        if not (coverage := self.s.coverage):
            return Answer(question, "Unknown", [aim])
        found, promised = with_span(coverage.after, share), percent(coverage.promised)
        lines = [f"The forecast was enough, at or above the real value, in {found} of cases.", aim]
        if coverage.promised is not None and self.has_ties:
            more = with_span(coverage.strictly_below, share)
            lines.append(f"It was more than enough in {more}, and {promised} should lie between the two.")
        elif coverage.promised is not None:
            lines.append(f"So it is cheapest to be enough in {promised}.")
        return Answer(question, share(coverage.after["value"]), lines, "of cases")

    def contents(self) -> Contents:
        cost = self.cost_heading("Mean absolute error")
        return Contents(
            part_one=[Section("accuracy", "How close it comes", "errors")],
            part_two=[Section("errors", "Errors and coverage", "errors")],
            step_statistics=(_R2, _RMSE),
            subgroup_statistics=[
                Statistic("mean_prediction", "Mean prediction"),
                Statistic("mean_actual", "Mean actual"),
                Statistic("mae", "Mean absolute error"),
                Statistic("coverage", "At or below prediction", share),
                Statistic("cost", cost) if self.s.costs_stated else _RMSE,
            ],
            main_subgroup_statistic=Statistic("mae", "Off by, on average"),
            gap_sentences=_GAPS,
            cost_heading=cost,
        )

    def methods(self) -> MethodSentences:
        under, over = (self.names.price(self.s.costs[side]) for side in ("under", "over"))
        decision = [f"A unit too low cost {under}, and a unit too high {over}."]
        if not self.s.costs_stated:
            decision = [f"No costs were stated, so the model was judged by {self.recommendation().measure}."]
        if self.s.choices["calibration"].chosen == "offset":
            decision.append(
                "Predictions were shifted by a constant, found out of fold, to cover the intended share of "
                "cases."
            )
        return MethodSentences(
            target=f"The quantity to predict was {self.s.data.target}.",
            decision=decision,
            measures="errors, R², coverage and cost",
        )
