import re
from dataclasses import replace

import numpy as np
import optimality
import pytest
import scipy.sparse as sp

from costfit import solve
from costfit.errors import ConvergenceWarning, CostfitError, DivergenceError
from costfit.losses import Absolute, Huber, Logistic, Squared
from costfit.solvers import CoordinateDescent, GradientDescent, Momentum, StochasticDescent
from costfit.solvers.descent.objective import DescentObjective
from costfit.solvers.inputs import read_problem

METHODS = [GradientDescent, Momentum, StochasticDescent]
LOSSES = [Logistic(miss=4), Squared(), Squared(under=3), Huber(0.7, over=2)]
stops_short = pytest.mark.filterwarnings("ignore::costfit.errors.ConvergenceWarning")


def rows(loss=None):
    """Two filled columns, two thin ones and a constant, with weights that include zeros."""
    random = np.random.default_rng(0)
    X = random.normal(size=(150, 5)) * [1, 2, 2, 2, 0] + [1, -1, 2, 2, 3]
    X[:, 2:4] *= random.random((150, 2)) < 0.15
    y = X @ [1, -0.5, 0.5, 0, 0] + random.logistic(size=150) - 1
    return X, 1.0 * (y > 0) if isinstance(loss, Logistic) else y, random.integers(0, 4, 150) * 1.0


@pytest.mark.parametrize("method", [*METHODS, CoordinateDescent])
@pytest.mark.parametrize("loss", LOSSES, ids=repr)
@pytest.mark.parametrize(
    ("penalty", "l1_ratio", "form", "standardize"),
    [(0, 0, np.asarray, True), (0.1, 0, np.asarray, False), (0.05, 0.8, sp.csr_array, True)],
)
def test_every_solver_reaches_the_same_optimum(method, loss, penalty, l1_ratio, form, standardize):
    X, y, weights = rows(loss)
    best = solve(X, y, loss, weights, penalty, l1_ratio, standardize=standardize)
    fit = solve(form(X), y, loss, weights, penalty, l1_ratio, method(), standardize)
    assert (fit.converged, fit.stopped) == (True, "optimal")
    np.testing.assert_allclose(np.r_[fit.intercept, fit.coef], np.r_[best.intercept, best.coef], atol=1e-6)
    np.testing.assert_array_equal(fit.coef == 0, best.coef == 0)
    assert fit.trace[-1] == pytest.approx(best.trace[-1], rel=1e-10)


@pytest.mark.parametrize("loss", LOSSES, ids=repr)
@pytest.mark.parametrize("standardize", [True, False])
def test_the_gradient_agrees_with_finite_differences(loss, standardize):
    X, y, weights = rows(loss)
    objective = DescentObjective(read_problem(X, y, loss, weights, 0, standardize), 0.3, plain=True)
    coef = np.random.default_rng(1).normal(size=5)
    changes = [objective.at(coef + step).value - objective.at(coef - step).value for step in 1e-6 * np.eye(5)]
    np.testing.assert_allclose(objective.at(coef).gradient, np.array(changes) / 2e-6, rtol=1e-6)


@stops_short
@pytest.mark.parametrize("standardize", [True, False])
@pytest.mark.parametrize("decay", [0, 0.1])
def test_gradient_descent_takes_the_textbooks_steps(standardize, decay):
    X, y, _ = rows()
    X = X[:, :4]
    centre, scale = (X.mean(axis=0), X.std(axis=0)) if standardize else (np.zeros(4), 1)
    Z, b, w, trace = (X - centre) / scale, 0.0, np.zeros(4), []
    for step in range(25):
        error, rate = y - b - Z @ w, 0.02 / (1 + decay * step)
        b, w = b + rate * error.mean(), w + rate * (Z.T @ error / len(y) - 0.5 * w)
        trace.append(np.mean((y - b - Z @ w) ** 2) / 2 + 0.5 * w @ w / 2)
    solver = GradientDescent(rate=0.02, decay=decay, steps=25)
    fit = solve(X, y, penalty=0.5, solver=solver, standardize=standardize)
    np.testing.assert_allclose(np.r_[fit.intercept, fit.coef], np.r_[b - (w / scale) @ centre, w / scale])
    np.testing.assert_allclose(fit.trace, trace)


@pytest.mark.parametrize("method", METHODS)
def test_a_number_of_steps_is_taken_in_full_even_at_the_optimum(method):
    fit = solve(*rows()[:2], solver=method(steps=300))
    assert (len(fit.trace), fit.stopped, fit.converged) == (300, "steps", True)


