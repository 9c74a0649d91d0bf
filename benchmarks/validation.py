"""Is the default validation of slow models honest? All data here is simulated.

    python benchmarks/validation.py --runs 200
    python benchmarks/validation.py --models trees --studies outcome quantity --validation nested

Each run fits a new table. The truth is the saved model's own figure on 10,000 fresh rows. The saving is on
flagging nobody, or on a constant forecast. Each figure's line says in how many runs the 95% interval held the
truth, in how many it lay wholly on the flattering side, and the mean optimism in standard errors. A run
claims skill if its verdict is anything but that nothing was learned.

Exits with 1 if intervals hold the truth less than 90% of the time, or if noise shows skill more than 5% of
the time, by more than chance explains in so many runs.
"""

import argparse
import sys
from typing import Any

import numpy as np
from msgspec import Struct
from msgspec.structs import replace
from scipy import stats
from sklearn.metrics import log_loss, roc_auc_score

from costfit.columns.prepare import prepare
from costfit.options.calls import FitOptions
from costfit.support.progress import Progress
from costfit.workflow.pipeline import build_model
from costfit.workflow.plan import Request
from costfit.workflow.procedure import train
from costfit.workflow.validation import split_by_folds, validate

FRESH_ROWS = 10_000
MISS_COST = 2
HIGHER_IS_BETTER = ("auc", "saving")


class Study(Struct, frozen=True):
    """Five numbers and a category of 20 levels. Rows of a group share two numbers and part of their luck."""

    is_outcome: bool
    strength: float
    group_size: int = 1

    def draw(self, rows: int, seed: int) -> dict[str, Any]:
        rng, group = np.random.default_rng(seed), np.arange(rows) // self.group_size
        a, b, c, d, e, own, shared = rng.normal(size=(7, rows))
        a, d, level = a[group], d[group], rng.integers(20, size=rows)
        score = self.strength * (0.8 * a + np.sin(2 * b) + 0.6 * a * c + 0.5 * np.cos(level))
        luck = (own + shared[group]) / 2**0.5
        y = stats.norm.cdf(luck) < stats.logistic.cdf(score - 0.7) if self.is_outcome else score + luck
        table = {"a": a, "b": b, "c": c, "d": d, "e": e, "kind": np.char.add("k", level.astype(str)), "y": y}
        return table | ({"person": group} if self.group_size > 1 else {})

    def run(self, rows: int, seed: int, **options: Any) -> tuple[dict[str, list[float]], bool]:
        """How each figure compares with the truth, and whether skill is claimed."""
        table, fresh = self.draw(rows, seed), replace(self, group_size=1).draw(FRESH_ROWS, 1_000_000 + seed)
        options |= {"miss_cost": MISS_COST} if self.is_outcome else {}
        model, figures, decision = fit(table, group="person" if self.group_size > 1 else None, **options)
        y, predicted = fresh.pop("y"), model.predict(fresh)
        if self.is_outcome:
            risk, flag = np.asarray(predicted["risk"]), np.asarray(predicted["flag"])
            saving = np.mean(flag * np.where(y, MISS_COST, -1))
            truth = {"auc": roc_auc_score(y, risk), "log_loss": log_loss(y, risk), "saving": saving}
        else:
            squared = np.mean((y - np.asarray(predicted["prediction"])) ** 2)
            truth = {"rmse": squared**0.5, "saving": np.mean((y - table["y"].mean()) ** 2) - squared}
        figures = {**figures, "saving": decision.rules["nobody" if self.is_outcome else "constant"].saving}
        found = {name: compare(name, figures[name], value) for name, value in truth.items()}
        return found, decision.verdict != "nothing_learned"


STUDIES = {
    "outcome": Study(True, 1),
    "quantity": Study(False, 0.6),
    "outcome-noise": Study(True, 0),
    "quantity-noise": Study(False, 0),
    "outcome-groups": Study(True, 1, 10),
    "quantity-noise-groups": Study(False, 0, 10),
}


def fit(table: dict[str, Any], **options: Any) -> tuple[Any, Any, Any]:
    """The steps of `costfit.fit` that lead to the saved model, its figures and the verdict."""
    request = Request.of(FitOptions(table, "y", **options))
    prepared = prepare(read := request.read(), request.roles)
    plan = request.plan(read, prepared)
    job = request.job(read.name, plan.task, prepared)
    plan = replace(plan, task=job.task)
    trained = train(job.source, plan, Progress())
    model, _ = build_model(job, trained.calibrated)
    splits = split_by_folds(job.source, plan)
    _, judged = validate(trained, model.decision, job.source, plan, splits, Progress())
    return model, judged.metrics, judged.sections["decision"]


def compare(name: str, figure: Any, truth: float) -> list[float]:
    held = figure["low"] <= truth <= figure["high"]
    optimism = (figure["value"] - truth) * (1 if name in HIGHER_IS_BETTER else -1)
    return [held, not held and optimism > 0, optimism, (figure["high"] - figure["low"]) / 3.92]


def check(model: str, name: str, given: argparse.Namespace) -> bool:
    study, runs = STUDIES[name], given.runs
    seeds = range(given.first_seed, given.first_seed + runs)
    results = [study.run(given.rows, seed, model=model, validation=given.validation) for seed in seeds]
    claims = sum(claim for _, claim in results)
    print(f"{model}, {name}: {claims} of {runs} runs claim skill")
    passed = bool(study.strength) or stats.binom.sf(claims - 1, runs, 0.05) > 0.01
    for figure in results[0][0]:
        held, flattered, optimism, error = np.sum([each[figure] for each, _ in results], axis=0)
        print(f"  {figure:9} held {held:4.0f}  flattered {flattered:3.0f}  optimism {optimism / error:+.2f}")
        passed &= stats.binom.cdf(held, runs, 0.9) > 0.01
    sys.stdout.flush()
    return bool(passed)


if __name__ == "__main__":
    parser = argparse.ArgumentParser()
    parser.add_argument("--runs", type=int, default=100)
    parser.add_argument("--first-seed", type=int, default=0)
    parser.add_argument("--rows", type=int, default=400)
    parser.add_argument("--models", nargs="+", default=["trees", "blend"])
    parser.add_argument("--studies", nargs="+", choices=STUDIES, default=list(STUDIES))
    parser.add_argument("--validation", default="auto")
    given = parser.parse_args()
    passed = [check(model, name, given) for model in given.models for name in given.studies]
    sys.exit(not all(passed))
