"""A fit on real worker processes, against the same fit on one machine."""

import json
import os
from pathlib import Path

import dask.dataframe as dd
import numpy as np
import polars as pl
import psutil
import pytest
from helpers import fit_quickly, mixed_table, warnings_of

import costfit
from costfit.sources.cluster import layout

TABLE = mixed_table(2_000)
OUTCOME = {"target": "y", "drop": "q", "group": "person", "weight": "copies"}
QUANTITY = OUTCOME | {"target": "q", "drop": "y"}
FIXED = {"penalty": 0.01, "calibration": "none", "training_loss": "weighted"}


def predictions(result, table=TABLE):
    return result.model.predict(table)[:, 0].to_numpy()


def assert_same_model(found, wanted, table=TABLE, within=1e-7):
    assert found.summary["coefficients"].keys() == wanted.summary["coefficients"].keys()
    np.testing.assert_allclose(predictions(found, table), predictions(wanted, table), rtol=0, atol=within)


@pytest.mark.parametrize(
    "keywords",
    [
        OUTCOME | {"miss_cost": 4},
        OUTCOME | {"model": "splines", "l1_ratio": 0.5, "unpenalized": "ward"},
        QUANTITY,
        QUANTITY | {"model": "splines", "loss": "squared", "under_cost": 3},
        QUANTITY | {"loss": "huber"},
    ],
    ids=["logistic", "logistic splines", "squared", "expectile splines", "huber"],
)
def test_a_fixed_penalty_gives_the_model_of_one_machine(client, write, keywords):
    found = fit_quickly(write(TABLE), cluster=client, **keywords, **FIXED)
    assert found.summary["cluster"]["blocks"] == 4
    assert_same_model(found, fit_quickly(TABLE, **keywords, **FIXED))


@pytest.mark.parametrize(
    "keywords",
    [OUTCOME | {"l1_ratio": 1}, OUTCOME | {"penalty": "1se"}, QUANTITY],
    ids=["lasso", "1se", "squared"],
)
def test_the_same_folds_choose_the_same_penalty(client, write, keywords):
    table = TABLE.with_columns(pl.col("person") % 5)  # five groups make five folds in only one way
    found = fit_quickly(write(table), cluster=client, folds=5, **keywords)
    wanted = fit_quickly(table, folds=5, **keywords)
    assert found.summary["penalty"] == pytest.approx(wanted.summary["penalty"], rel=1e-9)
    assert_same_model(found, wanted)


def test_a_worker_that_is_killed_costs_only_time(client, write):
    folder, keywords = write(TABLE), OUTCOME | {"penalty": 0.01, "validation": "holdout", "cluster": client}
    wanted = costfit.fit(folder, **keywords)
    victim = psutil.Process(min(client.run(os.getpid).values()))
    killed = []

    def kill_halfway(stage, done):
        if done > 0.3 and not killed:
            victim.kill()
            killed.append(stage)

    found = costfit.fit(folder, progress=kill_halfway, **keywords)
    client.wait_for_workers(2, timeout=60)
    assert killed == ["Tuning and calibrating"]
    assert victim.pid not in client.run(os.getpid).values()
    assert_same_model(found, wanted, within=0)
    assert found.summary["validation"] == wanted.summary["validation"]


def test_empty_partitions_and_levels_in_one_partition_just_work(client, write):
    rare = TABLE.tail(300).with_columns(ward=pl.lit("Z"), z=None, x=pl.col("x").cast(pl.Float32))
    parts = [TABLE.clear(), TABLE.head(1_700), pl.DataFrame(), rare.select(reversed(rare.columns))]
    table = pl.concat([parts[1], rare], how="vertical_relaxed")
    found = fit_quickly(write(*parts), cluster=client, **OUTCOME, **FIXED)
    assert "ward=Z" in found.summary["coefficients"]
    assert_same_model(found, fit_quickly(table, **OUTCOME, **FIXED), table)


