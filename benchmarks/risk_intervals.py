"""Do the 95% intervals of `--interval` hold each row's true risk? All data here is simulated.

    python benchmarks/risk_intervals.py [--runs 200] [--model linear]

Each run trains on a new table, with a tuned penalty and the default calibration, and is judged on 200 fresh
rows. Validation and the report are skipped. Exits with 1 if a coverage is outside 90% to 98%.
"""

import argparse
import sys
import warnings
from concurrent.futures import ProcessPoolExecutor
from functools import partial
from multiprocessing import get_context

import numpy as np
from scipy.special import expit
from threadpoolctl import threadpool_limits

from costfit.columns.prepare import prepare
from costfit.errors import CostfitWarning
from costfit.options.calls import FitOptions
from costfit.support.progress import Progress
from costfit.workflow.pipeline import Job, build_model
from costfit.workflow.plan import Request
from costfit.workflow.procedure import train
from costfit.workflow.risk_interval import with_risk_interval

GOAL = (0.90, 0.98)
FRESH_ROWS = 200
GROUP_SIZE = 5
TIMED = {"duration": "time", "horizon": 1, "positive": "event"}
CASES = {
    "outcome, small": (200, {}),
    "outcome, large, unequal costs": (3000, {"miss_cost": 5, "training_loss": "weighted"}),
    "outcome, groups": (500, {"group": "family"}),
    "outcome, survey weights": (500, {"sampling_weight": "weight"}),
    "time to an event, small": (200, TIMED),
    "time to an event, large, competing": (1000, TIMED | {"competing": "died"}),
    "time to an event, groups, survey weights": (
        400,
        TIMED | {"group": "family", "sampling_weight": "weight"},
    ),
}


def simulate(rng: np.random.Generator, rows: int, keywords: dict) -> tuple[dict, np.ndarray]:
    """A table, and each row's true risk."""
    family = np.arange(rows) // (GROUP_SIZE if "group" in keywords else 1)
    # Relatives share two columns and, mostly, their luck. That leaves each row's own risk as it is.
    a, b, ward = rng.normal(size=rows)[family], rng.normal(size=rows), rng.integers(0, 3, rows)[family]
    luck = np.where(rng.random(rows) < 0.8, rng.random(rows)[family], rng.random(rows))
    score = -1 + 0.8 * a - 0.4 * b + np.array([0, 0.5, -0.3])[ward]
    table = {"a": a, "b": b, "noise": rng.normal(size=rows), "ward": np.array(["A", "B", "C"])[ward]}
    beside = {"family": family, "weight": rng.lognormal(0, 0.7, rows)}
    table |= {name: values for name, values in beside.items() if name in keywords.values()}
    if "duration" not in keywords:
        return table | {"y": (luck < expit(score)).astype(int)}, expit(score)
    hazard, other = np.exp(score), 0.5 * np.exp(0.5 * b) if "competing" in keywords else np.full(rows, 1e-12)
    times = np.array([-np.log1p(-luck) / hazard, rng.exponential(1 / other), rng.uniform(0, 3, rows)])
    table |= {"time": times.min(axis=0), "y": np.array(["event", "died", "censored"])[times.argmin(axis=0)]}
    return table, hazard / (hazard + other) * -np.expm1(-hazard - other)


def run(case: str, kind: str, seed: int) -> tuple[float, float]:
    """The share of fresh rows whose interval holds their true risk, and the intervals' mean width."""
    warnings.simplefilter("ignore", CostfitWarning)
    (rows, keywords), rng = CASES[case], np.random.default_rng(seed)
    given = simulate(rng, rows, keywords)[0]
    request = Request.of(FitOptions(table=given, target="y", interval=0.95, model=kind, folds=3, **keywords))
    table = request.read()
    prepared = prepare(table, request.roles)
    plan = request.plan(table, prepared)
    job = Job.of(table.name, plan.task, request.roles, prepared)
    trained = train(job.source, plan, Progress())
    model = with_risk_interval(build_model(job, trained.calibrated)[0], trained.best.tuned, job)[0]
    fresh, risk = simulate(rng, FRESH_ROWS, keywords)
    low, high = model.predict(fresh).select("low", "high").to_numpy().T
    return np.mean((low <= risk) & (risk <= high)), np.mean(high - low)


def main() -> int:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--runs", type=int, default=200)
    parser.add_argument("--model", choices=("linear", "splines"), default="linear")
    given, missed = parser.parse_args(), False
    print("| target | rows | coverage | mean width |\n|---|---|---|---|")
    with ProcessPoolExecutor(2, get_context("spawn"), threadpool_limits, (1,)) as pool:
        for case, (rows, _) in CASES.items():
            found = pool.map(partial(run, case, given.model), range(given.runs), chunksize=5)
            coverage, width = np.mean(list(found), axis=0)
            print(f"| {case} | {rows:,} | {coverage:.1%} | {width:.3f} |", flush=True)
            missed |= not GOAL[0] <= coverage <= GOAL[1]
    return int(missed)


if __name__ == "__main__":
    sys.exit(main())
