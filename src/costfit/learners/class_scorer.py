"""The scorers that a learner fits, and a score for each class from one of them for each."""

from collections.abc import Sequence
from typing import Any

import numpy as np
import polars as pl

from costfit.errors import Findings
from costfit.learners.blend.scorer import BlendScorer
from costfit.learners.linear_scorer import LinearScorer
from costfit.learners.network.scorer import NetworkScorer
from costfit.learners.points.scorer import PointsScorer
from costfit.learners.scorer import Scorer
from costfit.learners.splines.scorer import SplineScorer
from costfit.learners.trees.scorer import TreeScorer
from costfit.support.arrays import Floats, Ints

OneScore = LinearScorer | SplineScorer | TreeScorer | PointsScorer | NetworkScorer | BlendScorer


class ClassScorer(Scorer, frozen=True, tag="classes"):
    """`score` has a column for each class. Only the differences within a row matter."""

    scorers: tuple[OneScore, ...]

    def __post_init__(self) -> None:
        if len(self.scorers) < 2 or any(each.columns != self.columns for each in self.scorers):
            raise ValueError("there must be two or more classes, scored from the same columns")

    @property
    def parts(self) -> tuple[Scorer, ...]:
        return self.scorers

    @property
    def columns(self) -> list[str]:
        return self.scorers[0].columns

    def score(self, features: pl.DataFrame) -> Floats:
        return np.column_stack([each.score(features) for each in self.scorers])

    @classmethod
    def score_by_fold(cls, refits: Sequence[Any], fold: Ints, features: pl.DataFrame) -> Floats:
        by_class = zip(*(each.scorers for each in refits), strict=True)
        return np.column_stack([own[0].score_by_fold(own, fold, features) for own in by_class])

    def typical(self) -> dict[str, float | str | None]:
        return self.scorers[0].typical()

    def surprises(self, features: pl.DataFrame) -> Findings:
        return self.scorers[0].surprises(features)
