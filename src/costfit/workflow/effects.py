"""The model's effects for the summary, with their 95% intervals, and how far predictions move in refits."""

from collections.abc import Iterator, Sequence
from typing import Any

import numpy as np
from msgspec.structs import asdict, replace

from costfit.columns.encoding import MISSING_LEVEL
from costfit.columns.sample import Sample
from costfit.learners.protocol import Source, Tuned
from costfit.learners.scorer import Scorer
from costfit.model.drivers import partners_of
from costfit.model.explanations import Wording, as_ratio, effects_of
from costfit.model.predictor import Predictor
from costfit.policies.policy import Policy, Scored
from costfit.report.summary import EffectCurve, EffectLine, Stability
from costfit.support.numerics import weighted_quantile
from costfit.support.threads import spread, workers
from costfit.workflow.drivers import describe_drivers
from costfit.workflow.margins import Margins

STABILITY_ROWS = 5_000  # enough for a 95th percentile
STABILITY_POINTS = 200  # as many lines as the chart can show


def describe_scores(
    model: Predictor, tuned: Tuned, wordings: Sequence[Wording], classes: Sequence[str], source: Source
) -> dict[str, list[Any]]:
    """The summary's effects, curves and drivers, the most important first."""
    found: dict[str, list[Any]] = {"effects": [], "curves": [], "drivers": []}
    wordings = [each.calibrated(model.calibrator) for each in wordings]
    margins = Margins.for_scores(tuned.scorer, tuned.ridge, wordings[0].slope)
    drivers = describe_drivers(model, margins, source.summaries(), source.census.cases, wordings[0])
    for place, wording in enumerate(wordings):
        of_class = classes[place] if classes else None
        own = tuned.scorer.parts[place], margins[place], wording
        sections = {"effects": _effects(*own), "curves": _curves(*own), "drivers": drivers[place]}
        for key, lines in sections.items():
            found[key] += [replace(line, of_class=of_class) for line in lines]
    return {key: sorted(lines, key=lambda line: -line.importance) for key, lines in found.items()}


def _effects(scorer: Scorer, margins: Margins, wording: Wording) -> Iterator[EffectLine]:
    for effect in effects_of(scorer):
        term, reference, change = effect.coefficient, effect.reference, wording.slope * effect.change
        ratio: Any = {name.replace(" ", "_"): as_ratio(change)} if (name := wording.link.ratio) else {}
        margin = margins.of(term, reference)
        yield EffectLine(
            term=effect.term,
            column=term.column,
            kind=term.kind,
            level=(term.level or MISSING_LEVEL) if reference else None,
            reference=(reference.level or MISSING_LEVEL) if reference else None,
            coefficient=change,
            low=change - margin,
            high=change + margin,
            importance=effect.importance,
            sentence=wording.of_effect(effect),
            **ratio,
        )


def _curves(scorer: Scorer, margins: Margins, wording: Wording) -> Iterator[EffectCurve]:
    partners = partners_of(scorer)
    for curve in scorer.curves():
        effect, margin = wording.slope * np.array(curve.effect), margins.curves.get(curve.column, np.nan)
        yield EffectCurve(
            **asdict(curve) | {"effect": effect},
            low=effect - margin,
            high=effect + margin,
            sentence=wording.of_curve(curve, partners.get(curve.column, ())),
        )


def prediction_stability(
    sample: Sample, model: Predictor, refits: Sequence[Scorer], policy: Policy
) -> Stability:
    """How far the predictions for single rows move when a fold is left out of training."""
    if len(sample) > STABILITY_ROWS:
        sample = sample.take(np.linspace(0, len(sample) - 1, STABILITY_ROWS).astype(np.int64))
    scorers = [model.scorer, *{id(each): each for each in refits}.values()]  # folds may share a refit

    def scored(scorer: Scorer) -> Scored:
        return replace(model, scorer=scorer).scored(sample.features, sample.decision_inputs)

    with workers():
        whole, *refitted = spread(scored, scorers)
    prediction = whole.prediction
    versions = np.array([rows.prediction for rows in refitted])
    if prediction.ndim == 2:  # the risk of each row's likeliest class
        prediction, versions = (
            prediction.max(axis=1),
            versions[:, np.arange(len(sample)), prediction.argmax(axis=1)],
        )
    least, greatest = versions.min(axis=0), versions.max(axis=0)
    median, p95 = weighted_quantile(greatest - least, sample.weight, np.array([0.5, 0.95]))
    ranks = np.linspace(0, len(sample) - 1, min(STABILITY_POINTS, len(sample))).astype(np.int64)
    points = [
        {"prediction": prediction[row], "least": least[row], "greatest": greatest[row]}
        for row in np.argsort(prediction)[ranks]
    ]
    changes = policy.disagree(refitted)
    flag_changes = None if changes is None else np.average(changes, weights=sample.weight)
    return Stability(len(refitted), median, p95, points, flag_changes)
