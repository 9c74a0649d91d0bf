"""Incomplete follow-up: life tables, and weights that let rows of known fate stand for all."""

from collections.abc import Iterator
from typing import Any, Self

import numpy as np
from msgspec import Struct
from msgspec.structs import replace

from costfit.assess.held_out import HeldOut
from costfit.columns.response import Response
from costfit.columns.sample import AnyRows, ResponseRows, Sample, take_rows
from costfit.support.arrays import Floats, Ints, Mask
from costfit.support.numerics import sum_by, weighted_quantile

CUTS = np.arange(1, 40) / 40  # the quantiles of a score at which rows may be split
CLEAR_DIFFERENCE = 3.0  # standard errors of the log-rank test; the best cut passes by chance in 1 table of 40
FEW_FOLLOWED = 30  # with fewer at risk, one more event moves the estimate by over 3% of what is left
MOSTLY_CENSORED = 0.1  # below this, each case at the horizon stands for more than ten
UNRESOLVED = 0.05  # of a stratum's cases, whose fate may stay unknown when its follow-up runs out


class FollowUp(Response, frozen=True):
    """y is 1 where follow-up ended in the event."""

    duration: Floats
    competing: Floats
    """1 where it ended in an event that rules the target's out."""

    events_suffice = True  # nobody need be censored

    @classmethod
    def of(cls, rows: ResponseRows) -> Self:
        assert isinstance(rows.response, cls)
        return rows.response

    @property
    def ended(self) -> Floats:
        """1 where a row was not censored."""
        return self.y + self.competing

    @property
    def loss_y(self) -> Floats:
        return np.column_stack([self.duration, self.y, self.competing])


class LifeTable(Struct, frozen=True):
    """The weight that leaves follow-up at each distinct time, by cause. At a tie, events come first."""

    times: Floats
    place: Ints
    """Of each row's duration among the times."""
    events: Floats
    competing: Floats
    censored: Floats

    @classmethod
    def of(cls, rows: ResponseRows) -> Self:
        return cls.count(FollowUp.of(rows), rows.weight)

    @classmethod
    def count(cls, follow_up: FollowUp, weight: Floats) -> Self:
        times, place = np.unique(follow_up.duration, return_inverse=True)
        endings = follow_up.y, follow_up.competing, 1 - follow_up.ended
        return cls(times, place, *(sum_by(place, weight * ending) for ending in endings))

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

    def reaches(self, horizon: float) -> bool:
        """Whether these rows show the risk by then: enough were followed so long, or nearly all had ended."""
        thin = (self.uncensored(self.times) < MOSTLY_CENSORED) & (self.at_risk < FEW_FOLLOWED)
        if not (thin & (self.times <= horizon)).any() and self.uncensored(horizon):
            return True
        return bool(np.prod((1 - (self.events + self.competing) / self.at_risk)[~thin]) <= UNRESOLVED)

    def uncensored(self, until: Floats | float) -> Floats:
        """The chance that follow-up does not break off before a time, by the reverse Kaplan–Meier."""
        staying = np.append(self.at_risk[1:], 0)
        kept = np.divide(staying, staying + self.censored, out=np.ones(len(staying)), where=self.censored > 0)
        return np.cumprod(np.append(1, kept))[np.searchsorted(self.times, until, "left")]


def from_the_end(values: Floats) -> Floats:
    return np.cumsum(values[::-1])[::-1]


def strata(rows: ResponseRows, score: Floats | None, horizon: float) -> Iterator[tuple[Ints, LifeTable]]:
    """Ranges of the score within which leaving early does not depend on it, with their life tables.

    Given the true risk, leaving says nothing more of a case's fate, whichever column it depends on.
    """
    follow_up = FollowUp.of(rows)
    ended = follow_up.ended
    pending = [np.arange(len(ended))]
    while pending:
        own = pending.pop()
        table = LifeTable.count(take_rows(follow_up, own), rows.weight[own])
        cut = None if score is None else _best_cut(table, score[own], rows.weight[own], ended[own], horizon)
        if score is None or cut is None:
            yield own, table
        else:
            pending += [own[score[own] <= cut], own[~(score[own] <= cut)]]


def _best_cut(table: LifeTable, score: Floats, weight: Floats, ended: Floats, horizon: float) -> float | None:
    """Where censoring before the horizon differs most by the log-rank test, if it differs clearly."""
    exposed = table.at_risk - table.events - table.competing
    early = table.censored * (table.times < horizon)
    step = np.divide(early, exposed, out=np.zeros(len(early)), where=(early > 0) & (exposed > 0))
    expected = np.cumsum(step)[table.place] - ended * step[table.place]
    observed = (1 - ended) * (table.times < horizon)[table.place]
    cuts = np.unique(weighted_quantile(score, weight, CUTS))
    piece = np.searchsorted(cuts, score)
    size, due, seen = (
        np.cumsum(np.bincount(piece, weight * each, len(cuts) + 1)) for each in (1.0, expected, observed)
    )
    variance = due * (due[-1] - due)
    fair = (np.minimum(size, size[-1] - size) >= FEW_FOLLOWED) & (np.minimum(due, due[-1] - due) >= 1)
    squares = np.divide((seen - due) ** 2 * due[-1], variance, out=np.zeros(len(due)), where=fair)
    return float(cuts[squares.argmax()]) if squares.max() > CLEAR_DIFFERENCE**2 else None


def censoring_weights(rows: ResponseRows, horizon: float, score: Floats | None) -> tuple[Floats, Mask]:
    """0 for a row censored before the horizon; else one over its chance of being followed as long.

    Also the rows that these stand for. A stratum that never reaches the horizon is left out if another does.
    """
    follow_up = FollowUp.of(rows)
    ended, duration = follow_up.ended > 0, follow_up.duration
    chance, shown = np.empty(len(ended)), np.empty(len(ended), bool)
    for own, table in strata(rows, score, horizon):
        chance[own] = table.uncensored(np.minimum(duration[own], horizon))
        shown[own] = table.reaches(horizon)
    shown |= not shown.any()
    known = shown & (ended | (duration >= horizon))
    return np.divide(1, chance, out=np.zeros(len(chance)), where=known), shown


def at_horizon(rows: AnyRows, horizon: float, weights: Floats | None = None) -> AnyRows:
    """The rows whose fate at the horizon is known, as a yes-or-no outcome, weighted to stand for all.

    Without `weights`, censoring is modelled on the rows' own predictions or scores, if they have any.
    """
    if weights is None:
        score = rows.prediction if isinstance(rows, HeldOut) else getattr(rows, "score", None)
        weights, _ = censoring_weights(rows, horizon, score)
    event = rows.y * (FollowUp.of(rows).duration <= horizon)
    changes: dict[str, Any] = {"response": Response(event), "weight": rows.weight * weights}
    if isinstance(rows, Sample):
        changes["counts"] = rows.cases
    return replace(rows, **changes).take(np.flatnonzero(weights))  # type: ignore[type-var]
