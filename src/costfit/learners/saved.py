"""Every kind of scorer that a model file may hold. Importing these must stay quick."""

from collections import Counter

import numpy as np
import polars as pl

from costfit.errors import Findings
from costfit.learners.class_scorer import ClassScorer, OneScore
from costfit.learners.hazard_scorer import HazardScorer
from costfit.learners.scorer import Scorer
from costfit.support.arrays import Floats
from costfit.support.numerics import clip_risk, logit


class GivenScore(Scorer, frozen=True, tag="given"):
    """The score of someone else's model, read from a column.

    A risk becomes its log odds, any other score stays as it is, and a missing one is NaN.
    """

    column: str
    is_risk: bool
    reversed: bool = False
    """Whether it falls as risk rises, as credit scores do. Its sign is then changed."""

    @property
    def columns(self) -> list[str]:
        return [self.column]

    def score(self, features: pl.DataFrame) -> Floats:
        values = features.get_column(self.column).to_numpy()
        if self.is_risk:
            values = np.where((values < 0) | (values > 1), np.nan, logit(clip_risk(values)))
        return -values if self.reversed else values

    def contributions(self, features: pl.DataFrame) -> dict[str, Floats]:
        return {}

    def surprises(self, features: pl.DataFrame) -> Findings:
        return +Counter({("unusable_score", self.column): int(np.isnan(self.score(features)).sum())})


SavedScorer = OneScore | GivenScore | ClassScorer | HazardScorer
