"""Predictions of a target that was never negative stop at 0."""

import numpy as np
import pytest

import costfit
from costfit.support.numerics import is_never_negative

pytestmark = pytest.mark.filterwarnings("ignore::costfit.errors.CostfitWarning")


def spending(rows, seed):
    rng = np.random.default_rng(seed)
    x = rng.normal(size=rows)
    return {"x": x, "y": np.maximum(1 + 3 * x + rng.normal(0, 2, rows), 0)}


@pytest.mark.parametrize("flags", [{}, {"loss": "huber"}, {"under_cost": 3}])
def test_predictions_are_the_fitted_line_raised_to_zero(flags):
    table, rows = spending(400, 0), {"x": np.linspace(-4, 3, 30)}
    model = costfit.fit(table, "y", folds=3, validation="none", **flags).model
    free = costfit.fit(table, "y", folds=3, validation="none", calibration="none", **flags).model
    line = free.predict(rows)["prediction"].to_numpy() + model.calibrator.offset
    assert line.min() < 0
    np.testing.assert_allclose(model.predict(rows)["prediction"], np.maximum(line, 0))
    assert any("stop at 0" in sentence for sentence in model.explain())


def test_ranges_cover_where_the_prediction_is_zero():
    fresh = spending(20_000, 1)
    result = costfit.fit(spending(3000, 0), "y", interval=0.9, folds=3, validation="none")
    found = result.model.predict(fresh)
    prediction, low, high = (found[name].to_numpy() for name in ("prediction", "low", "high"))
    inside = (low <= fresh["y"]) & (fresh["y"] <= high)
    assert (prediction == 0).sum() > 1000
    assert inside[prediction == 0].mean() > 0.87 and inside.mean() == pytest.approx(0.9, abs=0.025)
    assert min(driver["lowest"]["prediction"] for driver in result.summary["drivers"]) == 0


@pytest.mark.parametrize(
    ("y", "expected"),
    [
        (np.random.default_rng(0).lognormal(12, 0.4, 100), True),
        (np.array([0, 0, 0, 2, 5.0]), True),
        (np.arange(1.0, 9), False),
        (np.random.default_rng(0).normal(22, 3, 1000), False),
        (np.arange(-1.0, 99), False),
    ],
)
def test_a_bound_needs_evidence(y, expected):
    assert is_never_negative(y, np.ones(len(y))) == expected
