"""When a figure on new rows breaks a model's promise: beyond chance, and enough to matter."""

import math
from typing import Any, Literal

import numpy as np
from msgspec import Struct
from scipy.special import stdtrit

from costfit.assess.estimates import Estimate, standard_error
from costfit.assess.held_out import HeldOut
from costfit.assess.resampling import Resamples
from costfit.losses import Loss
from costfit.solvers.dense import fit_dense
from costfit.support.arrays import Floats, plain
from costfit.support.numerics import independent_cases, variance_of

FALSE_ALARM_RATE = 0.02  # for all figures on outcomes together
SHRINKAGE = 1.5  # a penalty raises a slope by about as much as training's noise moves it

# What is too small to matter.
IN_LOG_ODDS, IN_SLOPE, OF_A_TOTAL, OF_THE_ERROR, OF_A_COST, OF_A_LOSS = 0.2, 0.2, 0.1, 0.25, 0.1, 0.05
OF_A_TAIL = 0.25  # of the share of values that should fall outside
IN_SCORES = 0.15  # the root mean square of the move that a right slope would bring
LEAST_SLOPE = 0.6
SURELY_SOME = 10  # expected cases, of which none is no longer chance


def clearly(rate: float, units: float) -> float:
    """The standard errors that chance passes at this rate, on either side, among so many units."""
    return float(-stdtrit(max(units - 1, 2), rate / 2))


class Chance(Struct, frozen=True):
    """How far sound figures stray."""

    errors: float
    """The standard errors that count as clear."""
    new: float
    training: float
    """The noise of the new rows and that of training, as multiples of a figure's own standard error."""


class Promise(Struct, frozen=True):
    """A figure on new rows, and what it should be."""

    metric: str
    label: str
    aspect: Literal["calibration", "ranking", "cost", "ranges"]
    now: Estimate
    tolerance: float = math.inf
    """The change that is too small to matter; with no ideal, as a share of the validated figure."""
    ideal: float | None = None
    error: float | None = None
    """Its standard error if the promise holds, where the interval is no guide to that."""
    at_least: bool = False
    """Whether it may be any amount above the ideal."""
    floor: float | None = None
    """For a slope: below this the model misleads, and only the very noisiest training is an excuse."""

    def limits(self, validated: tuple[float, float] | None, chance: Chance) -> tuple[float, float]:
        """The figures that chance explains, given the validated one and its standard error."""
        error = standard_error(self.now) if self.error is None else self.error
        new, training = error * chance.new, error * chance.training
        if self.ideal is None:
            return self._around(validated, new, training, chance.errors)
        # A model is right only as far as its training rows could make it so.
        reach, (least, most) = chance.errors * math.hypot(new, training), self._promised(validated)
        if self.floor is None:
            return least - reach, math.inf if self.at_least else most + reach
        floor = min(self.floor, self.ideal - max(chance.errors * new, training))
        return max(least - reach, floor), most + chance.errors * math.hypot(new, SHRINKAGE * training)

    def is_worse(self, validated: tuple[float, float] | None, chance: Chance) -> bool:
        value, (low, high) = self.now["value"], self.limits(validated, chance)
        if self.ideal is None:
            before = math.inf if validated is None else validated[0]
            return bool(value > high and value - before > self.tolerance * abs(before))
        least, most = self._promised(validated)
        matters = value < least - self.tolerance or (self.floor is not None and value < self.floor)
        return bool((value < low and matters) or value > max(high, most + self.tolerance))

    def _promised(self, validated: tuple[float, float] | None) -> tuple[float, float]:
        """From the ideal to the validated figure: a bias that the fit reported is no change."""
        assert self.ideal is not None
        other = self.ideal if validated is None else validated[0]
        return min(self.ideal, other), max(self.ideal, other)

    def _around(
        self, validated: tuple[float, float] | None, new: float, training: float, errors: float
    ) -> tuple[float, float]:
        if validated is None:
            return -math.inf, math.inf
        (before, noise), value = validated, self.now["value"]
        if self.aspect == "cost" and min(before, value) > 0:
            # By ratios, as costs are skewed: a validation that met no dear case has too small an error too.
            middle = math.sqrt(before * value)
            new, training, noise = new * middle / value, training * middle / value, noise * middle / before
        reach = errors * math.hypot(new, max(noise, training) if noise else 2 * training)
        return before - reach, before + reach


