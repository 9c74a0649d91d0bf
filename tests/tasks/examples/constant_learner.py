"""An example of a learner. It predicts a constant."""

from dataclasses import dataclass

import numpy as np

from costfit.learners.protocol import Description, Tuned, Tuning
from costfit.learners.scorer import Scorer


class ConstantScorer(Scorer, frozen=True, tag="constant"):
    value: float

    @property
    def columns(self):
        return []

    def score(self, features):
        return np.full(features.height, self.value)

    def contributions(self, features):
        return {}


@dataclass(frozen=True)
class ConstantLearner:
    name: str = "constant"

    def describe(self, tuned, folds):
        return Description("a constant")

    def tune(self, source, loss, progress):
        def fit(rows):
            v = loss.row_weights(rows.y, rows.weight)
            values = [loss.best_constant(rows.y, v * (rows.fold != k)) for k in range(source.fold_count)]
            whole = loss.best_constant(rows.y, v)
            training, held_out = (
                np.average(loss.value(rows.y, score), weights=v)[None]
                for score in (np.array(whole), np.take(values, rows.fold))
            )
            tuning = Tuning("terms", np.ones(1), training, held_out, np.zeros(1), chosen=1)
            return Tuned(ConstantScorer(whole), [ConstantScorer(value) for value in values], tuning)

        return source.inspect(fit)
