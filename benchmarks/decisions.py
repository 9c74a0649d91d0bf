"""Does each way of stating a decision lead to the cheapest one, and do its intervals mean what they say?

    python benchmarks/decisions.py [simulate] [--simulations 100]    known risks: cost, and coverage
    python benchmarks/decisions.py readmission TABLE                 a call list on the readmission table
    python benchmarks/decisions.py top                               predict --top on a million rows

Each exits with 1 on a miss. All but the readmission table is simulated.
"""

import argparse
import sys
import tempfile
import warnings
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import numpy as np
import polars as pl
from processes import command
from scipy.stats import binom
from sklearn.metrics import roc_auc_score

import costfit
from costfit.demos.cohort import simulate_cohort
from costfit.support.numerics import sigmoid

MOST_EXCESS = 0.02
LEAST_COVERAGE = 0.9
TRAINING_ROWS, TEST_ROWS, FRESH_ROWS = 4000, 2000, 200_000
SLOPES = np.array([1.0, -0.7, 0.5, 0.0])
LEAST_READMISSION_SAVING = 78
MEMORY_NOISE = 1.05  # peak memory differs by this much between equal runs


@dataclass(frozen=True)
class Policy:
    name: str
    costs: dict[str, Any]
    oversampled: bool = False

    def stakes(self, rows: pl.DataFrame) -> tuple[Any, Any]:
        """For each row, by its true risk: the expected cost of doing nothing, and what a flag saves."""
        risk = rows["risk"].to_numpy()
        cost = {name: rows[x].to_numpy() if isinstance(x, str) else x for name, x in self.costs.items()}
        if "event_cost" in cost:
            idle = risk * cost["event_cost"]
            return idle, cost["prevents"] * idle - cost["action_cost"]
        idle = risk * cost["miss_cost"]
        return idle, idle - (1 - risk) * cost["false_alarm_cost"]


CALLS = {"event_cost": 3000, "action_cost": 120, "prevents": 0.4}
LOANS = {"miss_cost": "loss", "false_alarm_cost": "margin"}
POLICIES = (
    Policy("one ratio", {"miss_cost": 4, "false_alarm_cost": 1}),
    Policy("event and action", CALLS),
    Policy("costs by row", LOANS),
    Policy("capacity", CALLS | {"capacity": 0.16}),
    Policy("capacity, costs by row", LOANS | {"capacity": 0.1}),
    Policy("prevalence", {"miss_cost": 4, "false_alarm_cost": 1}, oversampled=True),
)


def draw(rng: np.random.Generator, rows: int) -> pl.DataFrame:
    """About 13% are events. `today` is a noisy score on another scale."""
    x = rng.normal(size=(rows, len(SLOPES)))
    risk = sigmoid(-2.4 + x @ SLOPES)
    return pl.DataFrame(x, schema=[f"x{k}" for k in range(len(SLOPES))]).with_columns(
        loss=rng.lognormal(6, 0.8, rows),
        margin=rng.lognormal(4.5, 0.4, rows),
        today=50 + 10 * (x[:, 0] + 0.5 * rng.normal(size=rows)),
        risk=risk,
        event=(rng.random(rows) < risk).astype(int),
    )


def observe(rng: np.random.Generator, rows: int, oversampled: bool) -> pl.DataFrame:
    """A table as a user has it. An oversampled one keeps every event and a fifth of the other rows."""
    if not oversampled:
        return draw(rng, rows).drop("risk")
    pool = observe(rng, 5 * rows, False)
    return pool.filter((pl.col("event") == 1) | pl.Series(rng.random(len(pool)) < 0.2)).head(rows)


def trial(policy: Policy, fresh: pl.DataFrame, today_auc: float, seed: int) -> dict[str, float]:
    """One fit's excess cost and flag rate on fresh rows, and whether each interval covers the truth."""
    rng = np.random.default_rng([1, POLICIES.index(policy), seed])
    train, test = (observe(rng, rows, policy.oversampled) for rows in (TRAINING_ROWS, TEST_ROWS))
    stated = policy.costs | ({"prevalence": fresh["risk"].mean()} if policy.oversampled else {})
    result = costfit.fit(train, "event", **stated, baseline="today", test=test, folds=3, seed=seed, threads=1)
    predicted = result.model.predict(fresh)
    flag, room = predicted["flag"].to_numpy(), policy.costs.get("capacity", 1.0)
    idle, gain = policy.stakes(fresh)
    saving = np.mean(flag * gain)
    # A model that overfills the capacity gets no credit for it: the best rule gets as many places.
    places = max(round(room * len(gain)), flag.sum())
    best = np.sort(gain)[::-1][:places].clip(min=0).sum() / len(gain)

    # The summary does not hold the baseline's rule. An audit of the training rows learns it the same way.
    today = costfit.audit(train, "event", "today", **stated, seed=seed).model
    rules, metrics = result.summary["decision"]["rules"], result.summary["validation"]["metrics"]
    truths = {
        "on nobody": (rules["nobody"]["saving"], saving),
        "on all/random": (
            rules["random" if room < 1 else "everybody"]["saving"],
            saving - room * gain.mean(),
        ),
        "on baseline": (
            rules["baseline"]["saving"],
            saving - np.mean(today.predict(fresh)["flag"].to_numpy() * gain),
        ),
        "auc_gain": (metrics["auc_gain"], roc_auc_score(fresh["event"], predicted["risk"]) - today_auc),
    }
    covered = {name: span["low"] <= truth <= span["high"] for name, (span, truth) in truths.items()}
    return {"excess": (best - saving) / (idle.mean() - best), "flagged": flag.mean(), **covered}


