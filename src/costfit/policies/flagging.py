"""Flagging the rows whose risk makes acting pay, as far as there is room."""

from collections.abc import Callable, Mapping, Sequence
from typing import Any, ClassVar, Self

import numpy as np
import polars as pl
from msgspec import Struct
from msgspec.structs import replace

from costfit.columns.sample import DecisionInputs, Sample
from costfit.errors import CostfitError
from costfit.policies.capacity import SAVED_SHARES, Cutoff, find_cutoffs, is_large_tie, leading
from costfit.policies.policy import Policy, Scored
from costfit.support.arrays import Floats, Mask
from costfit.support.checks import as_cost, as_share, check_costs, flag
from costfit.tables.table import name_key

Price = Floats | float
"""One for all rows, or one for each."""

MISTAKE_KEYWORDS = ("miss_cost", "false_alarm_cost")
ACTION_KEYWORDS = ("event_cost", "action_cost", "prevents")
DECISION_KEYWORDS = (*MISTAKE_KEYWORDS, *ACTION_KEYWORDS, "capacity")
"""The fields of `Flagging` that a user states, in the order of `Flagging.of`."""

VISIBLE_GAP = 0.02  # between the shares of cases that two models flag

Cost = float | str | None
"""A number, or the name of a column that holds one for each row."""


class Prices(Struct, frozen=True):
    event: Price
    """The cost of an event that was not flagged."""
    miss: Price
    """How much of that a flag saves, net of the cost of acting."""
    false_alarm: Price
    helps: bool = True
    """An action that prevents nothing never pays, even if it is free."""

    @property
    def threshold(self) -> Floats:
        """The risk at which the expected saving is 0. Above 1, acting never pays."""
        stake = np.add(self.false_alarm, self.miss)
        if not self.helps:
            return np.full(np.shape(stake), np.inf)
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


