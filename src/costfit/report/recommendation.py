"""Whether to use a model, how, and what it saves: the terminal's closing lines, and the top of the page."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import ClassVar, NamedTuple

from costfit.assess.estimates import Interval
from costfit.assess.verdicts import Decision, above
from costfit.report.names import Names, Statistic
from costfit.report.summary import Summary
from costfit.support.wording import capital, count, listed, number, percent, share, span, with_span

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
    cost_flags: str
    """What to give for a verdict, where no cost was given."""
    measure: str = "cost"
    """What the decision is judged by."""
    suffix: str = ""
    """Of the costs' keys in the summary: "_per_1000", or none for the cost a case."""
    baseline_note: str = "Adjusted to this table, and held to the same costs and limits."
    subject: str = "the model"
    opening: str = ""
    """What the reader must know before the verdict."""
    cost_leads: bool = False
    """Whether the cost comes before the rule."""

    def __post_init__(self) -> None:
        self.s, self.is_priced = self.names.s, self.names.s.costs_stated
        baseline = f"today's {self.names.quoted(self.s.data.baseline or '')}"
        note = self.baseline_note if self.is_priced else "Adjusted to this table."
        self.benchmarks = self.benchmarks | {"baseline": SimpleRule(baseline, note)}
        self.learned_nothing = bool(self.s.decision and self.s.decision.verdict == "nothing_learned")

    @property
    def compares_rules(self) -> bool:
        """Not by a cost that nobody gave."""
        return self.is_priced or self.measure != "cost"

    @property
    def is_no(self) -> bool:
        """Whether the advice is not to use the model."""
        return self._verdict().tone == "bad" and (self.compares_rules or self.learned_nothing)

    def answers(self) -> list[Answer]:
        if self.is_no:
            return [self._verdict(), self._instead()]
        if not self.is_priced:
            is_judged = self.s.decision and self.s.decision.verdict != "unknown"
            return [*(self._quality() if is_judged else [self._verdict()]), self._needs_costs()]
        rest = [self._saving(), self._rule()] if self.cost_leads else [self._rule(), self._saving()]
        return [self._verdict(), *rest]

    def closing_lines(self) -> list[str]:
        """What the boxes say, and how good the predictions are."""
        lines = [self.opening, *(line for answer in self.answers() for line in answer.lines)]
        return list(
            filter(None, [*lines, *([] if self.is_no else range_lines(self.s)), *self.accuracy_lines()])
        )

    def rivals(self) -> list[str]:
        """The simple rules that are shown. A column that was picked from noise is none."""
        rules = self.s.decision.rules if self.s.decision else {}
        if self.learned_nothing:
            return [key for key in rules if self.benchmarks[key].is_blind or key == "baseline"]
        return [
            key for key in rules if self.is_priced or not self.benchmarks[key].is_peer or key == self._rival()
        ]

    def _rival(self) -> str:
        assert self.s.decision is not None
        return self.s.decision.rival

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
        doubts = [each for each in self._doubts() if tone != "bad" or each != self.doubts["miscalibrated"]]
        if doubts and self.s.decision.verdict == "saves":
            short, tone = "Not yet", "doubtful"
        return Answer(question, short, [line, *doubts], tone=tone)

    def _doubts(self) -> list[str]:
        return [doubt for code, doubt in self.doubts.items() if self.s.has_warning(code)]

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
            unclear = f"{capital(it)} does not clearly beat {benchmark}: the gap could be chance."
            return "Not proven", "doubtful", unclear
        beaten = [self.benchmarks[key].name for key in decision.rules if not self.benchmarks[key].is_peer]
        return "Yes", "good", f"{capital(it)} beats {listed(beaten)} by more than chance explains."

    def _rule(self) -> Answer:
        return self.rule._replace(lines=[*self.rule.lines, *flags_in_doubt(self.s)])

    def _instead(self) -> Answer:
        question = "What do we do instead?"
        retry = "Before fitting again, add columns that bear on the target, or more rows."
        if self.subject != "the model":
            retry = "To see whether other columns do better, run costfit fit."
        if self.s.has_warning("leak"):  # the rule that wins may rest on the same column
            line = "If it is only known afterwards, leave it out with --drop, and fit again."
            return Answer(question, "Check that column", [line])
        if not self.compares_rules:
            return Answer(question, "Carry on without it", [f"It gives no rule to follow. {retry}"])
        key = self._cheapest(self.rivals()) if self.learned_nothing else self._rival()
        best = self.benchmarks[key]
        lines = [f"The best course is {best.name}.", "" if key == "baseline" else best.note]
        if self.learned_nothing:
            lines.insert(0, "It gives no rule to follow.")
        else:
            cost = self._cost_line()
            lines += [f"With {self.subject}, {cost[0].lower()}{cost[1:]}", self._saving_line(key)]
            if self.is_priced:
                retry = "If the costs were a guess, check them: others may give another answer."
        return Answer(question, capital(best.name), [*filter(None, lines), retry])

    def _quality(self) -> list[Answer]:
        """How good the predictions are, with no word on money."""
        verdict = self._verdict()
        lines = [*verdict.lines, self._cost_line(), *map(self._saving_line, self.rivals())]
        return [verdict._replace(question="Does it beat a simple rule?", lines=lines), self.rule]

    def _needs_costs(self) -> Answer:
        line = (
            f"No costs were given, so there is no verdict on what it saves. For one, give {self.cost_flags}."
        )
        return Answer("Is it worth acting on?", "Needs costs", [line])

    def _saving(self) -> Answer:
        question = "What does it save?"
        if not (decision := self.s.decision):
            line = "A saving can only be measured on rows that had no part in the fit."
            return Answer(question, "Unknown", [line])
        keys = self._headline_rules()
        rule, against = decision.rules[keys[0]], self.benchmarks[keys[0]].name
        lines = self._saving_lines(keys)
        if not above(rule.saving, 0):
            return Answer(
                question, "Nothing certain" if (rule.saving["value"] or 0) > 0 else "Nothing", lines
            )
        if self.s.cases_per_year:
            return Answer(
                question, self._with_unit(self._yearly(keys[0])["value"]), lines, f"a year, against {against}"
            )
        # Most of the cost of events is beyond any action, so a share of it would say little.
        if self.s.cost_unit or "event" in self.s.costs:
            saved = self._with_unit(getattr(rule, "saving" + self.suffix)["value"])
            return Answer(question, saved, lines, f"{self.per}, against {against}")
        return Answer(question, percent(rule.saving_share), lines, f"of the cost of {against}")

    @property
    def per(self) -> str:
        return "for 1,000 cases" if self.suffix else "a case"

    def _headline_rules(self) -> list[str]:
        """What the saving is told against, the headline's first."""
        blind = self._cheapest([key for key in self.rivals() if self.benchmarks[key].is_blind])
        # With a capacity, the choice is whether to run the programme at all: nobody would draw lots.
        first = "nobody" if self.s.costs.get("capacity") else blind
        keys = [first, "baseline" if self.s.data.baseline else "nobody"]
        if self.s.decision and self.s.decision.verdict != "saves":
            keys.append(self._rival())
        return [key for key in dict.fromkeys(keys) if key in self.rivals()]

    def _cheapest(self, keys: Sequence[str]) -> str:
        rules = self.s.decision.rules if self.s.decision else {}
        return min(keys, key=lambda key: rules[key].cost["value"] or 0)

    def _yearly(self, key: str) -> Interval:
        assert self.s.decision and self.s.cases_per_year
        saving, cases = self.s.decision.rules[key].saving, self.s.cases_per_year
        value, low, high = (end and end * cases for end in (saving["value"], saving["low"], saving["high"]))
        return {"value": value, "low": low, "high": high}

    def _saving_lines(self, keys: Sequence[str]) -> list[str]:
        """Savings by the year where its cases are known, and else beside the model's own cost."""
        if not (cases := self.s.cases_per_year) or any(
            (self._yearly(key)["value"] or 0) <= 0 for key in keys
        ):
            return [self._cost_line(), *map(self._saving_line, keys)]
        savings = [
            f"{self._with_unit(each['value'])} ({self._span(each)}) against {self.benchmarks[key].name}"
            for key, each in zip(keys, map(self._yearly, keys), strict=True)
        ]
        return [f"In a year of {count(cases)} cases, it saves {listed(savings)}."]

    def _with_unit(self, value: float | None) -> str:
        return self.names.cost(value) if self.is_priced else number(value)

    def _span(self, estimate: Interval) -> str:
        is_symbol = self.is_priced and not self.names.cost(0).startswith("0")
        return span(estimate, self.names.cost if is_symbol else number)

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
        gap = f"{self._with_unit(abs(saving['value']))} {side} ({self._span(saving)})"
        verb = "costs" if self.is_priced else "has"
        return f"That is {gap} than {benchmark}, which {verb} {self._with_unit(cost['value'])}."


def flags_in_doubt(s: Summary) -> list[str]:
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
