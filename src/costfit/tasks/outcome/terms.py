"""The decision that the user stated, in words."""

from typing import Any

from costfit.support.wording import clipped, percent, short


def price(cost: float | str) -> str:
    return f"what column {clipped(cost)} says" if isinstance(cost, str) else short(cost, 6)


def stated_costs(costs: dict[str, Any], past: bool = False) -> str:
    """A clause with no capital and no full stop."""
    cost, prevent = ("cost", "prevented") if past else ("costs", "prevents")
    if "event" not in costs:
        return f"a miss {cost} {price(costs['miss'])} and a false alarm {price(costs['false_alarm'])}"
    return (
        f"an event {cost} {price(costs['event'])}, and acting {cost} {price(costs['action'])} and {prevent} "
        f"{percent(costs['prevents'])} of events"
    )


def stated_rule(costs: dict[str, Any], threshold: float | None) -> str:
    """Which cases are flagged: what follows "Flag a case"."""
    capacity = costs.get("capacity")
    if threshold is None:
        room = f" and among the greatest {percent(capacity)}" if capacity else ""
        return f"when its expected saving is 0 or more{room}"
    room = f", which keeps to the room for {percent(capacity)} of cases" if capacity else ""
    return f"when its risk is {percent(threshold)} or more{room}"
