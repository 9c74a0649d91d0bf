"""The summary's effects by column: what each does to a typical case, with 95% intervals."""

import math
from collections import defaultdict
from collections.abc import Sequence
from typing import Any

import numpy as np

from costfit.assess.estimates import Interval
from costfit.columns.encoding import MISSING_LEVEL, NumberSummary, Summaries
from costfit.learners.scorer import Coefficient, Scorer
from costfit.model.drivers import Driver, drivers_of, typical_rows
from costfit.model.explanations import COMMON, Wording, as_ratio, common_places, effects_of
from costfit.model.predictor import Predictor
from costfit.report.summary import Change, Contrast, DriverLine, LevelEffect, Slope
from costfit.support.arrays import Floats
from costfit.workflow.margins import Margins

LEADING = 30  # columns whose contrasts are scored in full; the cost grows with the square of a table's width


def describe_drivers(
    model: Predictor, margins: Sequence[Margins], summaries: Summaries, cases: float, wording: Wording
) -> list[list[DriverLine]]:
    """For each score that a row has, a line for each column."""
    parts = [drivers_of(part) for part in model.scorer.parts]
    if not parts[0]:
        return [[] for _ in parts]
    contrasts = _contrasts(model, parts, {**summaries, **{name: {} for name in model.scorer.bands()}})
    return [
        _lines(part, drivers, margins[number], contrasts, number, cases, wording)
        for number, (part, drivers) in enumerate(zip(model.scorer.parts, parts, strict=True))
    ]


def _contrasts(
    model: Predictor, parts: list[dict[str, Driver]], summaries: Summaries
) -> dict[str, tuple[list[float | str], Floats, Floats]]:
    """For each column: its usual values, and the scores and predictions of a typical row that has each."""
    scorer, contrasts = model.scorer, {}
    names = sorted(scorer.columns, key=lambda name: -max(drivers[name].importance for drivers in parts))
    points = {name: [dict(_usual_values(own[name], summaries[name])) for own in parts] for name in names}
    values: dict[str, list[Any]] = {name: max(map(list, points[name]), key=len) for name in names}
    changes = [
        {name: None if value == MISSING_LEVEL else value}
        for name in names[:LEADING]
        for value in values[name]
    ]
    rows = typical_rows(scorer, [{}, *changes])
    scored, start = scorer.score(rows).reshape(rows.height, -1), 1
    base = np.array([part.score(rows[:1])[0] for part in scorer.parts])
    for rank, name in enumerate(names):
        if rank < LEADING:
            scores, start = scored[start : start + len(values[name])], start + len(values[name])
        else:  # as if its effect did not depend on the other columns
            effects = np.array([[own.get(value, 0.0) for value in values[name]] for own in points[name]]).T
            middle = 0  # the commonest level
            if isinstance(summaries[name], NumberSummary):
                middle = int(np.argmin([abs(x - rows[0, name]) for x in values[name] if x != MISSING_LEVEL]))
            scores = scorer.from_parts(base + effects - effects[middle])
        contrasts[name] = values[name], scores, model.calibrator.apply(scores - model.shift)
    return contrasts


def _lines(
    scorer: Scorer,
    drivers: dict[str, Driver],
    margins: Margins,
    contrasts: dict[str, Any],
    number: int,
    cases: float,
    wording: Wording,
) -> list[DriverLine]:
    def change(value: float, margin: float) -> tuple[Interval, Interval | None]:
        value *= wording.slope
        ends = value, value - margin, value + margin
        return _interval(*ends), _interval(*map(as_ratio, ends)) if wording.link.ratio else None

    bands = scorer.bands()
    lines, commonest, of_levels = [], *_references(scorer, margins)
    for name, driver in drivers.items():
        slope, levels = None, []
        if driver.line:
            step = wording.step(driver.line)
            slope = Slope(*change(step * driver.line.value, step * margins.of(driver.line)), step)
        # A number has no commonest level: the change of its gap is already against its median.
        base = driver.levels[commonest[name]][0] if commonest.get(name) in driver.levels else 0.0
        by_share = sorted(driver.levels.items(), key=lambda each: -each[1][1])
        for level, (value, share) in driver.levels.items() if name in bands else by_share:
            own, against = of_levels.get((name, level), (math.nan, math.nan))
            levels.append(
                LevelEffect(*change(value, own), level, share * cases, Change(*change(value - base, against)))
            )
        values, scores, predictions = contrasts[name]
        order = np.lexsort((scores[:, number], predictions[:, number]))
        lowest, highest = (Contrast(values[k], predictions[k, number]) for k in order[[0, -1]])
        lines.append(DriverLine(name, driver.importance, lowest, highest, slope, levels))
    return lines


def _interval(value: float, low: float, high: float) -> Interval:
    return {"value": value, "low": low, "high": high}


def _references(
    scorer: Scorer, margins: Margins
) -> tuple[dict[str, str], dict[tuple[str, str], tuple[float, float]]]:
    """Each category's reference level; and each level's margins, against the average and the reference."""
    typical = scorer.typical().items()
    names = {name: value or MISSING_LEVEL for name, value in typical if isinstance(value, str | None)}
    references = {it.coefficient.column: it.reference for it in effects_of(scorer) if it.reference}
    names |= {name: _level(term) for name, term in references.items()}
    found, by_column = {}, defaultdict(list)
    for term in scorer.coefficients():
        if term.kind == "level":
            by_column[term.column].append(term)
        elif term.kind == "missing":
            found[term.column, MISSING_LEVEL] = margins.of(term), margins.of(term)
    for name, terms in by_column.items():
        for term, own in zip(terms, margins.against_average(terms).tolist(), strict=True):
            found[name, _level(term)] = own, margins.of(term, references.get(name, term))
    return names, found


def _level(term: Coefficient) -> str:
    return MISSING_LEVEL if term.level is None else term.level


def _usual_values(driver: Driver, summary: Any) -> list[tuple[float | str, float]]:
    """Values that are not rare, each with its effect: common levels, or a number's middle 90%."""
    levels = list(driver.levels.items())
    if not isinstance(summary, NumberSummary):
        common = common_places([share for _, (_, share) in levels])
        return [(levels[place][0], levels[place][1][0]) for place in common] or [("", 0.0)]
    x = summary.quantiles[1:-1] if summary.quantiles[1] < summary.quantiles[-2] else summary.quantiles
    effect = (x - summary.mean) * (driver.line.value if driver.line else 0.0)
    if driver.curve:
        effect = np.interp(x, np.array(driver.curve.x, dtype=float), driver.curve.effect)
    gaps = [(level, effect[len(x) // 2] + change) for level, (change, share) in levels if share >= COMMON]
    return [*zip(x.tolist(), effect.tolist(), strict=True), *gaps]
