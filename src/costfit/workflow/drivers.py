"""The summary's effects by column: what each does to an average case, and how far refits agree."""

from collections.abc import Sequence
from typing import Any

import numpy as np

from costfit.columns.encoding import NumberSummary, Summaries
from costfit.learners.scorer import Scorer
from costfit.model.drivers import Driver, drivers_of
from costfit.model.explanations import COMMON, Wording, as_ratio, common_places
from costfit.model.predictor import Predictor


def describe_drivers(
    model: Predictor, refits: Sequence[Scorer], summaries: Summaries, cases: float, wording: Wording
) -> list[list[dict[str, Any]]]:
    """For each score that a row has, a line for each column. `low` and `high` span the refits."""
    parts = [drivers_of(part) for part in model.scorer.parts]
    averages = np.array([part.average for part in model.scorer.parts]) - model.shift
    contrasts = {}
    for name in model.scorer.columns:
        points = [_usual_values(drivers[name], summaries[name]) for drivers in parts]
        values = [value for value, _ in max(points, key=len)]
        effects = [dict(own) for own in points]
        scores = averages + np.array([[own.get(value, 0.0) for value in values] for own in effects]).T
        contrasts[name] = values, scores, model.calibrator.apply(model.scorer.from_parts(scores))
    return [
        _lines(
            drivers, [drivers_of(refit.parts[number]) for refit in refits], contrasts, number, cases, wording
        )
        for number, drivers in enumerate(parts)
    ]


def _lines(
    drivers: dict[str, Driver],
    refitted: list[dict[str, Driver]],
    contrasts: dict[str, Any],
    number: int,
    cases: float,
    wording: Wording,
) -> list[dict[str, Any]]:
    def change(value: float, versions: list[float]) -> dict[str, Any]:
        found = {"value": value, "low": min(versions, default=value), "high": max(versions, default=value)}
        ratio = {key: as_ratio(each) for key, each in found.items()} if wording.link.ratio else None
        return {"change": found, "ratio": ratio}

    lines = []
    for name, driver in drivers.items():
        others, slope = [each[name] for each in refitted], None
        if driver.line:
            step = wording.step(driver.line)
            slopes = [step * each.line.value for each in others if each.line]
            slope = {"step": step, **change(step * driver.line.value, slopes)}
        levels = [
            {
                "level": level,
                "cases": share * cases,
                **change(value, [each.levels[level][0] for each in others if level in each.levels]),
            }
            for level, (value, share) in sorted(driver.levels.items(), key=lambda each: -each[1][1])
        ]
        values, scores, predictions = contrasts[name]
        order = np.lexsort((scores[:, number], predictions[:, number]))
        lowest, highest = ({"value": values[k], "prediction": predictions[k, number]} for k in order[[0, -1]])
        line = {"column": name, "importance": driver.importance, "lowest": lowest, "highest": highest}
        lines.append(line | {"slope": slope, "levels": levels})
    return lines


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