def simulate(simulations: int) -> bool:
    """Each interval must cover 90% over all policies, and in none fall short by more than chance allows."""
    fresh, met, coverages = draw(np.random.default_rng(0), FRESH_ROWS), True, []
    least = binom.ppf(0.05, simulations, LEAST_COVERAGE) / simulations
    today_auc = roc_auc_score(fresh["event"], fresh["today"])
    for policy in POLICIES:
        trials = pl.DataFrame([trial(policy, fresh, today_auc, seed) for seed in range(simulations)])
        excess, flagged = trials["excess"], trials["flagged"]
        coverage = trials.drop("excess", "flagged").mean().row(0, named=True)
        print(
            f"{policy.name:<24}cost {excess.mean():+.2%} (worst {excess.max():+.2%}), "
            f"flags {flagged.mean():.1%} ({flagged.min():.1%} to {flagged.max():.1%}); covered: "
            + ", ".join(f"{name} {share:.0%}" for name, share in coverage.items()),
            flush=True,
        )
        met &= excess.mean() <= MOST_EXCESS and min(coverage.values()) >= least
        coverages.append(coverage)
    pooled = pl.DataFrame(coverages).mean().row(0, named=True)
    print("covered, over all policies:", ", ".join(f"{name} {share:.1%}" for name, share in pooled.items()))
    return met and min(pooled.values()) >= LEAST_COVERAGE


def readmission(table: Path) -> bool:
    """Fit on four patients in five, and price the flags on the stays of the others."""
    stays, is_new = pl.read_csv(table, infer_schema=False), pl.col("patient_nbr").cast(pl.Int64) % 5 == 0
    costs = {"event_cost": 14000, "action_cost": 120, "prevents": 0.2, "capacity": "16%"}
    result = costfit.fit(stays.filter(~is_new), "readmitted", positive="<30", group="patient_nbr", **costs)
    new = stays.filter(is_new)
    flag, event = result.model.predict(new)["flag"].to_numpy(), (new["readmitted"] == "<30").to_numpy()
    saving = np.mean(flag * (costs["prevents"] * costs["event_cost"] * event - costs["action_cost"]))
    told = result.summary["decision"]["rules"]["nobody"]["saving"]
    print(f"{flag.mean():.1%} of {len(new):,} new stays are flagged, and save {saving:.1f} a stay")
    print(f"the report says {told['value']:.1f} ({told['low']:.1f} to {told['high']:.1f})")
    agrees = told["low"] <= saving <= told["high"]
    return abs(flag.mean() - 0.16) <= 0.01 and saving >= LEAST_READMISSION_SAVING and agrees


def top() -> bool:
    """The least of three runs of each, taken in turn."""
    with tempfile.TemporaryDirectory() as folder:
        model, table = Path(folder, "model.json"), Path(folder, "rows.csv")
        costfit.fit(simulate_cohort(), "readmitted", **CALLS, validation="none").model.save(model)
        # In small parts, since a child's peak memory starts from its parent's.
        with table.open("wb") as file:
            for seed in range(100):
                simulate_cohort(seed + 1, 10_000).write_csv(file, include_header=not seed)
        line = f"predict {model} {table} --out {folder}/out.csv"
        runs = [(command("predict", line), command("predict --top 40", f"{line} --top 40")) for _ in range(3)]
    plain, ranked = np.min([[(run.seconds, run.megabytes) for run in pair] for pair in runs], axis=0)
    time, memory = ranked / plain
    print(f"--top takes {time:.2f} times the time and {memory:.2f} times the memory")
    return time <= 2 and memory <= MEMORY_NOISE


def main() -> int:
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    parser.add_argument("what", nargs="?", choices=["simulate", "readmission", "top"], default="simulate")
    parser.add_argument("table", nargs="?", type=Path)
    parser.add_argument("--simulations", type=int, default=100)
    given = parser.parse_args()
    warnings.simplefilter("ignore", costfit.errors.CostfitWarning)
    if given.what == "readmission":
        return int(not readmission(given.table or parser.error("readmission needs a TABLE")))
    return int(not (top() if given.what == "top" else simulate(given.simulations)))


if __name__ == "__main__":
    sys.exit(main())
