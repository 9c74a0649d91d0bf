"""A scorer's effects in the table's own units, as numbers and as sentences that claim no cause."""

import math
import re
import unicodedata
from collections.abc import Mapping, Sequence
from typing import Self

from msgspec import Struct
from msgspec.structs import replace

from costfit.assess.calibrators import Calibrator, Platt
from costfit.columns.encoding import MISSING_LEVEL
from costfit.columns.labels import Labels, name_target
from costfit.columns.schema import Schema
from costfit.columns.target import Target
from costfit.learners.scorer import Coefficient, Curve, Scorer, all_terms, term_names
from costfit.model.drivers import drivers_of, partners_of
from costfit.support.links import HAZARD, Link
from costfit.support.wording import capital, listed
from costfit.tables.numbers import DAY

SHORT_LIST = 20
"""`explain` gives at most this many sentences, unless it is asked for all."""
SENTENCES_A_COLUMN = 3
COMMON = 0.01
"""The share of rows that a level needs to stand for its column in a comparison."""
# A change in a log ratio under this, about 5%, means little to a reader.
NOTICEABLE = 0.05
LEGIBLE = 0.01  # a smaller figure is mostly zeros
HELD_EQUAL = "the rest held equal"
_UNIT_IN_NAME = re.compile(r"[(\[][^()\[\]]+[)\]]$")  # as in "Income (USD)"


class Effect(Struct, frozen=True, gc=False):
    """A coefficient as a reader needs it: a level is compared with its column's base level."""

    term: str
    coefficient: Coefficient
    change: float
    reference: Coefficient | None = None
    partners: Sequence[str] = ()
    """The columns with which it differs."""

    @property
    def importance(self) -> float:
        return abs(self.change) * self.coefficient.spread


def effects_of(scorer: Scorer) -> list[Effect]:
    """Every term but the reference levels and the pairs of levels that no row had, in the scorer's order."""
    terms, partners = all_terms(scorer), partners_of(scorer)
    levels = sorted(
        (term for term in terms if term.kind == "level"), key=lambda term: (term.is_base, term.share)
    )
    bases = {term.column: term for term in levels}
    effects = []
    for name, term in zip(term_names(terms), terms, strict=True):
        if term.kind == "product":
            if term.share > 0:
                effects.append(Effect(name, term, term.value))
        elif (reference := bases.get(term.column)) is not term:
            change = term.value - (reference.value if reference else 0.0)
            effects.append(Effect(name, term, change, reference, partners.get(term.column, ())))
    return effects


