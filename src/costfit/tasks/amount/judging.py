"""Judging held-out predictions of a count or an amount: their totals, and how well they rank."""

import math
from collections.abc import Iterator
from dataclasses import dataclass

import numpy as np

from costfit.assess.estimates import Interval, standard_error
from costfit.assess.held_out import HeldOut
from costfit.assess.judgement import FEW_CASES, Draws, Judge, Metrics, Sections
from costfit.assess.resampling import Resamples
from costfit.assess.subgroups import GapMeasure
from costfit.assess.tallies import Tally
from costfit.assess.verdicts import Decision, above, below, savings
from costfit.assess.watching import (
    OF_A_COST,
    OF_A_TOTAL,
    Outcomes,
    Promise,
)
from costfit.errors import Notice
from costfit.losses import Deviance
from costfit.policies.forecasting import Forecasting
from costfit.support.arrays import Floats, Ints
from costfit.support.wording import hundredths, with_span
from costfit.tasks.amount.reading import exposure_of
from costfit.tasks.amount.summary import AmountDecision, AmountLine, Lorenz, TotalsByRate, TotalsSection
from costfit.tasks.quantity.errors import quantity_draws

# The factors by which a total may be off before that matters: of all cases, and of each half by rate.
TOLERATED_IN_ALL = 1.05
TOLERATED_IN_A_HALF = 1.2
LORENZ_STEPS = 200


@dataclass(frozen=True)
class AmountJudge(Judge):
    policy: Forecasting
    loss: Deviance

    def deviance(self, y: Floats, prediction: Floats) -> Floats:
        """The unit deviance, which is twice the loss."""
        return 2 * self.loss.value(y, np.log(prediction))

    def measure(self, held: HeldOut, prediction: Floats, resamples: Resamples) -> Draws:
        return {
            "deviance": resamples.mean(self.deviance(held.y, prediction)),
            "total_ratio": resamples.total(prediction) / resamples.total(held.y),
            **quantity_draws(held.y, prediction, self.policy, resamples),
        }

    def watched(self, held: HeldOut, resamples: Resamples) -> Draws:
        *_, gini = lorenz_draws(held.y, held.prediction, exposure_of(held), resamples)
        return super().watched(held, resamples) | {"gini": gini}

    def figures(self, held: HeldOut, resamples: Resamples) -> tuple[Metrics, Sections]:
        y, prediction, exposure = held.y, held.prediction, exposure_of(held)
        metrics = {
            name: resamples.estimate(v) for name, v in self.measure(held, prediction, resamples).items()
        }
        benchmarks = {name: self.deviance(y, other) for name, other in held.benchmarks.items()}
        decision = savings(self.deviance(y, prediction), benchmarks, resamples)
        lorenz = lorenz_curve(y, prediction, exposure, resamples)
        sections = {
            "decision": AmountDecision(
                **decision, measure="deviance", gain_over_constant=decision["rules"]["constant"].saving
            ),
            "totals": TotalsSection(
                observed=float(held.weight @ y),
                predicted=float(held.weight @ prediction),
                ratio=metrics["total_ratio"],
                deciles=totals_by_rate(y, prediction, exposure, resamples, 10),
                halves=totals_by_rate(y, prediction, exposure, resamples, 2),
            ),
            "lorenz": lorenz,
        }
        return metrics | {"gini": lorenz.gini}, sections

    def subgroup_line(self, level: str, held: HeldOut, resamples: Resamples) -> AmountLine:
        draws = self.measure(held, held.prediction, resamples)
        return AmountLine(
            level=level,
            cases=resamples.cases.sum(),
            few=resamples.cases.sum() < FEW_CASES,
            observed=float(held.weight @ held.y),
            predicted=float(held.weight @ held.prediction),
            **{name: resamples.estimate(draws[name]) for name in ("total_ratio", "deviance", "mae", "cost")},
        )

    def gap_measures(self, held: HeldOut) -> dict[str, GapMeasure]:
        """Errors grow with the mean, so a subgroup is judged by how far its total is off in proportion."""
        size = held.prediction / np.average(held.prediction, weights=held.weight)
        return {"excess": GapMeasure(held.y / held.prediction - 1, size, "further from 0")}

    def promises(self, rows: Outcomes) -> Iterator[Promise]:
        held, total = rows.held, rows.metrics["total_ratio"]
        y, score = held.y, np.log(held.prediction)
        if ratio := total["value"]:
            # Rows that met few large values also show too little noise, so training's spread has a say.
            own = standard_error(
                rows.estimate(rows.resamples.total(y) / rows.resamples.total(held.prediction))
            )
            usual = rows.target_spread / math.sqrt(rows.cases) / rows.mean(held.prediction)
            error = ratio * max(own, min(usual, own * ratio))
            yield Promise(
                "total_ratio", "Predicted total over observed", "calibration", total, OF_A_TOTAL, 1.0, error
            )
            offset = np.log(exposure_of(held))
            centred = score - offset - rows.mean(score - offset)
            start = score - math.log(rows.mean(held.prediction))
            slope = rows.refit(self.loss, y / rows.mean(y), start, [centred])
            yield rows.slope(1 + slope, rows.spread(centred))
            constant = offset + self.loss.best_intercept(y, held.weight, offset)
            yield rows.skill(self.loss.value(y, score), self.loss.value(y, constant))
        yield rows.known("gini", "Gini index", "ranking")
        yield rows.known("deviance", "Deviance", "cost", OF_A_COST)

    def chances(self, held: HeldOut, spread: float) -> tuple[Floats, dict[int, Floats]]:
        """Of any value above 0. Cantelli's inequality bounds that chance from below."""
        return np.sign(held.y), {1: held.prediction**2 / (held.prediction**2 + spread**2)}

    def learned(self, metrics: Metrics, decision: Decision) -> bool | None:
        if metrics["deviance"]["low"] is None or metrics["total_ratio"]["value"] is None:
            return None
        return above(decision.gain_over_constant, 0) or above(metrics["gini"], 0)

    def against_constant(self, metrics: Metrics) -> str:
        return "On held-out rows the predictions are not clearly better than the same rate for everyone"

    def miscalibration(self, sections: Sections) -> list[Notice]:
        totals: TotalsSection = sections["totals"]
        checks = [("On held-out rows", totals.ratio, TOLERATED_IN_ALL)]
        if len((halves := totals.halves.ratio)["value"]) == 2:
            for place, side in enumerate(("lower", "higher")):
                ratio = Interval(
                    value=halves["value"][place], low=halves["low"][place], high=halves["high"][place]
                )
                checks.append(
                    (f"In the held-out half with the {side} predicted rates", ratio, TOLERATED_IN_A_HALF)
                )
        for where, ratio, slack in checks:
            if above(ratio, slack) or below(ratio, 1 / slack):
                message = (
                    f"{where}, the predicted total is {with_span(ratio, hundredths)} times the observed one."
                )
                advice = "Refit on rows like those you will predict, or try --model splines or trees."
                return [Notice("miscalibrated", message, advice)]
        return []


