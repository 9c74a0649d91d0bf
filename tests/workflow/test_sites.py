"""Sites and periods are each judged by a model that never saw them."""

from datetime import date, timedelta

import numpy as np
import polars as pl
import pytest
from helpers import metric
from scipy import optimize, stats
from sklearn.metrics import log_loss, roc_auc_score

import costfit
from costfit.assess.parts import between_variance, new_site_range

QUICK = {"penalty": 0.01, "folds": 2}


def simulated(rows, sites=6):
    rng = np.random.default_rng(0)
    x, site = rng.normal(size=rows), np.arange(rows) % sites
    y = rng.random(rows) < 1 / (1 + np.exp(1 - x - 0.2 * site))
    return pl.DataFrame({"x": x, "centre": [f"C{5 * each}" for each in site], "y": y.astype(int)})


def estimates(values, errors):
    return [
        {"value": v, "low": v - 1.96 * e, "high": v + 1.96 * e} for v, e in zip(values, errors, strict=True)
    ]


def test_each_site_is_judged_by_a_model_of_the_others_even_beside_one_without_events():
    table = simulated(600).with_columns(
        y=pl.when(pl.col("centre") == "C5").then(0).otherwise("y"),
        centre=pl.when(pl.int_range(600) > 5).then("centre"),
    )
    result = costfit.fit(table, "y", group="centre", **QUICK)
    sites = {each["site"]: each for each in result.summary["sites"]}
    assert {name: each["rows"] for name, each in sites.items()} == {f"C{5 * n}": 99 for n in range(6)}
    assert result.summary["validation"]["rows"] == 600

    own = table["centre"].eq_missing("C10")
    others = costfit.fit(table.filter(~own), "y", group="centre", validation="none", **QUICK)
    risk, y = others.model.predict(table.filter(own))["risk"], table["y"].filter(own)
    assert sites["C10"]["metrics"]["auc"]["value"] == pytest.approx(roc_auc_score(y, risk))
    assert sites["C10"]["metrics"]["observed_over_expected"]["value"] == pytest.approx(y.sum() / risk.sum())

    assert sites["C5"]["metrics"]["auc"]["value"] is None
    assert list(result.summary["new_site"]) == ["auc", "calibration_slope", "observed_over_expected"]
    assert all(each["low"] < each["value"] < each["high"] for each in result.summary["new_site"].values())


@pytest.mark.parametrize(
    ("column", "rows", "suffix"), [("patient_id", 300, ""), ("by", 300, "@example.org"), ("centre", 294, "")]
)
def test_people_and_small_groups_are_no_sites(column, rows, suffix):
    table = simulated(rows).select("x", "y", (pl.col("centre") + suffix).alias(column))
    assert not {"sites", "new_site"} & set(costfit.fit(table, "y", group=column, **QUICK).summary)


def test_a_site_where_every_case_was_acted_on_has_no_figures():
    table = simulated(300, 5).with_columns(called=pl.col("centre") == "C0")
    sites = costfit.fit(table, "y", group="centre", acted="called", **QUICK).summary["sites"]
    assert [each["site"] for each in sites if not each["metrics"]] == ["C0"]


def test_a_quantity_has_its_own_figures_and_its_page_shows_them(tmp_path):
    table = simulated(300, 5).with_columns(y=pl.col("x") + pl.col("y"))
    result = costfit.fit(table, "y", group="centre", **QUICK)
    assert list(result.summary["new_site"]) == ["mae", "mean_error", "rmse"]
    result.save(tmp_path)
    page = (tmp_path / "report.html").read_text("utf-8")
    assert "At a new site like these 5, expect a mean absolute error of" in page
    assert '<th scope="row">C20</th>' in page


def test_each_period_is_judged_by_a_model_of_all_earlier_rows():
    table = simulated(2500).drop("centre")
    days = pl.Series("day", [date(2020, 1, 1) + timedelta(days=row // 500 * 7) for row in range(2500)])
    result = costfit.fit(table.with_columns(days), "y", time="day", **QUICK)
    periods = result.summary["periods"]
    assert [each["first"] for each in periods] == ["2020-01-15", "2020-01-22", "2020-01-29"]
    losses = []
    for start in (1000, 1500, 2000):
        model, later = (
            costfit.fit(table[:start], "y", validation="none", **QUICK).model,
            table[start : start + 500],
        )
        losses.append(log_loss(later["y"], model.predict(later)["risk"]))
    assert [each["metrics"]["log_loss"]["value"] for each in periods] == pytest.approx(losses)
    assert metric(result, "log_loss") == pytest.approx(np.mean(losses))
    assert set(periods[0]["metrics"]) <= set(result.summary["validation"]["metrics"])


def test_sites_without_noise_get_the_prediction_interval_of_a_normal_sample():
    values = np.array([0.3, -0.2, 0.1, 0.6, -0.5])
    found = new_site_range(estimates(np.exp(values), [1e-6] * 5), "log")
    ends = stats.t.interval(0.95, 4, values.mean(), values.std(ddof=1) * np.sqrt(1 + 1 / 5))
    assert np.log([found["low"], found["high"]]) == pytest.approx(ends, abs=2e-3)


def test_the_variance_between_sites_maximises_the_likelihood_of_their_contrasts():
    values, variances = np.array([0.3, -0.2, 0.1, 0.9, -0.5]), np.array([0.01, 0.2, 0.05, 0.1, 0.02])
    contrast = np.diff(np.eye(5), axis=0)

    def deviance(between):
        covariance = contrast @ np.diag(variances + between) @ contrast.T
        return -stats.multivariate_normal(cov=covariance).logpdf(contrast @ values)

    best = optimize.minimize_scalar(deviance, bounds=(0, 2)).x
    assert between_variance(values, variances) == pytest.approx(best, rel=5e-3)
