"""The report's charts, for figures of your own.

Each takes the result of `fit` or `audit`, or its summary, draws on the matplotlib axes `ax`, and returns
them. Without `ax` it starts a new figure. No global setting of matplotlib is changed.
"""

from costfit.plots.columns import effect_curve, effects, histogram, relation
from costfit.plots.report import (
    capacity,
    class_reliability,
    coefficient_path,
    convergence,
    cost_curve,
    coverage,
    decision_curve,
    lorenz,
    precision_recall,
    predicted_against_actual,
    reliability,
    residuals,
    risk_over_time,
    risks_by_outcome,
    roc,
    totals_by_decile,
    tuning,
)

__all__ = [
    "capacity",
    "class_reliability",
    "coefficient_path",
    "convergence",
    "cost_curve",
    "coverage",
    "decision_curve",
    "effect_curve",
    "effects",
    "histogram",
    "lorenz",
    "precision_recall",
    "predicted_against_actual",
    "relation",
    "reliability",
    "residuals",
    "risk_over_time",
    "risks_by_outcome",
    "roc",
    "totals_by_decile",
    "tuning",
]
