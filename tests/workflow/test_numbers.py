"""Awkward numbers, through the whole of `costfit.fit`. Table A has a closed-form answer."""

import math

import numpy as np
import polars as pl
import pytest
from helpers import fit_quickly, metric, mixed_table, table_a, warnings_of
from hypothesis import given, settings
from hypothesis import strategies as st

import costfit
from costfit import CostfitError

X = pl.col("x")
RISKS_OF_A = np.repeat([0.25, 0.75], 40)
FOUR_ROWS = pl.DataFrame({"x": [0.0, 0, 1, 1], "y": [1, 0, 1, 0], "n": [10, 30, 30, 10]})


def risks(result, table):
    return result.model.predict(table)["risk"].to_numpy()


@pytest.mark.parametrize("miss_cost", [1, 4])
def test_table_a_has_its_closed_form_whatever_the_cost(miss_cost):
    result = costfit.fit(table_a(), "y", penalty=0, miss_cost=miss_cost)
    assert result.summary["coefficients"] == {"x": pytest.approx(math.log(9), abs=1e-7)}
    assert result.summary["intercept"] == pytest.approx(-math.log(3), abs=1e-7)
    assert risks(result, table_a()) == pytest.approx(RISKS_OF_A, abs=1e-7)


@pytest.mark.parametrize("x", [X + 2024, X + 1.7e9, (X + 1e4).cast(pl.Float32), X * 1e-9, X * 1e12])
def test_offsets_and_scales_leave_the_risks_alone(x):
    table = table_a().with_columns(x)
    assert risks(fit_quickly(table, penalty=0), table) == pytest.approx(RISKS_OF_A, abs=1e-7)
    assert risks(fit_quickly(table), table) == pytest.approx(
        risks(fit_quickly(table_a()), table_a()), abs=1e-6
    )


@pytest.mark.parametrize("column", ["x", "y"])
def test_true_and_false_keep_the_sign(column):
    result = fit_quickly(table_a().with_columns(pl.col(column).cast(pl.Boolean)), penalty=0)
    assert result.summary["coefficients"] == {"x": pytest.approx(math.log(9), abs=1e-7)}


def test_a_column_that_is_constant_where_rows_count_gets_zero_and_a_warning():
    table = table_a().with_columns(same=pl.lit(0.1), n=pl.lit(1))
    ignored = pl.DataFrame({"x": [1.0], "y": [1], "same": [5.0], "n": [0]}, schema=table.schema)
    result = fit_quickly(pl.concat([table, ignored]), weight="n", penalty=0)
    assert result.summary["coefficients"] == {"x": pytest.approx(math.log(9), abs=1e-7), "same": 0}
    assert "same" in warnings_of(result)["constant_column"]


def test_twin_columns_give_the_same_risks_and_a_warning():
    table = table_a().with_columns(again=X)
    result = fit_quickly(table, penalty=0)
    assert risks(result, table) == pytest.approx(RISKS_OF_A, abs=1e-7)
    assert all(name in warnings_of(result)["twin_columns"] for name in ("x", "again"))


def test_four_weighted_rows_are_table_a():
    assert risks(costfit.fit(FOUR_ROWS, "y", weight="n", penalty=0), table_a()) == pytest.approx(RISKS_OF_A)
    weighted, copied = fit_quickly(FOUR_ROWS, weight="n"), fit_quickly(table_a())
    tried = [np.array(each.summary["tuning"]["values"]) for each in (weighted, copied)]
    grid = tried[1][0] * 1e-4 ** (np.arange(300) / 99)
    for values in tried:  # their folds differ, and so does where the grid is refined
        on_grid = np.isclose(values[:, None], grid, rtol=1e-9, atol=0)
        assert on_grid.any(axis=1).all() and on_grid[:, [0, 99]].any(axis=0).all()


@pytest.mark.parametrize("keywords", [{"target": "y", "miss_cost": 3}, {"target": "q", "drop": ["y"]}])
def test_a_weight_equals_copies_at_every_stage(keywords):
    table = mixed_table().drop("q" if keywords["target"] == "y" else [])
    copied = table[np.arange(len(table)).repeat(table["copies"])].drop("copies")
    weighted = costfit.fit(table, weight="copies", group="person", **keywords)
    repeated = costfit.fit(copied, group="person", **keywords)
    assert weighted.summary["penalty"] == pytest.approx(repeated.summary["penalty"], rel=1e-9)
    assert weighted.summary["coefficients"] == pytest.approx(repeated.summary["coefficients"], abs=1e-7)
    for name, estimate in weighted.summary["validation"]["metrics"].items():
        assert estimate == pytest.approx(repeated.summary["validation"]["metrics"][name], abs=1e-5)


