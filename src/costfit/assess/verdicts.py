"""What a model saves on simple rules, and the verdict that follows."""

from collections.abc import Callable, Collection
from typing import Literal, TypedDict

from msgspec import Struct

from costfit.assess.estimates import Estimate, Interval, Number
from costfit.assess.resampling import Resamples
from costfit.support.arrays import Floats

Verdict = Literal["saves", "unproven", "no_saving", "nothing_learned", "unknown"]


class Benchmark(Struct):
    cost: Interval
    cost_per_1000: Interval
    saving: Interval
    saving_per_1000: Interval
    saving_share: Number


class Decision(Struct):
    cost: Interval
    cost_per_1000: Interval
    rules: dict[str, Benchmark]
    gain_over_constant: Interval
    verdict: Verdict
    rival: str


class Savings(TypedDict):
    """The fields of a Decision that every task finds in the same way."""

    cost: Interval
    cost_per_1000: Interval
    rules: dict[str, Benchmark]
    verdict: Verdict
    rival: str


def savings(
    cost: Floats,
    benchmarks: dict[str, Floats],
    resamples: Resamples,
    mean: Callable[[Floats], Floats] | None = None,
) -> Savings:
    """The model's cost and each benchmark's, from what every row costs, with the paired saving on each."""
    rules, mean = {}, mean or resamples.mean
    for name, rival_cost in benchmarks.items():
        benchmark, saving = mean(rival_cost), mean(rival_cost - cost)
        rules[name] = Benchmark(
            cost=resamples.estimate(benchmark),
            cost_per_1000=resamples.estimate(1000 * benchmark),
            saving=resamples.estimate(saving),
            saving_per_1000=resamples.estimate(1000 * saving),
            saving_share=saving[0] / benchmark[0],
        )
    own = mean(cost)
    return {
        "cost": resamples.estimate(own),
        "cost_per_1000": resamples.estimate(1000 * own),
        "rules": rules,
        "verdict": "unknown",
        "rival": "",
    }


def verdict(rules: dict[str, Benchmark], learned: bool | None, peers: Collection[str]) -> tuple[Verdict, str]:
    """The verdict, and the simple rule that it rests on. `learned` is None where the rows cannot tell.

    "nothing_learned": no better than a constant. "no_saving": a simple rule costs no more. "unproven": the
    saving on one could be chance. "saves": it beats them all. `peers` count only where they clearly win.
    """
    simple = [name for name, rule in rules.items() if name not in peers or below(rule.saving, 0)]
    cheapest = min(simple, key=lambda name: rules[name].cost["value"] or 0)
    doubtful = [name for name in simple if not above(rules[name].saving, 0)]
    if not learned:
        return "unknown" if learned is None else "nothing_learned", cheapest
    if (rules[cheapest].saving["value"] or 0) <= 0:
        return "no_saving", cheapest
    if doubtful:
        return "unproven", min(doubtful, key=lambda name: rules[name].cost["value"] or 0)
    return "saves", cheapest


def above(estimate: Estimate, mark: float) -> bool:
    """Whether the whole interval lies above the mark."""
    return estimate["low"] is not None and estimate["low"] > mark


def below(estimate: Estimate, mark: float) -> bool:
    """Whether the whole interval lies below the mark."""
    return estimate["high"] is not None and estimate["high"] < mark
