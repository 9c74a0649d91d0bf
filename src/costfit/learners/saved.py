"""Every kind of scorer that a model file may hold. Importing these must stay quick."""

from costfit.learners.class_scorer import ClassScorer
from costfit.learners.given_score import GivenScore
from costfit.learners.hazard_scorer import HazardScorer
from costfit.learners.one_score import OneScore

SavedScorer = OneScore | GivenScore | ClassScorer | HazardScorer