@settings(max_examples=8)
@given(st.integers(0, 100), st.floats(-6, 6), st.floats(-1e3, 1e3), st.permutations(["x", "z", "ward", "y"]))
def test_rescaling_shifting_and_reordering_columns_change_no_risk(seed, exponent, shift, order):
    table = mixed_table(150, seed).select("x", "z", "ward", "y")
    changed = table.with_columns((pl.col("z") + shift) * 10.0**exponent).select(order)
    assert risks(fit_quickly(changed), changed) == pytest.approx(risks(fit_quickly(table), table), abs=1e-5)


@pytest.mark.parametrize("weight", [-1.0, None, math.inf])
def test_a_bad_weight_is_named(weight):
    with pytest.raises(CostfitError, match=r"row 80.*copies"):
        fit_quickly(table_a().with_columns(copies=pl.Series([1.0] * 79 + [weight])), weight="copies")


def test_an_infinite_value_is_named():
    with pytest.raises(CostfitError, match=r"row 1.*dose"):
        fit_quickly(table_a().with_columns(dose=pl.Series([math.inf] + [1.0] * 79)))


@pytest.mark.parametrize("penalty", ["min", 0])
def test_a_perfect_split_stays_finite_and_is_named(penalty):
    table = table_a().with_columns(marker=pl.col("y") * 2 + np.linspace(0, 1, 80))
    result = fit_quickly(table, penalty=penalty)
    assert all(math.isfinite(value) for value in result.summary["coefficients"].values())
    assert ((risks(result, table) > 0) & (risks(result, table) < 1)).all()
    found = warnings_of(result)
    assert "marker" in found.get("separation", "") + found.get("leak", "")


@pytest.mark.parametrize(("miss_cost", "l1_ratio"), [(1, 0), (4, 0), (4, 1)])
def test_a_huge_penalty_leaves_the_base_rate(miss_cost, l1_ratio):
    table = table_a()[:60]
    result = fit_quickly(table, penalty=1e9, miss_cost=miss_cost, l1_ratio=l1_ratio)
    assert risks(result, table) == pytest.approx(np.full(60, table["y"].mean()), abs=1e-7)


def test_an_unpenalized_column_escapes_a_huge_penalty():
    table = table_a().with_columns(noise=np.random.default_rng(0).normal(size=80))
    coefficients = fit_quickly(table, penalty=1e9, unpenalized="x").summary["coefficients"]
    assert coefficients == pytest.approx({"x": math.log(9), "noise": 0}, abs=1e-6)


def test_noise_stays_near_the_base_rate_and_the_report_says_so(tmp_path):
    rng = np.random.default_rng(0)
    table = pl.DataFrame(rng.normal(size=(60, 40))).with_columns(y=np.arange(60) % 2)
    result = costfit.fit(table, "y")
    assert np.abs(risks(result, pl.DataFrame(rng.normal(size=(500, 40)))) - 0.5).mean() < 0.05
    result.save(tmp_path)
    assert "nothing was learned" in (tmp_path / "report.html").read_text().lower()


def test_identical_rows_of_one_person_cannot_leak_across_folds():
    rng = np.random.default_rng(0)
    people = pl.DataFrame(rng.normal(size=(40, 30))).with_columns(y=np.arange(40) % 2, person=np.arange(40))
    stays = people[np.arange(40).repeat(5)]
    grouped = costfit.fit(stays, "y", group="person")
    assert 0.62 < metric(grouped, "log_loss") < 0.85
    assert 0.3 < metric(grouped, "auc") < 0.7
    ungrouped = costfit.fit(stays.drop("person"), "y")
    assert metric(ungrouped, "log_loss") > 0.62


def test_a_diverging_rate_is_an_error_that_gives_it():
    with pytest.raises(CostfitError, match="50"):
        fit_quickly(mixed_table().select("x", "q"), "q", solver="gd", rate=50)
