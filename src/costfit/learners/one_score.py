"""The scorers that a learner fits, each of which gives a row one score."""

from costfit.learners.linear_scorer import LinearScorer
from costfit.learners.points.scorer import PointsScorer
from costfit.learners.splines.scorer import SplineScorer
from costfit.learners.trees.scorer import TreeScorer

OneScore = LinearScorer | SplineScorer | TreeScorer | PointsScorer
