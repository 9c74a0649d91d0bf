"""Several classes on real worker processes, against the same fit on one machine."""

import numpy as np
import polars as pl
import pytest
from helpers import fit_quickly, mixed_table

TABLE = mixed_table(2_000).with_columns(y=pl.col("q").rank("ordinal") // 700).drop("q")


@pytest.mark.parametrize(
    "keywords", [{}, {"model": "splines", "l1_ratio": 1}], ids=["ridge", "lasso splines"]
)
def test_a_fixed_penalty_gives_the_model_of_one_machine(client, write, keywords):
    keywords = keywords | {"target": "y", "classes": True, "group": "person", "weight": "copies"}
    keywords |= {"penalty": 0.01, "calibration": "none"}
    found, wanted = fit_quickly(write(TABLE), cluster=client, **keywords), fit_quickly(TABLE, **keywords)
    assert found.summary["cluster"]["blocks"] > 1
    risks = [each.model.predict(TABLE).select("^risk_.*$").to_numpy() for each in (found, wanted)]
    assert risks[0].shape == (2_000, 3)
    np.testing.assert_allclose(*risks, rtol=0, atol=1e-7)