class Flagging(Policy, frozen=True, tag="flag"):
    """Flag a row whose expected saving is 0 or more and, with a capacity, comes before the cut-off.

    The costs are as they were stated: each a number, or the name of a column.
    """

    tasks: ClassVar[tuple[str, ...]] = ("classification", "survival")
    takes: ClassVar[str] = "risk"

    miss_cost: Cost = None
    false_alarm_cost: Cost = None
    event_cost: Cost = None
    action_cost: Cost = None
    prevents: float | None = None
    capacity: float | None = None
    cutoff: Cutoff | None = None
    score_cutoffs: tuple[float, ...] = ()
    """One for each of the shares in `SAVED_SHARES`, so that the capacity can be changed with no refit."""

    def __post_init__(self) -> None:
        given = tuple(name for name in DECISION_KEYWORDS[:-1] if getattr(self, name) is not None)
        if given not in (MISTAKE_KEYWORDS, ACTION_KEYWORDS):
            raise ValueError("a decision needs all the costs of one form, and none of the other")
        if given == MISTAKE_KEYWORDS and not self.columns:
            check_costs({"miss": self.miss_cost, "false-alarm": self.false_alarm_cost})
        for name in DECISION_KEYWORDS:
            (as_cost if name.endswith("cost") else as_share)(name, getattr(self, name))
        if len(self.score_cutoffs) not in (0, len(SAVED_SHARES)):
            raise ValueError(f"a decision has {len(SAVED_SHARES)} score cut-offs, or none")

    @classmethod
    def of(
        cls,
        miss: Cost = None,
        false_alarm: Cost = None,
        event: Cost = None,
        action: Cost = None,
        prevents: float | str | None = None,
        capacity: float | str | None = None,
    ) -> Self:
        """The decision as a user states it. A miss, a false alarm and the share prevented default to 1."""
        limit = as_share("capacity", capacity)
        if limit == 0:
            raise CostfitError("--capacity is 0, so nobody could be flagged. Give a share such as 16%.")
        limit = None if limit == 1 else limit
        if event is None and action is None and prevents is None:
            costs = (1.0 if cost is None else cost for cost in (miss, false_alarm))
            first, second = map(as_cost, MISTAKE_KEYWORDS, costs)
            return cls(first, second, capacity=limit)
        if miss is not None or false_alarm is not None:
            raise CostfitError(
                "Costs come in two forms, which cannot be mixed. Give either --miss-cost and "
                "--false-alarm-cost, or --event-cost, --action-cost and --prevents."
            )
        event, action = as_cost("event_cost", event), as_cost("action_cost", action)
        share = as_share("prevents", 1.0 if prevents is None else prevents)
        if event is None or action is None:
            raise CostfitError(
                "Costs in this form need both --event-cost, what an event costs, and --action-cost, what "
                "acting on one case costs. Give both, in the same unit."
            )
        return cls(None, None, event, action, share, limit)

    @classmethod
    def among(cls, keywords: Mapping[str, Any]) -> Self:
        """The decision that a function's arguments state."""
        return cls.of(*(keywords.get(name) for name in DECISION_KEYWORDS))

    def preventing(self, share: float) -> Self:
        """With a trial's measured share. A miss is an event left alone, and a false alarm an action."""
        policy = self
        if not self.prices_actions:
            policy = type(self)(None, None, self.miss_cost, self.false_alarm_cost, 1.0, self.capacity)
        return replace(policy, prevents=max(share, 0.0))

    def restated(self, keywords: Mapping[str, Any], to_risk: Callable[[Floats], Floats]) -> Self:
        """With other costs or another capacity. What is not given stays, unless it is of the other form."""
        given = {name: value for name in DECISION_KEYWORDS if (value := keywords.get(name)) is not None}
        for name, value in given.items():
            if (saved := getattr(self, name)) in self.columns and name_key(value) == name_key(saved):
                given[name] = saved  # the same column, so the cut-off still holds
        own = ACTION_KEYWORDS if self.prices_actions else MISTAKE_KEYWORDS
        kept = (*own, "capacity") if given.keys() <= {*own, "capacity"} else ("capacity",)
        new = self.among({name: getattr(self, name) for name in kept} | given)
        new = replace(new, score_cutoffs=self.score_cutoffs)
        if new.capacity is None:
            return new
        same_order = new.prices == self.prices or not (new.columns or self.columns)
        if same_order and new.capacity == self.capacity:
            return replace(new, cutoff=self.cutoff)
        place = int(np.searchsorted(SAVED_SHARES, new.capacity + 1e-12)) - 1
        if new.columns or not self.score_cutoffs or place < 0:
            raise CostfitError(
                f"The model holds no cut-off for a capacity of {100 * new.capacity:g}% at these costs. Use "
                "--top N to fill N places from this table, lift the limit with --capacity 100%, or fit again."
            )
        score = self.score_cutoffs[place]
        return replace(new, cutoff=Cutoff(0.0, score, float(to_risk(np.array([score]))[0])))

    @property
    def prices_actions(self) -> bool:
        """Whether the costs are those of events and actions, rather than of mistakes."""
        return self.event_cost is not None

    @property
    def prices(self) -> dict[str, object]:
        stated: dict[str, object] = {"miss": self.miss_cost, "false_alarm": self.false_alarm_cost}
        if self.prices_actions:
            stated = {"miss": None if self.columns else self.at({}).miss, "false_alarm": self.action_cost}
            stated |= {"event": self.event_cost, "action": self.action_cost, "prevents": self.prevents}
        return stated | ({"capacity": self.capacity} if self.capacity else {})

    @property
    def columns(self) -> dict[str, str]:
        return {
            cost: flag(name) for name in DECISION_KEYWORDS if isinstance(cost := getattr(self, name), str)
        }

    @property
    def threshold(self) -> float | None:
        if self.columns:
            return None
        return min(max(float(self.at({}).threshold), self.least_risk_with_room), 1.0)

    @property
    def least_risk_with_room(self) -> float:
        """Just above the cut-off's own, which is the first to have none."""
        return self.cutoff.risk * (1 + 1e-10) if self.cutoff else 0.0

    @property
    def is_rationed(self) -> bool:
        return self.capacity is not None

    def at(self, decision_inputs: DecisionInputs, scale: float = 1.0) -> Prices:
        """The prices for some rows. `scale` multiplies the cost of a miss, or of an event."""

        def price(cost: Cost) -> Price:
            return decision_inputs[cost] if isinstance(cost, str) else cost or 0.0

        if not self.prices_actions:
            miss = scale * price(self.miss_cost)
            return Prices(miss, miss, price(self.false_alarm_cost))
        event, action = scale * price(self.event_cost), price(self.action_cost)
        return Prices(event, price(self.prevents) * event - action, action, self.prevents != 0)

    def priority(self, rows: Scored, scale: float = 1.0) -> Floats:
        """What orders the list before the score does."""
        if not self.columns:
            return np.zeros(len(rows.score))
        return self.at(rows.decision_inputs, scale).saving(rows.prediction)

    def cut_on(self, rows: Scored, weight: Floats) -> Self:
        """With the cut-off at which these rows fill the capacity."""
        if self.capacity is None:
            return self
        (cutoff,) = find_cutoffs(self.priority(rows), rows, weight, [self.capacity])
        return replace(self, cutoff=cutoff)

    def pays(self, rows: Scored) -> Mask:
        return self.at(rows.decision_inputs).pays(rows.prediction)

    def admitted(self, rows: Scored) -> Mask:
        return self.cutoff.admits(self.priority(rows), rows.score) if self.cutoff else super().admitted(rows)

    def flags(self, rows: Scored) -> Mask:
        """Equal rows get equal flags, whatever the other rows."""
        return self.pays(rows) & self.admitted(rows)

    def counted(
        self, rows: Scored, saved: Self, as_saved: Scored, sample: Sample
    ) -> tuple[Floats, dict[str, Floats]]:
        """A refit may put a tie or a flat stretch across a cut. It then takes as many as `saved` does."""
        weight = sample.weight / sample.weight.sum()

        def agreed(own: Mask, theirs: Mask, keys: Sequence[Floats], allowed_gap: float) -> Floats:
            differ = own != theirs
            ties = (
                np.bincount(np.unique_inverse(key[differ]).inverse_indices, weight[differ]) for key in keys
            )
            tied, share = max(each.max(initial=0) for each in ties), weight @ theirs
            is_tie = is_large_tie(tied, weight @ (own | theirs), sample.cases.sum())
            if is_tie or abs(weight @ own - share) > allowed_gap:
                return leading(self.priority(rows), rows.score, weight, share)
            return own.astype(float)

        risks, scores = (rows.prediction, as_saved.prediction), (rows.score, as_saved.score)
        paying = agreed(self.pays(rows), saved.pays(as_saved), risks, VISIBLE_GAP)
        # A flexible model overfills the capacity on its own training rows, so only a tie counts here.
        room = agreed(self.admitted(rows), saved.admitted(as_saved), scores, 1.0)
        return np.minimum(paying, room), {"model": room}

    def results(self, rows: Scored) -> list[pl.Series]:
        flags = np.where(np.isnan(rows.prediction), np.nan, self.flags(rows))
        return [
            pl.Series("risk", rows.prediction, nan_to_null=True),
            pl.Series("flag", flags, nan_to_null=True).cast(pl.Int64),
            *([self.expected_saving(rows)] if self.columns or self.capacity else []),
        ]

    def expected_saving(self, rows: Scored) -> pl.Series:
        return pl.Series(
            "expected_saving", self.at(rows.decision_inputs).saving(rows.prediction), nan_to_null=True
        )

    def outlook(self, rows: Scored) -> dict[str, Floats]:
        flags = np.where(np.isnan(rows.prediction), np.nan, self.flags(rows))
        cost = self.at(rows.decision_inputs).cost(rows.prediction, flags)
        return {"prediction": rows.prediction, "flagged": flags, "cost": cost}

    def disagree(self, versions: Sequence[Scored]) -> Mask:
        flags = np.array([self.flags(rows) for rows in versions])
        return flags.any(axis=0) != flags.all(axis=0)
