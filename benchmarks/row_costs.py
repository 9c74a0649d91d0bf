"""costfit beside empulse's CSLogit and CSBoost, on the real tables with costs by row that empulse ships.

    uv run --with empulse==0.13.1 --with xgboost python benchmarks/row_costs.py [--splits 3]

Everyone gets the same stratified 70 : 30 splits and the same columns, the two costs among them. The saving is
1 − cost / the cost of the cheaper of flagging nobody and everybody, on the table's own four-cell matrix.
Each peer runs with two settings and two thresholds, and is credited on each table with the best of the four
on the test rows, which favours it. Exits with 1 if, on average, the linear model saves less than CSLogit,
or `auto` less than either peer.
"""

import argparse
import sys
import warnings
from collections import defaultdict
from dataclasses import dataclass

import numpy as np
import pandas as pd
import sympy
from empulse import datasets
from empulse.models import CSBoostClassifier, CSLogitClassifier
from sklearn.compose import make_column_transformer
from sklearn.model_selection import train_test_split
from sklearn.preprocessing import OneHotEncoder, StandardScaler
from xgboost import XGBClassifier

import costfit

TABLES = {
    "TV churn": datasets.load_churn_tv_subscriptions,
    "bank telemarketing": datasets.load_upsell_bank_telemarketing,
    "PAKDD credit": datasets.load_credit_scoring_pakdd,
    "VUB credit": datasets.load_vub_credit_scoring,
}
MODELS = ("linear", "auto")
PEERS = {
    "CSLogit": {"default": CSLogitClassifier, "C=100": lambda: CSLogitClassifier(C=100)},
    "CSBoost": {
        "default": CSBoostClassifier,
        "shallow": lambda: CSBoostClassifier(XGBClassifier(max_depth=3, learning_rate=0.1)),
    },
}


@dataclass(frozen=True)
class Rows:
    features: pd.DataFrame
    y: np.ndarray
    cells: pd.DataFrame
    """tp_cost, fp_cost, tn_cost and fn_cost for each row."""

    def take(self, rows: np.ndarray) -> "Rows":
        return Rows(self.features.iloc[rows], self.y[rows], self.cells.iloc[rows])

    def cost(self, flag: np.ndarray | bool) -> float:
        cells = self.cells
        with_event, without = (
            np.where(flag, cells.tp_cost, cells.fn_cost),
            np.where(flag, cells.fp_cost, cells.tn_cost),
        )
        return np.where(self.y, with_event, without).mean()

    def saving(self, flag: np.ndarray) -> float:
        return 1 - self.cost(flag) / min(self.cost(False), self.cost(True))


def load(name: str) -> Rows:
    table = TABLES[name](backend=pd)
    values = table.cost_matrix._defaults | table.instance_costs
    cells = pd.DataFrame(index=table.data.index)
    for cell in ("tp_cost", "fp_cost", "tn_cost", "fn_cost"):
        formula = sympy.lambdify(list(values), getattr(table.cost_matrix, cell), "numpy")
        cells[cell] = np.asarray(formula(*values.values()), float) * np.ones(len(cells))
    # Only the difference that a flag makes bears on the decision.
    costs = {"miss": cells.fn_cost - cells.tp_cost, "false_alarm": cells.fp_cost - cells.tn_cost}
    return Rows(table.data.assign(**costs), np.asarray(table.target, int), cells)


def costfit_saving(train: Rows, test: Rows, model: str) -> float:
    costs = {"miss_cost": "miss", "false_alarm_cost": "false_alarm"}
    table = train.features.assign(event=train.y)
    # Some categories are codes that look like numbers. The peers are told which, so costfit is too.
    levels = list(train.features.select_dtypes(exclude="number"))
    result = costfit.fit(
        table, "event", **costs, categorical=levels, model=model, validation="none", threads=1
    )
    return test.saving(result.model.predict(test.features)["flag"].to_numpy())


def peer_savings(train: Rows, test: Rows, peer: str) -> dict[str, float]:
    numbers = list(train.features.select_dtypes("number"))
    levels = OneHotEncoder(handle_unknown="ignore", sparse_output=False)
    encoder = make_column_transformer((StandardScaler(), numbers), remainder=levels)
    known, new = encoder.fit_transform(train.features), encoder.transform(test.features)
    miss, false_alarm = test.features["miss"].to_numpy(), test.features["false_alarm"].to_numpy()
    savings = {}
    for setting, make in PEERS[peer].items():
        model = make().fit(known, train.y, **{cell: train.cells[cell].to_numpy() for cell in train.cells})
        risk = model.predict_proba(new)[:, 1]
        savings[f"{setting}, predict"] = test.saving(model.predict(new))
        savings[f"{setting}, row thresholds"] = test.saving(risk * miss >= (1 - risk) * false_alarm)
    return savings


def compare(name: str, splits: int) -> dict[str, float]:
    """Each method's mean saving on one table."""
    rows, savings = load(name), defaultdict(lambda: defaultdict(list))
    for seed in range(splits):
        parts = train_test_split(np.arange(len(rows.y)), test_size=0.3, stratify=rows.y, random_state=seed)
        train, test = map(rows.take, parts)
        for model in MODELS:
            savings[model]["costfit"].append(costfit_saving(train, test, model))
        for peer in PEERS:
            for setting, saving in peer_savings(train, test, peer).items():
                savings[peer][setting].append(saving)
    print(f"{name}, {len(rows.y):,} rows")
    for method, settings in savings.items():
        for setting, values in settings.items():
            each = " ".join(f"{value:.1%}" for value in values)
            print(f"  {method:<9}{setting:<26}{np.mean(values):7.1%}   ({each})", flush=True)
    return {method: max(map(np.mean, settings.values())) for method, settings in savings.items()}


def main() -> int:
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    parser.add_argument("--splits", type=int, default=3)
    splits = parser.parse_args().splits
    warnings.simplefilter("ignore", costfit.errors.CostfitWarning)  # rare levels miss some training sets
    savings = pd.DataFrame({name: compare(name, splits) for name in TABLES}).T
    savings.loc["mean"] = means = savings.mean()
    print(savings.to_string(float_format="{:.1%}".format))
    return int(means["linear"] < means["CSLogit"] or means["auto"] < means[list(PEERS)].max())


if __name__ == "__main__":
    sys.exit(main())
