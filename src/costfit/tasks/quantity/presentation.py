"""A quantity's summary in words."""

from typing import ClassVar

from costfit.report.presentation import Presentation, Style
from costfit.support.wording import fixed, number, percent, share, short, with_span
from costfit.tasks.quantity.summary import QuantitySummary


def _too_low_or_high(error: float) -> str:
    return f"{number(abs(error))} too {'low' if error > 0 else 'high'}"


class QuantityPresentation(Presentation):
    s: QuantitySummary
    summary_type, chart_module = QuantitySummary, "costfit.tasks.quantity.charts"
    meeting_sections = (("accuracy", "How close it comes", "errors"),)
    sections = (("errors", "Errors and coverage", "errors"),)
    rival_names: ClassVar = {"constant": "a constant forecast", "least_squares": "plain least squares"}
    rival_notes: ClassVar = {
        "constant": "The same figure for every case.",
        "least_squares": "The textbook straight-line formula, which takes no account of costs.",
    }
    gap_words: ClassVar = {
        "mae": (
            "Predictions are off by {own} on average where {where}, and by {rest} among the rest.",
            number,
        ),
        "mean_error": ("Predictions run {own} where {where}, and {rest} among the rest.", _too_low_or_high),
    }
    served = ("mae", "Off by, on average", number)
    blind_rivals, peers = ("constant",), ("least_squares",)
    headline_metrics = (("mae", "mean absolute error", number), ("r2", "R²", fixed))
    step_metrics = (("r2", "R²"), ("rmse", "RMSE"))
    measures = "errors, R², coverage and cost"

    @property
    def is_unpriced(self) -> bool:
        """Whether a mean was judged by its squared error, since no cost was given."""
        return self.s.decision is not None and self.s.decision.measure == "squared_error"

    @property
    def measure(self) -> str:
        return "squared error" if self.is_unpriced else "cost"

    @property
    def cost_heading(self) -> str:
        return "Mean absolute error" if self.is_unpriced else "Cost a case"

    @property
    def has_ties(self) -> bool:
        """Whether enough values equal their prediction to show in a share."""
        coverage = self.s.coverage
        return (
            coverage is not None
            and (coverage.after["value"] or 0) - (coverage.strictly_below["value"] or 0) >= 0.01
        )

    def unit_note(self) -> str:
        if self.is_unpriced:
            return (
                "A squared error is the gap between prediction and value times itself, so large gaps count "
                "most."
            )
        return super().unit_note()

    def rule_answer(self) -> tuple[str, str, str]:
        if not self.s.decision:
            return "How far off is it?", "Unknown", ""
        return "How far off is it?", number(self.s.validation.metrics["mae"]["value"]), "on average"

    def rule_lines(self) -> list[str]:
        under, over = (self.names.price(self.s.costs[side]) for side in ("under", "over"))
        prices = f"Each unit too low costs {under}, and each unit too high {over}."
        if self.is_unpriced:
            prices = (
                "No cost was given, so the model predicts the average and is judged by its squared error."
            )
        return [prices, *self._coverage_lines()]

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

    def cost_line(self) -> str:
        assert self.s.decision is not None
        cost = self.amount(self.s.decision.cost["value"])
        return f"The average squared error is {cost}." if self.is_unpriced else f"Errors cost {cost} a case."

    def subgroup_columns(self) -> list[tuple[str, str, Style]]:
        return [
            ("mean_prediction", "Mean prediction", number),
            ("mean_actual", "Mean actual", number),
            ("mae", "Mean absolute error", number),
            ("coverage", "At or below prediction", share),
            ("rmse", "RMSE", number) if self.is_unpriced else ("cost", "Cost a case", number),
        ]

    def target_sentence(self) -> str:
        return f"The quantity to predict was {self.s.data.target}."

    def decision_sentences(self) -> list[str]:
        under, over = short(self.s.costs["under"], 6), short(self.s.costs["over"], 6)
        costs = f"A unit too low cost {under}, and a unit too high {over}."
        if self.is_unpriced:
            costs = "No costs were stated, so models were compared by squared error."
        shifted = (
            "Predictions were shifted by a constant, found out of fold, to cover the intended share of cases."
        )
        return [costs, shifted * (self.s.choices["calibration"].chosen == "offset")]
