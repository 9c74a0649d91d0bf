"""Judging held-out predictions of a quantity."""

import math
from collections.abc import Iterator
from dataclasses import dataclass

import numpy as np

from costfit.assess.held_out import HeldOut
from costfit.assess.judgement import FEW_CASES, Draws, Judge, Metrics, Sections
from costfit.assess.resampling import Resamples
from costfit.assess.subgroups import GapMeasure
from costfit.assess.tallies import Tally
from costfit.assess.verdicts import Decision, above, below, savings
from costfit.assess.watching import (
    IN_SLOPE,
    OF_A_COST,
    OF_A_TAIL,
    OF_THE_ERROR,
    Outcomes,
    Promise,
)
from costfit.errors import Notice
from costfit.losses import Absolute, Huber, Loss, Squared
from costfit.policies.forecasting import Forecasting
from costfit.support.arrays import Floats
from costfit.support.numerics import weighted_quantile
from costfit.support.wording import percent, with_span
from costfit.tasks.quantity.errors import error_pictures, errors_with_ties, quantity_draws
from costfit.tasks.quantity.huber import HUBER_SIGMAS, SIGMAS_PER_MAD
from costfit.tasks.quantity.summary import Coverage, ForecastDecision, ForecastLine

# A quantile's coverage may miss by this share of its smaller tail before that matters.
TOLERATED_COVERAGE = 0.1


