"""The summary's effects by column: what each does to a typical case, and how far refits agree."""

from collections.abc import Sequence
from typing import Any

import numpy as np

from costfit.assess.estimates import Interval
from costfit.columns.encoding import MISSING_LEVEL, NumberSummary, Summaries
from costfit.learners.scorer import Scorer
from costfit.model.drivers import Driver, drivers_of, typical_rows
from costfit.model.explanations import COMMON, Wording, as_ratio, common_places
from costfit.model.predictor import Predictor
from costfit.report.summary import Change, Contrast, DriverLine, LevelEffect, Slope
from costfit.support.arrays import Floats

LEADING = 30  # columns whose contrasts are scored in full; the cost grows with the square of a table's width


def describe_drivers(
    model: Predictor, refits: Sequence[Scorer], summaries: Summaries, cases: float, wording: Wording
) -> list[list[DriverLine]]:
    """For each score that a row has, a line for each column. `low` and `high` span the refits."""
    parts = [drivers_of(part) for part in model.scorer.parts]
    if not parts[0]:
        return [[] for _ in parts]
    contrasts = _contrasts(model, parts, summaries)
    typical = model.scorer.typical().items()
    commonest = {name: value or MISSING_LEVEL for name, value in typical if isinstance(value, str | None)}
    return [
        _lines(
            drivers,
            [drivers_of(refit.parts[number]) for refit in refits],
            contrasts,
            commonest,
            number,
            cases,
            wording,
        )
        for number, drivers in enumerate(parts)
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
    drivers: dict[str, Driver],
    refitted: list[dict[str, Driver]],
    contrasts: dict[str, Any],
    commonest_levels: dict[str, str],
    number: int,
    cases: float,
    wording: Wording,
) -> list[DriverLine]:
    def change(value: float, versions: list[float]) -> tuple[Interval, Interval | None]:
        ends = wording.slope * np.array([value, min(versions, default=value), max(versions, default=value)])
        return _interval(*ends), _interval(*map(as_ratio, ends)) if wording.link.ratio else None

    lines = []
    for name, driver in drivers.items():
        others, slope = [each[name] for each in refitted], None
        if driver.line:
            step = wording.step(driver.line)
            slopes = [step * each.line.value for each in others if each.line]
            slope = Slope(*change(step * driver.line.value, slopes), step)
        by_share = sorted(driver.levels.items(), key=lambda each: -each[1][1])
        commonest = commonest_levels.get(name)
        levels = []
        for level, (value, share) in by_share:
            having = [each for each in others if level in each.levels]
            own = change(value, [each.levels[level][0] for each in having])
            against = [_against(each, level, commonest) for each in (driver, *having)]
            levels.append(LevelEffect(*own, level, share * cases, Change(*change(against[0], against[1:]))))
        values, scores, predictions = contrasts[name]
        order = np.lexsort((scores[:, number], predictions[:, number]))
        lowest, highest = (Contrast(values[k], predictions[k, number]) for k in order[[0, -1]])
        lines.append(DriverLine(name, driver.importance, lowest, highest, slope, levels))
    return lines


def _interval(value: float, low: float, high: float) -> Interval:
    return {"value": value, "low": low, "high": high}


def _against(driver: Driver, level: str, commonest: str | None) -> float:
    """A number has no commonest level: the change of its gap is already against its median."""
    return driver.levels[level][0] - (driver.levels[commonest][0] if commonest in driver.levels else 0.0)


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
