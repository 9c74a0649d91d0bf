"""Incomplete follow-up: life tables, and weights that let rows of known fate stand for all."""

from collections.abc import Iterator
from dataclasses import dataclass, replace
from typing import Any, ClassVar, Protocol, Self, TypeVar

import numpy as np

from costfit.assess.held_out import HeldOut
from costfit.columns.sample import Sample, take_rows
from costfit.support.arrays import Floats, Ints, Mask
from costfit.support.numerics import sum_by, weighted_quantile

CUTS = np.arange(1, 40) / 40  # the quantiles of a score at which rows may be split
CLEAR_DIFFERENCE = 3.0  # standard errors of the log-rank test; the best cut passes by chance in 1 table of 40
FEW_FOLLOWED = 30  # with fewer at risk, one more event moves the estimate by over 3% of what is left
MOSTLY_CENSORED = 0.1  # below this, each case at the horizon stands for more than ten
UNRESOLVED = 0.05  # of a stratum's cases, whose fate may stay unknown when its follow-up runs out


class FollowedRows(Protocol):
    """A dataclass of rows, such as a `Sample`, whose y says if follow-up ended in the event."""

    __dataclass_fields__: ClassVar[dict[str, Any]]

    @property
    def y(self) -> Floats: ...

    @property
    def weight(self) -> Floats: ...

    @property
    def duration(self) -> Floats | None: ...

    @property
    def competing(self) -> Floats | None: ...


Followed = TypeVar("Followed", bound=FollowedRows)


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
    def of(cls, rows: FollowedRows) -> Self:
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


def strata(rows: Followed, score: Floats | None, horizon: float) -> Iterator[tuple[Ints, LifeTable]]:
    """Ranges of the score within which leaving early does not depend on it, with their life tables.

    Given the true risk, leaving says nothing more of a case's fate, whichever column it depends on.
    """
    assert rows.duration is not None
    ended = rows.y if rows.competing is None else rows.y + rows.competing
    columns = rows.y, rows.weight, rows.duration, ended - rows.y
    pending = [np.arange(len(ended))]
    while pending:
        own = pending.pop()
        table = LifeTable.of(_Ends(*(values[own] for values in columns)))
        cut = None if score is None else _best_cut(table, score[own], rows.weight[own], ended[own], horizon)
        if score is None or cut is None:
            yield own, table
        else:
            pending += [own[score[own] <= cut], own[~(score[own] <= cut)]]


@dataclass(frozen=True)
class _Ends:
    y: Floats
    weight: Floats
    duration: Floats
    competing: Floats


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


def censoring_weights(rows: Followed, horizon: float, score: Floats | None) -> tuple[Floats, Mask]:
    """0 for a row censored before the horizon; else one over its chance of being followed as long.

    Also the rows that these stand for. A stratum that never reaches the horizon is left out if another does.
    """
    assert rows.duration is not None
    ended = rows.y > 0 if rows.competing is None else rows.y + rows.competing > 0
    chance, shown = np.empty(len(ended)), np.empty(len(ended), bool)
    for own, table in strata(rows, score, horizon):
        chance[own] = table.uncensored(np.minimum(rows.duration[own], horizon))
        shown[own] = table.reaches(horizon)
    shown |= not shown.any()
    known = shown & (ended | (rows.duration >= horizon))
    return np.divide(1, chance, out=np.zeros(len(chance)), where=known), shown


def at_horizon(rows: Followed, horizon: float, weights: Floats | None = None) -> Followed:
    """The rows whose fate at the horizon is known, as a yes-or-no outcome, weighted to stand for all.

    Without `weights`, censoring is modelled on the rows' own predictions or scores, if they have any.
    """
    assert rows.duration is not None
    if weights is None:
        score = rows.prediction if isinstance(rows, HeldOut) else getattr(rows, "score", None)
        weights, _ = censoring_weights(rows, horizon, score)
    fields: dict[str, Any] = vars(rows) | {"duration": None, "competing": None}
    fields |= {"y": rows.y * (rows.duration <= horizon), "weight": rows.weight * weights}
    if isinstance(rows, Sample):
        fields["counts"] = rows.cases
    known = np.flatnonzero(weights)
    return replace(rows, **{name: take_rows(values, known) for name, values in fields.items()})
