"""A quantity's summary in words."""

from costfit.report.names import Statistic
from costfit.report.presentation import Contents, MethodSentences, Presentation, Section
from costfit.report.recommendation import Answer, Recommendation, SimpleRule
from costfit.support.wording import fixed, number, percent, share, short, with_span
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
        under, over = (self.names.price(self.s.costs[side]) for side in ("under", "over"))
        aim = f"Each unit too low costs {under}, and each unit too high {over}."
        measure, cost, note = "cost", "Errors cost {} a case.", self.names.unit_note()
        if self.by_squared_error:
            aim = "No cost was given, so the model predicts the average and is judged by its squared error."
            measure, cost = "squared error", "The average squared error is {}."
            note = (
                "A squared error is the gap between prediction and value times itself, so large gaps count "
                "most."
            )
        error, unit = "Unknown", ""
        if self.s.decision:
            error, unit = number(self.s.validation.metrics["mae"]["value"]), "on average"
        return Recommendation(
            names=self.names,
            rule=Answer("How far off is it?", error, [aim, *self._coverage_lines()], unit),
            benchmarks=_RIVALS,
            cost_sentence=cost,
            statistics=[Statistic("mae", "mean absolute error"), _R2],
            measure=measure,
            unit_note=note,
        )

    def _coverage_lines(self) -> list[str]:
        if not (coverage := self.s.coverage):
            return []
        found, promised = with_span(coverage.after, share), percent(coverage.promised)
        if coverage.promised is None:
            return [f"Of the real values, {found} fell at or below their prediction."]
        if self.has_ties:
            return [
                f"So {promised} should lie between the share of values below their prediction, "
                f"{with_span(coverage.strictly_below, share)}, and the share at or below it, {found}."
            ]
        return [f"So {promised} of values should fall at or below their prediction, and {found} did."]

    def contents(self) -> Contents:
        return Contents(
            part_one=[Section("accuracy", "How close it comes", "errors")],
            part_two=[Section("errors", "Errors and coverage", "errors")],
            step_statistics=(_R2, _RMSE),
            subgroup_statistics=[
                Statistic("mean_prediction", "Mean prediction"),
                Statistic("mean_actual", "Mean actual"),
                Statistic("mae", "Mean absolute error"),
                Statistic("coverage", "At or below prediction", share),
                _RMSE if self.by_squared_error else Statistic("cost", "Cost a case"),
            ],
            main_subgroup_statistic=Statistic("mae", "Off by, on average"),
            gap_sentences=_GAPS,
            cost_heading="Mean absolute error" if self.by_squared_error else "Cost a case",
        )

    def methods(self) -> MethodSentences:
        under, over = short(self.s.costs["under"], 6), short(self.s.costs["over"], 6)
        decision = [f"A unit too low cost {under}, and a unit too high {over}."]
        if self.by_squared_error:
            decision = ["No costs were stated, so models were compared by squared error."]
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
