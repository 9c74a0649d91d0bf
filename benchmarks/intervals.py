"""Do the report's intervals and warnings mean what they say? All data here is simulated.

    python benchmarks/intervals.py            coverage, and how often each warning is given
    python benchmarks/intervals.py effects    only the coverage of effects; --runs sets the simulations
    python benchmarks/intervals.py speed      the time and memory that judging takes

The truth is the value on two million fresh rows. Exits with 1 if a 95% interval covers it less than 90% of
the time, an effect's more than 98%, or if true risks are called miscalibrated more than 5% of the time.

The tables for effects have four numbers and a category of four levels, and 500 rows unless stated. The
penalty is tuned on three folds. A study's coverage is the share of all its intervals that hold the true
effect. The rules that widen a penalised fit's intervals were set on the first 100 runs.
"""

import argparse
import os
import sys
import time
import tracemalloc
from concurrent.futures import ProcessPoolExecutor
from multiprocessing import get_context
from typing import Any

import numpy as np
from msgspec import Struct, field
from msgspec.structs import replace
from scipy import stats
from sklearn.metrics import roc_auc_score

from costfit.assess.held_out import HeldOut
from costfit.assess.resampling import Resamples
from costfit.columns.prepare import prepare
from costfit.columns.response import Response
from costfit.model.explanations import Wording
from costfit.options.calls import FitOptions
from costfit.policies.flagging import Flagging
from costfit.support.numerics import logit, sigmoid, softmax
from costfit.support.progress import Progress
from costfit.tasks.outcome.judging import RiskJudge
from costfit.tasks.outcome.reliability import reliability
from costfit.workflow.effects import describe_scores
from costfit.workflow.plan import Request
from costfit.workflow.procedure import train

SIMULATIONS = 200
COSTS = Flagging.of(miss=4)


class Cohort(Struct, frozen=True):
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
    found = {name: resamples.estimate(draws[name]) for name in draws} | {"calibration_slope": true.slope}
    covered = [found[name]["low"] <= value <= found[name]["high"] for name, value in truth.items()]
    return [*covered, true.miscalibrated, bold.miscalibrated]


def check(cohort: Cohort, runs: int) -> bool:
    everyone = replace(cohort, groups=2_000_000, group_size=1).draw(seed=SIMULATIONS)
    truth = {
        "auc": roc_auc_score(everyone.y, everyone.prediction),
        "cost": np.where(everyone.prediction >= COSTS.threshold, 1 - everyone.y, 4 * everyone.y).mean(),
        "calibration_slope": 1.0,
    }
    rates = np.mean([trial(cohort.draw(seed), truth, seed) for seed in range(runs)], axis=0)
    print(f"{cohort.name:24}", *(f"{rate:14.1%}" for rate in rates), flush=True)
    return min(rates[:2]) >= 0.9 and rates[3] <= 0.05


EFFECTS = {"a": 0.6, "b": -0.3, "c": 0.15, "d": 0.0, "ward=q": 0.5, "ward=r": -0.3, "ward=s": 0.0}
CLASS_FACTORS = {"x": 1.0, "y": 0.0, "z": -1.0}
KINDS: dict[str, dict[str, Any]] = {
    "outcome": {},
    "quantity": {"loss": "squared"},
    "count": {"loss": "poisson", "exposure": "years"},
    "amount": {"loss": "gamma"},
    "classes": {"classes": True},
    "survival": {"duration": "time", "horizon": 1},
}