@stops_short
@pytest.mark.parametrize("method", METHODS)
def test_the_other_rules_stop_at_the_first_step_that_meets_them(method):
    X, y, _ = rows()
    whole = solve(X, y, solver=method(rate=0.01, steps=400)).trace
    by_cost = solve(X, y, solver=method(rate=0.01, cost_below=2))
    by_gain = solve(X, y, solver=method(rate=0.01, improvement_below=1e-3))
    assert (by_cost.stopped, len(by_cost.trace)) == ("cost", 1 + np.argmax(whole < 2))
    assert (by_gain.stopped, len(by_gain.trace)) == ("improvement", 2 + np.argmax(abs(np.diff(whole)) < 1e-3))


@pytest.mark.parametrize("standardize", [True, False])
def test_stopping_short_says_how_far(standardize):
    X, y, weights = rows()
    with pytest.warns(ConvergenceWarning, match="after 3 steps"):
        fit = solve(X, y, Squared(), weights, 0.1, 0.5, GradientDescent(0.01, steps=3), standardize)
    problem = read_problem(X, y, Squared(), weights, 0.5, standardize)
    assert fit.violation == pytest.approx(optimality.violation(problem, 0.1, fit.intercept, fit.coef))


@pytest.mark.parametrize("method", METHODS)
@pytest.mark.parametrize("loss", LOSSES, ids=repr)
@pytest.mark.parametrize("rate", [500, 1e300])
def test_divergence_gives_a_rate_that_works(method, loss, rate):
    X, y, _ = rows(loss)
    with pytest.raises(DivergenceError, match=re.escape(f"rate {rate:g}")) as caught:
        solve(X, y, loss, solver=method(rate=rate, steps=100))
    suggested = float(re.search(r"A rate of (\S+) would", str(caught.value))[1])
    assert solve(X, y, loss, solver=method(rate=suggested)).converged


def test_a_rate_just_past_the_edge_is_caught_before_the_objective_is_back_at_its_start():
    X, y, _ = rows()
    steepest = np.linalg.eigvalsh(np.corrcoef(X[:, :4].T))[-1]
    with pytest.raises(DivergenceError):
        solve(X, y + 100, solver=GradientDescent(rate=2.01 / steepest, steps=100))
    assert solve(X, y + 100, solver=GradientDescent(rate=1.95 / steepest)).converged


@pytest.mark.parametrize("method", METHODS)
def test_a_huge_penalty_leaves_the_mean(method):
    X, y, _ = rows()
    assert solve(X, y, penalty=1e12, solver=method()).intercept == pytest.approx(y.mean())


def test_momentum_needs_fewer_steps_in_a_narrow_valley():
    X, y, _ = rows()
    X[:, 1] = X[:, 0] + 0.1 * X[:, 1]
    assert 4 * len(solve(X, y, solver=Momentum()).trace) < len(solve(X, y, solver=GradientDescent()).trace)


@stops_short
def test_the_seed_fixes_the_batches():
    X, y, _ = rows()
    solver = StochasticDescent(steps=3, batch_size=8, seed=1)
    first, again, other = (solve(X, y, solver=s).coef for s in (solver, solver, replace(solver, seed=2)))
    np.testing.assert_array_equal(first, again)
    assert not np.allclose(first, other)


@pytest.mark.parametrize("batch_size", [1, 10**9])
def test_any_batch_size_converges(batch_size):
    assert solve(*rows()[:2], solver=StochasticDescent(batch_size=batch_size)).converged


@pytest.mark.parametrize("method", METHODS)
def test_a_kink_is_refused_by_name(method):
    with pytest.raises(CostfitError, match=f"{method.__name__} cannot minimise the Absolute loss"):
        solve(*rows()[:2], Absolute(), solver=method())


@pytest.mark.parametrize(
    "setting",
    [
        {"rate": 0},
        {"rate": float("nan")},
        {"rate": "fast"},
        {"decay": -1},
        {"steps": 0},
        {"steps": 2.5},
        {"cost_below": -1},
        {"improvement_below": float("inf")},
        {"batch_size": 0},
        {"seed": -1},
        {"momentum": 1},
    ],
)
def test_a_bad_setting_is_named(setting):
    with pytest.raises(CostfitError, match=next(iter(setting))):
        (Momentum if "momentum" in setting else StochasticDescent)(**setting)
