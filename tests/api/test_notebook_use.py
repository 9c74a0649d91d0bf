"""Frames out, short displays, and help with a misspelling."""

import sys

import numpy as np
import pandas as pd
import polars as pl
import pytest

import costfit

NAME = "<b>x"


@pytest.fixture(scope="module")
def table():
    x, z, noise = np.random.default_rng(0).normal(size=(3, 300))
    return pd.DataFrame({NAME: x, "price": np.exp(z), "y": (x > noise).astype(int)})


@pytest.fixture(scope="module")
def result(table):
    return costfit.fit(table, "y", miss_cost=2, exclude="price>4", validation="holdout", folds=3)


@pytest.mark.filterwarnings("ignore:There is a blank")
@pytest.mark.parametrize("keywords", [{}, {"top": 5}, {"reasons": 2}])
def test_a_pandas_frame_keeps_the_index(result, table, keywords):
    rows = table.set_axis(pd.MultiIndex.from_arrays([np.arange(300)[::-1] // 2, ["a"] * 300]))
    rows.iloc[[7, -1]] = np.nan
    frame, wanted = (result.model.predict(rows, output=kind, **keywords) for kind in ("pandas", "polars"))
    pd.testing.assert_index_equal(frame.index, rows.index)
    assert list(frame) == wanted.columns
    np.testing.assert_array_equal(frame["risk"], wanted["risk"])
    assert frame["excluded"].notna().tolist() == (rows["price"] > 4).tolist()


def test_other_input_is_numbered_and_long_ids_stay_exact(result):
    rows = {NAME: [0, 1], "price": [1, 1], "id": pl.Series([2**60 + 1, None])}
    frame = result.model.predict(rows, keep="id", output="pandas")
    assert (frame.index.tolist(), int(frame["id"][0])) == ([0, 1], 2**60 + 1)


def test_without_pandas_the_message_names_it(result, monkeypatch):
    monkeypatch.setitem(sys.modules, "pandas", None)
    with pytest.raises(costfit.CostfitError, match="pip install pandas"):
        result.metrics(output="pandas")


def test_the_frames_hold_the_numbers_of_the_summary(result):
    metrics = result.metrics(output="pandas").set_index("metric")
    assert metrics.loc["auc"].to_dict() == result.summary["validation"]["metrics"]["auc"]
    assert result.effects().height == 2
    for row, line in zip(result.effects().to_dicts(), result.summary["effects"], strict=True):
        assert row == line


def test_a_curve_has_a_row_among_the_effects(table):
    fitted = costfit.fit(table, "y", model="splines", validation="none", folds=3)
    row = fitted.effects().row(by_predicate=pl.col("column") == NAME, named=True)
    (curve,) = (each for each in fitted.summary["curves"] if each["column"] == NAME)
    assert (row["importance"], row["coefficient"], row["low"]) == (curve["importance"], None, None)


def test_a_notebook_gets_escaped_fragments(result, table):
    moved = table.assign(**{NAME: table[NAME] + 3})
    for shown in (result.model, costfit.check(result, moved)):
        html = shown._repr_html_()
        assert NAME not in html
        assert "&lt;b&gt;x" in html


@pytest.mark.parametrize(
    ("call", "error", "meant"),
    [
        (lambda t: costfit.CostClassifier(mis_cost=4), TypeError, "miss_cost"),
        (lambda t: costfit.solvers.CoordinateDescent(step=4), TypeError, "steps"),
        (lambda t: costfit.CostRegressor().set_params(fold=4), ValueError, "folds"),
        (lambda t: costfit.CostRegressor().fit(t, t.y, group=t.y), TypeError, "groups"),
        (lambda t: costfit.fit(t, "y", miss_cost="prise"), costfit.CostfitError, "price"),
        (lambda t: costfit.fit(t, "y", exclude="prise>1"), costfit.CostfitError, "price"),
        (lambda t: costfit.fit(t, "y", loss="poison"), costfit.CostfitError, "poisson"),
    ],
)
def test_a_misspelling_gets_the_nearest_name(table, call, error, meant):
    with pytest.raises(error, match=f"Did you mean '{meant}'"):
        call(table)