@dataclass(frozen=True)
class QuantityJudge(Judge):
    policy: Forecasting
    quantile: bool = False
    """Whether the predictions promise to cover the share `policy.quantile` of cases."""
    squared: bool = False
    """Whether no cost was given, so that the decision goes by the squared error."""
    huber: bool = False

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
        benchmarks = {
            name: price(other)
            for name, other in {"constant": np.full(len(y), mean), **held.benchmarks}.items()
        }
        # The cheapest constant may be far from the mean, so it is not always the one to beat in squared
        # error.
        gain = resamples.mean((y - mean) ** 2) - draws["mse"]
        sections = {
            "decision": ForecastDecision(
                measure="squared_error" if self.squared else "cost",
                **savings(price(prediction), benchmarks, resamples),
                gain_over_constant=resamples.estimate(gain),
            ),
            "coverage": Coverage(
                promised=self.policy.quantile if self.quantile else None,
                before=resamples.rate(before <= 0),
                after=resamples.rate(after <= 0),
                strictly_below=resamples.rate(after < 0),
                changed=not np.array_equal(prediction, held.uncalibrated),
            ),
            "errors": error_pictures(y, prediction, resamples),
        }
        return {name: resamples.estimate(values) for name, values in draws.items()}, sections

    def subgroup_line(self, level: str, held: HeldOut, resamples: Resamples) -> ForecastLine:
        y, prediction = held.y, held.prediction
        draws = self.measure(held, prediction, resamples)
        return ForecastLine(
            level=level,
            cases=resamples.cases.sum(),
            few=resamples.cases.sum() < FEW_CASES,
            mean_prediction=np.average(prediction, weights=held.weight),
            mean_actual=resamples.estimate(resamples.mean(y)),
            mean_error=resamples.estimate(resamples.mean(y - prediction)),
            coverage=resamples.rate(errors_with_ties(y, prediction, held.weight) <= 0),
            **{name: resamples.estimate(draws[name]) for name in ("mae", "rmse", "cost")},
        )

    def gap_measures(self, held: HeldOut) -> dict[str, GapMeasure]:
        error, everyone = held.y - held.prediction, np.ones(len(held.y))
        return {
            "mae": GapMeasure(np.abs(error), everyone, "higher"),
            "mean_error": GapMeasure(error, everyone, "further from 0"),
        }

    def promises(self, rows: Outcomes) -> Iterator[Promise]:
        y, prediction, weight = rows.held.y, rows.held.prediction, rows.held.weight
        prices, error = (self.policy.under_cost, self.policy.over_cost), y - prediction
        loss: Loss = Absolute(*prices)
        if self.quantile:
            yield from _of_a_quantile(self.policy.quantile, rows)
        else:
            unit, middle, loss = (
                rows.spread(error),
                float(weighted_quantile(error, weight, 0.5)),
                Squared(*prices),
            )
            if self.huber:
                unit = SIGMAS_PER_MAD * float(weighted_quantile(np.abs(error - middle), weight, 0.5)) or unit
            unit = max(unit, 1e-6 * rows.spread(y)) or 1.0
            scaled = Huber(HUBER_SIGMAS, *prices) if self.huber else loss
            centred, start = (prediction - rows.mean(prediction)) / unit, np.full(len(y), middle / unit)
            shift = middle + unit * rows.refit(scaled, error / unit, start, [])
            names = ("mean_error", "Mean error") if self.squared else ("bias", "Bias")
            yield Promise(*names, "calibration", rows.estimate(shift), OF_THE_ERROR * unit, 0.0)
            slope = rows.refit(scaled, error / unit, start, [centred])
            yield rows.slope(1 + slope, rows.spread(centred), least=IN_SLOPE / 2)
            if self.huber:
                loss = Huber(HUBER_SIGMAS * unit, *prices)
        if rows.target_spread:
            # With nothing validated, only this sees errors grow around unbiased predictions.
            variance = rows.resamples.mean((error - rows.mean(error)) ** 2)
            now, label = (
                rows.estimate(1 - variance / rows.target_spread**2),
                "Share of training's variance saved",
            )
            yield Promise("variance_saved", label, "cost", now, 2 * OF_A_COST, 0.0, at_least=True)
        yield rows.known("r2", "R²", "ranking")
        yield rows.known("rmse", "Root mean squared error", "cost", OF_A_COST if self.squared else math.inf)
        yield rows.known("cost", "Cost a case", "cost", OF_A_COST)
        constant = np.full(len(y), loss.best_constant(y, weight))
        yield rows.skill(loss.value(y, prediction), loss.value(y, constant))

    def learned(self, metrics: Metrics, decision: Decision) -> bool | None:
        if metrics["cost"]["low"] is None:
            return None
        return above(decision.gain_over_constant, 0) or above(decision.rules["constant"].saving, 0)

    def miscalibration(self, sections: Sections) -> list[Notice]:
        """Values equal to their prediction may count on either side."""
        coverage: Coverage = sections["coverage"]
        if (share := coverage.promised) is None:
            return []
        slack = TOLERATED_COVERAGE * min(share, 1 - share)
        if not (below(coverage.after, share - slack) or above(coverage.strictly_below, share + slack)):
            return []
        message = (
            f"{with_span(coverage.after, percent)} of held-out values fell at or below their prediction, "
            f"where the costs call for {percent(share)}."
        )
        return [Notice("miscalibrated", message, "Refit on rows like those you will predict.")]


def _of_a_quantile(share: float, rows: Outcomes) -> Iterator[Promise]:
    """Its coverage overall, and in each half by prediction: a wrong slope cancels out overall."""
    held = rows.held
    error = errors_with_ties(held.y, held.prediction, held.weight)
    half = Tally.of(held.prediction, held.y, held.weight).equal_bins(2)
    parts = {"": half >= 0}
    if np.ptp(half):
        parts |= {"lower": half == half.min(), "higher": half > half.min()}
    for name, among in parts.items():
        # A value equal to its prediction counts on whichever side keeps the promise.
        below, tied = (
            np.average(each[among], weights=held.weight[among]) for each in (error < 0, error == 0)
        )
        covered = (error < 0) + (error == 0) * np.clip((share - below) / (tied or 1), 0, 1)
        now, noise = rows.share(covered, among.astype(float), share)
        metric, label, tolerance = "coverage", "Share of values below their prediction", OF_A_TAIL
        if name:
            metric, label, tolerance = f"{metric}_{name}", f"{label}, in the {name} half", 1.5 * tolerance
        yield Promise(
            metric, label, "calibration", now, tolerance * min(share, 1 - share, 0.35), share, noise
        )
