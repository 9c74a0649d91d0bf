"""`solve` against scikit-learn, the optimality conditions, and table A's known answer."""

import math

import numpy as np
import pytest
import scipy.sparse as sp
from helpers import table_a
from msgspec.structs import replace
from scipy.special import expit
from solver_support import FORMS, SMOOTH_LOSSES, simulate

import costfit
from costfit.errors import ConvergenceWarning
from costfit.losses import Logistic, Squared
from costfit.solvers import CoordinateDescent
from costfit.solvers.newton import proximal, small_tables

pytestmark = pytest.mark.filterwarnings("error")

A_X, A_Y = table_a()["x"].to_numpy()[:, None], table_a()["y"].to_numpy()
A_RISKS = np.repeat([0.25, 0.75], 40)


@pytest.mark.parametrize("loss", [Squared(), Logistic(), Logistic(miss=4)], ids=repr)
@pytest.mark.parametrize(("penalty", "l1_ratio"), [(0, 0), (0.1, 0), (0.03, 0.5), (0.02, 1), (1e-4, 1)])
@pytest.mark.parametrize("weighted", [False, True])
@pytest.mark.parametrize("standardize", [False, True])
def test_the_objective_agrees_with_scikit_learn(loss, penalty, l1_ratio, weighted, standardize):
    case = simulate(loss, weighted=weighted, l1_ratio=l1_ratio, standardize=standardize)
    intercept, coef = case.scikit_learn(penalty)
    for form in FORMS:
        for solver in (None, CoordinateDescent()):
            found = replace(case, form=form).solve(penalty, solver=solver)
            reached = case.objective(penalty, found.intercept, found.coef)
            assert reached == pytest.approx(case.objective(penalty, intercept, coef), rel=1e-9)
            assert found.coef == pytest.approx(coef, abs=1e-6)
            assert np.array_equal(found.coef == 0, coef == 0)
            assert found.trace[-1] == pytest.approx(reached, rel=1e-9)


@pytest.mark.parametrize("form", FORMS)
@pytest.mark.parametrize("l1_ratio", [0, 0.5, 1])
def test_a_wide_table_agrees_with_scikit_learn(form, l1_ratio):
    case = simulate(Squared(), rows=40, columns=450, l1_ratio=l1_ratio, form=form)
    found = case.solve(0.05)
    wanted = case.objective(0.05, *case.scikit_learn(0.05))
    assert case.objective(0.05, found.intercept, found.coef) == pytest.approx(wanted, rel=1e-9)


@pytest.mark.parametrize("loss", SMOOTH_LOSSES, ids=repr)
@pytest.mark.parametrize("l1_ratio", [0, 1])
@pytest.mark.parametrize(("rows", "columns", "filled"), [(30, 60, 0.6), (40, 450, 0.6), (60, 500, 0.03)])
def test_more_columns_than_rows_meet_the_optimality_conditions(loss, l1_ratio, rows, columns, filled):
    case = simulate(loss, rows, columns, filled=filled, l1_ratio=l1_ratio, form="sparse")
    found = case.solve(0.01)
    assert case.breach(0.01, found.intercept, found.coef) < 1e-8


def test_a_loss_of_ones_own_is_minimised_by_its_methods():
    class Doubled(Squared):
        def value(self, y, score):
            return 2 * super().value(y, score)

        def slope(self, y, score):
            return 2 * super().slope(y, score)

        def curvature(self, y, score):
            return 2 * super().curvature(y, score)

    case = simulate(Squared(), l1_ratio=0.5)
    assert replace(case, loss=Doubled()).solve(0.2).coef == pytest.approx(case.scikit_learn(0.1)[1], abs=1e-8)


def test_stopping_short_is_marked_and_warned_of(monkeypatch):
    monkeypatch.setattr(small_tables, "_MOST_COLUMNS", 0)
    monkeypatch.setattr(proximal, "_MAX_PASSES", 2)
    case = simulate(Logistic())
    with pytest.warns(ConvergenceWarning, match="stopped short"):
        found = case.solve(0)
    assert not found.converged
    assert found.violation > 1e-6
    with pytest.warns(ConvergenceWarning, match="stopped short"):
        assert not case.cv_path([1e-4]).converged


