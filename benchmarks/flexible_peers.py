"""How do trees and the blend compare with CatBoost and AutoGluon, in held-out loss and in time?

    python benchmarks/flexible_peers.py [--aside] [--losses FILE]

The peers are optional: `pip install catboost "autogluon.tabular[lightgbm,catboost,xgboost,fastai]"`.
Both run at their defaults, and AutoGluon has 150 s and is told the loss. Its losses take long, so FILE keeps
them for later runs. Times are of the fit alone, after the imports and one warming fit of each kind. The
first run of all also compiles, for the larger tables.
The tables are those of public_tables.py. Exits with 1 if a target is missed.
"""

import argparse
import json
import sys
import tempfile
import time
import warnings
from collections.abc import Callable
from functools import partial
from importlib.util import find_spec
from pathlib import Path

import numpy as np
import pandas as pd
from public_tables import ASIDE, DEVELOPMENT, PublicTable

import costfit

Predict = Callable[[pd.DataFrame], object]
Method = Callable[[PublicTable, pd.DataFrame], Predict]


def ours(table: PublicTable, rows: pd.DataFrame, model: str, validation: str = "none") -> Predict:
    fitted = costfit.fit(rows, table.target, model=model, validation=validation).model
    return lambda new: fitted.predict(new)["prediction" if table.event is None else "risk"]


def catboost(table: PublicTable, rows: pd.DataFrame) -> Predict:
    from catboost import CatBoostClassifier, CatBoostRegressor

    columns = rows.columns.drop(table.target)
    levels = [name for name in columns if not pd.api.types.is_numeric_dtype(rows[name])]

    def read(frame: pd.DataFrame) -> pd.DataFrame:
        return frame[columns].fillna(dict.fromkeys(levels, "")).astype(dict.fromkeys(levels, str))

    kind = CatBoostRegressor if table.event is None else CatBoostClassifier
    fitted = kind(cat_features=levels, verbose=False, allow_writing_files=False)
    fitted.fit(read(rows), rows[table.target])
    if table.event is None:
        return lambda new: fitted.predict(read(new))
    return lambda new: fitted.predict_proba(read(new))[:, 1]


def autogluon(table: PublicTable, rows: pd.DataFrame) -> Predict:
    from autogluon.tabular import TabularPredictor

    kind, loss = ("regression", "rmse") if table.event is None else ("binary", "log_loss")
    with tempfile.TemporaryDirectory() as folder:
        fitted = TabularPredictor(table.target, kind, loss, path=folder, verbosity=0).fit(
            rows, time_limit=150
        )
        fitted.persist(max_memory=None)
    return fitted.predict if table.event is None else partial(fitted.predict_proba, as_multiclass=False)


def measure(method: Method, table: PublicTable) -> tuple[float, float]:
    """The held-out loss, and the seconds of the fit."""
    training, held = table.split()
    start = time.perf_counter()
    predict = method(table, training)
    seconds = time.perf_counter() - start
    return table.loss(held, predict(held.drop(columns=table.target))), seconds


def autogluon_losses(tables: list[PublicTable], file: Path | None) -> np.ndarray:
    known = json.loads(file.read_text("utf-8")) if file and file.exists() else {}
    for table in tables:
        if table.name not in known and find_spec("autogluon"):
            known[table.name] = measure(autogluon, table)[0]
            if file:
                file.write_text(json.dumps(known, indent=1), "utf-8")
    return np.array([known.get(table.name, np.nan) for table in tables])


def main() -> int:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawTextHelpFormatter)
    parser.add_argument("--aside", action="store_true", help="the tables that set no default")
    parser.add_argument("--losses", type=Path)
    given = parser.parse_args()
    warnings.simplefilter("ignore", costfit.errors.CostfitWarning)
    tables = ASIDE if given.aside else DEVELOPMENT
    methods: dict[str, Method] = {
        "trees": partial(ours, model="trees"),
        "blend": partial(ours, model="blend"),
        "validated": partial(ours, model="blend", validation="auto"),
    } | ({"CatBoost": catboost} if find_spec("catboost") else {})
    best = autogluon_losses(tables, given.losses)
    for method in methods.values():
        measure(method, PublicTable("datasets/quakes", "mag"))

    print(f"{'loss, seconds':28}", *(f"{name:>18}" for name in methods), f"{'AutoGluon':>12}")
    found = np.full((len(tables), 4, 2), np.nan)
    for table, line, peer in zip(tables, found, best, strict=True):
        line[: len(methods)] = [measure(method, table) for method in methods.values()]
        cells = (f"{loss:12.5g}{seconds:6.1f}" for loss, seconds in line[: len(methods)])
        print(f"{table.name:28}", *cells, f"{peer:12.5g}", flush=True)

    (trees, blend, _, cat), seconds = found[:, :, 0].T, found[:, :, 1].sum(axis=0)
    figures = [
        ("trees over CatBoost, time", seconds[0] / seconds[3], 1.0),
        ("trees over CatBoost, loss", np.exp(np.log(trees / cat).mean()), 1.0),
        ("blend over CatBoost, time", seconds[1] / seconds[3], 2.0),
        ("blend over AutoGluon, loss", np.exp(np.log(blend / best).mean()), 0.985),
        ("the same, on the worst table", (blend / best).max(), 1.025),
        ("a validated blend over one that is not, time", seconds[2] / seconds[1], 2.0),
    ]
    for name, figure, target in figures:
        verdict = "not measured" if np.isnan(figure) else "MISSED" if figure > target else "ok"
        print(f"{name:46}{figure:7.3f}  at most {target:<6}{verdict}")
    return int(any(figure > target for _, figure, target in figures))


if __name__ == "__main__":
    sys.exit(main())
