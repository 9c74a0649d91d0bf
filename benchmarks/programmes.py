"""Do `fit`, `check` and `update` stay right once people act? The programmes are simulated.

    uv run python benchmarks/programmes.py [--runs 200]

Exits with 1 on a miss.

The fits are linear, with no penalty or calibrator. A trial has 3,000 rows, and each period of acting 5,000.
An update leaves a sound model's risks alone unless `check` raises a false alarm, so over five updates their
error cannot fall.
"""

import argparse
import multiprocessing
import os
import sys
import warnings

import numpy as np
import polars as pl
from scipy.special import expit

import costfit
from costfit.api.result import Result
from costfit.errors import CostfitWarning
from costfit.model.fitted import Model

EVENT, ACTION, PREVENTS = 1000, 60, 0.3
PRICES = {"event_cost": EVENT, "action_cost": ACTION}
QUICK = {"folds": 3, "model": "linear", "penalty": 0.0, "training_loss": "plain", "calibration": "none"}
ROWS, ROUNDS = 5000, 5


def cases(rng: np.random.Generator, rows: int, shift: float = 0.0) -> tuple[pl.DataFrame, np.ndarray]:
    """Some cases, and the true risk of each if nothing is done."""
    x = rng.normal(size=(rows, 3)).round(2)
    return pl.DataFrame(x, schema=["a", "b", "c"]), expit(x @ [0.9, 0.5, -0.3] - 1.6 + shift)


def with_outcomes(rng: np.random.Generator, table: pl.DataFrame, chance: np.ndarray) -> pl.DataFrame:
    return table.with_columns(y=(rng.random(len(table)) < chance).astype(int))


def acted_on(rng: np.random.Generator, model: Model, shift: float = 0.0) -> pl.DataFrame:
    """A period in which nine in ten of the flagged got the action."""
    table, risk = cases(rng, ROWS, shift)
    acted = model.predict(table)["flag"].to_numpy() * (rng.random(ROWS) < 0.9)
    return with_outcomes(rng, table.with_columns(acted=acted), risk * (1 - PREVENTS * acted))


def trial_fit(rng: np.random.Generator, prevents: float) -> Result:
    table, risk = cases(rng, 3000)
    arm = rng.integers(2, size=len(table))
    table = with_outcomes(rng, table.with_columns(arm=arm), risk * (1 - prevents * arm))
    return costfit.fit(table, "y", trial="arm", **PRICES, **QUICK)


def covers(interval: dict[str, float], truth: float) -> bool:
    return interval["low"] <= truth <= interval["high"]


def run(seed: int) -> dict[str, float]:
    warnings.simplefilter("ignore", CostfitWarning)
    rng = np.random.default_rng(seed)
    everyone, true_risk = cases(rng, 50_000)
    model = costfit.fit(
        with_outcomes(rng, *cases(rng, ROWS)), "y", prevents=PREVENTS, **PRICES, **QUICK
    ).model
    found: dict[str, float] = {}
    for name, shift in (("right", 0.0), ("moved", 0.5 if seed % 2 else -0.5)):
        status = costfit.check(model, acted_on(rng, model, shift), acted="acted").summary["status"]
        found[name] = status == "degraded"

    updated = model
    for _ in range(ROUNDS):
        updated = costfit.update(updated, acted_on(rng, updated), acted="acted").model
    for name, each in (("error before", model), ("error after", updated)):
        found[name] = np.abs(each.predict(everyone)["risk"].to_numpy() - true_risk).mean()

    fitted = trial_fit(rng, PREVENTS)
    flag = fitted.model.predict(everyone)["flag"].to_numpy()
    saving = np.mean(flag * (true_risk * PREVENTS * EVENT - ACTION))
    found["fit, share"] = covers(fitted.summary["action"]["prevents"], PREVENTS)
    found["fit, saving"] = covers(fitted.summary["decision"]["rules"]["nobody"]["saving"], saving)
    found["useless"] = trial_fit(rng, 0.0).summary["decision"]["verdict"] == "saves"

    table, risk = cases(rng, ROWS)
    listed = model.predict(table.with_row_index("id"), keep="id", hold_back=0.1, seed=seed)
    acted = listed["flag"].to_numpy()
    table = with_outcomes(rng, table.with_columns(listed["trial"]), risk * (1 - PREVENTS * acted))
    action = costfit.check(model, table, trial="trial").summary["action"]
    found["check, share"] = covers(action["prevents"], PREVENTS)
    found["check, saving"] = covers(action["saved"], acted @ (risk * PREVENTS * EVENT - ACTION))
    return found


def main() -> int:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--runs", type=int, default=200)
    os.environ |= dict.fromkeys(("OMP_NUM_THREADS", "OPENBLAS_NUM_THREADS", "POLARS_MAX_THREADS"), "1")
    with multiprocessing.get_context("spawn").Pool(2) as pool:
        runs = pl.DataFrame(pool.map(run, range(parser.parse_args().runs), chunksize=1))
    mean = runs.mean().row(0, named=True)
    goals = [
        ("a right model, acted on: degraded", mean["right"], 0, 0.05),
        ("log odds moved by 0.5: degraded", mean["moved"], 0.9, 1),
        (f"mean error of the risks after {ROUNDS} updates", mean["error after"], 0, mean["error before"]),
        ("fit --trial: covers the share prevented", mean["fit, share"], 0.92, 0.98),
        ("fit --trial: covers the saving", mean["fit, saving"], 0.92, 0.98),
        ("check --trial, 10% held back: covers the share", mean["check, share"], 0.92, 0.98),
        ("check --trial, 10% held back: covers the saving", mean["check, saving"], 0.92, 0.98),
        ("acting does nothing: the verdict is saves", mean["useless"], 0, 0.05),
    ]
    for label, value, low, high in goals:
        print(
            f"{label:50}{value:8.2%}   goal {low:.2%} to {high:.2%}", "" if low <= value <= high else "MISS"
        )
    return int(not all(low <= value <= high for _, value, low, high in goals))


if __name__ == "__main__":
    sys.exit(main())
