"""A summary of several classes in words."""

from typing import Any, ClassVar

from costfit.report.presentation import Presentation, Style
from costfit.support.wording import fixed, listed, number, share
from costfit.tasks.classes.summary import ClassSummary


class ClassPresentation(Presentation):
    s: ClassSummary
    summary_type, chart_module = ClassSummary, "costfit.tasks.classes.charts"
    meeting_sections = (("actions", "What is done with each class", "confusion"),)
    sections = (
        ("by_class", "Calibration for each class", "by_class"),
        ("cells", "Each class and action", "confusion"),
    )
    rival_names: ClassVar = {"constant": "one action for all", "likeliest": "acting on the likeliest class"}
    gap_words: ClassVar = {
        "cost": ("Mistakes cost {own} a case where {where}, and {rest} among the rest.", number)
    }
    served = ("cost", "Cost a case", number)
    blind_rivals, peers = ("constant",), ("likeliest",)
    headline_metrics = (("log_loss", "log loss", fixed), ("accuracy", "likeliest class right", share))
    step_metrics = (("accuracy", "Accuracy"), ("log_loss", "Log loss"))
    measures = "the log loss, the Brier score, cost, and each class's discrimination and calibration"
    per = ("_per_1000", "for 1,000 cases")
    predicted = "risk"

    def __init__(self, summary: dict[str, Any]) -> None:
        super().__init__(summary)
        self.mean_target = f"share of class {self.label(list(self.s.intercepts)[-1])}"

    def label(self, name: str, most: int = 30) -> str:
        """Of a class, or of an action."""
        return self.names.value(self.s.data.target, name, most)

    @property
    def title(self) -> tuple[str, str]:
        return "Sorting cases by", self.target

    def rival_note(self, rule: str) -> str:
        if rule == "constant" and self.s.decision:
            return f"Always “{self.label(self.s.decision.single_action)}”, the cheapest single action."
        if rule == "likeliest":
            return "The same risks, but acting as if the likeliest class were certain."
        return super().rival_note(rule)

    def rule_answer(self) -> tuple[str, str, str]:
        return "What do we do?", "The cheapest action", ""

    def rule_lines(self) -> list[str]:
        lines = ["Each case gets a risk for every class, and the action that costs least at those risks."]
        if found := self.s.confusion:
            taken = sorted(zip(found.actions_per_1000, found.actions, strict=True), key=lambda each: -each[0])
            counts = [
                f"“{self.label(action)}” for {fixed(cases, 0)}" for cases, action in taken if cases >= 0.5
            ]
            lines.append(f"Of every 1,000 cases, that is {listed(counts)}.")
        return lines

    def cost_line(self) -> str:
        assert self.s.decision is not None
        return f"These actions cost {self.amount(self.s.decision.cost_per_1000['value'])} for 1,000 cases."

    def cells(self) -> list[tuple[str, str, float, float, float]]:
        """Class, action, cases, price and cost of each cell that occurs, the costliest first."""
        found = self.s.confusion
        assert found is not None
        cells = [
            (
                self.label(name),
                self.label(action),
                found.per_1000[i][j],
                found.price[i][j],
                found.cost_per_1000[i][j],
            )
            for i, name in enumerate(found.classes)
            for j, action in enumerate(found.actions)
            if found.per_1000[i][j]
        ]
        return sorted(cells, key=lambda cell: (-cell[4], -cell[2]))

    def subgroup_columns(self) -> list[tuple[str, str, Style]]:
        return [
            ("accuracy", "Likeliest class right", share),
            ("log_loss", "Log loss", fixed),
            ("brier", "Brier score", fixed),
            self.served,
        ]

    def target_sentence(self) -> str:
        return f"The target was {self.s.data.target}, with the classes {listed(list(self.s.intercepts), 12)}."

    def decision_sentences(self) -> list[str]:
        calibrated = self.s.choices["calibration"].chosen != "none"
        return [
            "Training gave the classes equal weight; the costs entered once, in choosing the action of "
            "least expected cost.",
            "Scores were calibrated out of fold, by one slope and an intercept for each class."
            if calibrated
            else "Risks were not recalibrated.",
        ]
