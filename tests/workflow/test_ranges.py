"""Ranges, judged on fresh rows. All the rows are simulated."""

from functools import cache

import numpy as np
import polars as pl
import pytest
from helpers import render
from scipy import sparse

import costfit
from costfit import CostfitError, CostRegressor

pytestmark = pytest.mark.filterwarnings("ignore::costfit.errors.CostfitWarning")


def simulate(rows, seed):
    """Skewed errors, four times as large in ward B."""
    rng = np.random.default_rng(seed)
    x, ward = rng.normal(size=rows), rng.choice(["A", "B"], rows)
    y = 3 * x + np.where(ward == "B", 4, 1) * (rng.exponential(size=rows) - 1)
    return pl.DataFrame({"x": x, "ward": ward, "y": y})


FRESH = simulate(5000, 1)


@cache
def fitted():
    return costfit.fit(simulate(3000, 0), "y", interval="90%", folds=3, test=FRESH, subgroup="ward")


def test_the_ends_are_the_true_quantiles_where_spread_follows_a_column():
    ends = fitted().model.predict({"x": [0.0, 0.0], "ward": ["A", "B"]})
    assert ends.columns == ["prediction", "low", "high"]
    scale = np.array([1, 4])
    assert ends["low"].to_numpy() / scale == pytest.approx(-np.log(0.95) - 1, abs=0.2)
    assert ends["high"].to_numpy() / scale == pytest.approx(-np.log(0.05) - 1, abs=0.35)


def test_the_summary_counts_what_the_saved_model_does_on_the_test_table(tmp_path):
    fitted().model.save(tmp_path)
    rows = costfit.load(tmp_path).predict(FRESH, keep=["y", "ward"])
    inside, summary = rows["y"].is_between(rows["low"], rows["high"]), fitted().summary
    metrics = summary["validation"]["metrics"]
    assert metrics["interval_coverage"]["value"] == pytest.approx(inside.mean())
    assert metrics["interval_width"]["value"] == pytest.approx((rows["high"] - rows["low"]).mean())
    assert inside.mean() == pytest.approx(0.9, abs=0.02)
    for line in summary["ranges"]["by_subgroup"][0]["levels"]:
        assert line["coverage"]["value"] == pytest.approx(inside.filter(rows["ward"] == line["level"]).mean())
    assert [line["cases"] for line in summary["ranges"]["by_size"]] == [1000] * 5


def test_the_page_gives_coverage_and_the_method():
    page = render(fitted().summary)
    for words in ("should hold 90% of real values", "Coverage by size", "Coverage by ward", "conformal"):
        assert words in page


def test_values_that_vary_more_than_in_training_are_told():
    wilder = FRESH.with_columns(pl.col("y") * 3)
    summary = costfit.fit(simulate(200, 0), "y", interval=0.9, folds=3, test=wilder).summary
    assert "ranges_too_narrow" in [warning["code"] for warning in summary["warnings"]]


def test_with_many_zeros_the_range_starts_at_zero_and_all_misses_lie_above():
    rng = np.random.default_rng(0)
    X = np.column_stack([rng.random(8000), rng.random(8000) < 0.5])
    y = rng.gamma(rng.poisson(0.3 + 0.5 * X[:, 0] + 0.5 * X[:, 1]), 5)
    model = CostRegressor(interval=0.8, folds=3).fit(sparse.csr_array(X[:3000]), y[:3000])
    low, high = model.predict_interval(sparse.csr_array(X[3000:])).T
    assert (low == 0).all()
    assert np.mean(y[3000:] > high) == pytest.approx(0.2, abs=0.02)
    far_low, far_high = model.predict_interval(np.array([[-1e6, 0], [1e6, 1]])).T
    assert ((far_low >= 0) & (far_low <= far_high) & np.isfinite(far_high)).all()


def test_weights_say_which_rows_the_ranges_must_hold():
    rng = np.random.default_rng(0)
    X, wild = rng.normal(size=(2000, 1)), np.arange(2000) % 2 == 0
    y = rng.normal(size=2000) * np.where(wild, 10, 1)
    model = CostRegressor(interval=0.5, folds=3).fit(X, y, sample_weight=np.where(wild, 1, 1000))
    assert model.predict_interval(X).mean(axis=0) == pytest.approx([-0.674, 0.674], abs=0.1)


@pytest.mark.parametrize("share", [0, 1, 90, "wide"])
def test_a_share_that_no_range_can_hold_is_refused(share):
    with pytest.raises(CostfitError, match="--interval is"):
        costfit.fit(FRESH, "y", interval=share)


def test_an_estimator_without_ranges_says_how_to_get_them():
    model = CostRegressor(folds=3).fit(FRESH[:50, :1], FRESH["y"][:50])
    with pytest.raises(CostfitError, match=r"interval=0\.9"):
        model.predict_interval(FRESH[:5, :1])


@pytest.mark.parametrize("seed", range(4))
def test_rounding_in_the_values_moves_no_end(seed):
    table = simulate(150, seed)
    ends = [
        CostRegressor(interval=0.9)
        .fit(table.select("x"), table["y"] * unit)
        .predict_interval(FRESH[:50].select("x"))
        for unit in (1, 1 + 1e-13, 1 - 3e-13)
    ]
    assert np.ptp(ends, axis=0).max() < 1e-8
