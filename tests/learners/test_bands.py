"""Numbers in bands, on simulated tables."""

import sqlite3

import numpy as np
import polars as pl
import pytest
from scipy.special import expit, logit

import costfit
from costfit.learners.bands import round_cuts

NAMES = ["under 30", "30 to under 45", "45 to under 60", "60 and over"]
QUICK = {"validation": "none", "folds": 3}


@pytest.fixture(scope="module")
def table():
    rng = np.random.default_rng(0)
    age = rng.integers(18, 80, 1500).astype(float)
    risk = expit(np.array([0.5, -1, -0.3, -2])[np.searchsorted([30, 45, 60], age, "right")])
    age[:100] = np.nan
    columns = {"age": age, "ward": rng.choice(["A", "B"], 1500), "y": (rng.random(1500) < risk).astype(int)}
    return pl.DataFrame(columns, nan_to_null=True)


def test_unpenalised_bands_give_their_own_rates_saved_and_in_sql(table, tmp_path):
    rows = table.drop("ward")
    result = costfit.fit(rows, "y", bands="age=30,45,60", penalty=0, calibration="none", **QUICK)
    band = sum((pl.col("age") >= cut).cast(int) for cut in (30, 45, 60))
    rates = rows.select(pl.col("y").mean().over(band))["y"].to_numpy()
    result.model.save(tmp_path / "model.json")
    model = costfit.load(tmp_path / "model.json")
    np.testing.assert_allclose(model.predict(rows)["risk"], rates, atol=1e-6)
    effects = result.summary["effects"]
    assert {each["level"] for each in effects} == {*NAMES[:3], "(missing)"}
    assert {each["reference"] for each in effects} == {NAMES[3]}
    young, old = (rows.filter(test)["y"].mean() for test in (pl.col("age") < 30, pl.col("age") >= 60))
    [found] = (each["coefficient"] for each in effects if each["level"] == NAMES[0])
    assert found == pytest.approx(logit(young) - logit(old), abs=1e-5)
    [driver] = result.summary["drivers"]
    assert (driver["lowest"]["value"], driver["highest"]["value"]) == (NAMES[3], NAMES[0])
    reason = model.predict(pl.DataFrame({"age": [29.9]}), reasons=1)["why_1"][0]
    assert reason == "age is under 30 (typical: 45 to under 60)"
    database = sqlite3.connect(":memory:")
    database.execute("create table cases (age real)")
    database.executemany("insert into cases values (?)", rows.select("age").rows())
    query = model.to_sql("sqlite", table="cases")
    found = [risk for (risk,) in database.execute(f"select risk from ({query.rstrip().rstrip(';')})")]
    database.close()
    np.testing.assert_allclose(found, rates, atol=1e-6)


def test_a_direction_pools_the_bands_that_break_it(table):
    rows = table.drop("ward")
    options = {"bands": {"age": [30, 45, 60]}, "decreasing": "age", "penalty": 0, "calibration": "none"}
    model = costfit.fit(rows, "y", **options, **QUICK).model
    pooled = rows.filter(pl.col("age").is_between(30, 59))["y"].mean()
    np.testing.assert_allclose(model.predict(pl.DataFrame({"age": [30, 59]}))["risk"], pooled, atol=1e-6)


def test_the_base_of_a_rate_has_most_exposure():
    rng = np.random.default_rng(0)
    few = np.arange(400) < 100
    years = np.where(few, 5.0, 0.5)
    columns = {"area": np.where(few, "a", "b"), "age": rng.uniform(20, 40, 400) + 30 * few, "years": years}
    rows = pl.DataFrame(columns | {"claims": rng.poisson(years)})
    result = costfit.fit(rows, "claims", loss="poisson", exposure="years", bands="age=45", **QUICK)
    assert {each["reference"] for each in result.summary["effects"]} == {"a", "45 and over"}


@pytest.mark.parametrize("seed", range(5))
def test_automatic_bands_are_round_and_thick(seed):
    rng = np.random.default_rng(seed)
    income = rng.lognormal(10, 1, 2000)
    event = rng.random(2000) < expit(7 - np.log(income))
    cuts = round_cuts(income, np.column_stack([np.ones(2000), event]))
    band = np.searchsorted(cuts, income, "right")
    assert len(cuts) >= 4 and all(cut % 500 == 0 for cut in cuts)
    cases, events = np.bincount(band), np.bincount(band, event)
    assert ((cases >= 100) | ((cases >= 40) & (events >= 25))).all() and events.min() >= 5


def test_few_values_give_few_bands():
    assert round_cuts(np.repeat([0.0, 1.0], [1960, 40]), np.ones((2000, 1))) == (1,)
    assert round_cuts(np.repeat([0.0, 1.0], [1990, 10]), np.ones((2000, 1))) == ()
    assert round_cuts(np.empty(0), np.ones((0, 1))) == ()


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"bands": "age=45,30"}, "cuts that rise"),
        ({"bands": "age=30,old"}, "cuts that rise"),
        ({"bands": "age=nan"}, "cuts that rise"),
        ({"bands": "age=30,90"}, "no row of 'age' in the band “90 and over”"),
        ({"bands": ["age", "age=30"]}, "twice"),
        ({"bands": "ward"}, "read as a category"),
        ({"bands": "age", "model": "splines"}, "--bands is not for --model splines"),
    ],
)
def test_bad_bands_are_refused(table, options, message):
    with pytest.raises(costfit.CostfitError, match=message):
        costfit.fit(table, "y", **options)
