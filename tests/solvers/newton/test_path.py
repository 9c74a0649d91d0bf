"""`cv_path` against separate fits of each fold, by every method that it may choose."""

import numpy as np
import pytest
from msgspec.structs import replace
from scipy.special import expit
from solver_support import FORMS, SMOOTH_LOSSES, held_out_losses, simulate

import costfit
from costfit.losses import Absolute, Logistic, Squared
from costfit.solvers.choose import method_for_problem
from costfit.solvers.cross_validation import cross_validate
from costfit.solvers.inputs import read_problem
from costfit.solvers.newton import hessian, small_tables, wide_lasso

pytestmark = pytest.mark.filterwarnings("error")

PENALTIES = np.array([0.5, 0.2, 0.1, 0.05, 0.02])


def problem_of(case):
    X = FORMS[case.form](case.X)
    return read_problem(X, case.y, case.loss, case.weights, case.l1_ratio, case.standardize)


def check_every_fold(case, method, folds=3, penalties=PENALTIES, problem=None):
    """Every fit meets the optimality conditions of its own rows, and is scored on the others."""
    fold, problem = np.arange(len(case.y)) % folds, problem or problem_of(case)
    assert type(method_for_problem(problem, fold).solve.__self__).__name__ == method
    search = cross_validate(problem, fold, penalties)
    assert search.path.converged
    for index, (penalty, point) in enumerate(zip(penalties, search.points, strict=True)):
        held_out = 0
        for k, fit in enumerate(
            zip(point.intercepts, point.coefs, strict=True)
        ):  # the last leaves no row out
            assert case.take(fold != k).breach(penalty, *fit) < 1e-6
            held_out += (case.v * case.loss.value(case.y, fit[0] + case.X @ fit[1]))[fold == k].sum()
        assert search.path.cv_loss[index] == pytest.approx(held_out / case.v.sum(), rel=1e-6)
        assert search.path.training_loss[index] == pytest.approx(case.mean_loss(*fit), rel=1e-6)


@pytest.mark.parametrize("loss", SMOOTH_LOSSES, ids=repr)
@pytest.mark.parametrize("l1_ratio", [0, 0.5, 1])
@pytest.mark.parametrize(("form", "standardize"), [("dense", True), ("sparse", True), ("dense", False)])
def test_tall_tables(loss, l1_ratio, form, standardize, monkeypatch):
    case = simulate(loss, l1_ratio=l1_ratio, form=form, standardize=standardize)
    check_every_fold(case, "Gram" if loss == Squared() else "SmallNewton")
    monkeypatch.setattr(small_tables, "_MOST_COLUMNS", 0)
    check_every_fold(case, "Gram" if loss == Squared() else "ProximalNewton")


@pytest.mark.parametrize("loss", SMOOTH_LOSSES[:4], ids=repr)
@pytest.mark.parametrize(("l1_ratio", "method"), [(0, "WideRidge"), (0.5, "WideLasso"), (1, "WideLasso")])
@pytest.mark.parametrize(("form", "standardize"), [("dense", False), ("sparse", True)])
def test_wide_tables(loss, l1_ratio, method, form, standardize):
    check_every_fold(simulate(loss, 45, 420, l1_ratio=l1_ratio, form=form, standardize=standardize), method)


@pytest.mark.parametrize("loss", [Squared(), Logistic()], ids=repr)
def test_a_wide_table_with_several_blocks_of_rows_and_many_columns_entering_at_once(loss):
    check_every_fold(simulate(loss, 271, 500, l1_ratio=0.9), "WideLasso")


@pytest.mark.parametrize(("near", "few"), [(1.0, 0.0), (1.3, 1.0)])
def test_columns_that_screening_misses_are_found(near, few, monkeypatch):
    monkeypatch.setattr(wide_lasso, "_NEAR", near)
    monkeypatch.setattr(wide_lasso, "_FEW", few)
    check_every_fold(simulate(Logistic(), 45, 420, l1_ratio=0.8), "WideLasso")


@pytest.mark.parametrize("unit", [1e-40, 1e40])
def test_a_wide_table_beyond_the_range_of_single_precision(unit):
    case = simulate(Squared(), 45, 420, l1_ratio=1)
    check_every_fold(replace(case, X=case.X * unit), "WideLasso")


def test_working_sets_that_grow_too_large_hand_over(monkeypatch):
    monkeypatch.setattr(wide_lasso, "_CELLS", 20_000)
    check_every_fold(simulate(Logistic(), 45, 420, l1_ratio=0.2), "WideLasso")


@pytest.mark.parametrize("loss", [Squared(), Logistic()], ids=repr)
@pytest.mark.parametrize("l1_ratio", [0, 1])
@pytest.mark.parametrize("form", FORMS)
def test_more_columns_than_a_matrix_of_curvature_may_hold(loss, l1_ratio, form, monkeypatch):
    monkeypatch.setattr(hessian, "_LARGEST_CORE", 10)
    monkeypatch.setattr(small_tables, "_MOST_COLUMNS", 0)
    check_every_fold(simulate(loss, 300, 40, filled=0.2, l1_ratio=l1_ratio, form=form), "ProximalNewton")


