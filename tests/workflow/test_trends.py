"""A date gets a trend where its training rows show one, and only there."""

import numpy as np
import pytest

import costfit

pytestmark = pytest.mark.filterwarnings("ignore::costfit.errors.CostfitWarning")

START = np.datetime64("2022-01-03")


def fit(table, **flags):
    return costfit.fit(table, "y", folds=3, **{"validation": "auto" if "time" in flags else "none", **flags})


def codes(result):
    return {warning["code"] for warning in result.summary["warnings"]}


def dated(rows=500, days=60):
    rng = np.random.default_rng(0)
    day, x = rng.integers(0, days, rows), rng.normal(size=rows)
    return rng, day, {"seen": START + day, "x": x}


@pytest.mark.parametrize("model", ["linear", "splines"])
def test_a_date_without_an_effect_changes_no_later_prediction(model):
    rng, _, table = dated()
    table["y"] = table["x"] + rng.normal(size=500)
    later = {"seen": START + np.array([7, 7000]), "x": [0.0, 0.0]}
    tested, asked = fit(table, model=model), fit(table, model=model, numeric="seen")
    assert tested.model.predict(later)["prediction"].n_unique() == 1 and "no_trend" in codes(tested)
    assert asked.model.predict(later)["prediction"].n_unique() == 2 and "no_trend" not in codes(asked)


def test_two_dates_whose_difference_matters_keep_their_slopes():
    rng, day, table = dated(days=300)
    stay = rng.integers(1, 30, 500)
    table |= {"left": START + day + stay, "y": stay + rng.normal(size=500)}
    slopes = fit(table).summary["coefficients"]
    assert (slopes["seen"], slopes["left"]) == pytest.approx((-1, 1), abs=0.05)


def test_a_trend_is_found_beside_a_column_that_multiplies_a_count():
    rng, day, table = dated(1000)
    table["y"] = rng.poisson(np.exp(1.5 * table["x"] + 0.008 * day))
    assert fit(table, loss="poisson").summary["coefficients"]["seen"] == pytest.approx(0.008, abs=0.003)


def test_the_months_of_one_year_do_not_hide_its_trend():
    rng, day, table = dated(600, 365)
    result = fit(table | {"y": table["x"] + day / 200 + rng.normal(size=600)})
    assert "seen (month)" in result.model.schema.names
    assert result.summary["coefficients"]["seen"] == pytest.approx(1 / 200, rel=0.3)


def test_a_shock_that_a_whole_day_shares_is_no_trend():
    rng, day, table = dated(6000, 40)
    shock = rng.normal(size=40) + 0.01 * np.arange(40)
    assert fit(table | {"y": shock[day] + rng.normal(size=6000)}).summary["coefficients"]["seen"] == 0


def yearly(slope, noise=1.0):
    rng = np.random.default_rng(1)
    year, x = rng.integers(2010, 2020, 600), rng.normal(size=600)
    return {"year": year, "x": x, "y": slope * (year - 2010) + noise * (x + rng.normal(size=600))}


def test_the_time_column_gives_its_trend_and_is_then_needed():
    result = fit(yearly(2.0, noise=0.3), time="year")
    assert result.model.predict({"year": [2025], "x": [0.0]})["prediction"][0] == pytest.approx(30, abs=0.3)
    assert result.summary["validation"]["metrics"]["rmse"]["value"] < 0.4 and "leak" not in codes(result)
    with pytest.raises(costfit.errors.CostfitError, match="lacks the column 'year'"):
        result.model.predict({"x": [0.0]})


def test_a_time_column_without_a_trend_is_not_needed():
    assert len(fit(yearly(0.0), time="year").model.predict({"x": [0.0]})) == 1


def test_validation_cannot_use_a_trend_that_only_the_held_out_rows_show():
    table = yearly(0.0)
    table["y"] += 3 * (table["year"] == 2019)
    tested, dropped = (fit(table, time="year", drop=drop).summary for drop in ((), "year"))
    assert tested["validation"]["metrics"]["rmse"] == pytest.approx(dropped["validation"]["metrics"]["rmse"])


def test_trees_say_that_they_level_off():
    pytest.importorskip("lightgbm")
    assert "trend_levels_off" in codes(fit(yearly(2.0), time="year", model="trees"))
