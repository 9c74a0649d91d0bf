"""A linear model written out, so that a reader can work out its predictions by hand."""

from collections.abc import Sequence

import numpy as np
from msgspec import Struct

from costfit.assess.calibrators import Calibrator, Isotonic, Offset, Platt, Rate, Softmax
from costfit.learners.hazard_scorer import HazardScorer
from costfit.learners.linear_scorer import LinearScorer
from costfit.learners.scorer import Scorer, all_terms, term_names

MAX_TERMS = 5_000


class Score(Struct):
    name: str
    intercept: float
    coefficients: dict[str, float]


class Equation(Struct):
    scores: list[Score]
    medians: dict[str, float]
    """What stands in for a blank number."""
    centres: dict[str, float]
    """What is taken off a number in a product."""
    steps: list[str]
    """From the scores to the prediction, with the calibration."""
    tables: dict[str, dict[str, list[float]]]
    """Those that the steps name, column by column."""
    baseline_risk: float | None
    """For a time to an event: the risk by the horizon where every score is 0, before calibration."""


def equation_of(
    scorer: Scorer, shift: float, calibrator: Calibrator, classes: Sequence[str]
) -> Equation | None:
    """None unless the model is linear, and small enough to print."""
    hazards = scorer if isinstance(scorer, HazardScorer) else None
    parts = [it for it in (hazards.causes if hazards else scorer.parts) if isinstance(it, LinearScorer)]
    terms = [all_terms(part) for part in parts]
    if not 0 < sum(map(len, terms)) <= MAX_TERMS:
        return None
    scores = [
        Score(
            name,
            part.intercept() - (part.average if hazards else shift),
            {key: term.value for key, term in zip(term_names(own), own, strict=True)},
        )
        for name, part, own in zip(classes or ("score", "competing"), parts, terms, strict=False)
    ]
    numbers = parts[0].encoding.numbers
    paired = {name for part in parts for each in part.interactions for name in each.columns}
    steps: list[str] = []
    tables: dict[str, dict[str, list[float]]] = {}
    baseline_risk = None
    if hazards:
        steps, tables = _hazard_steps(hazards)
        baseline_risk = float(hazards.incidence(np.zeros((len(parts), 1)), np.array([hazards.horizon]))[0, 0])
    steps += _calibration_steps(calibrator, "log_odds" if hazards else "score", classes)
    if isinstance(calibrator, Isotonic):
        tables["Calibration"] = {"x": list(calibrator.scores), "risk": list(calibrator.risks)}
    medians = {each.name: each.median for each in numbers}
    centres = {each.name: each.centre for each in numbers if each.name in paired}
    return Equation(scores, medians, centres, steps, tables, baseline_risk)


def _hazard_steps(scorer: HazardScorer) -> tuple[list[str], dict[str, dict[str, list[float]]]]:
    ends, hazards = scorer.pieces(np.array([scorer.horizon]))
    to_log_odds = "log_odds = ln(p / (1 - p))"
    if len(hazards) == 1:
        return [f"p = 1 - exp(-{hazards[0, 0]:.12g} * exp(score))", to_log_odds], {}
    used = hazards.any(axis=0)
    table = {"until": ends[used].tolist(), "a": hazards[0, used].tolist(), "b": hazards[1, used].tolist()}
    steps = [
        "h = a * exp(score) + b * exp(competing)",
        "p = sum(exp(h - cumsum(h)) * (1 - exp(-h)) * a * exp(score) / h)",
    ]
    return [*steps, to_log_odds], {"Baseline hazards": table}


def _calibration_steps(calibrator: Calibrator, x: str, classes: Sequence[str]) -> list[str]:
    match calibrator:
        case Platt(intercept, slope, centre):
            return [f"risk = 1 / (1 + exp(-({_line(slope, x, intercept - slope * centre)})))"]
        case Isotonic():
            return [f"risk = interpolate({x})"]
        case Rate(factor, exposure, slope):
            times = "" if exposure is None else " * exposure"
            return [f"prediction = {factor:.12g} * exp({_line(slope, x, 0)}){times}"]
        case Offset(offset, link, slope, never_negative):
            value = _line(slope, x, offset)
            value = {"identity": value, "log": f"exp({value})", "logit": f"1 / (1 + exp(-({value})))"}[link]
            return [f"prediction = max(0, {value})" if never_negative else f"prediction = {value}"]
        case Softmax(slope, intercepts):
            own = zip(classes, intercepts or [0.0] * len(classes), strict=True)
            odds = [f"odds[{it!r}] = exp({_line(slope, f'score[{it!r}]', added)})" for it, added in own]
            return [*odds, "risk = odds / sum(odds)"]
    return [f"risk = 1 / (1 + exp(-{x}))"]


def _line(slope: float, x: str, intercept: float) -> str:
    text = x if slope == 1 else f"{slope:.12g} * {x}"
    return f"{text} {'-' if intercept < 0 else '+'} {abs(intercept):.12g}" if intercept else text
