"""The main figures again, within each level of the columns that the user named."""

from collections.abc import Iterator
from typing import Any

import numpy as np
import polars as pl

from costfit.assess.held_out import HeldOut
from costfit.assess.resampling import Resamples
from costfit.assess.tallies import largest_levels, level_codes
from costfit.costs import Costs, OutcomeCosts, QuantityCosts
from costfit.support.arrays import Floats, Ints
from costfit.tasks.outcome.decisions import flag_rates
from costfit.tasks.outcome.ranking import auc_draws
from costfit.tasks.outcome.reliability import intercept_draws, slope_draws
from costfit.tasks.quantity.errors import quantity_draws
from costfit.tasks.quantity.ties import errors_with_ties

MAX_LEVELS = 60
FEW_CASES = 20


def by_subgroup(held_out: HeldOut, costs: Costs, resamples: Resamples) -> list[dict[str, Any]]:
    """A table for each column, a line for each level."""
    tables = []
    for column in [] if held_out.subgroups is None else held_out.subgroups.get_columns():
        lines = []
        for level, rows in _levels(column, held_out.weight):
            y, prediction, within = held_out.y[rows], held_out.prediction[rows], resamples.take(rows)
            if isinstance(costs, OutcomeCosts):
                figures = _outcome_figures(y, prediction, costs, within)
            else:
                figures = _quantity_figures(y, prediction, costs, within)
            lines.append({"level": level, "cases": within.cases.sum(), **figures})
        tables.append({"column": column.name, "levels": lines})
    return tables


def _levels(column: pl.Series, weight: Floats) -> Iterator[tuple[str, Ints]]:
    """The rows of each level that occurs. Past MAX_LEVELS, the smallest are pooled."""
    codes, names = level_codes(column)
    kept, pooled = largest_levels(np.bincount(codes, weight, len(names)).astype(float), MAX_LEVELS)
    for code in kept:
        yield names[code], np.flatnonzero(codes == code)
    if len(pooled):
        yield f"({len(pooled):,} smaller levels)", np.flatnonzero(np.isin(codes, pooled))


def _outcome_figures(y: Floats, risk: Floats, costs: OutcomeCosts, resamples: Resamples) -> dict[str, Any]:
    weight, cases = resamples.weight, resamples.cases
    return {
        "events": cases @ y,
        "few": min(cases @ y, cases @ (1 - y)) < FEW_CASES,
        "mean_risk": np.average(risk, weights=weight),
        **flag_rates(y, risk, costs, resamples),
        "auc": resamples.estimate(auc_draws(y, risk, resamples)),
        "calibration_slope": resamples.estimate(slope_draws(y, risk, resamples)),
        "calibration_intercept": resamples.estimate(intercept_draws(y, risk, resamples)),
        "cost": resamples.estimate(resamples.mean(costs.of(y, risk))),
    }


def _quantity_figures(
    y: Floats, prediction: Floats, costs: QuantityCosts, resamples: Resamples
) -> dict[str, Any]:
    draws = quantity_draws(y, prediction, costs, resamples)
    return {
        "few": resamples.cases.sum() < FEW_CASES,
        "mean_prediction": np.average(prediction, weights=resamples.weight),
        "mean_actual": resamples.estimate(resamples.mean(y)),
        "mean_error": resamples.estimate(resamples.mean(y - prediction)),
        "coverage": resamples.rate(errors_with_ties(y, prediction, resamples.weight) <= 0),
        **{name: resamples.estimate(draws[name]) for name in ("mae", "rmse", "cost")},
    }
