"""The text of every readout at each stop of the page's sliders, so that its script needs no arithmetic."""

from typing import Any

from msgspec import Struct

from costfit.report.names import Names
from costfit.support.wording import percent, short, with_span
from costfit.tasks.outcome.summary import OutcomeSummary

TICKS = 6  # as many as fit under a slider on a phone


class Slider(Struct, frozen=True):
    stops: list[dict[str, str]]
    start: int
    x: list[float]
    """Where each stop lies on its charts' axis."""
    of: int
    """The number of cases that the counts are for."""

    @property
    def ticks(self) -> list[tuple[float, str]]:
        """Some stops' places along the slider, in percent, and their values."""
        last = max(len(self.stops) - 1, 1)
        step = -(-last // (TICKS - 1))
        places = [*range(0, last - step // 2 - 1 + (step == 1), step), len(self.stops) - 1]
        return [(round(100 * k / last, 2), self.stops[k]["tick"]) for k in dict.fromkeys(places)]


def _counts(counts: dict[str, int]) -> dict[str, str]:
    return {name: f"{value:,}" for name, value in counts.items()}


def cutoff_words(s: OutcomeSummary, threshold: float | None) -> str:
    if threshold is None:
        return "by row"
    return percent(threshold) if not s.audit or s.audit.is_risk else short(threshold, 4)


def cost_slider(s: OutcomeSummary, names: Names) -> Slider:
    curve = s.cost_ratios
    assert curve

    def at(lists: Any, position: int) -> dict[str, Any]:
        return {key: values[position] for key, values in lists.items()}

    def reading(stake: float, ratio: float) -> dict[str, str]:
        value = names.cost(stake, short)
        # A unit of several letters would crowd the ticks.
        tick = value if len(s.cost_unit or "") == 1 else short(stake)
        if "event" not in s.costs:
            value += f" : {names.cost(stake / ratio, short)}"
        return {"value": value, "tick": tick}

    stops = [
        {
            **reading(curve.event_cost[k] or 0, ratio),
            "threshold": "by row" if curve.threshold[k] is None else percent(curve.threshold[k]),
            **_counts(curve.counts[k]),
            "cost": names.cost(curve.cost_per_1000["value"][k]),
            "saving": with_span(at(curve.saving_per_1000, k), names.cost),
        }
        for k, ratio in enumerate(curve.ratio)
    ]
    return Slider(stops, curve.chosen, curve.ratio, curve.counts[0]["of"])


def staff_slider(s: OutcomeSummary, names: Names) -> Slider:
    """It starts at the stated capacity, or else near the share that is flagged."""
    assert s.capacity is not None and s.decision is not None
    stops = [
        {
            "value": f"{short(top.top)} in 100",
            "tick": short(top.top),
            "threshold": cutoff_words(s, top.threshold),
            **_counts(top.counts),
            "saving": with_span(top.saving_per_1000, names.cost),
        }
        for top in s.capacity
    ]
    shares = [top.top / 100 for top in s.capacity]
    flagged = s.decision.flag_rate["value"] or 0
    wanted = s.costs.get("capacity") or (flagged if 0.02 < flagged < 0.5 else 0.1)
    start = min(range(len(shares)), key=lambda k: abs(shares[k] - wanted))
    return Slider(stops, start, shares, s.capacity[0].counts["of"])
