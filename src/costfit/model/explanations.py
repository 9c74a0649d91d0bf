"""A scorer's effects in the table's own units, as numbers and as sentences that claim no cause."""

import math
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from typing import Self

from costfit.columns.labels import Labels, name_target
from costfit.columns.schema import Schema
from costfit.columns.target import Target
from costfit.learners.scorer import Coefficient, Curve, Scorer
from costfit.learners.terms import MISSING_LEVEL, term_names
from costfit.model.drivers import drivers_of
from costfit.support.links import Link

SHORT_LIST = 20
"""`explain` gives at most this many sentences, unless it is asked for all."""
SENTENCES_A_COLUMN = 3
COMMON = 0.01
"""The share of rows that a level needs to stand for its column in a comparison."""
# A change in a log ratio under this, about 5%, means little to a reader.
NOTICEABLE = 0.05
HELD_EQUAL = "the rest held equal"


@dataclass(frozen=True)
class Effect:
    """A coefficient as a reader needs it: a level is compared with its column's most common one."""

    term: str
    coefficient: Coefficient
    change: float
    reference: Coefficient | None = None

    @property
    def importance(self) -> float:
        return abs(self.change) * self.coefficient.spread


def effects_of(scorer: Scorer) -> list[Effect]:
    """Every term but the reference levels, in the scorer's order."""
    terms = scorer.coefficients()
    levels = sorted((term for term in terms if term.kind == "level"), key=lambda term: term.share)
    most_common = {term.column: term for term in levels}
    effects = []
    for name, term in zip(term_names(terms), terms, strict=True):
        reference = most_common.get(term.column)
        if reference is not term:
            effects.append(
                Effect(name, term, term.value - (reference.value if reference else 0.0), reference)
            )
    return effects


@dataclass(frozen=True)
class Wording:
    """Puts changes of the score into words. `subject` names the quantity, or the event."""

    subject: str
    link: Link
    units: Mapping[str, str]
    """The unit of each column that has a known one."""
    labels: Labels

    @classmethod
    def for_scores(cls, target: Target, link: Link, schema: Schema, labels: Labels) -> list[Self]:
        """One for each score that a row has."""
        subjects = [f"“{labels.value(target.name, label)}”" for label in target.class_labels]
        return [
            cls(each, link, schema.units, labels)
            for each in subjects or [name_target(target.name, target.positive, labels)]
        ]

    def of_effect(self, effect: Effect) -> str:
        term, name = effect.coefficient, self.labels.column(effect.coefficient.column)
        if effect.reference is not None:
            own, usual = (self._value(term.column, _level(each)) for each in (term, effect.reference))
            cause = f"{name}{':' * (name != term.column)} {own}, rather than {usual},"
        elif term.kind == "missing":
            cause = f"A missing {name}, rather than its median,"
        else:
            step, unit = self.step(term), self.units.get(term.column, "unit")
            amount = f"One more {unit}" if step == 1 else f"A rise of {_number(step)} {unit}s"
            each = f" ({_number(abs(term.value))} a {unit})" * (step != 1 and not self.link.ratio)
            return f"{amount} of {name} goes with {self._change(step * effect.change)}{each}, {HELD_EQUAL}."
        return f"{cause} goes with {self._change(effect.change)}, {HELD_EQUAL}."

    def of_curve(self, curve: Curve) -> str:
        places = common_places(curve.shares) if curve.shares else range(len(curve.x))
        low, high = (pick(places, key=curve.effect.__getitem__) for pick in (min, max))
        name = self.labels.column(curve.column)
        if curve.effect[low] == curve.effect[high]:
            return f"{name} makes no difference, {HELD_EQUAL}."
        top, bottom = (self._value(curve.column, x) for x in (curve.x[high], curve.x[low]))
        change = self._change(curve.effect[high] - curve.effect[low])
        return f"{name} at {top}, rather than {bottom}, goes with {change}, {HELD_EQUAL}."

    def _value(self, column: str, value: float | str) -> str:
        return self.labels.value(column, value) if isinstance(value, str) else _number(value)

    def step(self, term: Coefficient) -> float:
        """One unit, unless that is far more than the column varies, or too little to matter."""
        if term.spread == 0 or term.value == 0:
            return 1.0
        power = 10.0 ** math.floor(math.log10(term.spread))
        if term.spread < 0.25 and (term.fractional or (self.link.ratio and abs(term.value) > 10)):
            return power
        if term.spread >= 2 and (abs(term.value) < NOTICEABLE if self.link.ratio else term.spread >= 20):
            return max(factor * power for factor in (1, 2, 5) if factor * power <= term.spread * (1 + 1e-9))
        return 1.0

    def _change(self, change: float) -> str:
        if change == 0:
            return f"no change in {self.link.multiplies}{self.subject}"
        if self.link.ratio:
            return f"{_number(as_ratio(change))} times {self.link.multiplies}{self.subject}"
        return f"{self.subject} {_number(abs(change))} {'higher' if change > 0 else 'lower'}"


def sentences(wordings: Sequence[Wording], scorer: Scorer, every: bool = False) -> list[str]:
    """One for each effect and curve, the most important first. Of many, a few for each leading column."""
    ranked, importance = [], dict.fromkeys(scorer.columns, 0.0)
    for words, part in zip(wordings, scorer.parts, strict=True):
        ranked += [
            (each.importance, each.coefficient.column, words.of_effect(each)) for each in effects_of(part)
        ]
        ranked += [(curve.importance, curve.column, words.of_curve(curve)) for curve in part.curves()]
        for name, driver in drivers_of(part).items():
            importance[name] = math.hypot(importance[name], driver.importance)
    ranked.sort(key=lambda each: -each[0])
    if every or len(ranked) <= SHORT_LIST:
        return [sentence for *_, sentence in ranked]
    by_column: dict[str, list[str]] = {
        name: [] for name in sorted(importance, key=lambda name: -importance[name])
    }
    for _, column, sentence in ranked:
        by_column[column].append(sentence)
    shown = [sentence for own in by_column.values() for sentence in own[:SENTENCES_A_COLUMN]][:SHORT_LIST]
    return [*shown, f"There are {len(ranked) - len(shown):,} smaller effects. --all lists them too."]


def common_places(shares: Sequence[float]) -> list[int]:
    """The levels that are common enough to compare: at least the two commonest."""
    order = sorted(range(len(shares)), key=lambda place: -shares[place])
    return [place for rank, place in enumerate(order) if rank < 2 or shares[place] >= COMMON]


def as_ratio(change: float) -> float:
    """exp(change), kept finite."""
    return math.exp(min(change, 700.0))


def _level(term: Coefficient) -> str:
    return MISSING_LEVEL if term.level is None else term.level


def _number(value: float) -> str:
    return f"{value:,.0f}" if 1e3 <= abs(value) < 1e15 else f"{value:.4g}"
