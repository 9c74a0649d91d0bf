"""`check` and `update`, on simulated rows whose changes are known."""

import json
from pathlib import Path

import numpy as np
import polars as pl
import pytest
import statsmodels.api as sm
from click.testing import CliRunner
from helpers import ROOT, warnings_of
from scipy.special import expit, logit
from sklearn.metrics import roc_auc_score

import costfit
from costfit.cli.app import app
from costfit.errors import CostfitWarning
from costfit.tables import text
from costfit.workflow.after_fit import check as checking
from costfit.workflow.after_fit.check import periods_of

QUICK = {"folds": 3, "validation": "holdout"}
ODD = "<b>noise"


def stays(rows=3000, seed=0, shift=0.0, slope=1.0, older=0.0):
    rng = np.random.default_rng(seed)
    age, days = rng.normal(65 + 10 * older, 10, rows), rng.poisson(4, rows) + 1.0
    ward = rng.choice(["A", "B", "C"], rows)
    score = slope * ((age - 65) / 10 + 0.25 * (days - 5) + 0.6 * (ward == "B")) + shift
    columns = {"age": age, "days": days, "ward": ward, ODD: rng.normal(size=rows)}
    until, lost = rng.exponential(np.exp(-score)), rng.exponential(3, rows)
    return pl.DataFrame(
        columns
        | {"y": score - 1.5 + rng.logistic(size=rows) > 0, "size": 3 * score + rng.normal(size=rows)}
        | {
            "claims": rng.poisson(np.exp(score / 2)),
            "grade": np.digitize(score + rng.logistic(size=rows), [-1, 1]),
        }
        | {"ended": until < lost, "followed": np.minimum(until, lost)}
    )


def fitted(target="y", rows=5000, **keywords):
    used = ["age", "days", "ward", ODD, target, *["followed"] * ("horizon" in keywords)]
    return costfit.fit(stays(rows, 99).select(used), target, **QUICK | keywords).model


@pytest.fixture(scope="module")
def model():
    return fitted(miss_cost=4, validation="nested")


@pytest.fixture(scope="module")
def true_model():
    """From so many rows that its own errors call for no update."""
    return fitted(rows=60_000, penalty=0, validation="none")


def test_like_rows_are_fine_and_the_figures_are_theirs(model):
    table = stays()
    found, predicted = costfit.check(model, table).summary, model.predict(table)
    assert found["status"] == "fine" and not found["warnings"]
    assert found["expected"]["flagged"]["now"] == pytest.approx(predicted["flag"].mean())
    risk, flag, y = (each.to_numpy() for each in (*predicted, table["y"]))
    assert found["expected"]["cost"]["now"] == pytest.approx(np.mean(np.where(flag, 1 - risk, 4 * risk)))
    assert found["validation"]["metrics"]["auc"]["value"] == pytest.approx(roc_auc_score(y, risk))


@pytest.mark.parametrize(
    ("change", "column", "cause"),
    [
        (pl.col("days") * 24, "days", "out_of_range"),
        (pl.lit(None, pl.Float64).alias("days"), "days", "blank"),
        (pl.col("age") + 10, "age", "mean"),
        (pl.col("ward") + "x", "ward", "new_levels"),
    ],
)
def test_the_column_that_moves_predictions_comes_first(model, change, column, cause):
    found = costfit.check(model, stays().drop("y").with_columns(change, pl.col(ODD) + 1.5)).summary
    assert found["status"] == "drifted"
    assert [(each["column"], each["cause"]) for each in found["drift"] if each["drifted"]] == [
        (column, cause)
    ]
    assert found["drift"][0]["column"] == column


def test_a_change_too_small_to_matter_is_fine_however_many_rows_show_it(model):
    found = costfit.check(model, stays(60_000, shift=0.05, older=0.08)).summary
    assert found["status"] == "fine" and found["drift"][0]["p_value"] < 1e-4


def test_batches_and_a_sample_give_the_same_answer(model, tmp_path, monkeypatch):
    (table := stays(older=1)).write_csv(tmp_path / "new.csv")
    whole = costfit.check(model, table).summary
    monkeypatch.setattr(text, "BLOCK_CHARACTERS", 50_000)
    monkeypatch.setattr(checking, "MOST_JUDGED", 1000)
    parts = costfit.check(model, tmp_path / "new.csv").summary
    assert parts["validation"]["rows"] == 1000 and parts["data"]["rows"] == 3000
    assert parts["drift"][0] == pytest.approx(whole["drift"][0])
    assert parts["expected"]["cost"] == pytest.approx(whole["expected"]["cost"])


