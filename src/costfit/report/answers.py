"""The page's short answers: the word on the model, and what the slider says at each ratio."""

from typing import Any

from costfit.report.presentation import DOUBTS, Summary, has_warning
from costfit.support.wording import count, number, percent, short, with_span

_WORDS = {
    "saves": ("Yes", "good"),
    "unproven": ("Not proven", "doubtful"),
    "no_saving": ("No", "bad"),
    "nothing_learned": ("No", "bad"),
    "unknown": ("Cannot tell", "doubtful"),
}


def should_we_use_it(summary: Summary) -> tuple[str, str]:
    """The answer, and its tone. A saving does not count while a doubt stands."""
    verdict = (summary.get("decision") or {}).get("verdict", "unknown")
    if verdict == "saves" and any(has_warning(summary, code) for code in DOUBTS):
        return "Not yet", "doubtful"
    return _WORDS[verdict]


def baseline(decision: dict[str, Any]) -> str:
    """The cheapest rule that needs no column at all."""
    rules = decision["rules"]
    blind = [name for name in rules if name in ("nobody", "everybody", "constant")]
    return min(blind, key=lambda name: rules[name]["cost"]["value"] or 0)


def at(curve: dict[str, list], position: int) -> dict[str, Any]:
    """One point of a curve that is kept as parallel lists."""
    return {key: values[position] for key, values in curve.items()}


def slider_stops(curve: dict[str, Any]) -> list[dict[str, str]]:
    """The text of every readout at each ratio, so that the page's script needs no arithmetic."""
    return [
        {
            "ratio": f"{short(ratio)} : 1",
            "threshold": percent(curve["threshold"][k]),
            **{name: count(value) for name, value in at(curve["per_1000"], k).items()},
            "cost": number(curve["cost_per_1000"]["value"][k]),
            "saving": with_span(at(curve["saving_per_1000"], k)),
        }
        for k, ratio in enumerate(curve["ratio"])
    ]
