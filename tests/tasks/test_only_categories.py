import numpy as np
import polars as pl
import pytest

import costfit


@pytest.mark.parametrize("columns", [["ward"], ["ward", "shift"]])
def test_an_outcome_is_fitted_from_categories_alone(columns):
    random = np.random.default_rng(0)
    ward, shift = random.choice(["east", "west"], 600), random.choice(["day", "night"], 600)
    fell = (random.random(600) < np.where(ward == "east", 0.2, 0.7)).astype(int)
    table = pl.DataFrame({"ward": ward, "shift": shift, "fell": fell})
    risk = costfit.fit(table.select(*columns, "fell"), "fell").model.predict(table)["risk"].to_numpy()
    for rows in (ward == "east", ward == "west"):
        assert risk[rows].mean() == pytest.approx(fell[rows].mean(), abs=0.03)
