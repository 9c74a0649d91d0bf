"""The part of a model that turns typed columns into calibrated predictions."""

from dataclasses import dataclass

import polars as pl

from costfit.assess.calibrators import Calibrator
from costfit.learners.scorer import Scorer
from costfit.support.arrays import Floats


@dataclass(frozen=True)
class Predictor:
    """Columns → score → less the cost shift → calibrated."""

    scorer: Scorer
    shift: float
    calibrator: Calibrator

    def __call__(self, features: pl.DataFrame) -> Floats:
        return self.calibrator.apply(self.scorer.score(features) - self.shift)
