"""`check` sees each broken promise and passes sound rows, and `update` does no harm. Rows are simulated."""

import numpy as np
import polars as pl
import pytest
import statsmodels.api as sm
from helpers import warnings_of
from scipy.special import expit

import costfit
from costfit.errors import CostfitWarning

KINDS = {
    "outcome": {"miss_cost": 4, "capacity": 0.2},
    "mean": {"interval": 0.9},
    "huber": {"loss": "huber"},
    "quantile": {"under_cost": 4},
    "count": {"loss": "poisson", "exposure": "years"},
    "classes": {"classes": True},
    "survival": {"duration": "years", "horizon": 1},
}


def rows(kind, count=1500, seed=1, shift=0.0, slope=1.0, noise=1.0, centre=0.0):
    rng = np.random.default_rng(seed)
    x, years = rng.normal(centre, size=count), rng.uniform(0.2, 3, count)
    score, until = slope * x + shift, rng.exponential(2, count)
    until *= np.exp(-score)
    columns = {
        "outcome": {"y": rng.random(count) < expit(score - 1)},
        "huber": {"y": score + noise * rng.lognormal(size=count)},
        "count": {"y": rng.poisson(years * np.exp(score / 2)), "years": years},
        "classes": {"y": np.digitize(score + rng.logistic(size=count), [0, 2.5])},
        "survival": {"y": until < years, "years": np.minimum(until, years)},
    }
    return pl.DataFrame({"x": x} | columns.get(kind, {"y": score + noise * rng.normal(size=count)}))


@pytest.fixture(scope="module")
def models():
    """With nothing validated."""
    return {
        kind: costfit.fit(rows(kind, 2000, 0), "y", folds=3, validation="none", **keywords).model
        for kind, keywords in KINDS.items()
    }


def broken(model, table):
    found = costfit.check(model, table).summary
    return {each["metric"] for each in found["compared"] if each["worse"]}


def status(model, table):
    return costfit.check(model, table).summary["status"]


def with_typo(table, column, value):
    return table.with_columns(table[column].clone().scatter(3, value))


@pytest.mark.parametrize("kind", KINDS)
def test_level_and_slope_are_watched_whatever_one_value_is(models, kind):
    assert status(models[kind], rows(kind)) == "fine"
    for change in ({"shift": 0.8}, {"slope": 0.4}):
        result = costfit.check(models[kind], with_typo(rows(kind, **change), "x", 700))
        assert result.summary["status"] == "degraded" and "wild_values" in warnings_of(result)


@pytest.mark.parametrize(("kind", "family"), [("mean", sm.families.Gaussian), ("count", sm.families.Poisson)])
def test_the_slope_is_that_of_statsmodels(models, kind, family):
    table = rows(kind, slope=0.7)
    score, offset = family().link(models[kind].predict(table)["prediction"].to_numpy()), 0.0
    if kind == "count":
        offset = np.log(table["years"].to_numpy())
    peer = sm.GLM(table["y"].to_numpy(), sm.add_constant(score - offset), family(), offset=0 * score + offset)
    found = costfit.check(models[kind], table).summary["validation"]["metrics"]["calibration_slope"]
    assert found["value"] == pytest.approx(peer.fit().params[1], rel=1e-6)


def test_a_wild_target_hides_nothing_and_teaches_nothing(models):
    table = with_typo(rows("mean", shift=1), "y", -1e6)
    assert "mean_error" in broken(models["mean"], table)
    result = costfit.update(models["mean"], table)
    assert "'y'" in repr(result) and result.summary["data"]["rows"] == len(table) - 1
    assert result.model.predict({"x": [0]})["prediction"][0] == pytest.approx(1, abs=0.1)


def test_errors_that_grow_are_seen_with_nothing_validated(models):
    assert "variance_saved" in broken(models["huber"], rows("huber", noise=3))


def test_ranges_that_miss_are_seen_and_refitted(models):
    assert "interval_coverage" in broken(models["mean"], rows("mean", noise=1.4))
    updated, later = (
        costfit.update(models["mean"], rows("mean", noise=3)).model,
        rows("mean", seed=2, noise=3),
    )
    ends = updated.predict(later)
    assert later["y"].is_between(ends["low"], ends["high"]).mean() == pytest.approx(0.9, abs=0.03)