class Wording(Struct, frozen=True):
    """Puts changes of the score into words. `subject` names the quantity, or the event."""

    subject: str
    link: Link
    units: Mapping[str, str]
    """The unit of each column that has a known one."""
    labels: Labels
    slope: float = 1.0
    """What calibration multiplies every change by."""

    def calibrated(self, calibrator: Calibrator) -> Self:
        """Giving the changes that `predict` shows. A hazard is not on the calibrator's scale, so it stays."""
        return self if self.link == HAZARD else replace(self, slope=getattr(calibrator, "slope", 1.0))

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
        if term.kind == "product":
            return self._of_product(term)
        held = self._held_equal(effect.partners)
        if effect.reference is not None:
            cause = (
                f"{self._at_level(term)}, rather than {self._value(term.column, _level(effect.reference))},"
            )
        elif term.kind == "missing":
            cause, held = f"A missing {name}, rather than its median,", HELD_EQUAL
        else:
            step, unit = self.step(term), self.units.get(term.column, "unit")
            unit = "unit" if _is_currency(unit) else unit
            each = (
                f" ({_number(abs(self.slope * term.value))} a {unit})"
                if step != 1 and not self.link.ratio and abs(term.value) >= LEGIBLE
                else ""
            )
            rise = capital(self._rise(term.column, step))
            return f"{rise} goes with {self._change(step * effect.change)}{each}, {held}."
        return f"{cause} goes with {self._change(effect.change)}, {held}."

    def of_curve(self, curve: Curve, partners: Sequence[str] = ()) -> str:
        places = common_places(curve.shares) if curve.shares else range(len(curve.x))
        low, high = (pick(places, key=curve.effect.__getitem__) for pick in (min, max))
        name, held = self.labels.column(curve.column), self._held_equal(partners)
        if curve.effect[low] == curve.effect[high]:
            return f"{name} makes no difference, {held}."
        top, bottom = (self._value(curve.column, x) for x in (curve.x[high], curve.x[low]))
        change = self._change(curve.effect[high] - curve.effect[low])
        return f"{name} at {top}, rather than {bottom}, goes with {change}, {held}."

    def of_direction(self, column: str, sign: int) -> str:
        moves = "falls" if sign > 0 else "rises"
        return f"By design, the prediction never {moves} as {self.labels.column(column)} rises, {HELD_EQUAL}."

    def _of_product(self, term: Coefficient) -> str:
        first, second = sorted(term.factors, key=lambda factor: factor.kind == "level")
        if first.kind == "level":
            both = f"{self._at_level(first)} together with {self._at_level(second)}"
            return f"{both} goes with {self._change(term.value)}, beyond what each does alone."
        other_step = (
            self.step(replace(second, value=term.value * first.spread)) if second.kind == "number" else 1
        )
        step = self.step(replace(first, value=term.value * other_step))
        change = self.slope * term.value * step * other_step
        if self.link.ratio:
            differs = f"is multiplied by {_number(as_ratio(change))}"
        else:
            differs = f"{'rises' if change >= 0 else 'falls'} by {_number(abs(change))}"
        effect = f"the effect of {self._rise(first.column, step)} on {self.link.multiplies}{self.subject}"
        if second.kind == "number":
            return f"With {self._rise(second.column, other_step)}, {effect} {differs}."
        return f"With {self._at_level(second)}, {effect} {differs}, against its average."

    def _rise(self, column: str, step: float) -> str:
        unit, name = self.units.get(column), self.labels.column(column)
        if unit is None and _UNIT_IN_NAME.search(name):
            return f"a rise of {_number(step)} in {name}"
        if unit is None or unit == DAY:
            unit = unit or "unit"
            amount = f"one more {unit}" if step == 1 else f"a rise of {_number(step)} {unit}s"
            return f"{amount} of {name}"
        if _is_currency(unit):
            return f"a rise of {unit}{_number(step)} in {name}"
        return f"one more {unit} of {name}" if step == 1 else f"a rise of {_number(step)} {unit} of {name}"

    def _at_level(self, term: Coefficient) -> str:
        name = self.labels.column(term.column)
        return f"{name}{':' * (name != term.column)} {self._value(term.column, _level(term))}"

    def _held_equal(self, partners: Sequence[str]) -> str:
        names = listed([self.labels.column(name) for name in partners])
        return f"on average over {names}, {HELD_EQUAL}" if partners else HELD_EQUAL

    def _value(self, column: str, value: float | str) -> str:
        return self.labels.value(column, value) if isinstance(value, str) else _number(value)

    def step(self, term: Coefficient) -> float:
        """One unit, or a power of ten where one is far more than the column varies, or too little."""
        if term.spread == 0 or term.value == 0:
            return 1.0
        power = 10.0 ** math.floor(math.log10(term.spread))
        if term.spread < 0.25 and (term.fractional or (self.link.ratio and abs(term.value) > 10)):
            return power
        if term.spread >= 3 and (
            abs(term.value) < NOTICEABLE
            if self.link.ratio
            else term.spread >= 20 or abs(term.value) < LEGIBLE
        ):
            return max(power, 10.0)
        return 1.0

    def _change(self, change: float) -> str:
        if (change := self.slope * change) == 0:
            return f"no change in {self.link.multiplies}{self.subject}"
        if self.link.ratio:
            return f"{_number(as_ratio(change))} times {self.link.multiplies}{self.subject}"
        return f"{self.subject} {_number(abs(change))} {'higher' if change > 0 else 'lower'}"


def _sentences(wordings: Sequence[Wording], scorer: Scorer, every: bool) -> list[str]:
    """One for each effect and curve, the most important first. Of many, a few for each leading column."""
    ranked, importance = [], dict.fromkeys(scorer.columns, 0.0)
    for words, part in zip(wordings, scorer.parts, strict=True):
        ranked += [
            (each.importance, each.coefficient.column, words.of_effect(each)) for each in effects_of(part)
        ]
        partners = partners_of(part)
        ranked += [
            (curve.importance, curve.column, words.of_curve(curve, partners.get(curve.column, ())))
            for curve in part.curves()
        ]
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


def sentences(wordings: Sequence[Wording], scorer: Scorer, calibrator: Calibrator, every: bool) -> list[str]:
    """The effects, with the calibrator's slope in their figures, and then what else it does."""
    wordings = [each.calibrated(calibrator) for each in wordings]
    lines, slope = _sentences(wordings, scorer, every), wordings[0].slope
    if slope == 1:
        return [*lines, *calibrator.sentences()]
    rest = [] if isinstance(calibrator, Platt) else replace(calibrator, slope=1.0).sentences()
    return [*lines, f"These figures include the calibration slope of {slope:.4g}.", *rest]


def common_places(shares: Sequence[float]) -> list[int]:
    """The levels that are common enough to compare: at least the two commonest."""
    order = sorted(range(len(shares)), key=lambda place: -shares[place])
    return [place for rank, place in enumerate(order) if rank < 2 or shares[place] >= COMMON]


def as_ratio(change: float) -> float:
    """exp(change), kept finite."""
    return math.exp(min(change, 700.0))


def _is_currency(unit: str) -> bool:
    return unicodedata.category(unit[0]) == "Sc"


def _level(term: Coefficient) -> str:
    return MISSING_LEVEL if term.level is None else term.level


def _number(value: float) -> str:
    return f"{value:,.0f}" if 1e3 <= abs(value) < 1e15 else f"{value:.4g}"
