"""Each kind of scorer in SQL."""

from collections.abc import Callable
from typing import Any

import numpy as np

from costfit.columns.encoding import CategoryEncoding, Encoding
from costfit.errors import CostfitError
from costfit.learners.blend.scorer import BlendScorer
from costfit.learners.hazard_scorer import LARGEST_LOG_HAZARD, HazardScorer
from costfit.learners.linear_scorer import Interaction, LinearScorer, sides_of
from costfit.learners.network.scorer import NetworkScorer
from costfit.learners.points.scorer import Condition, PointsScorer
from costfit.learners.saved import GivenScore
from costfit.learners.scorer import Scorer
from costfit.learners.splines.curves import bends
from costfit.learners.splines.scorer import MonotoneSpline, Spline, SplineScorer
from costfit.learners.trees.scorer import TreeScorer
from costfit.model.sql.curves import log_odds
from costfit.model.sql.inputs import QueryColumns
from costfit.model.sql.trees import TreeTerms
from costfit.model.sql.values import Operand, Value, case, double, exponential, greatest, least, total

# PostgreSQL fails on a product that underflows. Beyond this cumulative hazard, nobody is left.
LARGEST_HAZARD = 100.0
SMALL_HAZARD = 1e-4  # below it, 1 − exp(−h) loses more digits than three terms of its series do
_WAY_OUT = "Score the rows with costfit predict, or fit with --model linear, splines, trees or points."


def score(scorer: Scorer, inputs: QueryColumns) -> Value:
    """What `scorer.score` gives. The type must match exactly, since a subclass may score otherwise."""
    if (write := _WRITERS.get(type(scorer))) is None:
        kind = scorer.__struct_config__.tag
        raise CostfitError(f"A model of the kind {kind!r} cannot be written as SQL. {_WAY_OUT}")
    return write(scorer, inputs)


def _linear(scorer: LinearScorer, inputs: QueryColumns) -> Value:
    terms = [double(scorer.base)]
    for number, slope, gap in zip(
        scorer.encoding.numbers, scorer.slopes, scorer.missing_effects, strict=True
    ):
        x = inputs.number(number.name)
        if slope:
            terms.append(slope * (x.otherwise(number.median) - number.centre))
        if gap:
            terms.append(case([(x.is_null(), gap)], 0.0))
    for category, effects in zip(scorer.encoding.categories, scorer.level_effects, strict=True):
        if branches := [(place, effect) for place, effect in enumerate(effects) if effect]:
            terms.append(case(branches, 0.0, of=inputs.place(category)))
    terms += [
        _interaction(each, scorer.encoding, inputs) for each in scorer.interactions if any(each.effects)
    ]
    return total(terms)


def _interaction(interaction: Interaction, encoding: Encoding, inputs: QueryColumns) -> Value:
    sides = sides_of(encoding, interaction.columns)
    categories = [side for side in sides if isinstance(side, CategoryEncoding)]

    def look_up(effects: Any, rest: list[CategoryEncoding]) -> Value:
        if not rest:
            return double(float(effects))
        branches = [(place, look_up(own, rest[1:])) for place, own in enumerate(effects) if own.any()]
        return case(branches, 0.0, of=inputs.place(rest[0]))

    value = look_up(np.reshape(interaction.effects, [len(each.levels) for each in categories]), categories)
    for side in sides:
        if not isinstance(side, CategoryEncoding):
            value = value * (inputs.number(side.name).otherwise(side.median) - side.centre)
    return value


def _splines(scorer: SplineScorer, inputs: QueryColumns) -> Value:
    medians = {number.name: number.median for number in scorer.linear.encoding.numbers}
    curves = []
    for spline in scorer.all_splines:
        x = inputs.number(spline.column).otherwise(medians[spline.column])
        curves.append(
            _spline(spline, x, inputs) if isinstance(spline, Spline) else _monotone(spline, x, inputs)
        )
    return total([score(scorer.linear, inputs), *curves])


def _monotone(spline: MonotoneSpline, x: Value, inputs: QueryColumns) -> Value:
    """Term for term as in `from_slopes`, so that rounding cannot turn the curve back here either."""
    knots, slopes, x = spline.knots, spline.slopes, inputs.steps.let("filled", x)
    terms = [double(spline.start), least(x - knots[0], 0.0) * slopes[0]]
    for k, width in enumerate(np.diff(knots)):
        if slopes[k] or slopes[k + 1]:
            along = inputs.steps.let("along", inputs.steps.clip((x - knots[k]) / width, 0.0, 1.0))
            terms.append((1.0 - (1.0 - along) * (1.0 - along)) * (slopes[k] * width / 2))
            terms.append(along * along * (slopes[k + 1] * width / 2))
    return total([*terms, greatest(x - knots[-1], 0.0) * slopes[-1]])


