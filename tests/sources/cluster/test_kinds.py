"""Counts, ranges and classes on a cluster give what one machine gives. The rows are simulated."""

import numpy as np
import polars as pl
import pytest
from helpers import mixed_table, warnings_of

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


def test_the_parts_of_a_date(client, write):
    day = np.datetime64("2020-01-01") + np.arange(len(TABLE))
    table = TABLE.select(
        "x", q=pl.col("q") + 5 * pl.Series(np.is_busday(day)).cast(float), day=day.astype(str)
    )
    keywords = {**SAME, "validation": "none", "drop": ["day (month)"]}
    there = costfit.fit(write(table), "q", **keywords, cluster=client).model
    here = costfit.fit(table, "q", **keywords).model
    assert there.schema.names == ["x", "day", "day (weekday)"]
    assert there.predict(table).to_numpy() == pytest.approx(here.predict(table).to_numpy(), rel=1e-5)


def test_a_curve_is_noticed_on_a_cluster(client, write):
    table = TABLE.select("x", "z", q=pl.col("q") + 3 * pl.col("x").abs())
    result = costfit.fit(write(table), "q", **SAME, cluster=client)
    assert "some are curved" in warnings_of(result)["underfit"]
