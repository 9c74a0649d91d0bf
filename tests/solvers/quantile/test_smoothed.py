"""A small table's search for a penalty is smoothed, and its last fit is exact."""

import numpy as np
import pytest
from msgspec.structs import replace
from scipy.integrate import trapezoid
from sklearn.linear_model import QuantileRegressor

import costfit
from costfit.losses import Absolute
from costfit.solvers.choose import method_for_problem
from costfit.solvers.inputs import read_problem
from costfit.solvers.kernels import duality_gap
from costfit.solvers.quantile import plain_gap
from costfit.solvers.quantile.fits import QuantilePath
from costfit.solvers.quantile.smoothed import SmoothedAbsolute, SmoothedPath

LOSS, ROWS = Absolute(under=3), 600
FOLD = np.arange(ROWS) % 3


def simulated(target):
    random = np.random.default_rng(0)
    X = np.c_[random.normal(size=(ROWS, 4)), np.eye(6)[random.zipf(1.5, ROWS) % 6]]
    signal, noise = X @ random.normal(size=10), random.standard_t(3, ROWS)
    return X, {
        "plain": signal + noise,
        "precise": signal + 1e-4 * noise,
        "counts": random.poisson(np.exp(X[:, 4])) * 1.0,
        "zeros": np.maximum(signal + noise - 2, 0),
    }[target]


def test_the_smoothed_loss_is_the_mean_of_the_absolute_loss_over_its_width():
    smoothed, y, score = SmoothedAbsolute(0.75, 0.5), np.linspace(-2, 2, 17), np.full(17, 0.1)
    noise = np.linspace(-0.5, 0.5, 2001)
    mean = trapezoid(Absolute(1.5, 0.5).value(y[:, None] + noise, 0.1), noise)
    np.testing.assert_allclose(smoothed.value(y, score), mean, atol=1e-6)
    rise = smoothed.value(y, score + 1e-6) - smoothed.value(y, score - 1e-6)
    np.testing.assert_allclose(smoothed.slope(y, score), rise / 2e-6, atol=1e-6)


@pytest.mark.parametrize("l1_ratio", [0, 1])
@pytest.mark.parametrize("target", ["plain", "precise", "counts", "zeros"])
def test_held_out_losses_are_near_those_of_exact_fits(target, l1_ratio):
    X, y = simulated(target)
    problem = read_problem(X, y, LOSS, np.arange(ROWS) % 4 * 1.0, l1_ratio, True)
    smoothed, exact = SmoothedPath(problem, FOLD), QuantilePath(problem, FOLD)
    for penalty in (1, 1e-3, 0.03):
        intercepts, coefs, converged = smoothed.solve(penalty)
        exact.solve(penalty)
        assert converged
        np.testing.assert_allclose(
            smoothed.errors()[0], y - intercepts[FOLD] - np.vecdot(X, coefs[FOLD]), atol=1e-9
        )
        found, wanted = (LOSS.value(path.errors(), 0) @ problem.weights for path in (smoothed, exact))
        np.testing.assert_allclose(found, wanted, rtol=0.03)


def test_neither_the_unit_nor_the_size_of_an_outlier_moves_the_search():
    X, y = simulated("plain")
    problem = read_problem(X, np.r_[1e3, y[1:]], LOSS, None, 0, True)
    other = replace(problem, y=1e12 * np.r_[1e15, y[1:]])
    coefs = SmoothedPath(problem, FOLD).solve(0.01)[1]
    np.testing.assert_allclose(SmoothedPath(other, FOLD).solve(1e-14)[1] / 1e12, coefs, atol=2e-3)


@pytest.mark.parametrize(("rows", "under", "l1_ratio"), [(60, 999, 0), (20, 3, 1)])
def test_a_table_with_too_few_rows_near_the_kink_is_searched_exactly(rows, under, l1_ratio):
    X, y = simulated("plain")
    problem = read_problem(X[:rows], y[:rows], Absolute(under=under), None, l1_ratio, True)
    found = method_for_problem(problem, FOLD[:rows], compiled=False).solve(0.01)
    np.testing.assert_allclose(found.coefs, QuantilePath(problem, FOLD[:rows]).solve(0.01)[1], atol=1e-9)


def test_the_saved_model_is_the_optimum_of_the_linear_program():
    X, y = simulated("plain")
    X = X[:, :4]
    table = {f"x{j}": X[:, j] for j in range(4)}
    model = costfit.fit(
        table | {"y": y}, "y", under_cost=3, penalty=0.05, l1_ratio=1, validation="none"
    ).model
    Z = X / X.std(axis=0)
    reference = QuantileRegressor(quantile=0.75, alpha=0.05 / 2).fit(Z, y)
    np.testing.assert_allclose(model.predict(table)["prediction"], reference.predict(Z), atol=1e-6)


def test_the_plain_sums_of_the_gap_are_the_compiled_ones():
    random = np.random.default_rng(1)
    (low, high, reach), (residual, dual) = random.random((3, 50)), random.normal(size=(2, 50))
    l1, l2 = random.random((2, 50)) * random.integers(0, 2, (2, 50))
    for name, arguments in {
        "row_sums": (-low, high, residual, dual, 1.0),
        "penalty_sums": (l1, l2, residual),
        "column_gap": (l1, l2, residual, dual, reach, 2.0),
    }.items():
        assert getattr(plain_gap, name)(*arguments) == pytest.approx(getattr(duality_gap, name)(*arguments))
