import subprocess
import sys
from typing import get_args

import numpy as np
import polars as pl
import pytest
from helpers import fit_quickly, metric, mixed_table, warnings_of

import costfit
from costfit.errors import CostfitError, CostfitWarning
from costfit.learners.catalogue import MODELS, learners_for
from costfit.learners.penalised import PenaltyChoice
from costfit.learners.protocol import Shape
from costfit.options.groups import ModelName

pytest.importorskip("lightgbm")

TRUTHS = {
    "linear": lambda a, b: a - b,
    "splines": lambda a, b: a**2 - 1 - b,
    "trees": lambda a, b: 2 * np.sign(a) * np.sign(b),
}


def simulate(truth, rows=1000, seed=0):
    rng = np.random.default_rng(seed)
    a, b, c = rng.normal(size=(3, rows))
    return pl.DataFrame({"a": a, "b": b, "c": c, "y": truth(a, b) + rng.logistic(size=rows) > 0})


@pytest.mark.parametrize("kind", TRUTHS)
def test_auto_keeps_the_simplest_kind_that_can_hold_the_truth(kind):
    summary = fit_quickly(simulate(TRUTHS[kind]), model="auto", folds=5).summary
    assert summary["model"]["kind"] == kind
    assert [option["name"] for option in summary["choices"]["model"]["options"]] == list(TRUTHS)


def test_auto_finds_no_skill_in_noise():
    result = costfit.fit(simulate(lambda a, b: 0, rows=500), "y", model="auto", folds=5)
    assert abs(metric(result, "auc") - 0.5) < 0.07
    assert "nothing_learned" in warnings_of(result)


@pytest.mark.parametrize("model", ["splines", "trees", "blend"])
@pytest.mark.parametrize(
    "task",
    [
        {"target": "y", "drop": "q", "miss_cost": 4},
        {"target": "q", "drop": "y", "under_cost": 3},
        {"target": "q", "drop": "y", "over_cost": 2, "loss": "huber"},
    ],
    ids=["outcome", "quantile", "huber"],
)
def test_weights_groups_gaps_and_unseen_levels_survive_saving(model, task, tmp_path):
    result = fit_quickly(mixed_table(), model=model, group="person", weight="copies", folds=3, **task)
    result.save(tmp_path)
    new = mixed_table(seed=1).with_columns(pl.col("ward").replace("C", "new"))
    with pytest.warns(CostfitWarning, match="never saw"):
        before, after = (each.predict(new, explain=True) for each in (result.model, costfit.load(tmp_path)))
    assert before.equals(after)
    assert np.corrcoef(before[:, 0], new["q"])[0, 1] > 0.65
    assert before["reason_1"].mode().item() == "x"


def test_without_lightgbm_trees_are_refused_and_auto_goes_on(monkeypatch):
    monkeypatch.setitem(sys.modules, "lightgbm", None)
    with pytest.raises(CostfitError, match=r"costfit\[trees\]"):
        learners_for("trees", PenaltyChoice(), Shape(), 0)
    result = fit_quickly(simulate(TRUTHS["splines"]), model="auto", folds=3)
    assert result.summary["model"]["kind"] == "splines"
    assert "costfit[trees]" in str(result.summary["warnings"])


def test_settings_that_trees_do_not_use_are_named():
    result = fit_quickly(simulate(TRUTHS["linear"], 200), model="trees", folds=2, l1_ratio=1)
    assert "--l1-ratio" in warnings_of(result)["unused_setting"]


def test_saved_scorers_and_the_catalogue_import_nothing_heavy():
    code = "import sys, costfit.learners.saved, costfit.learners.catalogue\n"
    code += "print(*{'lightgbm', 'numba', 'scipy'} & set(sys.modules))"
    assert subprocess.run([sys.executable, "-c", code], capture_output=True, check=True).stdout.strip() == b""


def test_each_name_that_the_option_takes_is_declared():
    assert list(MODELS) == list(get_args(ModelName))
