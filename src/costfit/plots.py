"""The report's charts, for figures of your own.

Each takes the result of `fit` or `audit`, or its summary, draws on the matplotlib axes `ax`, and returns
them. Without `ax` it starts a new figure. No global setting of matplotlib is changed.
"""

from costfit.report.charts.columns import effect_curve, effects, histogram, relation
from costfit.report.charts.fit import coefficient_path, convergence, tuning
from costfit.tasks.amount.charts import lorenz, totals_by_decile
from costfit.tasks.classes.charts import class_reliability
from costfit.tasks.outcome.charts import (
    capacity,
    cost_curve,
    decision_curve,
    precision_recall,
    reliability,
    risks_by_outcome,
    roc,
)
from costfit.tasks.quantity.charts import coverage, predicted_against_actual, residuals
from costfit.tasks.survival.charts import risk_over_time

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