class Study(Struct, frozen=True):
    """Groups share a part of two columns and of their luck, which leaves the true effects as they are."""

    kind: str
    name: str
    rows: int = 500
    groups: int = 0
    surveyed: bool = False
    options: dict[str, Any] = field(default_factory=dict)
    strength: float = 1.0
    bend: float = 0.0
    """The height of a wave in each number's effect."""

    def effect(self, term: str, x: Any) -> Any:
        wave = self.bend * np.sin(1.5 * x) if len(term) == 1 else 0.0
        return self.strength * EFFECTS[term] * x + wave

    def draw(self, seed: int) -> dict[str, Any]:
        rng, rows = np.random.default_rng(seed), self.rows
        group, values = np.arange(rows) % (self.groups or rows), rng.normal(size=(5, rows))
        values[::2] = 0.4**0.5 * rng.normal(size=(3, rows))[:, group] + 0.6**0.5 * values[::2]
        table = dict(zip("abcd", values, strict=False))
        ward, luck = rng.choice(list("pqrs"), rows, p=[0.5, 0.25, 0.15, 0.1]), stats.norm.cdf(values[4])
        columns = table | {f"ward={level}": ward == level for level in "qrs"}
        score = sum(self.effect(term, columns[term]) for term in EFFECTS)
        if self.kind == "outcome":
            table["y"] = luck < sigmoid(score - 1)
        elif self.kind == "quantity":
            table["y"] = score + stats.t.ppf(luck, 5)
        elif self.kind == "count":  # overdispersed
            table["years"] = rng.uniform(0.2, 2, rows)
            table["y"] = stats.nbinom.ppf(luck, 2, 2 / (2 + table["years"] * np.exp(score)))
        elif self.kind == "amount":
            table["y"] = np.exp(score) * stats.gamma.ppf(luck, 2)
        elif self.kind == "classes":
            below = softmax(np.outer(score, list(CLASS_FACTORS.values()))).cumsum(axis=1)
            table["y"] = np.array(list(CLASS_FACTORS))[(below[:, :2] < luck[:, None]).sum(axis=1)]
        else:
            event, leaves = -np.log(luck) * np.exp(0.7 - score), rng.exponential(3, rows)
            table |= {"y": event < leaves, "time": np.minimum(event, leaves)}
        if self.groups:
            table["clinic"] = group
        if self.surveyed:
            table["weight"] = rng.lognormal(0, 0.7, rows)
        return table | {"ward": ward}

    def covered(self, seeds: range) -> list[list[float]]:
        """For each simulation and effect, whether the interval holds the truth; or the share that do.

        These are the steps of `fit` that lead to the effects. To save time, the tables are read as one.
        """
        options = {"model": "linear", "folds": 3, "validation": "none"} | KINDS[self.kind] | self.options
        options |= {"group": "clinic" if self.groups else None}
        options |= {"sampling_weight": "weight" if self.surveyed else None}
        tables = [self.draw(seed) for seed in seeds]
        joined = {name: np.concatenate([each[name] for each in tables]) for name in tables[0]}
        request = Request.of(FitOptions(joined, "y", **options))
        prepared = prepare(table := request.read(), request.roles)
        plan, found = request.plan(table, prepared), []
        for rows in np.split(np.arange(len(prepared.sample)), len(seeds)):
            job = request.job(table.name, plan.task, replace(prepared, sample=prepared.sample.take(rows)))
            best = train(job.source, replace(plan, task=job.task), Progress()).best
            wordings = Wording.for_scores(prepared.target, best.loss.link, prepared.schema, job.labels)
            classes, held = prepared.target.class_labels, {term: [] for term in EFFECTS}
            described = describe_scores(best.predictor, best.tuned, wordings, classes, job.source)
            for curve in described["curves"]:
                mean = self.effect(curve.column, job.source.sample.features[curve.column].to_numpy()).mean()
                truth = self.effect(curve.column, np.array(curve.x)) - mean
                held[curve.column] += list((curve.low <= truth) & (truth <= curve.high))
            for line in described["effects"]:
                truth = self.strength * EFFECTS[line.term] * CLASS_FACTORS.get(line.of_class, 1.0)
                held[line.term].append(line.low <= truth <= line.high)
            found.append([float(np.mean(each)) for each in held.values()])
        return found


STUDIES = (
    *(
        study
        for kind in KINDS
        for study in (
            Study(kind, "150 rows", 150),
            Study(kind, "2,000 rows", 2000),
            Study(kind, "20 groups", groups=20),
            Study(kind, "survey weights", surveyed=True),
        )
    ),
    Study("outcome", "costs of 5 to 1", options={"miss_cost": 5, "training_loss": "weighted"}),
    Study("outcome", "curves", 1000, options={"model": "splines"}, bend=0.3),
    Study("outcome", "faint effects", strength=0.3),
    Study("quantity", "quantile, 3 to 1", options={"loss": "absolute", "under_cost": 3}),
    Study("quantity", "Huber, 3 to 1", options={"loss": "huber", "under_cost": 3}),
)


def check_effects(runs: int) -> bool:
    """The goal is for all of a study's effects together: one effect's own figure is too noisy to judge."""
    print(" " * 27, *(f"{name:>7}" for name in ("all", *EFFECTS)))
    os.environ |= dict.fromkeys(("OMP_NUM_THREADS", "OPENBLAS_NUM_THREADS", "POLARS_MAX_THREADS"), "1")
    shares, batches = [], [range(start, min(start + 50, runs)) for start in range(0, runs, 50)]
    with ProcessPoolExecutor(mp_context=get_context("spawn")) as pool:
        for study in STUDIES:
            rates = np.concatenate(list(pool.map(study.covered, batches))).mean(axis=0)
            shares.append(rates.mean())
            figures = (f"{rate:7.1%}" for rate in (shares[-1], *rates))
            print(f"{study.kind:9} {study.name:17}", *figures, flush=True)
    return all(0.9 <= share <= 0.98 for study, share in zip(STUDIES, shares, strict=True))


def speed() -> None:
    """As after a fit: groups, risks before and after calibration, a rival and four steps."""
    for rows in (4_000, 100_000, 1_000_000):
        held = Cohort("", rows // 2, 2).draw(0)
        steps = {f"step {k}": held.prediction ** (1 + k / 10) for k in range(4)}
        held = replace(
            held, uncalibrated=steps["step 1"], benchmarks={"one_column": steps["step 2"]}, steps=steps
        )
        start = time.perf_counter()
        RiskJudge(COSTS).judge(held)
        seconds = time.perf_counter() - start
        tracemalloc.start()
        RiskJudge(COSTS).judge(held)
        print(f"{rows:>9,} rows {seconds:6.2f} s {tracemalloc.get_traced_memory()[1] / 1e6:6.0f} MB")
        tracemalloc.stop()


def check_figures(runs: int) -> bool:
    columns = ("AUC covered", "cost covered", "slope covered", "false alarms", "bold caught")
    print(" " * 24, *(f"{name:>14}" for name in columns))
    passed = [check(cohort, runs) for cohort in COHORTS]
    return all(passed)


if __name__ == "__main__":
    checks = {"figures": check_figures, "effects": check_effects}
    parser = argparse.ArgumentParser()
    parser.add_argument("part", nargs="?", choices=[*checks, "speed"])
    parser.add_argument("--runs", type=int, default=SIMULATIONS)
    given = parser.parse_args()
    if given.part == "speed":
        speed()
    else:
        passed = [each(given.runs) for name, each in checks.items() if given.part in (None, name)]
        sys.exit(not all(passed))
