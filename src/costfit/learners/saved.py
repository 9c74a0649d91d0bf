"""Every kind of scorer that a model file may hold. Importing these must stay quick."""

from costfit.learners.given_score import GivenScore
from costfit.learners.linear_scorer import LinearScorer

SavedScorer = LinearScorer | GivenScore
