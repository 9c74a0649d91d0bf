"""The summary's section for a score on paper."""

from typing import Any

from costfit.learners.points.scorer import PointsScorer
from costfit.model.card import Card
from costfit.model.fitted import Model


def describe_card(model: Model) -> dict[str, Any]:
    """Nothing for another kind of model."""
    return {"card": Card.of(model, model.labels)} if isinstance(model.scorer, PointsScorer) else {}