def _spline(spline: Spline, x: Value, inputs: QueryColumns) -> Value:
    """A cubic for each piece, on a scale from 0 at the first knot to 1 at the last."""
    first, span = spline.knots[0], spline.knots[-1] - spline.knots[0]
    x = inputs.steps.let("scaled", (x - first) / span)
    knots, heights = (np.array(spline.knots) - first) / span, np.array(spline.heights)
    width, bend = np.diff(knots), bends(knots, heights[:, None])[:, 0]
    slope = np.diff(heights) / width - width * (2 * bend[:-1] + bend[1:]) / 6
    branches: list[tuple[Operand, Operand]] = [(x < 0.0, x * slope[0] + heights[0])]
    for k, cubic in enumerate(np.diff(bend) / (6 * width)):
        along = x - knots[k]
        branches.append(
            (x < knots[k + 1], ((along * cubic + bend[k] / 2) * along + slope[k]) * along + heights[k])
        )
    return case(branches, (x - 1.0) * (slope[-1] + width[-1] * bend[-2] / 2) + heights[-1])


def _blend(scorer: BlendScorer, inputs: QueryColumns) -> Value:
    if any(isinstance(member, NetworkScorer) for _, member in scorer.weighted()):
        raise CostfitError(f"This blend holds a network, which cannot be written as SQL. {_WAY_OUT}")
    return total(
        [share * inputs.steps.let("member", score(each, inputs)) for share, each in scorer.weighted()]
    )


def _trees(scorer: TreeScorer, inputs: QueryColumns) -> Value:
    columns = [inputs.number(number.name) for number in scorer.encoding.numbers]
    columns += [inputs.code(category.name, category.levels) for category in scorer.encoding.categories]
    terms = [term for tree in scorer.trees for term in TreeTerms(tree, columns.__getitem__).terms()]
    return total([double(scorer.base), *terms])


def points(scorer: PointsScorer, inputs: QueryColumns) -> Value:
    """Each row's total, as a whole number."""
    levels = {category.name: category.levels for category in scorer.encoding.categories}

    def holds(condition: Condition) -> Value:
        if (known := levels.get(condition.column)) is not None:
            known = known if None in known else (*known, None)  # a gap counts, even if training had none
            wanted = [*condition.levels, *([None] if condition.if_missing else [])]
            return inputs.code(condition.column, known).among(map(known.index, wanted))
        x = inputs.number(condition.column)
        if condition.test == "missing":
            return x.is_null()
        met = x >= condition.threshold if condition.test == "at_least" else x < condition.threshold
        return met | x.is_null() if condition.if_missing else met

    terms = [
        case([(holds(each), worth)], 0) for each, worth in zip(scorer.conditions, scorer.points, strict=True)
    ]
    return inputs.steps.let("points", total(terms) if terms else case([], 0))


def _points(scorer: PointsScorer, inputs: QueryColumns) -> Value:
    return double(points(scorer, inputs)) * scorer.step + scorer.base


def _given(scorer: GivenScore, inputs: QueryColumns) -> Value:
    x = inputs.number(scorer.column)
    if scorer.is_risk:
        x = log_odds(case([((x >= 0) & (x <= 1), x)]), inputs.steps)
    return x * -1.0 if scorer.reversed else x


def _hazards(scorer: HazardScorer, inputs: QueryColumns) -> Value:
    """Over the stretches of time: those still there, times those who leave, times the event's share."""
    steps, limit = inputs.steps, LARGEST_LOG_HAZARD
    ratios = [
        steps.let("ratio", exponential(steps.clip(score(cause, inputs) - cause.average, -limit, limit)))
        for cause in scorer.causes
    ]

    def hazard_of(baselines: np.ndarray) -> Value:
        return total([ratio * each for ratio, each in zip(ratios, baselines, strict=True) if each])

    def staying(hazard: Value) -> Value:
        return exponential(0.0 - least(hazard, LARGEST_HAZARD))

    terms, before = [], np.zeros(len(ratios))
    for step in scorer.pieces(np.array([scorer.horizon]))[1].T:
        if step[0]:
            hazard = hazard_of(step)
            series = 1.0 - hazard / 2.0 * (1.0 - hazard / 3.0)
            leaving = case([(hazard < SMALL_HAZARD, series)], (1.0 - staying(hazard)) / hazard)
            terms.append(staying(hazard_of(before)) * leaving * (ratios[0] * step[0]))
        before = before + step
    return log_odds(total(terms), steps)


_WRITERS: dict[type, Callable[[Any, QueryColumns], Value]] = {
    LinearScorer: _linear,
    SplineScorer: _splines,
    TreeScorer: _trees,
    BlendScorer: _blend,
    PointsScorer: _points,
    GivenScore: _given,
    HazardScorer: _hazards,
}
