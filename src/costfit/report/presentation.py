"""A summary in words, for the terminal and the page alike. Each task fills in what is its own."""

from abc import ABC, abstractmethod
from collections.abc import Callable
from typing import Any, ClassVar

import msgspec

from costfit.errors import CostfitError, Notice
from costfit.report.names import Names
from costfit.report.ranges import range_lines
from costfit.report.summary import Summary
from costfit.report.notices import is_about_reading, merged
from costfit.support.links import LINKS
from costfit.support.wording import listed, number, percent, share, span, with_span

Style = Callable[[Any], str]

DOUBTS = {
    "leak": "A column may give the answer away. Trust none of these figures until that is settled.",
    "copies_across_folds": "It was checked on copies of its own rows, so these figures flatter the model.",
    "weights_not_counts": "The weights do not look like counts, so these figures may claim too many cases.",
    "miscalibrated": "Its predictions run too high or too low, and need correcting before anyone acts.",
}
"""The warnings under which a saving does not count, and what the verdict then adds."""

_CHOICES = {
    "model": ("kind of model", {}),
    "training_loss": ("training loss", {}),
    "calibration": ("calibrator", {"platt": "Platt", "offset": "an offset", "factor": "a factor"}),
}


_ANSWERS = {
    "saves": ("Yes", "good"),
    "unproven": ("Not proven", "doubtful"),
    "no_saving": ("No", "bad"),
    "nothing_learned": ("No", "bad"),
    "unknown": ("Cannot tell", "doubtful"),
}


