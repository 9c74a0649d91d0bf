"""A model as a rating table: a base, and what each number, level and band adds to it."""

import math
from collections.abc import Iterator

import numpy as np
from msgspec import Struct
from msgspec.structs import replace

from costfit.assess.calibrators import Offset, Platt, Rate, Softmax
from costfit.columns.calendar import LEVELS
from costfit.columns.encoding import MISSING_LEVEL, Encoding
from costfit.columns.schema import OTHER, DateRule, PartRule
from costfit.learners.hazard_scorer import HazardScorer
from costfit.learners.linear_scorer import LinearScorer
from costfit.learners.points.scorer import PointsScorer
from costfit.learners.scorer import Coefficient
from costfit.learners.splines.scorer import SplineScorer
from costfit.model.card import Card
from costfit.model.effect_table import Additive, Tally
from costfit.model.explanations import effects_of
from costfit.model.saved import SavedModel

BASE = "(base)"


class Line(Struct, frozen=True):
    column: str
    level: str
    coefficient: float
    note: str = ""
    times: str | None = None
    """What the coefficient multiplies in the equation. None where it is no term of it."""
    term: str = ""
    """Its name among the summary's effects."""
    tally: Tally = ()
    card_points: int | None = None


def lines_of(model: SavedModel, scorer: Additive, place: int) -> list[Line]:
    """Of the score at this place, on the scale of the summary's effects. The base comes first."""
    slope, constant = calibration(model, scorer, place)
    found = _card(model, scorer) if isinstance(scorer, PointsScorer) else _terms(model, scorer)
    base, *rest = (replace(line, coefficient=slope * line.coefficient) for line in found)
    order = {name: at for at, name in enumerate(model.schema.names)}
    rest.sort(key=lambda line: order.get(line.column, len(order)))
    return [replace(base, coefficient=base.coefficient + constant), *rest]


def calibration(model: SavedModel, scorer: Additive, place: int) -> tuple[float, float]:
    """The slope and the constant of the straight part of the way from a score to a prediction."""
    if isinstance(model.scorer, HazardScorer):
        return 1.0, -scorer.average
    match calibrator := model.calibrator:
        case Platt():
            constant = calibrator.intercept - calibrator.slope * calibrator.centre
        case Offset():
            constant = calibrator.offset
        case Rate():
            constant = math.log(calibrator.factor)
        case Softmax() if calibrator.intercepts:
            constant = calibrator.intercepts[place]
        case _:
            constant = 0.0
    slope = getattr(calibrator, "slope", 1.0)
    return slope, constant - slope * model.shift


def _tally(model: SavedModel, column: str, place: int) -> Tally:
    own = model.effects.tallies.get(column, ()) if model.effects else ()
    return own[place] if place < len(own) else ()


def _card(model: SavedModel, scorer: PointsScorer) -> Iterator[Line]:
    yield Line(BASE, "", scorer.base, "A case that meets no condition.")
    boxes = Card.of(model, model.labels).conditions
    for at, box in enumerate(boxes):
        words = f"{box.words}, or is missing" if box.if_missing else box.words
        tally = _tally(model, box.column, sum(each.column == box.column for each in boxes[:at]))
        coefficient = box.points * scorer.step
        yield Line(box.column, words, coefficient, times=f"[{words}]", tally=tally, card_points=box.points)


def _terms(model: SavedModel, scorer: LinearScorer | SplineScorer) -> Iterator[Line]:
    effects, encoding = effects_of(scorer), scorer.encoding
    by_term = {(it.coefficient.column, it.coefficient.kind, it.coefficient.level): it for it in effects}
    bases = {
        term.column: term.value
        for term in scorer.coefficients()
        if term.kind == "level" and (term.column, "level", term.level) not in by_term
    }
    yield Line(BASE, "", scorer.intercept() + sum(bases.values()), "Each base level, and each number at 0.")

    rules = dict(zip(model.schema.names, model.schema.columns, strict=True))
    curves = {each.column: each for each in scorer.all_splines} if isinstance(scorer, SplineScorer) else {}
    for number in encoding.numbers:
        name, rule, tally = number.name, rules[number.name], _tally(model, number.name, 0)
        if curve := curves.get(name):
            for at, (knot, height) in enumerate(
                zip(curve.knots, curve.at(np.array(curve.knots)), strict=True)
            ):
                note = "" if at else "Points on a curve, which About gives. The counts are of all values."
                yield Line(name, f"at {rule.spell(knot)}", float(height), note, tally=() if at else tally)
        elif effect := by_term.get((name, "number", None)):
            unit = model.schema.units.get(name, "unit")
            note = "Days since 1970-01-01." if isinstance(rule, DateRule) else ""
            yield Line(name, f"per {unit}", effect.change, note, name, effect.term, tally)
        if effect := by_term.get((name, "missing", None)):
            note = f"Added to the effect of the median, {rule.spell(number.median)}."
            times = f"[{name} is blank]"
            yield Line(name, MISSING_LEVEL, effect.change, note, times, effect.term, _tally(model, name, 1))
    for category in encoding.categories:
        name = category.name
        rule, levels = rules[name], list(enumerate(category.levels))
        if isinstance(rule, PartRule):
            calendar = [*LEVELS[rule.part], None]
            levels.sort(key=lambda each: calendar.index(each[1]))
        for at, level in levels:
            label, tally = MISSING_LEVEL if level is None else level, _tally(model, name, at)
            if effect := by_term.get((name, "level", level)):
                yield Line(name, label, effect.change, "", f"[{name} is {label}]", effect.term, tally)
            else:
                yield Line(name, label, 0.0, "Base level.", f"[{name} is {label}]", tally=tally)
        if category.cuts is None and OTHER not in category.levels:
            yield Line(
                name, "(unknown)", -bases[name], "Whatever is not above.", f"[{name} is anything else]"
            )
        elif None not in category.levels:
            yield Line(name, MISSING_LEVEL, -bases[name], "Training had none.", f"[{name} is blank]")
    for effect in effects:
        if factors := effect.coefficient.factors:
            times = " × ".join(_factor(each, encoding) for each in factors)
            yield Line(
                " × ".join(each.column for each in factors), times, effect.change, "", times, effect.term
            )


def _factor(term: Coefficient, encoding: Encoding) -> str:
    if term.kind == "level":
        return f"[{term.column} is {MISSING_LEVEL if term.level is None else term.level}]"
    centre = next(number.centre for number in encoding.numbers if number.name == term.column)
    return f"({term.column} {'+' if centre < 0 else '−'} {abs(centre):.15g})"
