"""Costs by row, a capacity, a baseline, a prevalence and the top rows, on worker processes."""

import numpy as np
import polars as pl
import pytest
from helpers import cost_by_hand, fit_quickly, loan_book
from polars.testing import assert_frame_equal

import costfit
from costfit.model.batches import PredictionJob
from costfit.options.calls import PredictOptions
from costfit.sources.cluster.predicting import predict_on_cluster

TABLE = loan_book(2_000)
FIXED = {"penalty": 0.01, "calibration": "none", "training_loss": "plain", "folds": 3}


@pytest.mark.parametrize(
    "costs",
    [
        {"miss_cost": "amount", "false_alarm_cost": "fee", "drop": "fee"},
        {"event_cost": 100, "action_cost": 1, "prevents": 0.5, "prevalence": 0.05},
    ],
    ids=["by row", "prevalence"],
)
def test_a_decision_on_a_cluster_is_that_of_one_machine(client, write, costs):
    keywords = costs | FIXED | {"capacity": 0.2, "baseline": "today"}
    found = costfit.fit(write(TABLE), "y", cluster=client, validation="holdout", **keywords)
    ours, theirs = (result.model.predict(TABLE) for result in (found, fit_quickly(TABLE, **keywords)))
    np.testing.assert_allclose(ours["risk"], theirs["risk"], atol=1e-7)
    y = TABLE["y"].to_numpy()
    rate = costs.get("prevalence", y.mean())
    weight = np.where(y, rate / y.sum(), (1 - rate) / (1 - y).sum())
    assert weight @ ours["flag"].to_numpy() == pytest.approx(0.2, abs=0.02)
    rules = found.summary["decision"]["rules"]
    random = rules["random"]["cost"]
    assert random["low"] < weight @ cost_by_hand(TABLE, 0.2, **costs) < random["high"]
    assert 0 < rules["baseline"]["saving"]["value"] < rules["random"]["saving"]["value"]


def test_a_negative_cost_names_its_row(client, write):
    table = TABLE.with_columns(TABLE["amount"].clone().scatter(6, -1))
    with pytest.raises(costfit.CostfitError, match="row 7: column 'amount'"):
        fit_quickly(write(table), cluster=client, miss_cost="amount")


def test_the_top_rows_and_their_reasons_are_those_of_one_machine(client, write, tmp_path):
    model = fit_quickly(TABLE, miss_cost="amount", **FIXED).model
    keywords = {"top": 40, "reasons": 2, "keep": ["ward"]}
    predict_on_cluster(
        PredictionJob.of(model, PredictOptions(None, **keywords)), write(TABLE), tmp_path / "list", client
    )
    assert len(list((tmp_path / "list").iterdir())) > 1
    assert_frame_equal(pl.read_parquet(tmp_path / "list"), model.predict(TABLE, **keywords))


@pytest.mark.filterwarnings("ignore:Held back")
@pytest.mark.parametrize("top", [None, 40])
def test_the_rows_held_back_are_those_of_one_machine(client, write, tmp_path, top):
    model, table = fit_quickly(TABLE, miss_cost=9, **FIXED).model, TABLE.with_row_index("id")
    keywords = {"top": top, "hold_back": 0.3, "keep": ["id"]}
    job = PredictionJob.of(model, PredictOptions(None, **keywords))
    predict_on_cluster(job, write(table), tmp_path / "list", client)
    assert_frame_equal(pl.read_parquet(tmp_path / "list"), model.predict(table, **keywords))
