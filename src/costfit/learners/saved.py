"""Every kind of scorer that a model file may hold. Importing these must stay quick."""

from costfit.learners.one_score import OneScore
from costfit.learners.hazard_scorer import HazardScorer
from costfit.learners.class_scorer import ClassScorer
from costfit.learners.given_score import GivenScore
from costfit.learners.linear_scorer import LinearScorer
from costfit.learners.splines.scorer import SplineScorer
from costfit.learners.trees.scorer import TreeScorer

SavedScorer = OneScore | GivenScore | ClassScorer | HazardScorer
