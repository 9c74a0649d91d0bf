"""Counts, ranges and classes on a cluster give what one machine gives. The rows are simulated."""

import numpy as np
import polars as pl
import pytest
from helpers import mixed_table

import costfit

TABLE = mixed_table(600).with_columns(claims=(pl.col("q") / 3).round().clip(0) * pl.col("copies"))
SAME = {"penalty": 0.01, "folds": 3, "calibration": "none", "validation": "holdout"}


@pytest.mark.parametrize(
    ("target", "keywords"),
    [
        ("claims", {"loss": "poisson", "exposure": "copies", "interval": 0.8}),
        ("ward", {"classes": True}),
        ("q", {"decreasing": "x", "interact": "z:copies"}),
    ],
)
def test_the_predictions_are_those_of_one_machine(client, tmp_path, target, keywords):
    table = TABLE.select("x", "z", "copies", "y", target)
    table.write_parquet(tmp_path / "rows.parquet")
    there = costfit.fit(tmp_path / "rows.parquet", target, **keywords, **SAME, cluster=client).model.predict(
        table
    )
    here = costfit.fit(table, target, **keywords, **SAME).model.predict(table)
    assert there.columns == here.columns
    assert there.to_series().to_numpy() == pytest.approx(here.to_series().to_numpy(), rel=1e-5)
    if "low" in there.columns:
        assert np.mean(table[target].is_between(there["low"], there["high"]).to_numpy()) == pytest.approx(
            0.8, abs=0.06
        )