@pytest.mark.parametrize("folds", [2, 11, 12, 30])
def test_any_number_of_folds(folds):
    check_every_fold(
        simulate(Logistic(), l1_ratio=0.5), "SmallNewton" if folds < 12 else "ProximalNewton", folds
    )
    check_every_fold(simulate(Squared(), 45, 420, l1_ratio=1), "WideLasso", folds, PENALTIES[:2])


@pytest.mark.parametrize("loss", [Squared(), Logistic()], ids=repr)
def test_a_column_that_one_fold_alone_fills(loss):
    case = simulate(loss, weighted=False, form="sparse")
    case.X[np.arange(120) % 3 != 0, 0] = 0
    check_every_fold(case, "Gram" if loss == Squared() else "SmallNewton")


@pytest.mark.parametrize("loss", [Squared(), Logistic(miss=4)], ids=repr)
@pytest.mark.parametrize("l1_ratio", [0, 1])
@pytest.mark.parametrize(("rows", "columns"), [(120, 8), (45, 420)])
def test_free_columns_feel_no_penalty(loss, l1_ratio, rows, columns):
    case = simulate(loss, rows, columns, l1_ratio=l1_ratio, weighted=False)
    problem = replace(problem_of(case), penalty_factor=(np.arange(columns) > 0).astype(float))
    path = cross_validate(problem, np.arange(rows) % 3, np.array([1e9])).path
    intercept, coef = replace(case, X=case.X[:, :1]).scikit_learn(0)
    assert path.intercepts[0] == pytest.approx(intercept, abs=1e-6)
    assert path.coefs[0] == pytest.approx(np.append(coef, np.zeros(columns - 1)), abs=1e-6)


@pytest.mark.parametrize("loss", [*SMOOTH_LOSSES, Absolute(under=3)], ids=repr)
def test_the_curve_and_its_error_are_those_of_separate_fits(loss):
    case = simulate(loss, l1_ratio=0.5)
    # With whole weights a quantile can lie anywhere between two rows, and each such fit scores differently.
    case = replace(case, weights=case.weights * np.random.default_rng(1).uniform(1, 2, 120))
    fold = np.random.default_rng(0).choice(["north", "south", "east", "west"], 120, p=[0.4, 0.3, 0.2, 0.1])
    path = case.cv_path(PENALTIES[2:], fold)
    mean, error = held_out_losses(case, fold, PENALTIES[2:])
    assert path.cv_loss == pytest.approx(mean, rel=1e-6)
    assert path.cv_error == pytest.approx(error, rel=1e-4)


@pytest.mark.parametrize(("loss", "l1_ratio"), [(Squared(), 1), (Logistic(miss=4), 0.5)], ids=repr)
def test_a_table_large_enough_for_threads_agrees_with_scikit_learn(loss, l1_ratio):
    case = simulate(loss, 8_000, 20, l1_ratio=l1_ratio)
    path = case.cv_path()
    for index in (1, 40, 99):
        penalty = path.penalties[index]
        reached = case.objective(penalty, path.intercepts[index], path.coefs[index])
        assert reached == pytest.approx(case.objective(penalty, *case.scikit_learn(penalty)), rel=1e-8)


def test_given_penalties_are_all_solved_in_their_order():
    case, penalties = simulate(Logistic(), l1_ratio=1), [0.01, 5, 0, 0.01, 0.1]
    path = case.cv_path(penalties)
    assert path.penalties.tolist() == penalties
    assert path.coefs == pytest.approx(np.array([case.solve(each).coef for each in penalties]), abs=1e-6)


@pytest.mark.parametrize(("l1_ratio", "divisor"), [(0, 0.001), (0.5, 0.5), (1, 1)])
@pytest.mark.parametrize(("columns", "span"), [(8, 1e-4), (130, 1e-2)])
def test_the_grid_is_the_documented_one(l1_ratio, divisor, columns, span):
    case = simulate(Logistic(miss=4), columns=columns, weighted=False, l1_ratio=l1_ratio)
    top = np.abs((case.v * case.y) @ case.centred / case.scale).max() / case.v.sum() / divisor
    assert case.cv_path().penalties[:100] == pytest.approx(np.geomspace(top, top * span, 100))


def test_the_grid_goes_on_while_its_last_penalty_is_the_best():
    case = simulate(Squared())
    path = replace(case, y=case.X.sum(axis=1) + 1e-3 * case.y).cv_path()
    assert len(path.penalties) > 100
    assert path.cv_loss.min() < 1e-5


def test_the_grid_does_not_chase_a_level_without_events_for_a_gain_that_would_not_show():
    level, y = np.arange(600) % 3, np.random.default_rng(0).random(600) < 0.4
    X, y = np.eye(3)[level], y & (level > 0)
    path = costfit.cv_path(X, y)
    far = costfit.cv_path(X, y, penalties=[1e-10])
    assert path.penalties[-1] > 1e-6
    assert path.cv_loss.min() == pytest.approx(far.cv_loss[0], rel=1e-3)


def test_noise_columns_give_risks_close_to_the_base_rate():
    rng = np.random.default_rng(0)
    X, y = rng.normal(size=(60, 40)), np.arange(60) % 3 == 0
    path = costfit.cv_path(X, y)
    best = path.cv_loss.argmin()
    assert np.abs(expit(path.intercepts[best] + X @ path.coefs[best]) - 1 / 3).mean() < 0.1