def rate_bins(prediction: Floats, exposure: Floats, weight: Floats, count: int) -> Ints:
    """Bins of about equal exposure, from the lowest predicted rate to the highest."""
    # Rounded, or the error of dividing would order cases whose rates are equal.
    order = np.log(prediction / exposure).round(10)
    return Tally.of(order, prediction, weight * exposure).equal_bins(count)


def totals_by_rate(
    y: Floats, prediction: Floats, exposure: Floats, resamples: Resamples, count: int
) -> TotalsByRate:
    bins = rate_bins(prediction, exposure, resamples.weight, count)
    observed, predicted, exposed = (
        resamples.total_by(v, bins, bins.max() + 1) for v in (y, prediction, exposure)
    )
    return TotalsByRate(
        cases=np.bincount(bins, resamples.cases).tolist(),
        exposure=exposed[0].tolist(),
        predicted=predicted[0].tolist(),
        # The interval is of the gap to the prediction, not of how many cases a resample puts in the bin.
        observed=resamples.estimate(observed / predicted * predicted[0]),
        ratio=resamples.estimate(predicted / observed),
    )


def lorenz_draws(
    y: Floats, prediction: Floats, exposure: Floats, resamples: Resamples
) -> tuple[Floats, Floats, Floats]:
    """The running shares of the exposure and of the target, lowest rates first; and Gini's index."""
    bins = rate_bins(prediction, exposure, resamples.weight, LORENZ_STEPS)

    def running_share(values: Floats) -> Floats:
        running = np.pad(resamples.total_by(values, bins, bins.max() + 1).cumsum(axis=1), ((0, 0), (1, 0)))
        return running / running[:, -1:]

    exposed, observed = running_share(exposure), running_share(y)
    twice_the_area = (np.diff(exposed) * (observed[:, 1:] + observed[:, :-1])).sum(axis=1)
    return exposed, observed, 1 - twice_the_area


def lorenz_curve(y: Floats, prediction: Floats, exposure: Floats, resamples: Resamples) -> Lorenz:
    exposed, observed, gini = lorenz_draws(y, prediction, exposure, resamples)
    return Lorenz(
        exposure=exposed[0].tolist(),
        observed=observed[0].tolist(),
        gini=resamples.estimate(gini),
        top_fifth=1 - np.interp(0.8, exposed[0], observed[0]),
    )
