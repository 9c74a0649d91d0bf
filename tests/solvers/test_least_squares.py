from fractions import Fraction

import numpy as np
import pytest
import scipy.sparse as sp
from sklearn.linear_model import LinearRegression, Ridge
from statsmodels.datasets import longley

from costfit import solve
from costfit.errors import CostfitError
from costfit.losses import Absolute, Huber, Logistic, Squared
from costfit.solvers import LeastSquares


def rational_fit(X, y, weights=None, penalty=0.0):
    """The intercept and coefficients from the normal equations, in exact arithmetic."""
    exact = np.vectorize(Fraction, otypes=[object])
    A, v = exact(np.c_[np.ones(len(y)), X]), exact(np.ones(len(y)) if weights is None else weights)
    system = (A.T * v) @ np.c_[A, exact(y)] / v.sum()
    for j in range(1, len(system)):
        system[j, j] += Fraction(penalty)
    for j in range(len(system)):
        system[j] /= system[j, j]
        for i in set(range(len(system))) - {j}:
            system[i] -= system[i, j] * system[j]
    return system[:, -1].astype(float)


def powers(low, high, degree, noise):
    x = np.linspace(low, high, 61)
    X = x[:, None] ** np.arange(1, degree + 1)
    return X, 1 + X.sum(axis=1) + noise * np.random.default_rng(0).normal(size=len(x))


def rising_with_time():
    random, time = np.random.default_rng(1), np.arange(80.0)
    X = 1.7e9 + time[:, None] * [1, 2, 3, 4] + 1e-3 * random.normal(size=(80, 4))
    return X, time + random.normal(size=80)


ILL_CONDITIONED = {
    "longley": (longley.load().exog.to_numpy(), longley.load().endog.to_numpy()),
    "exact quintic": powers(0, 20, 5, 0),
    "quintic under huge noise": powers(0, 20, 5, 1e7),
    "degree ten": powers(-9, -3, 10, 1e3),
    "cubic in years": powers(1960, 2020, 3, 1e3),
    "rising with time": rising_with_time(),
}


@pytest.mark.parametrize("name", ILL_CONDITIONED)
def test_the_default_keeps_eight_digits(name):
    X, y = ILL_CONDITIONED[name]
    fit = solve(X, y)
    np.testing.assert_allclose(np.r_[fit.intercept, fit.coef], rational_fit(X, y), rtol=1e-8)
    assert fit.converged


@pytest.mark.parametrize("penalty", [0, 1e-9, 1.0, 1e12])
@pytest.mark.parametrize("form", [np.asarray, sp.csr_array])
def test_weighted_ridge_keeps_eight_digits(penalty, form):
    X, y = powers(0, 20, 6, 100)
    weights = np.random.default_rng(2).integers(0, 4, len(y)).astype(float)
    fit = solve(form(X), y, weights=weights, penalty=penalty, standardize=False, solver=LeastSquares())
    np.testing.assert_allclose(
        np.r_[fit.intercept, fit.coef], rational_fit(X, y, weights, penalty), rtol=1e-8
    )


@pytest.mark.parametrize("shape", [(60, 5), (12, 40)])
@pytest.mark.parametrize("standardize", [True, False])
def test_a_singular_problem_gets_the_shortest_solution(shape, standardize):
    random = np.random.default_rng(3)
    X = random.normal(size=shape) * random.uniform(0.2, 5, shape[1])
    X = np.c_[X, 3 * X[:, 0], np.eye(3)[np.arange(shape[0]) % 3]]
    y, scale = random.normal(size=shape[0]), X.std(axis=0) if standardize else 1
    expected = LinearRegression().fit(X / scale, y)
    fit = solve(np.c_[X, np.full(len(y), 7.0)], y, standardize=standardize)
    np.testing.assert_allclose(fit.coef, np.r_[expected.coef_ / scale, 0], atol=1e-10)
    assert fit.intercept == pytest.approx(expected.intercept_)


def test_a_shifted_twin_is_a_twin_despite_its_rounding():
    random = np.random.default_rng(4)
    x, noise = random.normal(size=(2, 50))
    fit = solve(np.c_[x, x + 1e6], 2 * x + noise)
    np.testing.assert_allclose(fit.coef, np.polyfit(x, 2 * x + noise, 1)[0] / 2, rtol=1e-6)


@pytest.mark.parametrize("shape", [(20, 300), (30_000, 12)])
def test_ridge_agrees_with_scikit_learn(shape):
    random = np.random.default_rng(5)
    X, y = random.normal(size=shape) * random.uniform(0.1, 10, shape[1]), random.normal(size=shape[0])
    expected = Ridge(alpha=0.3 * len(y)).fit(X, y)
    fit = solve(X, y, penalty=0.3, standardize=False, solver=LeastSquares())
    np.testing.assert_allclose(fit.coef, expected.coef_, rtol=1e-7, atol=1e-12)


@pytest.mark.parametrize("penalty", [1e-12, 1e-3, 1e4])
@pytest.mark.parametrize("twin_rows", [False, True])
def test_a_wide_ridge_keeps_eight_digits(penalty, twin_rows):
    random = np.random.default_rng(6)
    X, y = 1e3 + random.normal(size=(7, 10)) * random.uniform(0.5, 5, 10), 50 + random.normal(size=7)
    X[1] = X[2] + 1e-4 * random.normal(size=10) if twin_rows else X[1]
    weights = np.array([0.0, 1, 2, 3, 1, 1, 2])
    fit = solve(X, y, weights=weights, penalty=penalty, standardize=False)
    np.testing.assert_allclose(
        np.r_[fit.intercept, fit.coef], rational_fit(X, y, weights, penalty), rtol=1e-8
    )
    assert fit.converged


def test_one_row_or_no_column_gives_the_mean():
    assert solve([[1.0, 2.0]], [5.0]).intercept == 5
    assert solve(np.empty((3, 0)), [1.0, 2.0, 6.0]).intercept == pytest.approx(3)


@pytest.mark.parametrize(
    ("settings", "named"),
    [
        ({"loss": Logistic()}, "Logistic"),
        ({"loss": Absolute()}, "Absolute"),
        ({"loss": Huber(1)}, "Huber"),
        ({"loss": Squared(under=3)}, "unequal costs"),
        ({"penalty": 0.1, "l1_ratio": 0.5}, "lasso"),
    ],
)
def test_what_has_no_formula_is_refused_by_name(settings, named):
    with pytest.raises(CostfitError, match=f"LeastSquares.*{named}"):
        solve([[0.0], [1.0], [2.0]], [0, 1, 1], solver=LeastSquares(), **settings)
