"""The cost is applied once, risks mean what they say, and quantities go through the same procedure."""

import numpy as np
import polars as pl
import pytest
import statsmodels.api as sm
from helpers import fit_quickly, metric, mixed_table, table_a, warnings_of
from scipy.special import expit
from sklearn.linear_model import LogisticRegression

import costfit
from costfit import CostfitError


@pytest.mark.parametrize("training_loss", ["auto", "weighted", "plain"])
def test_a_miss_cost_does_not_inflate_the_risks(training_loss):
    table = pl.DataFrame({"x": np.repeat([0, 1], 5000), "y": np.repeat([1, 0, 1, 0], [100, 4900, 500, 4500])})
    result = fit_quickly(table, miss_cost=9, training_loss=training_loss)
    assert result.model.predict({"x": [0, 1]})["risk"].to_numpy() == pytest.approx([0.02, 0.10], abs=1e-3)


def test_a_second_loss_that_wins_gives_the_model_that_asking_for_it_gives():
    rng = np.random.default_rng(1)
    x, z = rng.lognormal(size=(2, 1500))
    table = pl.DataFrame({"x": x, "z": z, "y": np.log(x * x * z) + rng.logistic(size=1500) > 4})
    won, asked = (fit_quickly(table, miss_cost=8, training_loss=each) for each in ("auto", "plain"))
    assert won.summary["choices"]["training_loss"]["chosen"] == "plain"
    for section in ("tuning", "convergence", "effects"):
        assert won.summary[section] == asked.summary[section]


def test_risks_are_within_a_hundredth_of_the_truth():
    rng = np.random.default_rng(0)
    X = rng.normal(size=(30_000, 6))
    truth = expit(X @ [1, -0.7, 0.5, 0.3, 0, 0] - 2.5)
    table = pl.DataFrame(X).with_columns(y=rng.random(len(X)) < truth)
    predicted = fit_quickly(table[:20_000], miss_cost=10).model.predict(table[20_000:])
    assert np.abs(predicted["risk"].to_numpy() - truth[20_000:]).mean() < 0.01
    assert (predicted["flag"] == (predicted["risk"] >= 1 / 11)).all()


def test_the_saved_model_is_the_weighted_optimum_less_the_shift():
    table = mixed_table().select("x", "z", "ward", "y")
    summary = fit_quickly(table, miss_cost=4, penalty=0.02, training_loss="weighted").summary
    v = np.where(table["y"] == 1, 4.0, 1.0)
    numbers = table.select("x", pl.col("z").fill_null(pl.col("z").median())).to_numpy()
    scale = np.sqrt(np.cov(numbers.T, aweights=v, bias=True).diagonal())
    indicators = [table["z"].is_null(), *(table["ward"] == level for level in "ABC")]
    peer = LogisticRegression(C=1 / (0.02 * v.sum()), solver="newton-cholesky", tol=1e-12)
    peer.fit(np.column_stack([numbers / scale, *indicators]), table["y"], sample_weight=v)
    names = ["x", "z", "z=(missing)", "ward=A", "ward=B", "ward=C"]
    expected = dict(zip(names, peer.coef_[0] / [*scale, 1, 1, 1, 1], strict=True))
    assert summary["coefficients"] == pytest.approx(expected, abs=1e-7)
    assert summary["intercept"] == pytest.approx(peer.intercept_[0] - np.log(4), abs=1e-6)


def test_the_threshold_follows_the_costs():
    result = fit_quickly(table_a(), miss_cost=500)
    assert result.summary["threshold"] == 1 / 501
    assert result.model.predict(table_a())["flag"].to_list() == [1] * 80


def test_the_one_standard_error_rule_takes_the_largest_penalty_that_qualifies():
    summary = fit_quickly(mixed_table().select("x", "z", "ward", "y"), penalty="1se").summary
    values, loss, error = (
        np.array(summary["tuning"][key]) for key in ("values", "held_out_loss", "held_out_error")
    )
    assert summary["penalty"] == values[loss <= loss.min() + error[loss.argmin()]].max()
    assert summary["penalty"] > values[loss.argmin()]


@pytest.mark.parametrize("seed", range(3))
def test_rare_events_still_give_the_slope(seed):
    """24 events say little of the true slope, so it is compared with other fits to the same rows."""
    rng = np.random.default_rng(seed)
    x = rng.normal(size=1000)
    y = np.zeros(1000, dtype=int)
    y[np.argsort(x + rng.logistic(size=1000))[-24:]] = 1
    summary = fit_quickly(pl.DataFrame({"x": x, "y": y})).summary

    def peer_slope(penalty):
        peer = LogisticRegression(C=1 / (penalty * len(y)), solver="newton-cholesky", tol=1e-12)
        return peer.fit((x / x.std())[:, None], y).coef_[0, 0] / x.std()

    assert summary["coefficients"]["x"] == pytest.approx(peer_slope(summary["penalty"]), abs=1e-6)

    # The tuned penalty must not flatten the slope: it stays in the interval of the unpenalised fit.
    low, high = sm.Logit(y, sm.add_constant(x)).fit(disp=False).conf_int()[1]
    assert low < summary["coefficients"]["x"] < high


