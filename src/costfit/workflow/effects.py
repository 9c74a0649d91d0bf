"""The model's effects for the summary, with how far they move between the folds' refits."""

from collections.abc import Sequence
from dataclasses import replace
from typing import Any

import numpy as np

from costfit.columns.sample import Sample
from costfit.learners.protocol import Source, Tuned
from costfit.learners.scorer import MISSING_LEVEL, Scorer
from costfit.model.drivers import partners_of
from costfit.model.explanations import Wording, as_ratio, effects_of
from costfit.model.predictor import Predictor
from costfit.policies.policy import Policy
from costfit.support.numerics import weighted_quantile
from costfit.workflow.drivers import describe_drivers

STABILITY_ROWS = 5_000  # enough for a 95th percentile
STABILITY_POINTS = 200  # as many lines as the chart can show


def describe_scores(
    model: Predictor, tuned: Tuned, wordings: Sequence[Wording], classes: Sequence[str], source: Source
) -> dict[str, list[dict[str, Any]]]:
    """The summary's effects, curves and drivers. Where each class has a score, a line says which it is of."""
    found: dict[str, list[dict[str, Any]]] = {"effects": [], "curves": [], "drivers": []}
    wordings = [each.calibrated(model.calibrator) for each in wordings]
    drivers = describe_drivers(model, tuned.refits, source.summaries(), source.census.cases, wordings[0])
    for place, wording in enumerate(wordings):
        own = replace(
            tuned, scorer=tuned.scorer.parts[place], refits=[refit.parts[place] for refit in tuned.refits]
        )
        for key, lines in zip(
            found,
            (describe_effects(own, wording), describe_curves(own, wording), drivers[place]),
            strict=True,
        ):
            found[key] += [line | {"of_class": classes[place]} if classes else line for line in lines]
    return {key: sorted(lines, key=lambda line: -line["importance"]) for key, lines in found.items()}


def describe_effects(tuned: Tuned, wording: Wording) -> list[dict[str, Any]]:
    """Each coefficient with its range over the refits, the most important first."""
    effects, ratio = effects_of(tuned.scorer), wording.link.ratio
    refitted = wording.slope * np.array(
        [[effect.change for effect in effects_of(refit)] for refit in tuned.refits]
    )
    rows = []
    for effect, low, high in zip(effects, refitted.min(axis=0), refitted.max(axis=0), strict=True):
        term, reference = effect.coefficient, effect.reference
        rows.append(
            {
                "term": effect.term,
                "column": term.column,
                "kind": term.kind,
                "level": (term.level or MISSING_LEVEL) if reference else None,
                "reference": (reference.level or MISSING_LEVEL) if reference else None,
                "coefficient": wording.slope * effect.change,
                "low": low,
                "high": high,
                **({ratio.replace(" ", "_"): as_ratio(wording.slope * effect.change)} if ratio else {}),
                "importance": effect.importance,
                "sentence": wording.of_effect(effect),
            }
        )
    return sorted(rows, key=lambda row: -row["importance"])


def describe_curves(tuned: Tuned, wording: Wording) -> list[dict[str, Any]]:
    """Each curve with its range over the refits, the most important first."""
    refitted = [{curve.column: curve.effect for curve in refit.curves()} for refit in tuned.refits]
    rows, partners = [], partners_of(tuned.scorer)
    for curve in sorted(tuned.scorer.curves(), key=lambda curve: -curve.importance):
        versions = wording.slope * np.array([curves.get(curve.column, curve.effect) for curves in refitted])
        rows.append(
            vars(curve)
            | {
                "effect": wording.slope * np.array(curve.effect),
                "low": versions.min(axis=0),
                "high": versions.max(axis=0),
                "sentence": wording.of_curve(curve, partners.get(curve.column, ())),
            }
        )
    return rows


def prediction_stability(
    sample: Sample, model: Predictor, refits: Sequence[Scorer], policy: Policy
) -> dict[str, Any]:
    """How far the predictions for single rows move when a fold is left out of training."""
    if len(sample) > STABILITY_ROWS:
        sample = sample.take(np.linspace(0, len(sample) - 1, STABILITY_ROWS).astype(np.int64))
    prediction = model(sample)
    refitted = [
        replace(model, scorer=refit).scored(sample.features, sample.decision_inputs) for refit in refits
    ]
    versions = np.array([rows.prediction for rows in refitted])
    if prediction.ndim == 2:  # the risk of each row's likeliest class
        prediction, versions = (
            prediction.max(axis=1),
            versions[:, np.arange(len(sample)), prediction.argmax(axis=1)],
        )
    low, high = versions.min(axis=0), versions.max(axis=0)
    median, p95 = weighted_quantile(high - low, sample.weight, np.array([0.5, 0.95]))
    ranks = np.linspace(0, len(sample) - 1, min(STABILITY_POINTS, len(sample))).astype(np.int64)
    points = [
        {"prediction": prediction[row], "low": low[row], "high": high[row]}
        for row in np.argsort(prediction)[ranks]
    ]
    stability = {"refits": len(refits), "median_range": median, "p95_range": p95, "points": points}
    if (changes := policy.disagree(refitted)) is not None:
        stability["flag_changes"] = np.average(changes, weights=sample.weight)
    return stability
