"""The part of a model that turns typed columns into calibrated predictions."""

import polars as pl
from msgspec import Struct

from costfit.assess.calibrators import Calibrator
from costfit.columns.sample import DecisionInputs, Sample
from costfit.learners.scorer import Scorer
from costfit.policies.policy import Scored
from costfit.support.arrays import Floats


class Predictor(Struct, frozen=True):
    """Columns → score → less the cost shift → calibrated → times any exposure."""

    scorer: Scorer
    shift: float
    calibrator: Calibrator

    def __call__(self, sample: Sample) -> Floats:
        return self.scored(sample.features, sample.decision_inputs).prediction

    def scored(self, features: pl.DataFrame, decision_inputs: DecisionInputs) -> Scored:
        return self.from_score(self.scorer.score(features) - self.shift, decision_inputs)

    def from_score(self, score: Floats, decision_inputs: DecisionInputs) -> Scored:
        """`score` is already less the shift."""
        prediction = self.calibrator.apply(score)
        for exposure in self.calibrator.columns:
            prediction = prediction * decision_inputs[exposure]
        return Scored(prediction, score, decision_inputs)
