"""Save a model of each kind in the current format, with its predictions. All the rows are simulated.

`python tests/saved_models/make.py` writes the format's folder, if it is new.
"""

import warnings
from pathlib import Path

import numpy as np
import polars as pl

import costfit
from costfit.model.file import to_json
from costfit.model.migration import FORMAT

HERE = Path(__file__).parent
LABELS = {
    "column": ["age", "ward", "ward", "outcome"],
    "value": ["", "", "B", "back"],
    "label": ["Age in years", "Last ward", "Cardiology", "Readmitted"],
}
KINDS = {
    "linear": {"miss_cost": 4, "calibration": "none"},
    "lasso_platt": {"miss_cost": 4, "l1_ratio": 1, "calibration": "platt"},
    "isotonic": {"calibration": "isotonic"},
    "splines": {"miss_cost": 4, "model": "splines"},
    "trees": {"miss_cost": 4, "model": "trees"},
    "points": {"miss_cost": 4, "model": "points"},
    "call_list": {"event_cost": 14000, "action_cost": 120, "prevents": 0.2, "capacity": "16%"},
    "costs_by_row": {"miss_cost": "mass", "false_alarm_cost": 40, "capacity": 0.3},
    "excluding": {"miss_cost": 4, "exclude": ["ward=B", "age<50", "admitted>=2021-10-01"]},
    "bands": {"miss_cost": 4, "bands": ["age=55,65,75", "mass"], "increasing": "mass"},
    "risk_interval": {"miss_cost": 4, "interval": 0.95},
    "labelled": {"miss_cost": 4, "labels": LABELS},
    "classes": {"target": "source_code", "classes": True, "calibration": "platt"},
    "class_trees": {"target": "source_code", "classes": True, "model": "trees"},
    "hazards": {"duration": "days", "horizon": 12, "miss_cost": 4},
    "competing": {
        "target": "source_code",
        "positive": "12",
        "competing": "7",
        "duration": "days",
        "horizon": 12,
    },
    "directions": {"model": "splines", "increasing": ["age", "mass"], "decreasing": "share"},
    "interactions": {"interact": ["share:ward", "age:mass", "ward:source_code"]},
    "mean": {"target": "days"},
    "ranges": {"target": "days", "interval": 0.9},
    "quantile": {"target": "days", "under_cost": 3},
    "huber_splines": {"target": "days", "loss": "huber", "model": "splines"},
    "tweedie_exposure": {"target": "days", "loss": "tweedie", "exposure": "mass"},
    "blend": {"miss_cost": 4, "model": "blend", "increasing": "mass"},
    "class_network": {
        "target": "ward",
        "classes": True,
        "model": "network",
        "drop": ["age", "admitted", "born", "income", "wait", "share"],
    },
    "quantile_trees": {"target": "days", "under_cost": 3, "model": "trees"},
}


def simulate(rows, seed):
    """A column for each rule of reading: plain numbers, gaps, units, marks, dates, times, words and codes."""
    rng = np.random.default_rng(seed)
    age, mass, share = rng.normal(65, 12, rows), rng.normal(80, 10, rows), rng.random(rows)
    ward, day = rng.choice(["A", "B", "None", ""], rows), rng.integers(0, 700, rows)
    log_odds = ((age - 65) / 10) ** 2 + (mass - 80) / 10 + 2 * share * (ward == "B") + day / 700 - 3
    return pl.DataFrame(
        {
            "age": [f"{value:.0f}" if rng.random() > 0.1 else "?" for value in age],
            "mass": [f"{value:.1f} kg" for value in mass],
            "share": [f"{value:.0%}" for value in share],
            "admitted": (np.datetime64("2020-01-01") + day).astype(str),
            "born": [f"{1 + n % 28}/{1 + n % 12}/{35 + n % 65}" for n in day],
            "income": [f"{1 + n % 9}.{n:03}" + ",50" * int(n % 3 == 0) for n in day],
            "wait": [f"{n % 30}:{n % 60:02}:00" for n in day],
            "ward": ward,
            "source_code": rng.choice(["007", "7", "12"], rows),
            "vendor_risk": (1 / (1 + np.exp(-2 * log_odds))).round(4),
            "vendor_points": (10 * log_odds).round(),
            "outcome": np.where(log_odds + rng.logistic(size=rows) > 0, "back", "home"),
            "days": (10 + 2 * log_odds + rng.exponential(2, rows)).round(1),
        }
    )


def fitted_models(table):
    for name, keywords in KINDS.items():
        keywords = keywords if "target" in keywords else {"target": "outcome", "positive": "back", **keywords}
        unused = {"vendor_risk", "vendor_points", "outcome", "days"} - {
            keywords["target"],
            keywords.get("duration"),
        }
        yield name, costfit.fit(table.drop(unused), validation="none", folds=3, **keywords).model
    for loss in ("squared", "gamma"):
        model = costfit.fit(
            table.select("age", "mass", "days"), "days", loss=loss, validation="none", folds=3
        ).model
        yield f"updated_{loss}", costfit.update(model, table.with_columns(pl.col("days") ** 2)).model
    for score in ("vendor_risk", "vendor_points"):
        yield score, costfit.audit(table, "outcome", score, positive="back", miss_cost=4).model


def save_models(folder):
    folder.mkdir()
    strange = {
        "age": ["120", "3"],
        "mass": ["1", "200"],
        "wait": ["", "0:00:01"],
        "ward": ["unseen", "A"],
        "share": ["5%", "0.5"],
    }
    pl.concat([simulate(20, 1), simulate(2, 2).with_columns(pl.DataFrame(strange))]).write_csv(
        folder / "rows.csv"
    )
    warnings.simplefilter("ignore")
    for name, model in fitted_models(simulate(500, 0)):
        (folder / f"{name}.json").write_text(to_json(model), "utf-8")
        model.predict(folder / "rows.csv", explain=not name.startswith("vendor")).write_csv(
            folder / f"{name}.csv"
        )


if __name__ == "__main__":
    if not (current := HERE / f"format_{FORMAT}").exists():
        save_models(current)
