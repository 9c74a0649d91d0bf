"""The task and the learner in examples/ need no change elsewhere."""

import runpy
import shutil
import sys

import numpy as np
import polars as pl
import pytest
import statsmodels.api as sm
from helpers import ROOT, methods_paragraph, mixed_table
from scipy.special import expit

import costfit
from costfit import tasks
from costfit.learners.catalogue import MODELS
from costfit.workflow import plan

EXAMPLES = ROOT / "tests" / "tasks" / "examples"


@pytest.fixture
def binomial_task(tmp_path, monkeypatch):
    folder = tmp_path / "tasks" / "binomial"
    folder.mkdir(parents=True)
    (folder / "__init__.py").touch()
    shutil.copy(EXAMPLES / "binomial_task.py", folder / "task.py")
    monkeypatch.setattr(tasks, "__path__", [*tasks.__path__, str(folder.parent)])
    yield
    for name in ("costfit.tasks.binomial.task", "costfit.tasks.binomial"):
        sys.modules.pop(name, None)


def batches(seed, shift=0.0):
    """Simulated. Some have no trials, and so say nothing."""
    rng = np.random.default_rng(seed)
    x, tried = rng.normal(size=400), rng.integers(0, 30, 400)
    return pl.DataFrame({"x": x, "tried": tried, "passed": rng.binomial(tried, expit(x + shift))})


def test_a_task_with_a_response_of_its_own_is_one_folder(binomial_task, tmp_path):
    table = batches(0)
    result = costfit.fit(table, "passed", loss="binomial", exposure="tried", penalty=0, folds=3)
    result.save(tmp_path / "out")
    model = costfit.load(tmp_path / "out")

    tried = table.filter(pl.col("tried") > 0)
    counts = tried.select("passed", failed=pl.col("tried") - pl.col("passed")).to_numpy()
    peer = sm.GLM(counts, sm.add_constant(tried["x"].to_numpy()), family=sm.families.Binomial()).fit()
    assert model.predict(tried.select("x"))["prediction"].to_numpy() == pytest.approx(
        peer.predict(), abs=1e-6
    )
    assert result.summary["data"]["rows"] == len(tried) < len(table)
    assert result.summary["decision"]["verdict"] == "saves"
    assert "Odds ratio" in (tmp_path / "out" / "report.html").read_text("utf-8")

    assert costfit.check(model, batches(1)).summary["status"] == "fine"
    assert costfit.check(model, batches(1, shift=1.5)).summary["status"] == "degraded"
    updated = costfit.update(model, batches(1, shift=1.5)).model
    assert updated.predict({"x": [0.0]})["prediction"][0] == pytest.approx(expit(1.5), abs=0.02)

    impossible = table.with_columns(passed=pl.col("tried") + 1)
    with pytest.raises(costfit.CostfitError, match="from 0 to the trials"):
        costfit.check(model, impossible)
    with pytest.raises(costfit.CostfitError, match="from 0 to the trials"):
        costfit.fit(table, "passed", loss="binomial", exposure="tried", test=impossible)


def test_a_learner_gets_its_own_methods_paragraph(monkeypatch):
    namespace = runpy.run_path(str(EXAMPLES / "constant_learner.py"))
    monkeypatch.setitem(MODELS, "constant", MODELS["linear"])
    monkeypatch.setattr(plan, "learners_for", lambda *_, **__: [namespace["ConstantLearner"]()])
    text = methods_paragraph(costfit.fit(mixed_table().select("x", "y"), "y", validation="holdout").summary)
    assert "We fitted a constant by minimising the log loss." in text
    assert "penalty" not in text
