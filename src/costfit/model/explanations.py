"""A scorer's effects in the table's own units, as numbers and as sentences that claim no cause."""

import math
from collections.abc import Mapping
from dataclasses import dataclass
from typing import Self

import numpy as np

from costfit.columns.schema import Schema
from costfit.columns.target import Target
from costfit.learners.scorer import Coefficient, Curve, Scorer
from costfit.learners.terms import MISSING_LEVEL, term_names
from costfit.support.links import Link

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

    @classmethod
    def of(cls, target: Target, link: Link, schema: Schema) -> Self:
        speaks_for_itself = (target.positive or "1").lower() in ("1", "true", "yes")
        subject = target.name if speaks_for_itself else f"{target.name} being {target.positive}"
        return cls(subject, link, schema.units)

    def sentences(self, scorer: Scorer) -> list[str]:
        """One for each effect and curve, the most important first."""
        ranked = [(effect.importance, self.of_effect(effect)) for effect in effects_of(scorer)]
        ranked += [(curve.importance, self.of_curve(curve)) for curve in scorer.curves()]
        return [sentence for _, sentence in sorted(ranked, key=lambda each: -each[0])]

    def of_effect(self, effect: Effect) -> str:
        term = effect.coefficient
        if effect.reference is not None:
            cause = f"{term.column} {_level(term)}, rather than {_level(effect.reference)},"
        elif term.kind == "missing":
            cause = f"A missing {term.column}, rather than its median,"
        else:
            step = self._readable_step(term)
            unit = self.units.get(term.column, "unit")
            amount = f"One more {unit}" if step == 1 else f"A rise of {_number(step)} {unit}s"
            return f"{amount} of {term.column} goes with {self._change(step * effect.change)}, {HELD_EQUAL}."
        return f"{cause} goes with {self._change(effect.change)}, {HELD_EQUAL}."

    def of_curve(self, curve: Curve) -> str:
        low, high = int(np.argmin(curve.effect)), int(np.argmax(curve.effect))
        if curve.effect[low] == curve.effect[high]:
            return f"{curve.column} makes no difference, {HELD_EQUAL}."
        top, bottom = (x if isinstance(x, str) else _number(x) for x in (curve.x[high], curve.x[low]))
        change = self._change(curve.effect[high] - curve.effect[low])
        return f"{curve.column} at {top}, rather than {bottom}, goes with {change}, {HELD_EQUAL}."

    def _readable_step(self, term: Coefficient) -> float:
        """One unit, unless its ratio would be astronomical or would round to 1."""
        if not self.link.ratio or term.spread == 0 or term.value == 0 or 1e-3 <= abs(term.value) <= 10:
            return 1.0
        step = 10.0 ** math.floor(math.log10(term.spread))
        return max(step, 1.0) if abs(term.value) < 1 else min(step, 1.0)

    def _change(self, change: float) -> str:
        if change == 0:
            return f"no change in {self.link.multiplies}{self.subject}"
        if self.link.ratio:
            return f"{_number(as_ratio(change))} times {self.link.multiplies}{self.subject}"
        return f"{self.subject} {_number(abs(change))} {'higher' if change > 0 else 'lower'}"


def as_ratio(change: float) -> float:
    """exp(change), kept finite."""
    return math.exp(min(change, 700.0))


def _level(term: Coefficient) -> str:
    return MISSING_LEVEL if term.level is None else term.level


def _number(value: float) -> str:
    return f"{value:,.0f}" if 1e3 <= abs(value) < 1e15 else f"{value:.4g}"
