"""The NumPy version of the solver against the compiled one, which shares no sum with it."""

import numpy as np
import pytest
import scipy.sparse as sp
from msgspec.structs import asdict, replace
from solver_support import simulate

from costfit.learners.penalised import choose_penalty
from costfit.losses import Cox, Gamma, Huber, Logistic, Multinomial, Poisson, Squared, Tweedie
from costfit.solvers import choose
from costfit.solvers.design import Design
from costfit.solvers.design.sums import ColumnScaler
from costfit.solvers.problem import Problem
from costfit.solvers.scaling import compiled_rows, rows_of
from costfit.sources.penalty_search import search_penalties
from costfit.support.progress import Progress

pytestmark = pytest.mark.filterwarnings("error")

ROWS = 150
FOLD = np.arange(ROWS) % 3
SINGLE = [Logistic(miss=3), Squared(), Squared(under=3), Huber(0.7, over=2), Poisson(), Gamma(), Tweedie(1.3)]
COX = [Cox(), Cox("efron")]


def posed(loss, l1_ratio=0.0):
    """Numbers, every level of a category, weights with zeros, an offset, and tied times."""
    case, rng = simulate(Squared(), ROWS, 4), np.random.default_rng(1)
    X, q = Design(case.X, sp.csr_array(np.eye(4)[rng.integers(0, 4, ROWS)])), case.y - 3
    y = {
        "logistic": q > 0.5,
        "poisson": rng.poisson(np.exp(q / 2)),
        "gamma": np.exp(q),
        "tweedie": np.maximum(q, 0),
        "multinomial": np.digitize(q, [-1, 1]),
        "cox": np.column_stack([np.ceil(4 * np.exp(-q)), rng.random(ROWS) < 0.7]),
    }.get(loss.name, q)
    classes = 3 * loss.scores_each_class
    offset = None if classes else rng.normal(0, 0.3, ROWS)
    form = l1_ratio, np.arange(8) < 4, np.ones(8)
    return Problem(X, y.astype(float), case.weights, loss, *form, offset, classes=classes)


@pytest.mark.parametrize("loss", [*SINGLE, *COX, Multinomial()], ids=repr)
@pytest.mark.parametrize("l1_ratio", [0, 0.5, 1])
def test_every_fit_of_a_path_agrees(loss, l1_ratio):
    plain, compiled = (choose.method_for_problem(posed(loss, l1_ratio), FOLD, each) for each in (False, True))
    assert type(plain.solve.__self__).__name__ in ("Gram", "ProximalNewton")
    assert plain.grid.top == pytest.approx(compiled.grid.top)
    for penalty in (0.3, 0.03, 0.003):
        found, wanted = plain.solve(penalty), compiled.solve(penalty)
        assert found.converged
        assert found.training_loss == pytest.approx(wanted.training_loss, rel=1e-7)
        assert found.held_out == pytest.approx(wanted.held_out, rel=1e-4)
        if l1_ratio < 1:  # a lasso may shift all levels against the intercept
            assert found.coefs == pytest.approx(wanted.coefs, abs=1e-6)
            assert found.intercepts == pytest.approx(wanted.intercepts, abs=1e-6)


@pytest.mark.parametrize("loss", [*SINGLE[:4], *COX], ids=repr)
@pytest.mark.parametrize("size", [0.1, 30, 1e4])
def test_sums_agree_from_small_scores_to_huge(loss, size):
    problem, rng = posed(loss), np.random.default_rng(2)
    question = ColumnScaler(rng.normal(size=8), rng.uniform(1, 2, 8)), rng.normal(0, size, (4, 9))
    found, wanted = (
        rows(problem, FOLD).sums(*question, np.array([0, 1, 2, -1])) for rows in (rows_of, compiled_rows)
    )
    for name, values in asdict(wanted).items():
        assert getattr(found, name) == pytest.approx(values, rel=1e-9, abs=1e-8), name


@pytest.mark.parametrize("size", [0.3, 300])
def test_the_curvature_of_the_partial_likelihood_is_the_change_in_its_gradient(size):
    rows, scaler = rows_of(posed(Cox()), FOLD), ColumnScaler(np.zeros(8), np.ones(8))
    coef, steps = np.random.default_rng(3).normal(0, size, 9), 1e-4 * np.eye(9)
    up, down = (rows.sums(scaler, coef + each, np.full(9, 1)).gradient for each in (steps, -steps))
    found = rows.curvature(scaler, coef, np.arange(9), 1).matrix.sum(axis=0)
    assert found == pytest.approx((up - down) / 2e-4, abs=1e-4)


@pytest.mark.parametrize("loss", SINGLE, ids=repr)
@pytest.mark.parametrize("size", [1, 500])
def test_value_and_slope_at_once_are_those_of_the_two_methods(loss, size):
    y, score = posed(loss).y, np.random.default_rng(4).normal(0, size, (2, ROWS))
    for target in (y, y / 2):
        value, slope = loss.value_and_slope(target, score)
        assert value == pytest.approx(loss.value(target, score), rel=1e-11)
        assert slope == pytest.approx(loss.slope(target, score), rel=1e-11)


@pytest.mark.parametrize("loss", [Logistic(), Tweedie(), Huber(0.7), Multinomial(), Cox()], ids=repr)
@pytest.mark.parametrize("rule", ["min", "1se", 0.01])
def test_after_a_rough_bracket_the_chosen_penalty_is_solved_in_full(loss, rule):
    problem = replace(posed(loss), weights=np.ones(ROWS))
    method = choose.method_for_problem(problem, FOLD, compiled=False)
    assert method.solve_within
    found = search_penalties(method, rule, Progress(), exact=False)
    wanted = search_penalties(choose.method_for_problem(problem, FOLD), rule, Progress())
    here, there = (choose_penalty(each.path, rule == "1se") for each in (found, wanted))
    assert found.path.penalties[here] == pytest.approx(wanted.path.penalties[there])
    assert found.points[here].coefs == pytest.approx(wanted.points[there].coefs, abs=1e-7)