@pytest.mark.parametrize(("events", "method"), [(3, "nested"), (2, "none")])
def test_few_events_give_fewer_folds_and_a_warning(events, method):
    result = costfit.fit({"x": np.random.default_rng(0).normal(size=50), "y": np.arange(50) < events}, "y")
    assert result.summary["model"]["folds"] == events
    assert result.summary["validation"]["method"] == method
    assert "few_events" in warnings_of(result)


@pytest.mark.parametrize(("events", "message"), [(1, "Only 1 row"), (0, "one class")])
def test_one_event_or_none_is_an_error(events, message):
    with pytest.raises(CostfitError, match=message):
        costfit.fit({"x": np.arange(50.0), "y": np.arange(50) < events}, "y")


@pytest.mark.parametrize("unit", [1e-6, 1, 1e6])
def test_an_under_cost_gives_the_quantile_and_the_slope_in_any_unit(unit):
    rng = np.random.default_rng(0)
    x = rng.normal(size=1500)
    table = pl.DataFrame({"x": x, "beds": unit * (20 + 3 * x + rng.normal(size=1500))})
    result = fit_quickly(table, "beds", under_cost=3)
    assert result.summary["coefficients"]["x"] / unit == pytest.approx(3, abs=0.15)
    assert (table["beds"] <= result.model.predict(table)["prediction"]).mean() == pytest.approx(
        0.75, abs=0.02
    )


def test_the_cost_of_a_quantity_keeps_the_users_units():
    table = mixed_table(600).select("x", "q")
    result = costfit.fit(table[:400], "q", under_cost=30, over_cost=10, test=table[400:])
    error = (table["q"][400:] - result.model.predict(table[400:])["prediction"]).to_numpy()
    assert metric(result, "cost") == pytest.approx(np.where(error > 0, 30 * error, -10 * error).mean())


def test_huber_shrugs_off_outliers_that_bend_least_squares():
    rng = np.random.default_rng(0)
    x = rng.normal(size=500)
    table = {"x": x, "q": 2 * x + rng.normal(0, 0.5, 500) - 100 * (x > 1.9)}
    assert fit_quickly(table, "q", loss="huber").summary["coefficients"]["x"] == pytest.approx(2, abs=0.15)
    assert fit_quickly(table, "q").summary["coefficients"]["x"] < 1


@pytest.mark.parametrize("solver", ["gd", "momentum", "cd", "exact"])
def test_each_named_solver_finds_the_same_model(solver):
    table = mixed_table().select("x", "z", "ward", "q")
    expected = fit_quickly(table, "q", penalty=0.05).summary["coefficients"]
    result = fit_quickly(table, "q", penalty=0.05, solver=solver)
    assert result.summary["coefficients"] == pytest.approx(expected, abs=1e-3)
    assert "not_converged" not in warnings_of(result)


def test_stopping_short_is_a_warning():
    result = fit_quickly(table_a(), penalty=0, solver="gd", rate=0.01, steps=3)
    assert len(result.summary["convergence"]["trace"]) == 3
    assert "3 steps" in warnings_of(result)["not_converged"]


@pytest.mark.parametrize(
    ("keywords", "message"),
    [
        ({"miss_cost": 0}, "miss cost is 0"),
        ({"false_alarm_cost": float("nan")}, "false-alarm cost is nan"),
        ({"under_cost": -1}, "under cost is -1"),
        ({"miss_cost": 4, "under_cost": 2}, "--miss-cost"),
        ({"target": "q", "miss_cost": 4}, "--positive"),
        ({"target": "q", "calibration": "platt"}, "--calibration platt"),
        ({"l1_ratio": 2}, "--l1-ratio"),
        ({"penalty": -1}, "--penalty"),
        ({"penalty": "best"}, "--penalty"),
        ({"folds": 1}, "--folds"),
        ({"model": "forest"}, "linear, splines"),
        ({"rate": 0.1}, "--solver gd"),
        ({"solver": "gd", "batch_size": 8}, "--solver sgd"),
        ({"solver": "exact"}, "(?i)logistic"),
        ({"time": "x", "validation": "nested"}, "--time and --validation"),
        ({"unpenalized": "x", "drop": "x"}, "--unpenalized"),
    ],
)
def test_settings_that_cannot_work_are_refused_by_name(keywords, message):
    with pytest.raises(CostfitError, match=message):
        costfit.fit(mixed_table(60), **{"target": "y", **keywords})
