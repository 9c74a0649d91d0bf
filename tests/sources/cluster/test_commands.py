"""`--cluster` on the command line, and the folder of predictions."""

import subprocess
import sys

import polars as pl
import pytest
from helpers import fit_quickly, mixed_table
from polars.testing import assert_frame_equal

import costfit
from costfit.model.batches import PredictionJob
from costfit.options.calls import PredictOptions
from costfit.sources.cluster.predicting import predict_on_cluster

TABLE = mixed_table(3_000)


@pytest.fixture(scope="module")
def model():
    return fit_quickly(TABLE.head(400), drop=["q", "person", "copies"], penalty=0.01).model


def run(line, folder):
    command = [sys.executable, "-m", "costfit", *line.split()]
    return subprocess.run(command, cwd=folder, capture_output=True, text=True)


def test_fit_on_a_local_cluster_then_predict_at_an_address(client, write, tmp_path):
    write(TABLE)
    fit = "fit table --target y --drop q --penalty 0.01 --validation none --threads 1"
    done = run(f"{fit} --cluster local --out out", tmp_path)
    assert done.returncode == 0, done.stderr
    assert "distributed" not in done.stderr
    assert {file.name for file in (tmp_path / "out").iterdir()} == {
        "settings.toml",
        "model.json",
        "summary.json",
        "report.html",
    }

    done = run(f"predict out/model.json table --cluster {client.scheduler.address} --out risks", tmp_path)
    assert (done.returncode, done.stdout, done.stderr) == (0, "", "")
    wanted = costfit.load(tmp_path / "out" / "model.json").predict(TABLE)
    assert_frame_equal(pl.read_parquet(tmp_path / "risks"), wanted, abs_tol=1e-12, rel_tol=0)


def test_predictions_keep_their_order_and_count_surprises(client, write, model, tmp_path):
    table = TABLE.with_columns(ward=pl.when(pl.int_range(3_000) % 10 > 0).then("ward").otherwise(pl.lit("Z")))
    job = PredictionJob.of(model, PredictOptions(None, keep=["person"], explain=True))
    notices = predict_on_cluster(job, write(table), tmp_path / "risks", client)
    assert [(notice.code, "300 rows" in notice.message) for notice in notices] == [("unseen_level", True)]
    assert len(list((tmp_path / "risks").iterdir())) > 2
    with pytest.warns(match="300 rows"):
        wanted = model.predict(table, explain=True).insert_column(0, table["person"])
    assert_frame_equal(pl.read_parquet(tmp_path / "risks"), wanted, abs_tol=1e-12, rel_tol=0)


def test_earlier_predictions_are_replaced_whole_or_not_at_all(client, write, model, tmp_path):
    out = tmp_path / "risks"
    predict_on_cluster(PredictionJob.of(model, PredictOptions(None)), write(TABLE), out, client)
    bad = write(TABLE, TABLE.with_columns(x=float("inf")), name="bad")
    with pytest.raises(costfit.CostfitError, match=r"1\.parquet"):
        predict_on_cluster(PredictionJob.of(model, PredictOptions(None)), bad, out, client)
    assert len(pl.read_parquet(out)) == 3_000
    predict_on_cluster(
        PredictionJob.of(model, PredictOptions(None)),
        write(TABLE.clear(), TABLE.clear(), name="empty"),
        out,
        client,
    )
    assert pl.read_parquet(out).shape == (0, 2)
    assert {entry.name for entry in tmp_path.iterdir()} == {"table", "bad", "empty", "risks"}


def test_a_folder_of_the_users_own_is_never_replaced(client, write, model):
    table, other = write(TABLE), write(TABLE, name="other")
    for out, message in [(other, "did not write"), (table, "overlap"), (table / "risks", "overlap")]:
        with pytest.raises(costfit.CostfitError, match=message):
            predict_on_cluster(PredictionJob.of(model, PredictOptions(None)), table, out, client)
    assert pl.read_parquet(other).equals(TABLE)
