"""From scores to predictions: the calibrators, and the ends of a range."""

from collections.abc import Sequence
from itertools import pairwise

from costfit.assess.calibrators import Calibrator, Isotonic, Offset, Platt, Rate, Softmax, Uncalibrated
from costfit.errors import CostfitError
from costfit.model.ranges import Polyline, Ranges
from costfit.model.sql.steps import Steps
from costfit.model.sql.values import Operand, Value, case, double, exponential, greatest, logarithm, total

LEAST_RISK = 1e-12  # as in `clip_risk`
LARGEST_EXPONENT = 700.0  # as in `bounded_exp`
# PostgreSQL fails where exp overflows or underflows. Beyond these log odds, a risk is clipped anyway.
LARGEST_LOG_ODDS = 100.0


def log_odds(risk: Value, steps: Steps) -> Value:
    risk = steps.let("risk", _clip_risk(risk, steps))
    return logarithm(risk / (1.0 - risk))


def calibrated(calibrator: Calibrator, score: Value, steps: Steps) -> Value:
    match calibrator:
        case Uncalibrated():
            return _risk(score, steps)
        case Platt():
            return _risk((score - calibrator.centre) * calibrator.slope + calibrator.intercept, steps)
        case Isotonic():
            return _clip_risk(_lines(score, calibrator.scores, calibrator.risks), steps)
        case Offset(link="identity"):
            value = steps.let("value", score * calibrator.slope + calibrator.offset)
            return case([(value < 0, 0.0)], value) if calibrator.never_negative else value
        case Offset(link="log" | "hazard"):
            return _bounded_exp(score * calibrator.slope + calibrator.offset, steps)
        case Offset(link="logit"):
            return _sigmoid(score * calibrator.slope + calibrator.offset, steps)
        case Rate():
            return _bounded_exp(score * calibrator.slope, steps) * calibrator.factor
    raise CostfitError(
        f"The calibrator {calibrator.__struct_config__.tag!r} of this model cannot be written as SQL. Score "
        "the rows with costfit predict."
    )


def class_risks(calibrator: Softmax, scores: Sequence[Value], steps: Steps) -> list[Value]:
    intercepts = calibrator.intercepts or [0.0] * len(scores)
    scores = [
        steps.let("score", score * calibrator.slope + intercept)
        for score, intercept in zip(scores, intercepts, strict=True)
    ]
    top = steps.let("top", greatest(*scores))
    raised = [exponential(greatest(score - top, -LARGEST_LOG_ODDS)) for score in scores]
    return _shares([_clip_risk(share, steps) for share in _shares(raised, steps)], steps)


def range_ends(ranges: Ranges, prediction: Value, spread_score: Value, steps: Steps) -> dict[str, Value]:
    factor = exponential(steps.clip(spread_score, *ranges.spread.score_limits))
    spread = steps.let("spread", _extended(ranges.spread.usual, prediction) * factor)
    low, high = (
        prediction + _lines(prediction, side.predictions, side.values) * spread
        for side in (ranges.lower, ranges.upper)
    )
    if ranges.zero_up_to is not None:
        low = case([(prediction <= ranges.zero_up_to, 0.0)], low)
    low, high = steps.let("low", low), steps.let("high", high)
    if ranges.never_negative:
        low = steps.let("low", case([(low < 0, 0.0)], low))
        nothing = (high < 0) | prediction.equals(0) if ranges.exposure else high < 0
        high = steps.let("high", case([(nothing, 0.0)], high))
    return {"low": case([(high < low, high)], low), "high": high}


def _clip_risk(risk: Value, steps: Steps) -> Value:
    return steps.clip(risk, LEAST_RISK, 1 - LEAST_RISK)


def _sigmoid(score: Value, steps: Steps) -> Value:
    return 1.0 / (1.0 + exponential(0.0 - steps.clip(score, -LARGEST_LOG_ODDS, LARGEST_LOG_ODDS)))


def _risk(score: Value, steps: Steps) -> Value:
    return _clip_risk(_sigmoid(score, steps), steps)


def _bounded_exp(score: Value, steps: Steps) -> Value:
    return exponential(steps.clip(score, -LARGEST_EXPONENT, LARGEST_EXPONENT))


def _shares(parts: Sequence[Value], steps: Steps) -> list[Value]:
    parts = [steps.let("part", part) for part in parts]
    whole = steps.let("whole", total(parts))
    return [steps.let("share", part / whole) for part in parts]


def _lines(x: Value, xs: Sequence[float], ys: Sequence[float]) -> Value:
    """Straight lines between points, level beyond the ends. NULL stays NULL."""
    branches: list[tuple[Operand, Operand]] = [(x < xs[0], double(ys[0]))]
    for (x0, y0), (x1, y1) in pairwise(zip(xs, ys, strict=True)):
        if x1 > x0:
            branches.append((x < x1, y0 if y0 == y1 else (x - x0) * ((y1 - y0) / (x1 - x0)) + y0))
    return case([*branches, (x >= xs[-1], ys[-1])])


def _extended(line: Polyline, prediction: Value) -> Value:
    x, y = line.predictions, line.values
    value = _lines(prediction, x, y)
    for end, middle in ((0, len(x) // 2), (-1, (len(x) - 1) // 2)):
        if x[end] != x[middle] and y[end] > y[middle]:
            beyond = (prediction - x[end]) / (x[end] - x[middle])
            value = value + case([(beyond > 0, beyond * (y[end] - y[middle]))], 0.0)
    return value
