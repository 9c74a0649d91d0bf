"""When a figure on new rows breaks a model's promise: beyond chance, and enough to matter."""

import math
from dataclasses import dataclass
from typing import Literal

from scipy.special import stdtrit

from costfit.assess.estimates import Estimate, standard_error

FALSE_ALARM_RATE = 0.02  # for all figures on outcomes together
SHRINKAGE = 1.5  # a penalty raises a slope by about as much as training's noise moves it


def clearly(rate: float, units: float) -> float:
    """The standard errors that chance passes at this rate, on either side, among so many units."""
    return float(-stdtrit(max(units - 1, 2), rate / 2))


@dataclass(frozen=True)
class Chance:
    """How far sound figures stray."""

    errors: float
    """The standard errors that count as clear."""
    new: float
    training: float
    """The noise of the new rows and that of training, as multiples of a figure's own standard error."""


@dataclass(frozen=True)
class Promise:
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
