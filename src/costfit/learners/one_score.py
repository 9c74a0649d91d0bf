"""The scorers that a learner fits. Each gives a row one score, but a network or a blend may score classes."""

from costfit.learners.blend.scorer import BlendScorer
from costfit.learners.linear_scorer import LinearScorer
from costfit.learners.network.scorer import NetworkScorer
from costfit.learners.points.scorer import PointsScorer
from costfit.learners.splines.scorer import SplineScorer
from costfit.learners.trees.scorer import TreeScorer

OneScore = LinearScorer | SplineScorer | TreeScorer | PointsScorer | NetworkScorer | BlendScorer
