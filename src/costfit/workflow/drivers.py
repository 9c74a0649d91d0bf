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
) -> list[dict[str, Any]]:
    """The most important column first. Each `low` and `high` is the extreme over the refits."""
    refitted, average = [drivers_of(refit) for refit in refits], model.scorer.average - model.shift

    def change(value: float, versions: list[float]) -> dict[str, Any]:
        found = {"value": value, "low": min(versions, default=value), "high": max(versions, default=value)}
        ratio = {key: as_ratio(each) for key, each in found.items()} if wording.link.ratio else None
        return {"change": found, "ratio": ratio}

    lines = []
    for name, driver in drivers_of(model.scorer).items():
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
        points = _usual_values(driver, summaries[name])
        ends = [pick(points, key=lambda point: point[1]) for pick in (min, max)]
        lowest, highest = (
            {"value": value, "prediction": model.calibrator.apply(np.array([average + effect]))[0]}
            for value, effect in ends
        )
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
