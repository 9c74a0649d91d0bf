"""Quantiles of tables with many levels."""

import numpy as np
import pytest
import scipy.sparse as sp
from sklearn.linear_model import QuantileRegressor

import costfit
from costfit.losses import Absolute
from costfit.solvers.quantile import screening


def crossed(rows=900, sizes=(150, 12)):
    rng = np.random.default_rng(0)
    levels = [sp.eye_array(size, format="csr")[rng.integers(0, size, rows)] for size in sizes]
    X = sp.hstack([sp.csr_array(rng.normal(size=(rows, 2))), *levels], format="csr")
    return X, X @ rng.normal(size=X.shape[1]) + rng.normal(size=rows)


def test_crossed_categories_reach_the_minimum_of_the_linear_program():
    (X, y), loss = crossed(), Absolute(3, 1)
    fit, reference = costfit.solve(X, y, loss), QuantileRegressor(quantile=0.75, alpha=0).fit(X, y)
    least = loss.value(y, reference.predict(X)).mean()
    assert fit.converged
    assert loss.value(y, fit.intercept + X @ fit.coef).mean() == pytest.approx(least, rel=1e-7)


def test_ascent_in_short_calls_reaches_the_same_optimum(monkeypatch):
    X, y = crossed(2500, (600,))
    whole = costfit.solve(X, y, Absolute(), penalty=0.1)
    monkeypatch.setattr(screening, "_ENTRIES_A_CALL", 1)
    np.testing.assert_allclose(costfit.solve(X, y, Absolute(), penalty=0.1).coef, whole.coef, atol=1e-3)


@pytest.mark.parametrize(("levels", "compared"), [(5, True), (600, False)])
def test_a_wide_table_is_not_compared_with_an_unpenalised_quantile(levels, compared):
    rng = np.random.default_rng(0)
    x, shop = rng.normal(size=2400), [f"s{row % levels}" for row in range(2400)]
    table = {"x": x, "shop": shop, "y": x + rng.normal(size=2400)}
    summary = costfit.fit(table, "y", under_cost=3, folds=3, validation="holdout").summary
    assert ("Chosen loss, no penalty" in str(summary)) == compared
