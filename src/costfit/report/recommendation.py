"""Whether to use a model, how, and what it saves: the terminal's closing lines, and the top of the page."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import ClassVar, NamedTuple

from costfit.assess.verdicts import Decision
from costfit.report.names import Names, Statistic
from costfit.report.summary import Summary
from costfit.support.wording import capital, listed, number, percent, share, span, with_span

_CHOICES = {
    "model": ("kind of model", {}),
    "training_loss": ("training loss", {}),
    "calibration": ("calibrator", {"platt": "Platt", "offset": "an offset", "factor": "a factor"}),
}


class Answer(NamedTuple):
    """One box at the top of a page."""

    question: str
    short: str
    lines: list[str]
    small_print: str = ""
    tone: str = ""
    """A class of the style sheet: good, doubtful or bad."""


class SimpleRule(NamedTuple):
    """What the model is compared with."""

    name: str
    note: str = ""
    is_blind: bool = False
    """Whether it needs no column at all."""
    is_peer: bool = False
    """Whether the verdict makes no claim to beat it."""


@dataclass(kw_only=True)
class Recommendation:
    doubts: ClassVar = {
        "leak": "A column may give the answer away. Trust none of these figures until that is settled.",
        "copies_across_folds": "It was checked on copies of its own rows, so these figures flatter the "
        "model.",
        "weights_not_counts": "The weights do not look like counts, so these figures may claim too many "
        "cases.",
        "miscalibrated": "Its predictions run too high or too low, and need correcting before anyone acts.",
    }
    """The warnings under which a saving does not count, and what the verdict then adds."""
    statistics_are_from: ClassVar = "On held-out rows"

    names: Names
    rule: Answer
    """Whom do we flag, or what do we predict?"""
    benchmarks: dict[str, SimpleRule]
    cost_sentence: str
    """With {} for what the model's own mistakes cost."""
    statistics: Sequence[Statistic]
    """The few that say how good the predictions are."""
    unit_note: str
    """What the measure is counted in."""
    measure: str = "cost"
    """What the decision is judged by."""
    suffix: str = ""
    """Of the costs' keys in the summary: "_per_1000", or none for the cost a case."""
    baseline_note: str = "Adjusted to this table, and held to the same costs and limits."
    subject: str = "the model"
    is_priced: bool = True
    """Whether there are costs to give a verdict at."""

    def __post_init__(self) -> None:
        self.s = self.names.s
        baseline = f"today's {self.names.quoted(self.s.data.baseline or '')}"
        self.benchmarks = self.benchmarks | {"baseline": SimpleRule(baseline, self.baseline_note)}
        self.has_rule = not (self.s.decision and self.s.decision.verdict == "nothing_learned")

    def answers(self) -> list[Answer]:
        return [self._verdict(), self._rule(), self._saving()]

    def closing_lines(self) -> list[str]:
        """The verdict first, then the rule, what it does, and what it saves."""
        decision = self.s.decision
        return [
            *self._verdict().lines,
            *self._rule().lines,
            *([self._cost_line(), *map(self._saving_line, decision.rules)] if decision else []),
            *range_lines(self.s),
            *self.accuracy_lines(),
            *differing_choices(self.s),
        ]

    def accuracy_lines(self) -> list[str]:
        metrics = self.s.validation.metrics
        figures = [
            f"{label} {with_span(metrics[key], style)}"
            for key, label, style in self.statistics
            if key in metrics and metrics[key]["value"] is not None
        ]
        return [f"{self.statistics_are_from}: {', '.join(figures)}."] if figures else []

    def _verdict(self) -> Answer:
        question = "Should we use it?"
        if not self.s.decision:
            line = (
                "The model was not validated on other rows, so nothing here says how well it predicts new "
                "cases."
            )
            return Answer(question, "Cannot tell", [line], tone="doubtful")
        short, tone, line = self._finding(self.s.decision)
        doubts = [doubt for code, doubt in self.doubts.items() if self.s.has_warning(code)]
        if doubts and self.s.decision.verdict == "saves":
            short, tone = "Not yet", "doubtful"
        return Answer(question, short, [line, *doubts], tone=tone)

    def _finding(self, decision: Decision) -> tuple[str, str, str]:
        """The verdict in short, its tone, and as a sentence."""
        it, benchmark = self.subject, self.benchmarks[decision.rival].name
        if decision.verdict == "unknown":
            too_few = f"The rows that were set aside are too few, or too alike, to judge {it}."
            return "Cannot tell", "doubtful", too_few
        if decision.verdict == "nothing_learned":
            return "No", "bad", f"Nothing was learned: {it} does not predict clearly better than chance."
        if decision.verdict == "no_saving":
            measure = "at these costs" if self.measure == "cost" else f"in {self.measure}"
            return "No", "bad", f"{capital(it)} does not beat {benchmark} {measure}."
        if decision.verdict == "unproven":
            unclear = f"{capital(it)} does not clearly beat {benchmark}: its saving could be chance."
            return "Not proven", "doubtful", unclear
        beaten = [self.benchmarks[key].name for key in decision.rules if not self.benchmarks[key].is_peer]
        return "Yes", "good", f"{capital(it)} beats {listed(beaten)} by more than chance explains."

    def _rule(self) -> Answer:
        if self.has_rule:
            return self.rule._replace(lines=[*self.rule.lines, *_doubt_lines(self.s)])
        blind = self.benchmarks[self._cheapest_blind_rule()].name
        line = f"It gives no rule to follow. Without one, the best course is {blind}."
        return Answer(self.rule.question, "No rule", [line])

    def _saving(self) -> Answer:
        question = "What does it save?"
        if not (decision := self.s.decision):
            line = "A saving can only be measured on rows that had no part in the fit."
            return Answer(question, "Unknown", [line])
        blind = self._cheapest_blind_rule()
        rule = decision.rules[blind]
        lines = [self._cost_line()]
        lines += [self._saving_line(key) for key in (blind, "baseline") if key in decision.rules]
        if (rule.saving["low"] or 0) > 0 and self.has_rule:
            against = f"of the {self.measure} of {self.benchmarks[blind].name}"
            return Answer(question, percent(rule.saving_share), lines, against)
        return Answer(question, "Nothing certain" if (rule.saving["value"] or 0) > 0 else "Nothing", lines)

    def _cheapest_blind_rule(self) -> str:
        rules = self.s.decision.rules if self.s.decision else {}
        blind = [key for key in rules if self.benchmarks[key].is_blind]
        return min(blind, key=lambda key: rules[key].cost["value"] or 0)

    def _with_unit(self, value: float | None) -> str:
        return self.names.cost(value) if self.measure == "cost" else number(value)

    def _cost_line(self) -> str:
        cost = getattr(self.s.decision, "cost" + self.suffix)
        return self.cost_sentence.format(self._with_unit(cost["value"]))

    def _saving_line(self, key: str) -> str:
        """How the model's cost compares with one simple rule's."""
        assert self.s.decision is not None
        rule, benchmark = self.s.decision.rules[key], self.benchmarks[key].name
        saving, cost = getattr(rule, "saving" + self.suffix), getattr(rule, "cost" + self.suffix)
        if not saving["value"]:
            return f"That is the same as {benchmark}."
        side = "less" if saving["value"] > 0 else "more"
        if side == "more" and saving["low"] is not None:
            saving = saving | {"low": -saving["high"], "high": -saving["low"]}
        gap = f"{self._with_unit(abs(saving['value']))} {side} ({span(saving)})"
        verb = "costs" if self.measure == "cost" else "has"
        return f"That is {gap} than {benchmark}, which {verb} {self._with_unit(cost['value'])}."


def _doubt_lines(s: Summary) -> list[str]:
    if not (found := s.risk_interval):
        return []
    doubt = f"{share(found.cases_in_doubt)} of all decisions"
    if found.flags_in_doubt is not None:
        doubt = f"{share(found.flags_in_doubt)} of flags, and {doubt},"
    return [f"Within the {percent(found.share)} interval for each risk, {doubt} could go either way."]


def range_lines(s: Summary) -> list[str]:
    """What the ranges around predictions promise, and what they did."""
    if s.interval is None:
        return []
    promise = f"Each prediction has a range that should hold {percent(s.interval)} of real values."
    if not s.ranges:
        return [promise]
    found = s.ranges.overall
    return [
        f"{promise} On cases that the model had not seen, the ranges held "
        f"{with_span(found.coverage, share)}, and were {number(found.width['value'])} wide on average."
    ]


def differing_choices(s: Summary, *names: str) -> list[str]:
    """Where the fits that were validated chose otherwise than the saved model did."""
    lines = []
    for name, picks in s.validation.choices.items():
        saved = s.choices[name].chosen if name in s.choices else picks[0]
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