def test_a_late_change_shows_in_the_control_charts(model, tmp_path):
    table = pl.concat([stays(11_000), stays(1000, 1, shift=1)])
    table = table.with_columns(left=pl.date(2025, pl.int_range(12_000) // 1000 + 1, 5))
    assert costfit.check(model, table).summary["status"] == "fine"
    result = costfit.check(model, table, time="left")
    chart = next(each for each in result.summary["periods"] if each["metric"] == "calibration_intercept")
    assert result.summary["status"] == "degraded" and chart["outside"] == [False] * 11 + [True]
    result.save(tmp_path)
    assert sorted(path.name for path in tmp_path.iterdir()) == ["report.html", "summary.json"]
    assert ODD not in (tmp_path / "report.html").read_text("utf-8")


def test_periods_follow_the_calendar():
    days = np.repeat(np.arange(19_723.0, 19_723 + 366), 5)  # 2024
    assert [name for name, _ in periods_of(days, True)] == [f"2024-{month:02}" for month in range(1, 13)]
    assert sum(len(rows) for _, rows in periods_of(np.append(days, np.nan), False)) == len(days)


def test_outcomes_in_other_words_are_not_passed_as_fine():
    words = pl.when("y").then(pl.lit("back")).otherwise(pl.lit("home")).alias("y")
    model = costfit.fit(stays(500).select("age", words), "y", positive="back", **QUICK).model
    with pytest.raises(costfit.CostfitError, match="training never saw"):
        costfit.check(model, stays(500, 1))


@pytest.mark.filterwarnings("ignore::costfit.errors.CostfitWarning")
@pytest.mark.parametrize(
    "path", sorted((ROOT / "tests" / "saved_models").glob("*/*.json")), ids=lambda path: path.stem
)
def test_any_saved_model_can_be_checked(path):
    rows = pl.read_csv(path.with_name("rows.csv"), infer_schema=False)
    result = costfit.check(path, rows.filter(pl.col("ward").ne_missing("unseen")))
    assert ("no_profile" in warnings_of(result)) >= (path.parent.name == "format_1")
    assert "Status: " in repr(result)


def test_predict_warns_of_another_unit(model):
    with pytest.warns(CostfitWarning, match="far outside those of training, in 3,000 rows of 'days'"):
        model.predict(stays().with_columns(pl.col("days") * 24))


@pytest.mark.parametrize(
    ("change", "update"), [({}, "none"), ({"shift": 0.7}, "intercept"), ({"slope": 0.4}, "recalibration")]
)
def test_an_update_is_as_small_as_the_rows_call_for(true_model, change, update):
    model = true_model
    table = stays(seed=3, **change)
    result = costfit.update(model, table)
    assert result.summary["update"] == update
    before, after = (logit(each.predict(table)["risk"].to_numpy()) for each in (model, result.model))
    peer = sm.GLM(table["y"].to_numpy(), sm.add_constant(before), sm.families.Binomial()).fit()
    expected = {"none": expit(before), "recalibration": peer.fittedvalues}.get(update)
    if expected is not None:
        np.testing.assert_allclose(expit(after), expected, atol=2e-3)
    else:
        assert np.ptp(after - before) < 1e-9 and expit(after).mean() == pytest.approx(
            table["y"].mean(), abs=1e-3
        )
    assert (result.summary["gains"][0]["change"]["high"] < 0) == (update != "none")
    assert costfit.check(result.model, stays(seed=4, **change)).summary["status"] == "fine"


@pytest.mark.parametrize(
    "keywords",
    [
        {"calibration": "isotonic", "capacity": 0.2, "miss_cost": 9},
        {"target": "size"},
        {"target": "size", "under_cost": 3},
        {"target": "claims", "loss": "poisson"},
        {"target": "grade", "classes": True},
        {"target": "ended", "duration": "followed", "horizon": 1},
    ],
    ids=str,
)
def test_every_kind_of_target_is_checked_and_mended(keywords, tmp_path):
    model, moved = fitted(rows=3000, **keywords), {"shift": 1.0, "slope": 0.5}
    assert costfit.check(model, stays(1000)).summary["status"] == "fine"
    assert costfit.check(model, stays(1000, **moved)).summary["status"] == "degraded"
    costfit.update(model, stays(1000, 1, **moved)).save(tmp_path)
    assert costfit.check(tmp_path, stays(1000, 2, **moved)).summary["status"] == "fine"


def test_the_commands(model, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    model.save("model.json")
    stays(shift=0.6).write_csv("new.csv")

    def run(line):
        return CliRunner().invoke(app, line.split())

    assert [run("check model.json new.csv" + flag).exit_code for flag in ("", " --strict")] == [0, 1]
    assert json.loads(Path("costfit-check/summary.json").read_text("utf-8"))["status"] == "degraded"
    assert "is an input" in str(run("update model.json new.csv --out .").exception)
    assert run("update model.json new.csv --out mended").exit_code == 0
    assert run("check mended new.csv --strict").exit_code == 0


def test_too_few_rows_to_update_by(model):
    with pytest.raises(costfit.CostfitError, match="too few rows"):
        costfit.update(model, stays(15))
