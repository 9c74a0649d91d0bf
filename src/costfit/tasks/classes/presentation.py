"""A summary of several classes in words."""

from costfit.report.names import Statistic
from costfit.report.presentation import Contents, MethodSentences, Presentation, Section
from costfit.report.recommendation import Answer, Recommendation, SimpleRule
from costfit.support.wording import fixed, listed, share
from costfit.tasks.classes.summary import ClassSummary

_LIKELIEST = SimpleRule(
    "acting on the likeliest class",
    "The same risks, but acting as if the likeliest class were certain.",
    is_peer=True,
)
_ERROR_GAP = ("The class is wrong for {own} of cases where {where}, and {rest} among the rest.", share)
_LOG_LOSS = Statistic("log_loss", "Log loss", fixed)


class ClassPresentation(Presentation):
    s: ClassSummary
    summary_type, chart_module = ClassSummary, "costfit.tasks.classes.charts"

    def label(self, name: str) -> str:
        """Of a class, or of an action."""
        return self.names.value(self.s.data.target, name)

    def recommendation(self) -> Recommendation:
        lines = ["Each case gets a risk for every class, and the action that costs least at those risks."]
        if cells := self.s.confusion:
            taken = sorted(zip(cells.actions_per_1000, cells.actions, strict=True), key=lambda each: -each[0])
            counts = [
                f"“{self.label(action)}” for {fixed(cases, 0)}" for cases, action in taken if cases >= 0.5
            ]
            lines.append(f"Of every 1,000 cases, that is {listed(counts)}.")
        single = self.label(self.s.decision.single_action) if self.s.decision else ""
        always = f"Always “{single}”, the cheapest single action."
        constant = SimpleRule("one action for all", always, is_blind=True)
        found = Recommendation(
            names=self.names,
            rule=Answer("What do we do?", "The cheapest action", lines),
            benchmarks={"constant": constant, "likeliest": _LIKELIEST},
            cost_sentence="These actions cost {} for 1,000 cases.",
            statistics=[
                Statistic("log_loss", "log loss", fixed),
                Statistic("accuracy", "likeliest class right", share),
            ],
            suffix="_per_1000",
            unit_note=self.names.unit_note(),
            cost_flags="--cost-matrix FILE, with the cost of each action for each class",
        )
        if not self.s.costs_stated:
            found.measure, found.unit_note = "mistakes", ""
            found.cost_sentence = "It names the wrong class for {} of 1,000 cases."
            found.benchmarks["constant"] = SimpleRule(f"always naming “{single}”", is_blind=True)
            lines[0] = "Each case gets a risk for every class, and the likeliest is named."
            found.rule = Answer("What does it predict?", "The likeliest class", lines)
        return found

    def contents(self) -> Contents:
        cost = Statistic("cost", self.cost_heading("Error rate"))
        gap = ("Mistakes cost {own} a case where {where}, and {rest} among the rest.", self.names.cost)
        return Contents(
            title="Sorting cases by",
            part_one=[Section("actions", "What is done with each class", "confusion")],
            part_two=[
                Section("by_class", "Calibration for each class", "by_class"),
                Section("cells", "Each class and action", "confusion"),
            ],
            step_statistics=(Statistic("accuracy", "Accuracy", fixed), _LOG_LOSS),
            subgroup_statistics=[
                Statistic("accuracy", "Likeliest class right", share),
                _LOG_LOSS,
                Statistic("brier", "Brier score", fixed),
                cost,
            ],
            main_subgroup_statistic=cost,
            cost_heading=cost.label,
            gap_sentences={"cost": gap if self.s.costs_stated else _ERROR_GAP},
            predicted="risk",
            mean_target=f"share of class {self.label(list(self.s.intercepts)[-1])}",
        )

    def methods(self) -> MethodSentences:
        classes = listed(list(self.s.intercepts), 12)
        return MethodSentences(
            target=f"The target was {self.s.data.target}, with the classes {classes}.",
            decision=[
                "Training gave the classes equal weight; the costs entered once, in choosing the action of "
                "least expected cost.",
                "Risks were not recalibrated."
                if self.s.choices["calibration"].chosen == "none"
                else "Scores were calibrated out of fold, by one slope and an intercept for each class.",
            ],
            measures="the log loss, the Brier score, cost, and each class's discrimination and calibration",
        )

    def cells(self) -> list[tuple[str, str, float, float, float]]:
        """Class, action, cases, price and cost of each cell that occurs, the costliest first."""
        found = self.s.confusion
        assert found is not None
        cells = [
            (self.label(name), self.label(action), cases, found.price[i][j], found.cost_per_1000[i][j])
            for i, name in enumerate(found.classes)
            for j, action in enumerate(found.actions)
            if (cases := found.per_1000[i][j])
        ]
        return sorted(cells, key=lambda cell: (-cell[4], -cell[2]))
