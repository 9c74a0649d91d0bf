"""Ranges from a cluster's sample. The rows are simulated."""

import numpy as np
import polars as pl
import pytest

import costfit


def test_ranges_fitted_on_a_cluster_hold_fresh_values(client, write):
    rng = np.random.default_rng(0)
    x, noise = rng.normal(size=(2, 8000))
    table = pl.DataFrame({"x": x, "y": x + np.exp(x / 2) * noise})
    result = costfit.fit(
        write(table[:3000]), "y", interval=0.8, folds=3, validation="holdout", cluster=client
    )
    rows = result.model.predict(table[3000:], keep="y")
    assert rows["y"].is_between(rows["low"], rows["high"]).mean() == pytest.approx(0.8, abs=0.02)
    coverage = result.summary["validation"]["metrics"]["interval_coverage"]
    assert coverage["low"] < 0.8 < coverage["high"]