class Presentation(ABC):
    """A subclass's `templates` folder is searched before the shared one."""

    summary_type: ClassVar[type[Summary]]
    chart_module: ClassVar[str]
    """Imported, with those of base classes, only when a page is drawn, since matplotlib is slow to load."""
    meeting_sections: ClassVar[tuple[tuple[str, str, str], ...]]
    """The task's own sections of the first part: a template's name, a title, and the summary key it needs."""
    sections: ClassVar[tuple[tuple[str, str, str], ...]]
    """The same for the second part, the evidence."""
    gap_words: ClassVar[dict[str, tuple[str, Style]]]
    """For each of the judge's gap measures, a sentence with {where}, {own} and {rest}, and their style."""
    served: ClassVar[tuple[str, str, Style]]
    """The one of `subgroup_columns` that the first part shows."""
    doubts: ClassVar[dict[str, str]] = DOUBTS
    rival_notes: ClassVar[dict[str, str]] = {}
    rival_names: ClassVar[dict[str, str]]
    blind_rivals: ClassVar[tuple[str, ...]]
    """Those that need no column at all."""
    peers: ClassVar[tuple[str, ...]] = ()
    """Those that the verdict does not claim to beat."""
    headline_metrics: ClassVar[tuple[tuple[str, str, Style], ...]]
    step_metrics: ClassVar[tuple[tuple[str, str], tuple[str, str]]]
    """The key and the heading of a score, and of a loss, by which the steps are compared."""
    measures: ClassVar[str]
    """What the methods paragraph says was reported."""
    per: ClassVar[tuple[str, str]] = ("", "a case")
    """The suffix of the costs' keys in the summary, and the same in words."""
    mean_target: str = "mean of the target"
    profile_bars: str = "where the training cases lie"
    predicted: str = "prediction"
    kind_of_run: ClassVar[str] = "report"
    metrics_are_from: ClassVar[str] = "On held-out rows"

    def __init__(self, summary: dict[str, Any]) -> None:
        self.data = summary
        # A task may use another's presentation, and so its type of summary.
        tag = {"target_kind": self.summary_type.__struct_config__.tag}
        try:
            self.s = msgspec.convert(summary | tag, self.summary_type)
        except msgspec.ValidationError as error:
            raise CostfitError(
                f"The summary is not as costfit wrote it: {error}. Undo that change."
            ) from error
        self.link, self.names = LINKS[self.s.link], Names(self.s)
        self.prediction_style: Style = share if self.link.gives_shares else number

    @abstractmethod
    def rule_answer(self) -> tuple[str, str, str]:
        """The page's second question, its short answer, and small print after that."""

    @abstractmethod
    def rule_lines(self) -> list[str]:
        """Whom do we flag, or what do we predict?"""

    @abstractmethod
    def cost_line(self) -> str:
        """What the model's own mistakes cost."""

    @abstractmethod
    def subgroup_columns(self) -> list[tuple[str, str, Style]]:
        """The key, the heading and the style of each figure in a subgroup's line."""

    @abstractmethod
    def target_sentence(self) -> str:
        """For the methods paragraph, as are the next two."""

    @abstractmethod
    def decision_sentences(self) -> list[str]:
        """How the costs entered, and how predictions were calibrated."""

    def sample_size_sentence(self) -> str:
        return ""

    def data_note(self) -> str:
        """What the head of the page must add about the rows."""
        return ""

    @property
    def subject(self) -> str:
        """What is being judged."""
        return "the model"

    @property
    def target(self) -> str:
        return self.names.column(self.s.data.target, 160)

    @property
    def title(self) -> tuple[str, str]:
        """The words before the target, and the target."""
        return "Forecasting", self.target

    @property
    def measure(self) -> str:
        """What the decision is judged by."""
        return "cost"

    @property
    def cost_heading(self) -> str:
        """Of the `cost` among the metrics."""
        return "Cost a case"

    @property
    def is_priced(self) -> bool:
        """Whether there are costs to give a verdict at."""
        return True

    def unpriced_answers(self) -> list[tuple[str, str, str]]:
        """What leads the page where there are none: questions, short answers, and the reasons."""
        return []

    def has_warning(self, code: str) -> bool:
        return any(warning.code == code for warning in self.s.warnings)

    def rival_name(self, rule: str) -> str:
        """A simple rule as a sentence names it."""
        if rule == "baseline":
            return f"today's {self.names.quoted(self.s.data.baseline or '')}"
        return self.rival_names[rule]

    def rival_note(self, rule: str) -> str:
        """What a simple rule does."""
        if rule == "baseline":
            return "Adjusted to this table, and held to the same costs and limits."
        return self.rival_notes.get(rule, "")

    def amount(self, value: float | None) -> str:
        """A figure of the measure, with its unit."""
        return self.names.cost(value) if self.measure == "cost" else number(value)

    def unit_note(self) -> str:
        """What the costs are counted in, where no unit was given."""
        return "" if self.s.cost_unit else "Costs are in the unit in which they were given."

    def saving_answer(self) -> tuple[str, str, list[str]]:
        """What it saves in short, on what, and the sentences behind that."""
        if not (decision := self.s.decision):
            return "Unknown", "", ["A saving can only be measured on rows that had no part in the fit."]
        name = self.blind_rival()
        rule = decision.rules[name]
        lines = [
            self.cost_line(),
            *(self.saving_line(each) for each in (name, "baseline") if each in decision.rules),
        ]
        if (rule.saving["low"] or 0) > 0 and decision.verdict != "nothing_learned":
            return percent(rule.saving_share), f"of the {self.measure} of {self.rival_name(name)}", lines
        return "Nothing certain" if (rule.saving["value"] or 0) > 0 else "Nothing", "", lines

    def warnings(self, about_reading: bool) -> list[Notice]:
        """Ranked, and one for each code."""
        notices = merged(Notice(each.code, each.message, each.advice) for each in self.s.warnings)
        return [notice for notice in notices if is_about_reading(notice) == about_reading]

    @property
    def has_rule(self) -> bool:
        """A model that learned nothing gives no rule to follow."""
        return not (self.s.decision and self.s.decision.verdict == "nothing_learned")

    def advice(self) -> tuple[str, str, str, list[str]]:
        """`rule_answer`, and the sentences behind it."""
        question, answer, small = self.rule_answer()
        if self.has_rule:
            return question, answer, small, self.rule_lines()
        blind = self.rival_name(self.blind_rival())
        return (
            question,
            "No rule",
            "",
            [f"It gives no rule to follow. Without one, the best course is {blind}."],
        )

    def blind_rival(self) -> str:
        """The cheapest rule that needs no column."""
        rules = self.s.decision.rules if self.s.decision else {}
        return min(
            (name for name in rules if name in self.blind_rivals),
            key=lambda name: rules[name].cost["value"] or 0,
        )

    def closing_lines(self) -> list[str]:
        """The verdict first, then the rule, what it does, and what it saves."""
        savings = [self.cost_line(), *map(self.saving_line, self.s.decision.rules)] if self.s.decision else []
        return [
            *self.verdict_lines(),
            *self.advice()[-1],
            *savings,
            *range_lines(self.s),
            *self.accuracy_lines(),
            *self.differing_choices(),
        ]

    def should_we_use_it(self) -> tuple[str, str]:
        """The answer, and its tone. A saving does not count while a doubt stands."""
        verdict = self.s.decision.verdict if self.s.decision else "unknown"
        if verdict == "saves" and any(map(self.has_warning, self.doubts)):
            return "Not yet", "doubtful"
        return _ANSWERS[verdict]

    def verdict_lines(self) -> list[str]:
        if not self.s.decision:
            return [
                "The model was not validated on other rows, so nothing here says how well it predicts new "
                "cases."
            ]
        return [self.verdict_line(), *(line for code, line in self.doubts.items() if self.has_warning(code))]

    def verdict_line(self) -> str:
        decision = self.s.decision
        assert decision is not None
        it, rival = self.subject, self.rival_name(decision.rival)
        measure = "at these costs" if self.measure == "cost" else f"in {self.measure}"
        beaten = [self.rival_name(name) for name in decision.rules if name not in self.peers]
        return {
            "unknown": f"The rows that were set aside are too few, or too alike, to judge {it}.",
            "nothing_learned": f"Nothing was learned: {it} does not predict clearly better than chance.",
            "no_saving": f"{it.capitalize()} does not beat {rival} {measure}.",
            "unproven": f"{it.capitalize()} does not clearly beat {rival}: its saving could be chance.",
            "saves": f"{it.capitalize()} beats {listed(beaten)} by more than chance explains.",
        }[decision.verdict]

    def saving_line(self, name: str) -> str:
        """How the model's cost compares with one simple rule's."""
        assert self.s.decision is not None
        rule, rival = self.s.decision.rules[name], self.rival_name(name)
        saving, cost = getattr(rule, "saving" + self.per[0]), getattr(rule, "cost" + self.per[0])
        if not saving["value"]:
            return f"That is the same as {rival}."
        side = "less" if saving["value"] > 0 else "more"
        if side == "more" and saving["low"] is not None:
            saving = saving | {"low": -saving["high"], "high": -saving["low"]}
        gap = f"{self.amount(abs(saving['value']))} {side} ({span(saving)})"
        verb = "costs" if self.measure == "cost" else "has"
        return f"That is {gap} than {rival}, which {verb} {self.amount(cost['value'])}."

    def accuracy_lines(self) -> list[str]:
        """How good the predictions themselves are."""
        metrics = self.s.validation.metrics
        figures = [
            f"{label} {with_span(metrics[name], style)}"
            for name, label, style in self.headline_metrics
            if name in metrics and metrics[name]["value"] is not None
        ]
        return [f"{self.metrics_are_from}: {', '.join(figures)}."] if figures else []

    def differing_choices(self, *names: str) -> list[str]:
        """Where the fits that were validated chose otherwise than the saved model did."""
        lines = []
        for name, picks in self.s.validation.choices.items():
            saved = self.s.choices[name].chosen if name in self.s.choices else picks[0]
            others = [pick for pick in picks if pick != saved]
            if others and name in (names or _CHOICES):
                noun, words = _CHOICES[name]
                fits = "the fit" if len(picks) == 1 else f"{len(others)} of the {len(picks)} fits"
                chosen = " or ".join(words.get(pick, pick) for pick in dict.fromkeys(others))
                lines.append(
                    f"The saved model's {noun} is {words.get(saved, saved)}, but {fits} that the held-out "
                    f"figures come from chose {chosen}."
                )
        return lines

    def contested(self, choice: str) -> list[str]:
        """The options that competed in a choice; none where there was only one."""
        options = self.s.choices[choice].options if choice in self.s.choices else []
        return [option.name for option in options] if len(options) > 1 else []
