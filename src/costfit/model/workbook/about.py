"""The model in words and figures, enough to work a prediction out by hand."""

from collections.abc import Iterator, Sequence

import numpy as np

from costfit.assess.calibrators import Isotonic, Offset, Platt, Rate, Softmax
from costfit.columns.schema import DateRule
from costfit.learners.hazard_scorer import HazardScorer
from costfit.learners.points.scorer import PointsScorer
from costfit.learners.splines.scorer import Spline, SplineScorer
from costfit.model.effect_table import Additive
from costfit.model.saved import SavedModel
from costfit.model.workbook.effects import calibration, lines_of
from costfit.policies.choosing import Choosing
from costfit.policies.flagging import DECISION_KEYWORDS, Flagging

Row = tuple[str | float, ...]


def about(model: SavedModel, scorers: Sequence[Additive]) -> dict[str, list[Row]]:
    """The rows under each heading."""
    target, labels = model.target, model.target.class_labels
    sections: dict[str, list[Row]] = {
        "The model": [
            ("Target", f"{target.name}: {target.description}"),
            ("Kind", str(scorers[0].__struct_config__.tag)),
            ("Use", "Enter a case in row 2 of Calculator. For more cases, fill the whole row down."),
            ("Limit", "Effects are associations in the training table, not what a change would bring about."),
        ]
    }
    names = [f"s of {label}" for label in labels] or ["s", "c, for the competing event"]
    for place, scorer in enumerate(scorers):
        sections[f"The equation of {names[place]}"] = list(_equation(model, scorer, place))
    filled: list[Row] = [(each.name, each.median) for each in scorers[0].encoding.numbers]
    if filled and not isinstance(scorers[0], PointsScorer):
        sections["What stands in for a blank number"] = filled
    validated = model.profile.validated if model.profile else {}
    figures: list[Row] = [(name, each.value, each.error) for name, each in validated.items()]
    excluded: list[Row] = [("Rows where", each.rule) for each in model.exclusions]
    return sections | {
        "From s to the prediction, with calibration": list(_prediction(model)),
        "The rule": list(_rule(model)),
        "Excluded": excluded or [("No rows",)],
        "Validated figures": [("Figure", "Value", "Standard error"), *figures]
        if figures
        else [("None saved",)],
    }


def _equation(model: SavedModel, scorer: Additive, place: int) -> Iterator[Row]:
    base, *lines = lines_of(model, scorer, place)
    yield "The sum of these terms", "A bracket [...] is 1 where it holds, and otherwise 0."
    if any(isinstance(rule, DateRule) for rule in model.schema.columns):
        yield "", "A date counts as the days since 1970-01-01."
    yield "Base", base.coefficient
    yield from ((f"{line.times} ×", line.coefficient) for line in lines if line.times)
    slope = calibration(model, scorer, place)[0]
    for curve in scorer.all_splines if isinstance(scorer, SplineScorer) else ():
        heights = slope * curve.at(np.array(curve.knots))
        if isinstance(curve, Spline):
            yield f"A curve of {curve.column}", "The natural cubic spline through these knots and heights."
            yield from (("", *point) for point in zip(curve.knots, heights, strict=True))
        else:
            shape = "The quadratic spline with these knots, heights and slopes, straight beyond its ends."
            yield f"A curve of {curve.column}", shape
            yield from (
                ("", *at) for at in zip(curve.knots, heights, slope * np.array(curve.slopes), strict=True)
            )


def _prediction(model: SavedModel) -> Iterator[Row]:
    scorer, calibrator, score = model.scorer, model.calibrator, "s"
    if isinstance(scorer, HazardScorer):
        ends, steps = scorer.pieces(np.array([scorer.horizon]))
        yield "Horizon", scorer.horizon
        if len(scorer.causes) == 1:
            yield "Baseline cumulative hazard, H", steps.sum()
            yield "Risk before calibration, p", "1 − exp(−H × exp(s))"
        else:
            yield (
                "In each stretch of time",
                "a = h × exp(s), b = k × exp(c), and S = exp(−(all earlier a and b))",
            )
            yield "Risk before calibration, p", "The sum of S × (1 − exp(−a − b)) × a / (a + b)"
            yield "The stretches", "End", "h", "k"
            yield from (("", *row) for row in zip(ends, *steps, strict=True))
        yield "z", "ln(p / (1 − p))" + (f" − ({model.shift:.15g})" if model.shift else "")
        score = "z"
        if isinstance(calibrator, Platt):
            score = (
                f"({calibrator.intercept:.15g} + {calibrator.slope:.15g} × (z − ({calibrator.centre:.15g})))"
            )
    match calibrator:
        case Isotonic():
            yield "Risk", f"Isotonic: straight lines between these values of {score} and risks, level beyond."
            yield from (("", *point) for point in zip(calibrator.scores, calibrator.risks, strict=True))
        case Softmax():
            yield "Risk of a class", "exp(its s) / the sum of exp(s) over all classes"
        case Rate():
            yield "Prediction", " × ".join(["exp(s)", *calibrator.columns])
        case Offset():
            value = {"identity": "s", "logit": "1 / (1 + exp(−s))"}.get(calibrator.link, "exp(s)")
            yield "Prediction", f"{value}, and never below 0" if calibrator.never_negative else value
        case _:
            yield "Risk", f"1 / (1 + exp(−{score}))"
    if score == "s" and (slope := getattr(calibrator, "slope", 1.0)) != 1:
        yield "Calibration slope, already in s", slope
    if model.risk_interval:
        yield "The interval of a risk", "Not in this workbook. costfit predict gives it."
    if model.ranges:
        yield "Share within low and high", model.ranges.share


def _rule(model: SavedModel) -> Iterator[Row]:
    decision = model.decision
    if isinstance(decision, Flagging):
        for name in DECISION_KEYWORDS:
            if (value := getattr(decision, name)) is not None:
                yield name.replace("_", " ").capitalize(), value
        if decision.columns:
            yield "Flag", "Where the expected saving, at the row's own costs, is 0 or more."
        elif (threshold := float(decision.at({}).threshold)) <= 1:
            yield "Flag at a risk of at least", threshold
        else:
            yield "Flag", "Never: acting does not pay at these costs."
        if (cutoff := decision.cutoff) and decision.columns:
            yield "And, for the capacity, a saving above", cutoff.saving
        elif cutoff:
            yield "And, for the capacity, above", cutoff.risk
    elif isinstance(decision, Choosing):
        yield "Action", "The one of least expected cost."
        yield "Costs, by class and action", *decision.actions
        for label, costs in zip(decision.classes, decision.costs, strict=True):
            yield label, *costs
    else:
        yield "Cost of a unit too few", decision.under_cost
        yield "Cost of a unit too many", decision.over_cost
