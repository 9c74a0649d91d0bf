"""The task and the learner that the docs add need no change elsewhere."""

import re
import sys

import numpy as np
import pytest
import statsmodels.api as sm
from helpers import ROOT, methods_paragraph, mixed_table

import costfit
from costfit import tasks
from costfit.tasks import catalogue
from costfit.workflow import plan


def examples_in(page):
    return re.findall(r"^```python\n(.*?)^```", (ROOT / "docs" / page).read_text("utf-8"), re.M | re.S)


def test_a_task_is_one_folder_and_one_line(tmp_path, monkeypatch):
    (tmp_path / "share").mkdir()
    (tmp_path / "share" / "task.py").write_text(examples_in("architecture.md")[0], "utf-8")
    monkeypatch.setattr(tasks, "__path__", [*tasks.__path__, str(tmp_path)])
    monkeypatch.setattr(catalogue, "FOLDERS", [*catalogue.FOLDERS, "share"])
    rng = np.random.default_rng(0)
    x = rng.normal(size=300)
    table = {"x": x, "done": rng.binomial(20, 1 / (1 + np.exp(-2 * x))) / 20}

    result = costfit.fit(table, "done", loss="share", penalty=0, folds=3)
    result.save(tmp_path / "out")

    expected = sm.GLM(table["done"], sm.add_constant(x), family=sm.families.Binomial()).fit().predict()
    assert costfit.load(tmp_path / "out").predict(table)["prediction"].to_numpy() == pytest.approx(
        expected, abs=1e-6
    )
    assert result.summary["decision"]["verdict"] == "saves"
    assert "Odds ratio" in (tmp_path / "out" / "report.html").read_text("utf-8")
    with pytest.raises(costfit.CostfitError, match="from 0 to 1"):
        costfit.fit({"x": x, "done": x}, "done", loss="share")


def test_a_learner_gets_its_own_methods_paragraph(monkeypatch):
    namespace = {"np": np, "__name__": sys.modules["helpers"].__name__}
    exec(examples_in("models.md")[-1], namespace)
    monkeypatch.setattr(plan, "learners_for", lambda *_, **__: [namespace["ConstantLearner"]()])
    text = methods_paragraph(costfit.fit(mixed_table().select("x", "y"), "y", validation="holdout").summary)
    assert "We fitted a constant by minimising the log loss." in text
    assert "penalty" not in text