def test_a_dask_frame_gives_the_same_model(client):
    frame = dd.from_pandas(TABLE.to_pandas(), npartitions=5)
    frame = frame.map_partitions(lambda part: part[part.index // 400 != 1])  # empties a partition
    found = fit_quickly(frame, cluster=client, **OUTCOME, **FIXED)
    assert_same_model(found, fit_quickly(pl.concat([TABLE[:400], TABLE[800:]]), **OUTCOME, **FIXED))


def test_a_table_of_one_block_is_validated_in_few_rounds(client, write, monkeypatch):
    monkeypatch.setattr(layout, "SHARD_CELLS", 10**6)
    monkeypatch.setattr(layout, "BLOCK_CELLS", 10**6)
    found, wanted = (costfit.fit(write(TABLE), cluster=client, **QUANTITY), costfit.fit(TABLE, **QUANTITY))
    validation = found.summary["validation"]
    assert (validation["method"], validation["rows"]) == ("nested", 2_000)
    assert found.summary["data"] | {"name": ""} == wanted.summary["data"] | {"name": ""}
    assert found.summary["cluster"]["rounds"] < 150
    for key, value in validation["metrics"]["rmse"].items():
        assert value == pytest.approx(wanted.summary["validation"]["metrics"]["rmse"][key], rel=0.01)


def test_beyond_the_sample_counts_stay_exact_and_the_report_says_what_is_not(
    client, write, monkeypatch, tmp_path
):
    monkeypatch.setattr(layout, "SAMPLE_ROWS", 1_000)
    monkeypatch.setattr(layout, "BLOCK_CELLS", 60_000)
    table = mixed_table(20_000).with_columns(y=pl.when(pl.int_range(20_000) % 100 > 0).then("y"))
    keywords = OUTCOME | {"penalty": 0.001, "validation": "holdout", "subgroup": "ward"}
    found, wanted = costfit.fit(write(table), cluster=client, **keywords), costfit.fit(table, **keywords)
    assert found.summary["data"] | {"name": ""} == wanted.summary["data"] | {"name": ""}
    assert found.summary["columns"] == wanted.summary["columns"]
    assert warnings_of(found)["missing_target"] == warnings_of(wanted)["missing_target"]
    auc, whole = (result.summary["validation"]["metrics"]["auc"] for result in (found, wanted))
    assert auc["low"] < whole["value"] < auc["high"]
    assert auc["high"] - auc["low"] > 1.5 * (whole["high"] - whole["low"])

    found.save(tmp_path / "out")
    page = (tmp_path / "out" / "report.html").read_text("utf-8")
    assert "about 1,000 rows" in page
    assert "bins" in json.loads((tmp_path / "out" / "summary.json").read_text())["cluster"]["note"]
    assert costfit.load(tmp_path / "out" / "model.json").predict(table).equals(found.model.predict(table))


def test_bytes_do_not_grow_with_the_rows(client, write, monkeypatch):
    monkeypatch.setattr(layout, "BLOCK_CELLS", 10**6)
    monkeypatch.setattr(layout, "SAMPLE_ROWS", 1_000)
    small, large = (
        fit_quickly(write(mixed_table(rows), name=str(rows)), cluster=client, **QUANTITY).summary["cluster"]
        for rows in (10_000, 100_000)
    )
    assert large["rounds"] < 40
    assert large["bytes_sent"] < 1.5 * small["bytes_sent"]
    assert large["bytes_received"] < 2 * small["bytes_received"]


def test_a_job_leaves_no_files_on_the_workers(client, write):
    fit_quickly(write(TABLE), cluster=client, **QUANTITY, **FIXED)
    folders = client.run(lambda dask_worker: dask_worker.local_directory).values()
    assert [entry for folder in folders for entry in Path(folder).glob("costfit-*")] == []


def test_sampling_weights_count_each_row_once_as_on_one_machine(client, write):
    table = TABLE.with_columns(pl.col("copies") * 1234.5)
    keywords = {"target": "y", "drop": ["q", "person"], "sampling_weight": "copies", **FIXED}
    found = fit_quickly(write(table), cluster=client, **keywords)
    assert_same_model(found, fit_quickly(table, **keywords))
    assert found.summary["data"]["weight"] == len(table)
    assert found.summary["data"]["events"] == table["y"].sum()


@pytest.mark.parametrize("sample_rows", [500, 5_000], ids=["sampled", "whole"])
def test_counted_warnings_and_columns_are_those_of_one_machine(client, write, monkeypatch, sample_rows):
    monkeypatch.setattr(layout, "SAMPLE_ROWS", sample_rows)
    row = pl.int_range(len(TABLE))
    table = TABLE.with_columns(
        y=pl.when(row % 50 > 0).then(pl.col("y").cast(pl.String)).otherwise(pl.lit("n/a")),
        person=pl.when(row % 7 > 0).then("person"),
        copies=pl.when(row % 100 > 0).then("copies").otherwise(0),
        same=1.5,
        day=pl.date(2024, 1, 31),
    )
    (folder := write(table)).joinpath("notes.txt").write_text("not rows")
    found, wanted = (fit_quickly(folder, cluster=on, **OUTCOME, **FIXED) for on in (client, None))
    assert found.summary["columns"] == wanted.summary["columns"]
    for code in ("skipped_files", "missing_target", "missing_group", "constant_column"):
        assert warnings_of(found)[code] == warnings_of(wanted)[code]
