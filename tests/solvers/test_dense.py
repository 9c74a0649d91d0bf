"""The small dense Newton solver, on simulated rows."""

import numpy as np
import pytest
from sklearn.linear_model import LogisticRegression

from costfit.losses import Poisson
from costfit.solvers.dense import LONG, damped_newton, fit_dense


@pytest.mark.parametrize("rows", [200, LONG + 1])
def test_a_ridge_fit_is_scikit_learns(rows):
    rng = np.random.default_rng(0)
    x, weight = rng.normal(size=(rows, 3)), rng.uniform(0.5, 2, rows)
    y = (x[:, 0] + rng.logistic(size=rows) > 0).astype(float)
    peer = LogisticRegression(C=1 / 4, fit_intercept=False, solver="newton-cholesky", tol=1e-12)
    fit = fit_dense(x, y, weight, ridge=np.full(3, 4.0))
    np.testing.assert_allclose(fit.coef, peer.fit(x, y, weight).coef_[0], atol=1e-8)


def test_twin_columns_share_the_rate_beside_an_offset():
    y, exposure = np.array([300.0, 0, 500]), np.array([1.0, 2, 5])
    fit = fit_dense(np.ones((3, 2)), y, np.ones(3), np.log(exposure), Poisson())
    np.testing.assert_allclose(fit.coef, np.log(100) / 2, rtol=1e-9)


def test_halving_saves_a_start_from_which_whole_steps_diverge():
    # The whole step on √(1 + x²) sends x to −x³.
    point, value, _ = damped_newton(
        lambda x: float(np.hypot(1, x[0])), lambda x: (x / np.hypot(1, x), x + x**3), np.array([3.0]), 1e-20
    )
    assert abs(point[0]) < 1e-9 and value == 1
