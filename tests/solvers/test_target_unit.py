"""The unit of the target does not change a tuned ridge or lasso."""

import numpy as np
import pytest

import costfit


def predictions(shape, unit, **flags):
    rng = np.random.default_rng(0)
    X = rng.normal(size=shape)
    table = {f"x{j}": column for j, column in enumerate(X.T)}
    y = 0.4 * X[:, :3].sum(axis=1) + rng.normal(size=len(X))
    result = costfit.fit(table | {"y": y * unit}, "y", validation="none", folds=3, **flags)
    return result.model.predict(table)["prediction"].to_numpy() / unit


@pytest.mark.parametrize("l1_ratio", [0, 1])
@pytest.mark.parametrize("loss", ["squared", "huber", "absolute"])
@pytest.mark.parametrize(
    ("model", "shape"), [("linear", (90, 20)), ("linear", (30, 40)), ("splines", (90, 3))]
)
def test_predictions_scale_with_the_target(model, shape, loss, l1_ratio):
    small, large = (
        predictions(shape, unit, model=model, loss=loss, l1_ratio=l1_ratio) for unit in (1e-4, 1e6)
    )
    np.testing.assert_allclose(small, large, atol=1e-4)
