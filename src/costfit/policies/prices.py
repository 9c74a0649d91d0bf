"""What a flag saves and what a row costs, in whichever form the costs were given."""

from dataclasses import dataclass

import numpy as np

from costfit.support.arrays import Floats, Mask

Price = Floats | float
"""One for all rows, or one for each."""


@dataclass(frozen=True)
class Prices:
    event: Price
    """The cost of an event that was not flagged."""
    miss: Price
    """How much of that a flag saves, net of the cost of acting."""
    false_alarm: Price

    @property
    def threshold(self) -> Floats:
        """The risk at which the expected saving is 0. Above 1, acting never pays."""
        stake = np.add(self.false_alarm, self.miss)
        with np.errstate(all="ignore"):
            return np.where(np.equal(self.false_alarm, 0), 0.0, self.false_alarm / stake)

    def means(self, weight: Floats) -> tuple[float, float]:
        """The mean miss and the mean false alarm."""
        return mean_price(self.miss, weight), mean_price(self.false_alarm, weight)

    def pays(self, risk: Floats) -> Mask:
        """A risk exactly at the threshold pays."""
        return risk >= self.threshold

    def saving(self, risk: Floats) -> Floats:
        """What a flag is expected to save. Given outcomes in place of risks, what it did save."""
        return risk * self.miss - (1 - risk) * self.false_alarm

    def cost(self, y: Floats, flag: Floats | Mask | float) -> Floats:
        """What each row costs. A flag between 0 and 1 is the chance of being flagged."""
        return y * self.event - flag * self.saving(y)


def mean_price(price: Price, weight: Floats) -> float:
    return float(np.average(price, weights=weight) if np.ndim(price) else price)
