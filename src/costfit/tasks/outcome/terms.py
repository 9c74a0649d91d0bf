"""The decision that the user stated, in words."""

from typing import Any

from costfit.policies.prices import Prices
from costfit.report.names import Names
from costfit.support.wording import percent
from costfit.tasks.outcome.summary import OneColumnSection

LEVELS_NAMED = 4


def stated_costs(names: Names, past: bool = False) -> str:
    """A clause with no capital and no full stop."""
    costs = names.s.costs
    cost, prevent = ("cost", "prevented") if past else ("costs", "prevents")

    def price(key: str) -> str:
        given = costs[key]
        return f"the row's {names.quoted(given)}" if isinstance(given, str) else names.price(given)

    if "event" not in costs:
        return f"a miss {cost} {price('miss')} and a false alarm {price('false_alarm')}"
    return (
        f"an event {cost} {price('event')}, and acting {cost} {price('action')} and {prevent} "
        f"{percent(costs['prevents'])} of events"
    )


def is_cut_by_capacity(costs: dict[str, Any], threshold: float) -> bool:
    """Whether the list ends for lack of room, before acting stops paying."""
    paying = Prices(0.0, costs["miss"], costs["false_alarm"]).threshold
    return "capacity" in costs and bool(threshold > paying)


def stated_rule(costs: dict[str, Any], threshold: float | None, risk: str = "risk") -> str:
    """Which cases are flagged: what follows "Flag a case"."""
    capacity = costs.get("capacity")
    if threshold is None:
        room = f", taking the greatest savings first, up to {percent(capacity)} of cases" if capacity else ""
        return f"when acting is expected to save at least what it costs{room}"
    room = f", which keeps to the room for {percent(capacity)} of cases" if capacity else ""
    if is_cut_by_capacity(costs, threshold):
        return f"when its {risk} is above {percent(threshold)}{room}"
    return f"when its {risk} is {percent(threshold)} or more{room}"


def what_happens(counts: dict[str, int]) -> str:
    of, events, flagged, caught, missed, others = (
        f"{counts[key]:,}" for key in ("of", "events", "flagged", "caught", "missed", "false_alarms")
    )
    if not counts["flagged"]:
        return (
            f"Of every {of} cases, {events} have the outcome. None are flagged, so all {events} are missed."
        )
    return (
        f"Of every {of} cases, {events} have the outcome. We flag {flagged} cases: {caught} with the "
        f"outcome, and {others} without. The other {missed} with the outcome are missed."
    )


def one_column_rule(rule: OneColumnSection, names: Names, by_row: bool) -> str:
    """The best rule on one column, so that someone could follow it."""
    if rule.column is None or rule.flag_rate == 0 or rule.flag_rate >= 1 - 1e-9:
        return f"No column helps here, so it flags {'everybody' if rule.flag_rate else 'nobody'}."
    if not rule.flagged:
        return "It cannot tell enough cases apart, so it flags by cost alone."
    cells = {level: names.value(rule.column, level, 40) for level in rule.flagged}
    if (cut := rule.cut) is not None and cut % 1 == 0.5:
        cells |= {
            "low": f"{names.value(rule.column, cut - 0.5)} or less",
            "high": f"{names.value(rule.column, cut + 0.5)} or more",
        }
    elif cut is not None:
        cells |= {
            "low": f"at most {names.value(rule.column, cut)}",
            "high": f"above {names.value(rule.column, cut)}",
        }
    shown, more = [cells[level] for level in rule.flagged[:LEVELS_NAMED]], len(rule.flagged) > LEVELS_NAMED
    where = f"{names.quoted(rule.column)} is {' or '.join(shown)}" + ", or one of some rarer values" * more
    if by_row:
        return f"Count the risk as high when {where}, and flag where that pays."
    return f"Flag when {where}."
