"""Judging held-out predictions of a quantity."""

from dataclasses import dataclass
from typing import Any

import numpy as np

from costfit.assess.held_out import HeldOut
from costfit.assess.judgement import FEW_CASES, Draws, Judge, Metrics, Sections
from costfit.assess.resampling import Resamples
from costfit.assess.subgroups import GapMeasure
from costfit.assess.verdicts import above, below, savings
from costfit.errors import Notice
from costfit.policies.forecasting import Forecasting
from costfit.support.arrays import Floats
from costfit.support.wording import percent, with_span
from costfit.tasks.quantity.errors import error_pictures, quantity_draws
from costfit.tasks.quantity.ties import errors_with_ties

# A quantile's coverage may miss by this share of its smaller tail before that matters.
TOLERATED_COVERAGE = 0.1


@dataclass(frozen=True)
class QuantityJudge(Judge):
    policy: Forecasting
    quantile: bool = False
    """Whether the predictions promise to cover the share `policy.quantile` of cases."""
    squared: bool = False
    """Whether no cost was given, so that the decision goes by the squared error."""

    peers = ("least_squares",)

    def measure(self, held: HeldOut, prediction: Floats, resamples: Resamples) -> Draws:
        return quantity_draws(held.y, prediction, self.policy, resamples)

    def watched(self, held: HeldOut, resamples: Resamples) -> Draws:
        return super().watched(held, resamples) | {"mean_error": resamples.mean(held.y - held.prediction)}

    def figures(self, held: HeldOut, resamples: Resamples) -> tuple[Metrics, Sections]:
        y, prediction, mean = held.y, held.prediction, np.average(held.y, weights=held.weight)

        def price(other: Floats) -> Floats:
            return (y - other) ** 2 if self.squared else self.policy.cost(y, other)

        draws = self.watched(held, resamples)
        before, after = (errors_with_ties(y, p, held.weight) for p in (held.uncalibrated, prediction))
        rivals = {
            name: price(other) for name, other in {"constant": np.full(len(y), mean), **held.rivals}.items()
        }
        # The cheapest constant may be far from the mean, so it is not always the one to beat in squared
        # error.
        gain = resamples.mean((y - mean) ** 2) - draws["mse"]
        sections = {
            "decision": {
                "measure": "squared_error" if self.squared else "cost",
                **savings(price(prediction), rivals, resamples),
                "gain_over_constant": resamples.estimate(gain),
            },
            "coverage": {
                "promised": self.policy.quantile if self.quantile else None,
                "before": resamples.rate(before <= 0),
                "after": resamples.rate(after <= 0),
                "strictly_below": resamples.rate(after < 0),
                "changed": not np.array_equal(prediction, held.uncalibrated),
            },
            "errors": error_pictures(y, prediction, resamples),
        }
        return {name: resamples.estimate(values) for name, values in draws.items()}, sections

    def subgroup_figures(self, held: HeldOut, resamples: Resamples) -> dict[str, Any]:
        y, prediction = held.y, held.prediction
        draws = self.measure(held, prediction, resamples)
        return {
            "few": resamples.cases.sum() < FEW_CASES,
            "mean_prediction": np.average(prediction, weights=held.weight),
            "mean_actual": resamples.estimate(resamples.mean(y)),
            "mean_error": resamples.estimate(resamples.mean(y - prediction)),
            "coverage": resamples.rate(errors_with_ties(y, prediction, held.weight) <= 0),
            **{name: resamples.estimate(draws[name]) for name in ("mae", "rmse", "cost")},
        }

    def gap_measures(self, held: HeldOut) -> dict[str, GapMeasure]:
        error, everyone = held.y - held.prediction, np.ones(len(held.y))
        return {
            "mae": GapMeasure(np.abs(error), everyone, "higher"),
            "mean_error": GapMeasure(error, everyone, "further from 0"),
        }

    def learned(self, metrics: Metrics, decision: dict[str, Any]) -> bool | None:
        if metrics["cost"]["low"] is None:
            return None
        return above(decision["gain_over_constant"], 0) or above(decision["rules"]["constant"]["saving"], 0)

    def miscalibration(self, sections: Sections) -> list[Notice]:
        """Values equal to their prediction may count on either side."""
        coverage = sections["coverage"]
        if (share := coverage["promised"]) is None:
            return []
        slack = TOLERATED_COVERAGE * min(share, 1 - share)
        if not (below(coverage["after"], share - slack) or above(coverage["strictly_below"], share + slack)):
            return []
        message = (
            f"{with_span(coverage['after'], percent)} of held-out values fell at or below their prediction, "
            f"where the costs call for {percent(share)}."
        )
        return [Notice("miscalibrated", message, "Refit on rows like those you will predict.")]
