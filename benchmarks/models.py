"""How good is each kind of model, and does `--model auto` pick the right one?

    python benchmarks/models.py readmission TABLE [MODEL ...]     accuracy, time and memory on real stays
    python benchmarks/models.py choices [ROWS ...]                what auto picks on simulated truths

TABLE is the Diabetes 130-US Hospitals table. Exits with 1 if trees miss a limit there, or if auto picks the
kind that suits a truth in under 80% of the simulations.
"""

import sys
import tempfile
from collections import Counter
from pathlib import Path

import numpy as np
import polars as pl
from processes import FLAGS, measure
from scipy.special import logit
from sklearn.linear_model import LogisticRegression
from sklearn.metrics import log_loss, roc_auc_score

import costfit

TREE_LIMITS = {
    "log loss": (0, 0.3250),
    "AUC": (0.677, 1),
    "slope": (0.9, 1.1),
    "seconds": (0, 300),
    "GB": (0, 3),
}

SEEDS = 5
TRUTHS = {
    "linear": lambda x: x[0] - 0.7 * x[1] + 0.4 * x[2],
    "splines": lambda x: 0.8 * (x[0] ** 2 - 1) + 0.5 * x[1],
    "trees": lambda x: 1.5 * x[0] * x[1] + 0.5 * x[2],
    "no skill": lambda x: 0 * x[0],
}


def accuracy(model: Path, stays: pl.DataFrame) -> dict[str, float]:
    risk, flag = costfit.load(model).predict(stays).to_numpy().T
    y = (stays["readmitted"] == "<30").to_numpy()
    return {
        "log loss": log_loss(y, risk),
        "AUC": roc_auc_score(y, risk),
        "slope": LogisticRegression(C=np.inf, tol=1e-8).fit(logit(risk)[:, None], y).coef_.item(),
        "cost": np.where(y, 4 * (1 - flag), flag).mean(),
    }


def readmission(table: str, *models: str) -> bool:
    stays = pl.read_csv(table, infer_schema=False)
    held_out = pl.col("patient_nbr").cast(pl.Int64) % 5 == 0
    passed = True
    with tempfile.TemporaryDirectory() as folder:
        training, out = Path(folder, "training.csv"), Path(folder, "out")
        stays.filter(~held_out).write_csv(training)
        for model in models or ("linear", "splines", "trees", "auto"):
            words = ["fit", str(training), *FLAGS.split(), "--model", model, "--out", str(out)]
            run = measure("", "-m", "costfit", *words)
            figures = accuracy(out / "model.json", stays.filter(held_out))
            figures |= {"seconds": run.seconds, "GB": run.megabytes / 1024}
            print(f"{model:8}", *(f"{name} {value:.4g} " for name, value in figures.items()), flush=True)
            if model == "trees":
                passed = all(low <= figures[name] <= high for name, (low, high) in TREE_LIMITS.items())
    return passed


def choice(truth: str, is_outcome: bool, rows: int, seed: int) -> str:
    """Simulated: five normal columns and a category, of which the truth uses at most three."""
    rng = np.random.default_rng([seed, rows])
    x = rng.normal(size=(5, rows))
    score = TRUTHS[truth](x)
    y = score + rng.logistic(size=rows) > 1 if is_outcome else score + rng.normal(size=rows)
    table = {**dict(zip("abcde", x, strict=True)), "ward": rng.choice(list("ABCD"), rows), "y": y}
    # Skill is judged by the validation; the choice does not need one.
    validation = "holdout" if truth == "no skill" else "none"
    summary = costfit.fit(table, "y", model="auto", validation=validation).summary
    if any(warning["code"] == "nothing_learned" for warning in summary["warnings"]):
        return "no skill"
    return str(summary["model"]["kind"])


def choices(*sizes: str) -> bool:
    passed = True
    for truth in TRUTHS:
        right = []
        for rows in map(int, sizes or (500, 3000)):
            for task in ("outcome", "quantity"):
                picks = Counter(choice(truth, task == "outcome", rows, seed) for seed in range(SEEDS))
                print(f"{truth:9}{rows:7,} rows  {task:9}", dict(picks), flush=True)
                right.append(picks[truth] / SEEDS)
        passed &= bool(np.mean(right) >= 0.8)
    return passed


if __name__ == "__main__":
    commands = {"readmission": readmission, "choices": choices}
    if len(sys.argv) < 2 or sys.argv[1] not in commands:
        sys.exit(__doc__)
    sys.exit(not commands[sys.argv[1]](*sys.argv[2:]))
