"""Flags that combine give a right model, and all its uses agree. The others are refused by name.

The tests fit a sample of the pairings, and `pytest tests/test_pairings.py --all-pairings` all of them.
"""

from contextlib import ExitStack, closing

import duckdb
import numpy as np
import pairings
import polars as pl
import pytest
from polars.testing import assert_frame_equal

import costfit

pytestmark = pytest.mark.filterwarnings("ignore::costfit.errors.CostfitWarning")

# The root mean square error that a model may have, over the standard deviation of the truth.
MOST_ERROR = {"linear": 0.25, "splines": 0.25, "auto": 0.25, "blend": 0.3, "network": 0.35}
MOST_ERROR_OF_STEPS = 0.45  # trees, points and isotonic risks follow a smooth truth in steps


def pytest_generate_tests(metafunc):
    if "pairing" in metafunc.fixturenames:
        chosen = pairings.matrix() if metafunc.config.getoption("all_pairings") else pairings.sample()
        metafunc.parametrize("pairing", chosen, ids=str)


def fit(pairing):
    table, keywords = pairings.training(pairing)
    with ExitStack() as stack:
        if "cluster" in keywords:
            dask, distributed = pytest.importorskip("dask.dataframe"), pytest.importorskip("distributed")
            local = {"protocol": "tcp", "host": "127.0.0.1", "dashboard_address": "127.0.0.1:0"}
            keywords["cluster"] = stack.enter_context(distributed.Client(processes=False, **local))
            table = dask.from_pandas(table.to_pandas(), npartitions=2)
        return costfit.fit(table, "y", folds=3, threads=1, **keywords)


def error(model, table, truth):
    found = model.predict(table).select(pl.col("^(risk|prediction).*$")).to_numpy().reshape(truth.shape)
    return np.sqrt(np.mean((found - truth) ** 2) / truth.var(axis=0).mean())


def test_a_pairing(pairing, tmp_path):
    result, (fresh, truth) = fit(pairing), pairings.simulate(pairing, seed=3)
    model, keywords = result.model, pairing.keywords
    most = MOST_ERROR.get("" if "calibration" in keywords else keywords["model"], MOST_ERROR_OF_STEPS)
    assert error(model, fresh, truth) < most

    result.save(tmp_path)
    predictions = model.predict(fresh)
    assert_frame_equal(costfit.load(tmp_path).predict(fresh), predictions, check_exact=True)
    assert_the_query_agrees(model, fresh, predictions)
    assert_the_summary_agrees(result, pairing, predictions)

    # A check raises a false alarm in up to one table in twenty, so two tables of three must be fine.
    statuses = [status(model, pairings.simulate(pairing, seed)[0]) for seed in (3, 4, 5)]
    assert statuses.count("fine") >= 2, statuses
    assert status(model, pairings.simulate(pairing, 6, fault=0.8)[0]) == "degraded"
    assert status(model, fresh.drop("y").with_columns(pl.col("x") * 10)) != "fine"

    updated = costfit.update(model, pairings.simulate(pairing, 7)[0]).model
    assert error(updated, fresh, truth) < error(model, fresh, truth) + 0.05
    assert_promises_hold(updated.predict(fresh), fresh, keywords)
    assert_promises_hold(predictions, fresh, keywords)


def status(model, table):
    return costfit.check(model, table).summary["status"]


def assert_the_query_agrees(model, table, predictions):
    try:
        query = model.to_sql("duckdb", "fresh", keep="id")
    except costfit.CostfitError as refusal:
        assert "network" in str(refusal)
        return
    with closing(duckdb.connect()) as database:
        database.register("fresh", table.head(200).with_row_index("id").to_arrow())
        found = pl.from_pandas(database.execute(query).df()).sort("id").drop("id")
    if "risk" in predictions.columns:  # the query has no interval for a risk
        predictions = predictions.drop("low", "high", strict=False)
    assert_frame_equal(found, predictions.head(200), check_dtypes=False, rel_tol=1e-9, abs_tol=1e-9)


def assert_the_summary_agrees(result, pairing, predictions):
    summary, keywords = result.summary, pairing.keywords
    if summary["threshold"] is not None and "capacity" not in keywords:
        assert (predictions["flag"] == (predictions["risk"] >= summary["threshold"])).all()
    if keywords.get("validation") == "none":
        return
    if "flag" in predictions.columns:
        assert summary["decision"]["flag_rate"]["value"] == pytest.approx(
            predictions["flag"].mean(), abs=0.08
        )
    if "test" not in keywords or keywords.keys() & {"prevalence", "acted", "trial"}:
        return
    # The saved model itself predicted the test table, so each figure must be the same.
    test = pairings.training(pairing)[1]["test"]
    checked = costfit.check(result.model, test).summary["validation"]["metrics"]
    for name, figure in summary["validation"]["metrics"].items():
        if name in checked:
            assert figure["value"] == pytest.approx(checked[name]["value"], rel=1e-6, abs=1e-9), name
    if pairing.kind == "outcome":
        flagged = np.average(result.model.predict(test)["flag"], weights=test.get_column("w", default=None))
        assert summary["decision"]["flag_rate"]["value"] == pytest.approx(flagged)


def assert_promises_hold(predictions, table, keywords):
    if "capacity" in keywords:
        assert predictions["flag"].mean() < keywords["capacity"] + 0.04
    if "risk" in predictions.columns:
        if "low" in predictions.columns:  # an update that changes the risks drops their interval
            assert predictions["risk"].is_between(predictions["low"], predictions["high"]).all()
    elif "interval" in keywords:
        covered = table["y"].is_between(predictions["low"], predictions["high"]).mean()
        assert 0.86 < covered < 0.98  # ranges of whole counts hold more than their share


@pytest.mark.parametrize("kind", pairings.KINDS)
def test_the_manual_says_yes_to_what_the_matrix_fits_and_no_to_what_is_refused(kind, tmp_path):
    fitted = [each.keywords for each in pairings.covering(kind)]
    for _, keywords, combines in (cell for cell in pairings.documented() if cell[0] == kind):
        if combines:
            model = keywords.get("model")
            assert any(keywords.keys() <= each.keys() and model in (None, each["model"]) for each in fitted)
        else:
            with pytest.raises(costfit.CostfitError, match=r"--\w") as raised:
                costfit.fit(tmp_path / "absent.parquet", "y", **pairings.KINDS[kind], **keywords)
            assert "does not exist" not in str(raised.value), keywords