@pytest.mark.parametrize("form", FORMS.values(), ids=FORMS)
@pytest.mark.parametrize("standardize", [False, True])
@pytest.mark.parametrize(
    "X",
    [
        A_X,
        A_X + 2024,
        A_X + 1.7e9,
        (A_X + 1e4).astype(np.float32),
        A_X * 1e-9,
        A_X > 0,
        np.hstack([A_X, A_X]),
    ],
    ids=["plain", "years", "timestamps", "float32", "tiny", "boolean", "twins"],
)
def test_table_a_has_the_same_risks_however_x_is_written(X, standardize, form):
    found = costfit.solve(form(X), A_Y > 0, Logistic(), standardize=standardize)
    assert expit(found.intercept + X @ found.coef) == pytest.approx(A_RISKS, abs=1e-6)
    assert found.coef.sum() * np.ptp(X.astype(float)) == pytest.approx(math.log(9), rel=1e-9)
    path = costfit.cv_path(form(X), A_Y, penalties=[1, 0], standardize=standardize)
    assert expit(path.intercepts[1] + X @ path.coefs[1]) == pytest.approx(A_RISKS, abs=1e-6)


@pytest.mark.parametrize("form", FORMS.values(), ids=FORMS)
def test_a_column_that_is_constant_where_there_is_weight_gets_exactly_zero(form):
    X = np.column_stack([np.append(A_X, 1), np.full(81, 0.1), np.append(np.full(80, 0.3), 5), np.zeros(81)])
    found = costfit.solve(form(X), np.append(A_Y, 1), Logistic(), weights=np.append(np.ones(80), 0))
    assert found.coef.tolist() == [pytest.approx(math.log(9)), 0, 0, 0]


def test_table_a_as_four_weighted_rows_has_the_same_solution_and_grid():
    X, y, weights = [[0], [0], [1], [1]], [1, 0, 1, 0], [10, 30, 30, 10]
    found = costfit.solve(X, y, Logistic(), weights)
    assert (found.intercept, *found.coef) == pytest.approx((-math.log(3), math.log(9)))
    short, long = costfit.cv_path(X, y, weights=weights), costfit.cv_path(A_X, A_Y)
    assert short.penalties[:100] == pytest.approx(long.penalties[:100])
    assert short.coefs[:100] == pytest.approx(long.coefs[:100])


@pytest.mark.parametrize("penalty", [0, 1e-8])
@pytest.mark.parametrize("l1_ratio", [0, 1])
@pytest.mark.filterwarnings("ignore::costfit.errors.ConvergenceWarning")
def test_separated_classes_get_finite_coefficients(penalty, l1_ratio):
    X = np.random.default_rng(0).normal(size=(50, 2))
    y = X[:, 0] > 0
    found = costfit.solve(X, y, Logistic(), penalty=penalty, l1_ratio=l1_ratio)
    assert np.isfinite(found.coef).all()
    assert np.array_equal(found.intercept + X @ found.coef > 0, y)
    assert np.isfinite(costfit.cv_path(X, y, penalties=[1, penalty], l1_ratio=l1_ratio).cv_loss).all()


@pytest.mark.parametrize("penalty", [1e12, 1e300])
@pytest.mark.parametrize("l1_ratio", [0, 1])
def test_a_huge_penalty_leaves_the_base_rate(penalty, l1_ratio):
    case = simulate(Logistic(), l1_ratio=l1_ratio)
    found = case.solve(penalty)
    assert expit(found.intercept + case.X @ found.coef) == pytest.approx(np.average(case.y, weights=case.v))


def test_a_category_of_many_levels_gets_each_levels_shrunken_mean():
    rng = np.random.default_rng(0)
    rows, levels, penalty = 20_000, 5_000, 1e-4
    level, y = rng.integers(0, levels, rows), rng.normal(size=rows)
    X = sp.csr_array((np.ones(rows), (np.arange(rows), level)), shape=(rows, levels))
    found = costfit.solve(X, y, penalty=penalty, standardize=False)
    counts = np.bincount(level, minlength=levels)
    wanted = np.bincount(level, y - found.intercept, levels) / (counts + penalty * rows)
    assert found.coef == pytest.approx(wanted, abs=1e-8)
