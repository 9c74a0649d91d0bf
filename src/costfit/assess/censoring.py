"""Incomplete follow-up: life tables, and weights that let rows of known fate stand for all."""

from dataclasses import dataclass, replace
from typing import Any, Self, TypeVar

import numpy as np

from costfit.assess.held_out import HeldOut
from costfit.columns.sample import Sample, take_rows
from costfit.learners.protocol import OutOfFold
from costfit.support.arrays import Floats, Ints
from costfit.support.numerics import sum_by

Followed = TypeVar("Followed", Sample, OutOfFold, HeldOut)


@dataclass(frozen=True)
class LifeTable:
    """The weight that leaves follow-up at each distinct time, by cause. At a tie, events come first."""

    times: Floats
    place: Ints
    """Of each row's duration among the times."""
    events: Floats
    competing: Floats
    censored: Floats

    @classmethod
    def of(cls, rows: Sample | OutOfFold | HeldOut) -> Self:
        assert rows.duration is not None
        times, place = np.unique(rows.duration, return_inverse=True)
        competing = 0 * rows.y if rows.competing is None else rows.competing
        endings = rows.y, competing, 1 - rows.y - competing
        return cls(times, place, *(sum_by(place, rows.weight * ending) for ending in endings))

    @property
    def at_risk(self) -> Floats:
        return from_the_end(self.events + self.competing + self.censored)

    def total_at_risk(self, values: Floats) -> Floats:
        """At each time, the sum over the rows that were followed at least that long."""
        return from_the_end(sum_by(self.place, values))

    def incidence(self, at: Floats | float) -> Floats:
        """The Aalen–Johansen risk of the event; with no competing event, one minus Kaplan–Meier."""
        event_free = np.cumprod(np.append(1, 1 - (self.events + self.competing) / self.at_risk))
        risk = np.cumsum(np.append(0, event_free[:-1] * self.events / self.at_risk))
        return risk[np.searchsorted(self.times, at, "right")]

    def uncensored(self, until: Floats | float) -> Floats:
        """The chance that follow-up does not break off before a time, by the reverse Kaplan–Meier."""
        staying = np.append(self.at_risk[1:], 0)
        kept = np.divide(staying, staying + self.censored, out=np.ones(len(staying)), where=self.censored > 0)
        return np.cumprod(np.append(1, kept))[np.searchsorted(self.times, until, "left")]


def from_the_end(values: Floats) -> Floats:
    return np.cumsum(values[::-1])[::-1]


def censoring_weights(rows: Sample | OutOfFold | HeldOut, horizon: float) -> Floats:
    """0 for a row censored before the horizon; else one over its chance of being followed as long."""
    assert rows.duration is not None
    ended = rows.y > 0 if rows.competing is None else rows.y + rows.competing > 0
    chance = LifeTable.of(rows).uncensored(np.minimum(rows.duration, horizon))
    return np.divide(1, chance, out=np.zeros(len(chance)), where=ended | (rows.duration >= horizon))


def at_horizon(rows: Followed, horizon: float, weights: Floats | None = None) -> Followed:
    """The rows whose fate at the horizon is known, as a yes-or-no outcome, weighted to stand for all."""
    assert rows.duration is not None
    weights = censoring_weights(rows, horizon) if weights is None else weights
    fields: dict[str, Any] = vars(rows) | {"duration": None, "competing": None}
    fields |= {"y": rows.y * (rows.duration <= horizon), "weight": rows.weight * weights}
    if isinstance(rows, Sample):
        fields["counts"] = rows.cases
    known = np.flatnonzero(weights)
    return replace(rows, **{name: take_rows(values, known) for name, values in fields.items()})
