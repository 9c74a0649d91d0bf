"""Fits with signs, against scipy's bounded optimisers. The rows are simulated."""

from functools import partial

import numpy as np
import pytest
from scipy.optimize import linprog, minimize

from costfit.losses import Absolute, Cox, Huber, Logistic, Poisson, Squared
from costfit.solvers.design import Design
from costfit.solvers.problem import Problem
from costfit.solvers.signs import minimise_holding, minimise_with_signs

SIGNS = np.array([1.0, 1, -1, -1, 1, 1, 0])


def simulate(seed, rows=80):
    """Close columns, so that holding one at 0 turns others round."""
    rng = np.random.default_rng(seed)
    X = rng.normal(size=(rows, 2)) @ rng.normal(size=(2, 7)) + 0.5 * rng.normal(size=(rows, 7))
    return rng, X, X @ rng.normal(size=7) / 3, rng.integers(1, 4, rows).astype(float)


def solve(X, y, weight, loss, penalty, ratio, start):
    problem = Problem(Design.from_matrix(X), y, weight, loss, ratio, np.zeros(7, bool), np.ones(7))
    solution, _ = minimise_with_signs(
        partial(minimise_holding, problem, penalty), SIGNS, start & (SIGNS != 0)
    )
    assert solution.converged
    assert (SIGNS * solution.coef >= 0).all()
    return solution


def partial_likelihood(y, weight, score):
    at_risk = (y[:, 0] >= y[:, :1]) @ (weight * np.exp(score))
    return (weight * y[:, 1]) @ (np.log(at_risk) - score) / weight.sum()


@pytest.mark.parametrize(
    "loss", [Squared(), Huber(1.0), Logistic(), Poisson(), Cox()], ids=lambda loss: loss.name
)
@pytest.mark.parametrize(("penalty", "ratio"), [(0.0, 0.0), (0.02, 0.0), (0.01, 1.0)])
@pytest.mark.parametrize("seed", range(2))
def test_a_smooth_loss_reaches_the_bounded_optimum(loss, penalty, ratio, seed):
    rng, X, score, weight = simulate(seed)
    y = {
        "logistic": 1.0 * (score + rng.logistic(size=80) > 0),
        "poisson": 1.0 * rng.poisson(np.exp(score)),
        "cox": np.column_stack([rng.exponential(np.exp(-score)), rng.random(80) < 0.8]),
    }.get(loss.name, score + rng.normal(size=80))
    sides = np.column_stack([np.diag(np.where(SIGNS == 0, 1, SIGNS)), -np.eye(7)[:, -1]])

    def objective(intercept, coef, size):
        own = intercept + X @ coef
        fit = (
            partial_likelihood(y, weight, own) if y.ndim == 2 else weight @ loss.value(y, own) / weight.sum()
        )
        return fit + penalty * (ratio * size + (1 - ratio) * coef @ coef / 2)

    best = minimize(
        lambda w: objective(w[0], sides @ w[1:], w[1:].sum()),
        np.zeros(9),
        bounds=[(None, None), *[(0, None)] * 8],
        options={"ftol": 1e-14, "gtol": 1e-9},
    )
    found = solve(X, y, weight, loss, penalty, ratio, rng.random(7) < 0.5)
    assert objective(found.intercept, found.coef, np.abs(found.coef).sum()) <= best.fun + 1e-10
    assert found.coef == pytest.approx(sides @ best.x[1:], abs=1e-4)


@pytest.mark.parametrize("tied", [False, True])
@pytest.mark.parametrize("seed", range(8))
def test_a_quantile_reaches_the_optimum_of_its_linear_program(seed, tied):
    rng, X, score, weight = simulate(seed)
    y, penalty = score + rng.normal(size=80), 0.01 * (seed % 2)
    if tied:
        X, y = np.sign(X), np.round(y / 2)
    loss = Absolute(3, 1)
    under, over = (price * weight / weight.sum() for price in loss.prices)
    columns = np.column_stack(
        [np.ones(80), X * np.where(SIGNS == 0, 1, SIGNS), -X[:, -1], np.eye(80), -np.eye(80)]
    )
    costs = np.r_[0, [penalty] * 8, under, over]
    best = linprog(costs, A_eq=columns, b_eq=y, bounds=[(None, None), *[(0, None)] * 168])
    found = solve(X, y, weight, loss, penalty, 1.0, rng.random(7) < 0.5)
    value = np.average(loss.value(y, found.intercept + X @ found.coef), weights=weight)
    assert value + penalty * np.abs(found.coef).sum() == pytest.approx(best.fun, rel=1e-7)
