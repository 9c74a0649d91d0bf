"""--exclude on a cluster that infers from a sample. All rows are simulated."""

import numpy as np
import polars as pl
import pytest
from polars.testing import assert_frame_equal

import costfit
from costfit.model.batches import PredictionJob
from costfit.options.calls import PredictOptions
from costfit.sources.cluster import layout
from costfit.sources.cluster.predicting import predict_on_cluster


def test_the_same_rows_are_excluded_as_on_one_machine(client, write, monkeypatch, tmp_path):
    monkeypatch.setattr(layout, "SAMPLE_ROWS", 300)
    random, row = np.random.default_rng(0), np.arange(3_000)
    age = np.sort(random.integers(5, 90, len(row)))  # so that whole blocks are excluded
    ward = np.where(row == 2_777, "rare", random.choice(["A", "B"], len(row)))
    table = pl.DataFrame({"age": age, "ward": ward, "y": (random.random(len(row)) < age / 100).astype(int)})
    keywords = {"exclude": ["age<40", "ward=rare"], "penalty": 0.01, "validation": "none", "folds": 2}
    folder = write(table)
    found, wanted = costfit.fit(folder, "y", cluster=client, **keywords), costfit.fit(table, "y", **keywords)
    assert [each["rows"] for each in found.summary["data"]["excluded"]] == [(age < 40).sum(), 1]
    assert (found.summary["data"]["read"], found.summary["data"]["left_out"]) == (3_000, [])
    assert found.summary["coefficients"] == pytest.approx(wanted.summary["coefficients"], abs=1e-5)
    assert "exclusion_unmatched" not in [each["code"] for each in found.summary["warnings"]]

    job = PredictionJob.of(found.model, PredictOptions(table=folder, top=20))
    predict_on_cluster(job, folder, tmp_path / "risks", client)
    assert_frame_equal(pl.read_parquet(tmp_path / "risks"), found.model.predict(table, top=20))
