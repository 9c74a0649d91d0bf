"""What a trial measured: the share prevented, the policy that follows, and its doubt in every cost."""

from collections.abc import Iterator
from typing import Self

import numpy as np
from msgspec import Struct

from costfit.assess.estimates import Estimate
from costfit.assess.held_out import HeldOut
from costfit.assess.resampling import Resamples
from costfit.assess.trial import imbalance, prevented_draws
from costfit.assess.verdicts import below
from costfit.columns.sample import Sample
from costfit.errors import Notice
from costfit.options.calls import Settings
from costfit.policies.flagging import Flagging, Prices
from costfit.support.arrays import Floats, plain
from costfit.support.wording import percent, with_span
from costfit.tasks.outcome.acting import Acted


class Trial(Struct, frozen=True):
    resamples: Resamples
    """Of all the rows, so that figures of the held-out ones can be paired with `draws`."""
    draws: Floats
    """Of the share prevented, which is below 0 where acting does harm."""
    uneven: list[Notice]

    @classmethod
    def of(cls, sample: Sample, seed: int) -> Self:
        response = sample.response
        assert isinstance(response, Acted)
        resamples = Resamples.draw(sample.weight, sample.group, seed, sample.cases)
        draws = prevented_draws(sample.y, response.arm, None, resamples)
        return cls(resamples, draws, imbalance(response.arm, None, sample.features, resamples))

    @property
    def prevents(self) -> Estimate:
        return plain(self.resamples.estimate(self.draws))

    def priced(self, policy: Flagging) -> Flagging:
        return policy.preventing(float(self.draws[0]))

    def notices(self, settings: Settings) -> Iterator[Notice]:
        yield from self.uneven
        if (prevents := self.prevents)["value"] <= 0:
            words = trial_finding(prevents), "The saved model flags nobody."
            yield Notice("action_harms" if below(prevents, 0) else "action_never_pays", *words)
        if settings.prevents is not None:
            message = f"The trial's {percent(prevents['value'])} was used in place of --prevents."
            yield Notice("prevents_measured", message, "To keep your own share, give the column to --acted.")
        elif settings.event_cost is None:
            message = (
                "The trial measures what a flag prevents, so the cost of a miss was taken for that of an "
                "event, and the cost of a false alarm for that of acting."
            )
            yield Notice(
                "prevents_measured", message, "If that is not so, give --event-cost and --action-cost."
            )


def trial_finding(prevents: Estimate) -> str:
    """Whether acting works, in everyday words."""
    if prevents["value"] > 0:
        found = f"In the trial, acting prevented {with_span(prevents, percent)} of events."
        is_clear = (prevents["low"] or 0) > 0
        return found if is_clear else f"{found} That could be chance: acting may do nothing, or even harm."
    low, high = (None if end is None else -end for end in (prevents["high"], prevents["low"]))
    more = with_span({"value": abs(prevents["value"]), "low": low, "high": high}, percent)
    start = "Acting did harm" if below(prevents, 0) else "There is no sign that acting helps"
    return f"{start}: in the trial, the cases that got the action had {more} more events."


class Costing(Struct, frozen=True):
    """Draws of a cost. With a trial, each resample has its own share prevented.

    That share sets both what a flag saves and how many events an acted event stands for. A cost is then a
    sum of four terms, each with a factor that differs between resamples.
    """

    trial: Trial | None = None

    def terms(self, held: HeldOut, prices: Prices, flag: Floats | float) -> Floats:
        """What each row costs, a term in each column."""
        cost = prices.cost(held.y, flag)
        if self.trial is None:
            return cost[:, None]
        acted = held.y * held.extras.get("acted", 0.0)
        of_acted = prices.cost(acted, flag) - prices.cost(0 * acted, flag)
        return np.column_stack([cost, of_acted, flag * prices.event * held.y, flag * prices.event * acted])

    def summed(self, terms: Floats) -> Floats:
        """From draws of the terms, which lie along the last axis."""
        if self.trial is None:
            return terms[..., 0]
        draws = self.trial.draws
        more_events = np.append(0.0, (1 - draws[0]) / (1 - draws[1:]) - 1)
        less_prevented = max(draws[0], 0) - draws
        factors = [np.ones(len(draws)), more_events, less_prevented, less_prevented * more_events]
        return np.asarray(np.einsum("d...k,kd->d...", terms, np.array(factors)))

    def mean(self, terms: Floats, resamples: Resamples) -> Floats:
        return self.summed(np.column_stack([resamples.mean(each) for each in terms.T]))