@pytest.mark.parametrize("kind", ["outcome", "count", "classes", "survival"])
def test_what_never_occurs_is_not_fine(models, kind):
    table = rows(kind)
    table = table.filter(pl.col("y") < 2) if kind == "classes" else table.with_columns(y=0)
    result = costfit.check(models[kind], table)
    assert result.summary["status"] == "degraded" and "one_outcome" in warnings_of(result)


def test_follow_up_short_of_the_horizon_is_not_fine(models):
    assert status(models["survival"], rows("survival").with_columns(pl.col("years") / 12)) == "unknown"


@pytest.mark.parametrize("factor", [365, 1 / 12])
def test_an_exposure_in_another_unit(models, factor):
    table = rows("count").with_columns(pl.col("years") * factor)
    drift = costfit.check(models["count"], table.drop("y")).summary["drift"]
    assert [each["column"] for each in drift if each["drifted"]] == ["years"]
    with pytest.warns(CostfitWarning, match="'years'"):
        models["count"].predict(table)
    with pytest.raises(costfit.CostfitError, match="'years'"):
        costfit.update(models["count"], table)


def test_the_capacity_is_watched_and_restored(models):
    table = rows("outcome", 4000, centre=0.3)
    assert costfit.check(models["outcome"], table).summary["exceeded_capacity"] == 0.2
    result = costfit.update(models["outcome"], table)
    assert result.model.predict(table)["flag"].mean() == pytest.approx(0.2, abs=0.005)
    [cost] = (each for each in result.summary["gains"] if each["metric"] == "cost")
    assert cost["before"]["value"] == pytest.approx(cost["after"]["value"])


@pytest.mark.parametrize("dropped", [(), ("patient",)])
def test_groups_are_the_unit_of_chance(dropped):
    def visits(seed, centre=0.0):
        rng = np.random.default_rng(seed)
        patient = np.arange(50).repeat(20)
        x, frailty = rng.normal(centre, size=50)[patient], rng.normal(size=50)[patient]
        return pl.DataFrame({"patient": patient, "x": x, "y": rng.random(1000) < expit(x + frailty)})

    model = costfit.fit(visits(0), "y", group="patient", folds=3, validation="none").model
    assert sum(status(model, visits(seed).drop(dropped)) != "fine" for seed in range(1, 13)) <= 1
    assert status(model, visits(1, 1.5).drop(dropped)) != "fine"


def test_the_profile_names_no_level_of_two_people():
    table = rows("outcome", 120).with_columns(patient=pl.int_range(120) // 4)
    table = table.with_columns(
        town=pl.when(pl.col("patient") < 2).then(pl.lit("Tiny")).otherwise(pl.lit("Big"))
    )
    model = costfit.fit(table, "y", group="patient", folds=3, validation="none").model
    assert all("Tiny" not in (each.levels or ()) for each in model.profile.columns)


def test_an_audit_is_watched_too():
    def scored(seed, **change):
        return rows("outcome", seed=seed, **change).with_columns(x=1 / (1 + (1 - pl.col("x")).exp()))

    model = costfit.audit(scored(0), "y", "x").model
    assert status(model, scored(1)) == "fine"
    assert "calibration_slope" in broken(model, scored(1, slope=0.5))
    assert status(model, scored(1).with_columns(pl.col("x") + 5)) != "fine"


@pytest.mark.parametrize("kind", ["outcome", "mean", "classes"])
def test_an_update_does_not_flatten_a_model(models, kind):
    with pytest.raises(costfit.CostfitError, match="no longer rises"):
        costfit.update(models[kind], rows(kind, 400, slope=-1))


def test_a_few_sound_rows_leave_a_validated_model_whole():
    model = costfit.fit(
        rows("outcome", 3000, 0), "y", folds=3, validation="holdout", **KINDS["outcome"]
    ).model
    assert costfit.update(model, rows("outcome", 100)).model == model


def test_the_files_of_a_fit_are_not_replaced(tmp_path):
    fitted = costfit.fit(rows("outcome", 300), "y", folds=3, validation="none")
    fitted.save(tmp_path / "fit")
    for command in (costfit.check, costfit.update):
        result = command(fitted, rows("outcome", 300, 2))
        with pytest.raises(costfit.CostfitError, match="would replace"):
            result.save(tmp_path / "fit")
        for _ in range(2):
            result.save(tmp_path / command.__name__)
