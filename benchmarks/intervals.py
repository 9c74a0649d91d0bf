"""Do the report's intervals and warnings mean what they say? All data here is simulated.

    python benchmarks/intervals.py            coverage, and how often each warning is given
    python benchmarks/intervals.py speed      the time and memory that judging takes

The truth is the value on two million fresh rows. Exits with 1 if a 95% interval covers it less than 90% of
the time, or if true risks are called miscalibrated more than 5% of the time.
"""

import sys
import time
import tracemalloc
from dataclasses import dataclass, replace

import numpy as np
from sklearn.metrics import roc_auc_score

from costfit.assess.held_out import HeldOut
from costfit.assess.resampling import Resamples
from costfit.columns.response import Response
from costfit.policies.flagging import Flagging
from costfit.support.numerics import logit, sigmoid
from costfit.tasks.outcome.judging import RiskJudge
from costfit.tasks.outcome.reliability import reliability

SIMULATIONS = 200
COSTS = Flagging.of(miss=4)


@dataclass(frozen=True)
class Cohort:
    """Rows of a group share most of their risk and, more often than not, their luck."""

    name: str
    groups: int
    group_size: int = 1
    level: float = -1.8

    def draw(self, seed: int) -> HeldOut:
        rng = np.random.default_rng(seed)
        group = np.repeat(np.arange(self.groups), self.group_size)
        rows = len(group)
        risk = sigmoid(self.level + 0.8 * rng.normal(size=self.groups)[group] + 0.6 * rng.normal(size=rows))
        luck = np.where(rng.random(rows) < 0.7, rng.random(self.groups)[group], rng.random(rows))
        return HeldOut(
            Response((luck < risk).astype(float)),
            np.ones(rows),
            risk,
            risk,
            group if self.group_size > 1 else None,
        )


COHORTS = (
    Cohort("2,000 rows", 2000),
    Cohort("300 rows", 300),
    Cohort("2,000 rows, 2% events", 2000, level=-4.4),
    Cohort("400 groups of 5", 400, 5),
    Cohort("30 groups of 40", 30, 40),
)


def trial(rows: HeldOut, truth: dict[str, float], seed: int) -> list[bool]:
    """Whether each interval covers the truth, and whether true and overconfident risks get the warning."""
    resamples = Resamples.draw(rows.weight, rows.group, seed)
    log_odds = logit(rows.prediction)
    with np.errstate(all="ignore"):
        draws = RiskJudge(COSTS).measure(rows, rows.prediction, resamples)
        true, bold = (
            reliability(rows.y, sigmoid(x), resamples) for x in (log_odds, 2 * log_odds - log_odds.mean())
        )
    found = {name: resamples.estimate(draws[name]) for name in draws} | {"calibration_slope": true["slope"]}
    covered = [found[name]["low"] <= value <= found[name]["high"] for name, value in truth.items()]
    return [*covered, true["miscalibrated"], bold["miscalibrated"]]


def check(cohort: Cohort) -> bool:
    everyone = replace(cohort, groups=2_000_000, group_size=1).draw(seed=SIMULATIONS)
    truth = {
        "auc": roc_auc_score(everyone.y, everyone.prediction),
        "cost": np.where(everyone.prediction >= COSTS.threshold, 1 - everyone.y, 4 * everyone.y).mean(),
        "calibration_slope": 1.0,
    }
    rates = np.mean([trial(cohort.draw(seed), truth, seed) for seed in range(SIMULATIONS)], axis=0)
    print(f"{cohort.name:24}", *(f"{rate:14.1%}" for rate in rates), flush=True)
    return min(rates[:2]) >= 0.9 and rates[3] <= 0.05


def speed() -> None:
    """As after a fit: groups, risks before and after calibration, a rival and four steps."""
    for rows in (4_000, 100_000, 1_000_000):
        held = Cohort("", rows // 2, 2).draw(0)
        steps = {f"step {k}": held.prediction ** (1 + k / 10) for k in range(4)}
        held = replace(
            held, uncalibrated=steps["step 1"], rivals={"one_column": steps["step 2"]}, steps=steps
        )
        start = time.perf_counter()
        RiskJudge(COSTS).judge(held)
        seconds = time.perf_counter() - start
        tracemalloc.start()
        RiskJudge(COSTS).judge(held)
        print(f"{rows:>9,} rows {seconds:6.2f} s {tracemalloc.get_traced_memory()[1] / 1e6:6.0f} MB")
        tracemalloc.stop()


if __name__ == "__main__":
    if sys.argv[1:] == ["speed"]:
        speed()
    else:
        columns = ("AUC covered", "cost covered", "slope covered", "false alarms", "bold caught")
        print(" " * 24, *(f"{name:>14}" for name in columns))
        sys.exit(not all(list(map(check, COHORTS))))
