"""Predictions for held-out rows, from the whole method and from the simple rules that it must beat."""

from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, replace
from functools import partial

import numpy as np
import polars as pl

from costfit.assess.calibrators import Offset, Uncalibrated
from costfit.assess.held_out import HeldOut
from costfit.columns.sample import Sample
from costfit.costs import OutcomeCosts
from costfit.learners.linear import fit_unpenalised
from costfit.learners.protocol import Source
from costfit.losses import Logistic, Loss, Squared
from costfit.support.arrays import Floats
from costfit.support.numerics import weighted_quantile
from costfit.tasks.outcome.one_column import best_rule
from costfit.tasks.quantity.huber import cost_shift
from costfit.workflow.plan import Plan
from costfit.workflow.procedure import Predictor, Trained

Predict = Callable[[pl.DataFrame], Floats]


@dataclass(frozen=True)
class Field:
    """Everything that is tried on one set of held-out rows, all fitted on the same training rows."""

    model: Predict
    uncalibrated: Predict
    rivals: Mapping[str, Predict]
    steps: Mapping[str, Predict]
    candidates: Mapping[str, Predict]
    one_column: str | None = None

    def predict(self, sample: Sample) -> HeldOut:
        def run(predictors: Mapping[str, Predict]) -> dict[str, Floats]:
            return {name: predict(sample.features) for name, predict in predictors.items()}

        prediction, uncalibrated = self.model(sample.features), self.uncalibrated(sample.features)
        return HeldOut(
            y=sample.y,
            weight=sample.weight,
            prediction=prediction,
            uncalibrated=uncalibrated,
            group=sample.group,
            subgroups=sample.subgroups,
            rivals=run(self.rivals),
            steps=run(self.steps) | {"Tuned": uncalibrated, "Calibrated": prediction},
            candidates=run(self.candidates),
            surveyed=sample.surveyed,
        )


def line_up(trained: Trained, training: Source, plan: Plan) -> Field:
    """Set the trained model beside its rivals and the steps that led to it."""
    model, costs = trained.best.predictor, plan.costs
    several = len(trained.candidates) > 1
    candidates = {name: each.predictor for name, each in trained.candidates.items() if several}
    steps: dict[str, Predict]
    if isinstance(costs, OutcomeCosts):
        steps = {"Plain loss, no penalty": _untuned(training, Logistic())}
        if costs.miss != costs.false_alarm:
            steps["Weighted loss, no penalty"] = _untuned(training, Logistic(costs.miss, costs.false_alarm))
        rule = training.inspect(partial(best_rule, costs=costs))
        rivals: dict[str, Predict] = {"constant": partial(_constant, training.census.mean)}
        rivals["one_column"] = rule.risk
        return Field(model, replace(model, calibrator=Uncalibrated()), rivals, steps, candidates, rule.column)

    least_squares = _untuned(training, Squared())
    steps = {"Least squares, no penalty": least_squares}
    if trained.best.loss != Squared():
        steps["Chosen loss, no penalty"] = _untuned(training, trained.best.loss)
    if plan.settings.wants_mean:
        cheapest = training.census.mean
    else:
        cheapest = training.inspect(
            lambda rows: float(weighted_quantile(rows.y, rows.weight, costs.quantile))
        )
    rivals = {"constant": partial(_constant, cheapest), "least_squares": least_squares}
    return Field(model, replace(model, calibrator=Offset()), rivals, steps, candidates)


def _untuned(training: Source, loss: Loss) -> Predictor:
    link = Uncalibrated() if isinstance(loss, Logistic) else Offset()
    return Predictor(fit_unpenalised(training, loss), cost_shift(loss), link)


def _constant(value: float, features: pl.DataFrame) -> Floats:
    return np.full(features.height, value)


def pool(parts: Sequence[HeldOut]) -> HeldOut:
    """The outer folds' predictions as one set."""

    def joined(name: str) -> Floats:
        return np.concatenate([getattr(part, name) for part in parts])

    def joined_by_key(name: str) -> dict[str, Floats]:
        keys = getattr(parts[0], name)
        return {key: np.concatenate([getattr(part, name)[key] for part in parts]) for key in keys}

    groups = [part.group for part in parts if part.group is not None]
    subgroups = [part.subgroups for part in parts if part.subgroups is not None]
    return HeldOut(
        y=joined("y"),
        weight=joined("weight"),
        prediction=joined("prediction"),
        uncalibrated=joined("uncalibrated"),
        group=np.concatenate(groups) if groups else None,
        subgroups=pl.concat(subgroups) if subgroups else None,
        rivals=joined_by_key("rivals"),
        steps=joined_by_key("steps"),
        candidates=joined_by_key("candidates"),
        surveyed=parts[0].surveyed,
    )
