"""What a model saves on simple rules, and the verdict that follows."""

from collections.abc import Collection
from typing import Any

from costfit.assess.estimates import Estimate
from costfit.assess.resampling import Resamples
from costfit.support.arrays import Floats


def savings(cost: Floats, benchmarks: dict[str, Floats], resamples: Resamples) -> dict[str, Any]:
    """The model's cost and each benchmark's, from what every row costs, with the paired saving on each."""
    rules = {}
    for name, rival_cost in benchmarks.items():
        benchmark, saving = resamples.mean(rival_cost), resamples.mean(rival_cost - cost)
        rules[name] = {
            "cost": resamples.estimate(benchmark),
            "cost_per_1000": resamples.estimate(1000 * benchmark),
            "saving": resamples.estimate(saving),
            "saving_per_1000": resamples.estimate(1000 * saving),
            "saving_share": saving[0] / benchmark[0],
        }
    own = resamples.mean(cost)
    return {"cost": resamples.estimate(own), "cost_per_1000": resamples.estimate(1000 * own), "rules": rules}


def verdict(rules: dict[str, Any], learned: bool | None, peers: Collection[str]) -> dict[str, str]:
    """The verdict, and the simple rule that it rests on. `learned` is None where the rows cannot tell.

    "nothing_learned": no better than a constant. "no_saving": a simple rule costs no more. "unproven": the
    saving on one could be chance. "saves": it beats them all. `peers` count only where they clearly win.
    """
    simple = [name for name, rule in rules.items() if name not in peers or below(rule["saving"], 0)]
    cheapest = min(simple, key=lambda name: rules[name]["cost"]["value"] or 0)
    doubtful = [name for name in simple if not above(rules[name]["saving"], 0)]
    if not learned:
        return {"verdict": "unknown" if learned is None else "nothing_learned", "rival": cheapest}
    if rules[cheapest]["saving"]["value"] <= 0:
        return {"verdict": "no_saving", "rival": cheapest}
    if doubtful:
        return {"verdict": "unproven", "rival": min(doubtful, key=lambda name: rules[name]["cost"]["value"])}
    return {"verdict": "saves", "rival": cheapest}


def above(estimate: Estimate, mark: float) -> bool:
    """Whether the whole interval lies above the mark."""
    return estimate["low"] is not None and estimate["low"] > mark


def below(estimate: Estimate, mark: float) -> bool:
    """Whether the whole interval lies below the mark."""
    return estimate["high"] is not None and estimate["high"] < mark
