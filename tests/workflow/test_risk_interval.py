"""The interval for each row's true risk. All data here is simulated."""

import json

import numpy as np
import polars as pl
import pytest
import statsmodels.api as sm
from scipy.special import expit, ndtri

import costfit
from costfit.errors import CostfitError, CostfitWarning
from costfit.model.risk_interval import multipliers, parameters
from costfit.tables.table import Table
from costfit.workflow import risk_interval

QUICK = {"interval": 0.95, "folds": 2, "validation": "none"}
PLAIN = QUICK | {"penalty": 0, "calibration": "none"}


def simulate(rows, seed=0, wards=3):
    rng = np.random.default_rng(seed)
    x, z, ward = rng.normal(size=rows), rng.normal(5e4, 1e4, rows), rng.integers(0, wards, rows)
    y = rng.random(rows) < expit(x - 1 + 0.8 * (ward % 3 == 1))
    return pl.DataFrame({"x": x, "z": z, "ward": [f"w{each}" for each in ward], "y": y.astype(int)})


def ends(model, table, **keywords):
    return model.predict(table, **keywords).select("low", "high").to_numpy()


TABLE = simulate(400)


@pytest.fixture(scope="module")
def result():
    return costfit.fit(TABLE, "y", **PLAIN)


def test_with_no_penalty_it_is_that_of_statsmodels(result):
    X = sm.add_constant(TABLE.drop("y").to_dummies("ward", drop_first=True).to_numpy())
    fitted = sm.GLM(TABLE["y"].to_numpy(), X, sm.families.Binomial()).fit()
    np.testing.assert_allclose(ends(result.model, TABLE), fitted.get_prediction(X).conf_int(), atol=2e-5)


def test_the_summary_and_the_page_count_the_flags_in_doubt(result, tmp_path):
    rows = result.model.predict(TABLE).with_columns(doubt=(pl.col("low") < 0.5) & (pl.col("high") >= 0.5))
    found = result.summary["risk_interval"]
    assert found["cases_in_doubt"] == pytest.approx(rows["doubt"].mean())
    assert found["flags_in_doubt"] == pytest.approx(rows.filter(flag=1)["doubt"].mean())
    result.save(tmp_path)
    assert "could go either way" in (tmp_path / "report.html").read_text(encoding="utf-8")


def test_it_is_saved_and_checked_on_loading(result, tmp_path):
    result.model.save(path := tmp_path / "model.json")
    np.testing.assert_array_equal(ends(costfit.load(path), TABLE), ends(result.model, TABLE))
    saved = json.loads(path.read_text(encoding="utf-8"))
    saved["risk_interval"]["errors"][0]["own"].pop()
    path.write_text(json.dumps(saved), encoding="utf-8")
    with pytest.raises(CostfitError, match="does not suit its scorer"):
        costfit.load(path)


def test_a_factor_of_low_rank_is_nearly_as_good_and_a_new_level_is_less_sure(monkeypatch):
    table = simulate(1500, wards=40)
    whole = costfit.fit(table, "y", **QUICK, penalty=0.002).model
    monkeypatch.setattr(risk_interval, "MAX_ENTRIES", 400)
    small = costfit.fit(table, "y", **QUICK, penalty=0.002).model
    assert len(small.risk_interval.errors[0].factor) < 10
    np.testing.assert_allclose(np.diff(ends(small, table)), np.diff(ends(whole, table)), rtol=0.05)
    with pytest.warns(CostfitWarning, match="never saw"):
        new = ends(small, table.with_columns(ward=pl.lit("new")))
    assert np.diff(new).mean() > 1.2 * np.diff(ends(small, table)).mean()


def test_curves_products_calibration_and_excluded_rows():
    table = TABLE.with_columns(unit=pl.Series(["open"] * 390 + ["shut"] * 10))
    shape = {"model": "splines", "increasing": "x", "interact": "z:ward", "exclude": "unit=shut"}
    model = costfit.fit(table, "y", **QUICK, **shape, calibration="isotonic").model
    features = model.schema.read(Table(table, "table"))[0]
    rebuilt = multipliers(model.scorer, features)[0] @ np.concatenate(parameters(model.scorer))
    np.testing.assert_allclose(rebuilt, model.scorer.score(features), atol=1e-10)
    low, risk, high = model.predict(table).select("low", "risk", "high").to_numpy().T
    assert ((low <= risk) & (risk <= high) & (low < high))[:390].all()
    assert np.isnan([low[390:], high[390:]]).all()


def test_a_time_to_an_event_has_the_interval_of_tsiatis():
    rng = np.random.default_rng(1)
    x = rng.normal(size=300)
    event, end = rng.exponential(np.exp(-0.7 * x)), rng.uniform(0, 3, 300)
    time, y = np.minimum(event, end), (event < end).astype(int)
    model = costfit.fit({"x": x, "t": time, "y": y}, "y", duration="t", horizon=1, **PLAIN).model
    cox = sm.PHReg(time, x[:, None], y).fit()
    at_risk = (time >= time[(y == 1) & (time <= 1), None]) * np.exp(cox.params[0] * x)
    steps, new = 1 / at_risk.sum(axis=1), np.array([-1.5, 0, 1.5])
    centre = steps**2 @ (at_risk @ x) / steps.sum()
    error = np.sqrt(steps @ steps / steps.sum() ** 2 + ((new - centre) * cox.bse[0]) ** 2)
    log_hazards = np.log(-np.log1p(-ends(model, {"x": new})))
    np.testing.assert_allclose(np.diff(log_hazards)[:, 0], 2 * ndtri(0.975) * error, rtol=0.01)
    with pytest.warns(CostfitWarning, match="low and high are left out"):
        assert model.predict({"x": new}, horizon=0.5).columns == ["risk", "flag"]


@pytest.mark.parametrize("keywords", [{"model": "trees"}, {"model": "auto"}, {"l1_ratio": 0.5}])
def test_fits_with_no_standard_errors_are_refused(keywords):
    with pytest.raises(CostfitError, match=r"--interval is not for .* no standard error"):
        costfit.fit(TABLE, "y", **QUICK, **keywords)
    with pytest.raises(CostfitError, match="no standard error"):
        costfit.fit("absent.csv", "y", **QUICK, **keywords, miss_cost=3)


def test_a_loss_keeps_zeros_and_ones_a_quantity():
    model = costfit.fit(TABLE, "y", **QUICK, loss="squared").model
    assert model.predict(TABLE).columns == ["prediction", "low", "high"]
