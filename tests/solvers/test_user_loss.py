"""A caller's own loss reaches the optimum, or says that it did not."""

import math
import warnings
from dataclasses import dataclass

import numpy as np
import pytest
import statsmodels.api as sm

import costfit
from costfit.errors import ConvergenceWarning, CostfitError, DivergenceError
from costfit.losses import Loss, Squared
from costfit.solvers import CoordinateDescent, GradientDescent, Momentum

SOLVERS = [None, CoordinateDescent(), GradientDescent(), Momentum()]
pytestmark = pytest.mark.filterwarnings("error")


class Poisson(Loss):
    def value(self, y, score):
        return np.exp(score) - y * score

    def slope(self, y, score):
        return np.exp(score) - y

    def curvature(self, y, score):
        return np.exp(score)


class Gamma(Loss):
    def value(self, y, score):
        return y * np.exp(-score) + score

    def slope(self, y, score):
        return 1 - y * np.exp(-score)

    def curvature(self, y, score):
        return y * np.exp(-score)


class InverseGamma(Loss):
    """The score is 1 / mean, so it must be positive."""

    def value(self, y, score):
        return y * score - np.log(score)

    def slope(self, y, score):
        return y - 1 / score

    def curvature(self, y, score):
        return score**-2


def sample(size, rows=200, columns=3):
    rng = np.random.default_rng(0)
    X = rng.uniform(-1, 1, size=(rows, columns))
    return X, size * rng.gamma(5, np.exp(0.6 * X[:, 0] - 0.3 * X[:, 1]) / 5)


def breach(loss, X, y, intercept, coef, l1=0.0, l2=0.0):
    """Of the optimality conditions for unscaled columns, relative to the slopes."""
    slope = loss.slope(y, intercept + X @ coef)
    smooth = slope @ X / len(y) + l2 * coef
    off = np.where(coef == 0, np.maximum(abs(smooth) - l1, 0), abs(smooth + l1 * np.sign(coef)))
    return max(abs(slope.mean()), off.max()) / slope.std()


@pytest.mark.parametrize("solver", SOLVERS)
@pytest.mark.parametrize("size", [1e-20, 1e-6, 1, 150, 1e12])
@pytest.mark.parametrize(("loss", "family"), [(Poisson, sm.families.Poisson), (Gamma, sm.families.Gamma)])
def test_a_log_link_matches_statsmodels_at_any_size(loss, family, size, solver):
    X, y = sample(1)
    wanted = sm.GLM(y, sm.add_constant(X), family(sm.families.links.Log())).fit(tol=1e-13).params
    found = costfit.solve(X, y * size, loss(), solver=solver)
    assert found.converged
    np.testing.assert_allclose([found.intercept - math.log(size), *found.coef], wanted, atol=1e-6)


@pytest.mark.parametrize("solver", SOLVERS)
@pytest.mark.parametrize("bound", [1e-9, 1.0, 1e30, math.inf])
def test_a_wrong_bound_changes_nothing(bound, solver):
    X, y = sample(150)
    loss = type("Bounded", (Poisson,), {"max_curvature": bound})()
    found = costfit.solve(X, y, loss, penalty=8, l1_ratio=0.5, solver=solver, standardize=False)
    assert breach(loss, X, y, found.intercept, found.coef, 4, 4) < 1e-7


@pytest.mark.parametrize("solver", SOLVERS)
@pytest.mark.parametrize("size", [1e-6, 1e6])
def test_a_score_that_must_be_positive(size, solver):
    X, y = sample(size)
    found = costfit.solve(X, y, InverseGamma(), solver=solver)
    assert breach(InverseGamma(), X, y, found.intercept, found.coef) < 1e-7


@pytest.mark.parametrize(("ratio", "shape"), [(0, (200, 3)), (1, (200, 3)), (1, (30, 420))])
@pytest.mark.parametrize(("loss", "size"), [(Poisson(), 1e-6), (Poisson(), 1e9), (Gamma(), 150)])
def test_every_stop_of_a_path_is_optimal(loss, size, ratio, shape):
    X, y = sample(size, *shape)
    fold = np.arange(len(y)) % 3
    path = costfit.cv_path(X, y, loss, l1_ratio=ratio, fold=fold, standardize=False)
    assert path.converged
    for at in (0, 50, 99):
        answer, strength = (path.intercepts[at], path.coefs[at]), path.penalties[at]
        assert breach(loss, X, y, *answer, strength * ratio, strength * (1 - ratio)) < 1e-7
        assert path.training_loss[at] == pytest.approx(loss.value(y, answer[0] + X @ answer[1]).mean())


@pytest.mark.parametrize("solver", SOLVERS)
def test_a_constant_target(solver):
    found = costfit.solve(sample(1)[0], np.full(200, 3.0), Poisson(), solver=solver)
    np.testing.assert_allclose([found.intercept, *found.coef], [math.log(3), 0, 0, 0], atol=1e-12)


def test_a_subclass_is_not_taken_for_its_parent():
    methods = {name: getattr(Poisson, name) for name in ("value", "slope", "curvature")}
    X, y = sample(1000)
    found = costfit.solve(X, y, type("Counts", (Squared,), methods)())
    assert breach(Poisson(), X, y, found.intercept, found.coef) < 1e-7


@pytest.mark.parametrize("factor", [0, 1e-3, 1e30])
def test_a_wrong_curvature_is_never_a_wrong_answer(factor):
    X, y = sample(150)
    loss = type("Mistaken", (Poisson,), {"curvature": lambda self, y, score: factor * np.exp(score)})()
    with warnings.catch_warnings(record=True, action="always") as heard:
        found = costfit.solve(X, y, loss)
    assert [each.category for each in heard] == ([] if found.converged else [ConvergenceWarning])
    assert not found.converged or breach(loss, X, y, found.intercept, found.coef) < 1e-7


def test_falling_short_is_said():
    X, y = sample(150)
    with pytest.warns(ConvergenceWarning):
        assert not costfit.solve(X, y, Poisson(), solver=GradientDescent(steps=2)).converged
    with pytest.raises(DivergenceError, match="Leave the rate out"):
        costfit.solve(X, y, Poisson(), solver=GradientDescent(rate=1))
    with pytest.raises(CostfitError, match="no finite minimum"):
        costfit.solve(X, -y, Poisson())


def test_a_stated_range_is_checked_in_rows_that_carry_weight():
    class Positive(Squared):
        target_range = (0.0, np.inf)

    X, y = np.arange(4.0)[:, None], [1, 2, -1, 4]
    with pytest.raises(CostfitError, match=r"y is -1 in row 2.*The Positive loss needs values from 0 to inf"):
        costfit.solve(X, y, Positive())
    assert costfit.solve(X, y, Positive(), weights=[1, 1, 0, 1]).coef == pytest.approx([1])


def test_a_loss_that_states_a_kink_is_refused():
    class Kinked(Squared):
        smooth = False

    with pytest.raises(CostfitError, match="The Kinked loss is not smooth"):
        costfit.solve(np.eye(3), [1, 2, 4], Kinked())


def test_a_subclass_of_a_built_in_loss_is_minimised_by_its_own_methods():
    @dataclass(frozen=True)
    class Shifted(Squared):
        def value(self, y, score):
            return super().value(y + 5, score)

        def slope(self, y, score):
            return super().slope(y + 5, score)

    assert Squared().built_in and Squared().constant_hessian
    assert not Shifted().built_in and not Shifted().constant_hessian
    fit = costfit.solve([[0], [1], [2]], [1, 3, 5], Shifted())
    assert (fit.intercept, fit.coef[0]) == pytest.approx((6, 2))