class Outcomes(Struct, frozen=True):
    """Rows whose target is settled, with the metrics of their task's judge."""

    held: HeldOut
    resamples: Resamples
    metrics: dict[str, Estimate]
    target_spread: float
    """In training; 0 where the model does not say."""

    @property
    def cases(self) -> float:
        return independent_cases(self.held.weight, self.resamples.cases)

    def mean(self, values: Floats) -> float:
        return float(np.average(values, weights=self.held.weight))

    def spread(self, values: Floats) -> float:
        return math.sqrt(variance_of(values, self.held.weight))

    def estimate(self, draws: Floats) -> Estimate:
        return plain(self.resamples.estimate(draws))

    def known(self, metric: str, label: str, aspect: Any, tolerance: float = math.inf) -> Promise:
        return Promise(metric, label, aspect, self.metrics[metric], tolerance)

    def slope(
        self, draws: Floats, spread: float, key: str = "", words: str = "", least: float = IN_SLOPE
    ) -> Promise:
        """The slope of predictions that hardly vary hardly matters."""
        now, tolerance = self.estimate(draws), max(least, IN_SCORES / spread) if spread else math.inf
        # Among few rows, those with the most leverage hide their own errors.
        error = standard_error(now) * (1 + 10 / self.resamples.bundles)
        # One of many classes is often that far off by chance.
        floor = -math.inf if key else min(LEAST_SLOPE, 1 - tolerance)
        names = f"calibration_slope{key}", f"Calibration slope{words}"
        return Promise(*names, "calibration", now, tolerance, 1.0, error, floor=floor)

    def refit(self, loss: Loss, y: Floats, score: Floats, columns: list[Floats]) -> Floats:
        """Draws of the last coefficient, when an intercept and the columns are added to the score."""
        basis = np.column_stack([np.ones(len(y)), *columns])
        if any(np.ptp(each) < 1e-9 for each in columns):
            return np.full(len(self.resamples.surplus), np.nan)
        fit = fit_dense(basis, y, self.held.weight, score, loss)
        gradients = self.resamples.total(basis * loss.slope(y, fit.score)[:, None])
        return (fit.coef - (gradients - gradients[0]) @ np.linalg.pinv(fit.hessian, hermitian=True))[:, -1]

    def share(self, happened: Floats, among: Floats, promised: float) -> tuple[Estimate, float]:
        """With the larger of its standard errors at the observed share and at the promised one."""
        now: Estimate = plain(self.resamples.rate(happened, among))
        value, error = now["value"], standard_error(now)
        if 1e-9 < value < 1 - 1e-9:
            return now, error * math.sqrt(max(promised * (1 - promised) / (value * (1 - value)), 1))
        units = self.cases * self.mean(among) if self.held.group is None else self.resamples.bundles
        return now, math.sqrt(promised * (1 - promised) / units)

    def skill(self, losses: Floats, of_a_constant: Floats) -> Promise:
        """Any model promises to do no worse than the best constant."""
        own, constant = self.resamples.mean(losses), self.resamples.mean(of_a_constant)
        now = self.estimate((constant - own) / constant[0] if constant[0] > 1e-12 * own[0] else own * np.nan)
        return Promise(
            "skill", "Share of a constant's loss saved", "cost", now, OF_A_LOSS, 0.0, at_least=True
        )

    def of_ranges(self, share: float) -> Promise:
        held = self.held
        assert held.low is not None and held.high is not None
        within = (held.low <= held.y) & (held.y <= held.high)
        now, error = self.share(within.astype(float), np.ones(len(within)), share)
        label = "Share of values within their range"
        return Promise("interval_coverage", label, "ranges", now, OF_A_TAIL * (1 - share), share, error, True)
