"""Simulated targets and scores that are easy to misread."""

from pathlib import Path

import numpy as np
import polars as pl
import pytest

import costfit

RNG = np.random.default_rng(0)
X, LATE = RNG.normal(size=1500), RNG.random(1500) < 0.5
WAIT, RISK = RNG.exponential(10 * np.exp(-0.8 * X)), 1 - np.exp(-0.5 * np.exp(0.8 * X))
FOLLOWED = {"duration": "t", "horizon": 5}


def codes_of(result):
    return [each["code"] for each in result.summary["warnings"]]


def error_of(result, table):
    return np.abs(np.asarray(result.model.predict(table)["risk"]) - RISK).mean()


@pytest.mark.parametrize("score", [1 - RISK, 600 - 50 * X])
def test_the_saved_model_turns_a_backward_score_round(score, tmp_path):
    table = pl.DataFrame({"y": WAIT <= 5, "s": score})
    result = costfit.audit(table, "y", "s", miss_cost=2)
    result.save(tmp_path)
    assert result.summary["validation"]["metrics"]["auc"]["value"] < 0.5
    assert result.summary["decision"]["verdict"] == "saves"
    assert costfit.load(tmp_path / "model.json").scorer.reversed
    assert error_of(result, table) < 0.04


def test_an_audit_needs_nobody_censored():
    table = pl.DataFrame({"y": 1, "t": WAIT, "s": RISK})
    assert error_of(costfit.audit(table, "y", "s", **FOLLOWED), table) < 0.03


def test_a_level_that_never_reaches_the_horizon_does_not_always_have_the_event():
    leaves = np.where(LATE, np.linspace(0.1, 4, 1500), 20)
    table = pl.DataFrame({"x": X, "late": LATE, "y": leaves > WAIT, "t": np.minimum(WAIT, leaves)})
    assert "separation" not in codes_of(costfit.fit(table, "y", folds=3, **FOLLOWED))
    doomed = table.with_columns(doomed=pl.col("y") & (pl.col("t") < 0.5))
    assert "separation" in codes_of(costfit.fit(doomed, "y", folds=3, **FOLLOWED))


@pytest.mark.parametrize("codes", [(1, 2), (-1, 1)])
def test_two_codes_need_the_event_named(codes):
    with pytest.raises(costfit.CostfitError, match="--positive"):
        costfit.fit(pl.DataFrame({"x": X, "y": np.where(LATE, *codes)}), "y")


@pytest.mark.parametrize("name", ["isalive", "rightcensored"])
def test_a_name_for_censoring_may_be_one_word(name):
    with pytest.raises(costfit.CostfitError, match="named for censoring"):
        costfit.fit(pl.DataFrame({"x": X, "t": WAIT, name: LATE}), name, **FOLLOWED)


@pytest.mark.filterwarnings("ignore::costfit.errors.CostfitWarning")
def test_a_huber_model_is_updated_on_few_rows():
    folder = Path(__file__).parents[1] / "saved_models" / "format_2"
    model = costfit.load(folder / "huber_splines.json")
    rows = pl.read_csv(folder / "rows.csv", infer_schema=False)
    before = np.asarray(model.predict(rows)["prediction"])
    rows = rows.with_columns(pl.Series(model.target.name, before + 20 + X[: len(rows)]))
    after = np.asarray(costfit.update(model, rows).model.predict(rows)["prediction"])
    assert np.median(after - before) == pytest.approx(20, abs=1)


def test_check_ignores_the_scale_of_sampling_weights():
    leaves = np.random.default_rng(1).uniform(0, 20, 1500)
    table = pl.DataFrame({"x": X, "w": 1.0 + LATE, "y": leaves > WAIT, "t": np.minimum(WAIT, leaves)})
    model = costfit.fit(table, "y", folds=3, sampling_weight="w", **FOLLOWED).model
    checks = (costfit.check(model, table.with_columns(pl.col("w") * scale)) for scale in (1, 1000))
    small, large = (each.summary["validation"]["metrics"]["auc"]["value"] for each in checks)
    assert small == pytest.approx(large)
