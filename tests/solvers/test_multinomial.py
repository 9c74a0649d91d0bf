"""Multinomial fits against scikit-learn, the optimality conditions, and fits of each fold alone."""

import numpy as np
import polars as pl
import pytest
import scipy.sparse as sp
from scipy.special import log_softmax, softmax
from sklearn.linear_model import LogisticRegression

import costfit
from costfit.columns.response import Response
from costfit.columns.sample import Sample
from costfit.errors import CostfitError
from costfit.learners.class_scorer import ClassScorer
from costfit.learners.linear import LinearBasis, fit_unpenalised
from costfit.learners.penalised import PenaltyChoice, tune_penalty
from costfit.losses import Multinomial
from costfit.solvers import CoordinateDescent
from costfit.solvers.choose import minimise
from costfit.solvers.design import Design
from costfit.solvers.problem import Problem
from costfit.sources.memory import MemorySource

LOSS = Multinomial()


def simulate(rows, columns, classes):
    rng = np.random.default_rng(0)
    X = (rng.normal(size=(rows, columns)) + 1) * (rng.random((rows, columns)) < rng.uniform(0.3, 1, columns))
    scores = (X - X.mean(axis=0))[:, :4] @ rng.normal(size=(4, classes))
    return X, (scores + rng.gumbel(size=scores.shape)).argmax(axis=1), rng.uniform(0.5, 2, rows)


def deviation(X, v):
    return np.sqrt(np.cov(X.T, aweights=v, ddof=0).diagonal())


def mean_loss(X, y, v, intercept, coef):
    return np.average(-log_softmax(intercept + X @ coef.T, axis=1)[np.arange(len(y)), y], weights=v)


def breach(X, y, v, intercept, coef, penalty, ratio, size):
    slopes = (softmax(intercept + X @ coef.T, axis=1) - np.eye(len(coef))[y]) * (v / v.sum())[:, None]
    smooth, l1 = slopes.T @ X + penalty * (1 - ratio) * size**2 * coef, penalty * ratio * size
    off = np.where(coef == 0, np.abs(smooth) - l1, np.abs(smooth + l1 * np.sign(coef)))
    return max(off.max(), np.abs(slopes.sum(axis=0)).max())


@pytest.mark.parametrize("classes", [2, 4, 22])
@pytest.mark.parametrize("ratio", [0, 0.5, 1])
def test_the_objective_matches_scikit_learn(classes, ratio):
    X, y, v = simulate(300, 6, classes)
    size, penalty = deviation(X, v), 0.02  # any weaker, and the peer needs minutes for 22 classes
    peer = LogisticRegression(
        C=1 / (penalty * v.sum()), l1_ratio=ratio, solver="saga", tol=1e-6, max_iter=5_000, random_state=0
    )
    if classes == 2:  # its one row is the difference of our two, which halves a ridge
        both = ratio + (1 - ratio) / 2
        peer.set_params(C=peer.C / both, l1_ratio=ratio / both)
    centre = X.mean(axis=0)
    peer.fit((X - centre) / size, y, v)
    rows = np.array([[-0.5], [0.5]]) if classes == 2 else np.ones((classes, 1))
    coef = rows * peer.coef_ / size

    def objective(intercept, coef):
        w = coef * size
        return mean_loss(X, y, v, intercept, coef) + penalty * np.sum(ratio * abs(w) + (1 - ratio) / 2 * w**2)

    best = objective(rows[:, 0] * peer.intercept_ - coef @ centre, coef)
    for matrix in (X, sp.csr_array(X)):
        found = costfit.solve(matrix, y, LOSS, v, penalty, ratio)
        assert objective(found.intercept, found.coef) == pytest.approx(best, rel=1e-7)
        assert breach(X, y, v, found.intercept, found.coef, penalty, ratio, size) < 1e-7
        assert abs(found.intercept.sum()) < 1e-10


@pytest.mark.parametrize("ratio", [0, 1])
@pytest.mark.parametrize("standardize", [True, False])
def test_a_path_matches_each_fold_solved_alone(ratio, standardize):
    X, y, v = simulate(260, 5, 3)
    fold, penalties = np.arange(len(y)) % 13, [0.003, 0.03]  # more fits than one pass holds
    path = costfit.cv_path(X, y, LOSS, v, ratio, penalties, fold, standardize)
    assert path.coefs.shape == (2, 3, 5)
    assert path.intercepts.shape == (2, 3)
    assert path.training_loss[0] == pytest.approx(mean_loss(X, y, v, path.intercepts[0], path.coefs[0]))
    total = 0
    for out in fold == np.arange(13)[:, None]:
        alone = costfit.solve(X[~out], y[~out], LOSS, v[~out], penalties[0], ratio, standardize=standardize)
        total += v[out].sum() * mean_loss(X[out], y[out], v[out], alone.intercept, alone.coef)
    assert path.cv_loss[0] == pytest.approx(total / v.sum(), rel=1e-6)


def test_the_lasso_grid_starts_where_the_first_column_enters():
    X, y, _ = simulate(200, 5, 3)
    path = costfit.cv_path(X, y, LOSS, l1_ratio=1, fold=np.arange(200) % 3)
    assert np.abs(path.coefs[0]).max() < 1e-12 < np.abs(path.coefs[1]).max()


@pytest.mark.parametrize("ratio", [0, 1])
def test_a_wide_table_meets_the_optimality_conditions(ratio):
    X, y, v = simulate(40, 500, 3)
    found = costfit.solve(X, y, LOSS, v, 0.05, ratio)
    assert breach(X, y, v, found.intercept, found.coef, 0.05, ratio, deviation(X, v)) < 1e-7


def test_levels_and_penalty_factors_meet_the_optimality_conditions():
    X, y, v = simulate(300, 4, 3)
    design = Design.from_codes(X, (np.arange(300) % 5)[:, None], [5])
    factor = np.array([0, 1, 1, 3, 1, 1, 1, 1, 1.0])
    found = minimise(Problem(design, y * 1.0, v, LOSS, 1.0, np.zeros(9, bool), factor, classes=3), 0.005)
    whole = np.hstack([X, design.sparse.toarray()])
    assert breach(whole, y, v, found.intercept, found.coef, 0.005, 1, factor) < 1e-7


@pytest.mark.parametrize("ratio", [0, 1])
def test_absent_and_separated_classes_stay_finite(ratio):
    X, _, _ = simulate(90, 4, 3)
    y = np.where(X[:, 0] > 1, 2, 0)  # class 1 has no row, and class 3 has one
    y[0] = 3
    path = costfit.cv_path(X, y, LOSS, l1_ratio=ratio, fold=np.arange(90) % 3)
    assert path.converged
    assert np.isfinite(path.cv_loss).all()
    risks = softmax(path.intercepts[-1] + X @ path.coefs[-1].T, axis=1)
    assert risks[:, 1].mean() < 1e-6
    assert (risks.argmax(axis=1) == y)[1:].mean() > 0.97


@pytest.mark.parametrize(
    ("y", "solver", "message"),
    [
        ([0, 1, 1.5], None, "y is 1.5 in row 2"),
        ([0, -1, 1], None, "y is -1 in row 1"),
        ([0, 1, 1e9], None, "numbered 0, 1, 2"),
        ([2, 2, 2], None, "a single class"),
        ([0, 1, 2], CoordinateDescent(), "CoordinateDescent cannot minimise the Multinomial loss"),
    ],
)
def test_what_cannot_be_solved_is_named(y, solver, message):
    with pytest.raises(CostfitError, match=message):
        costfit.solve(np.eye(3), y, LOSS, solver=solver)


def test_learners_score_every_class_of_the_target_even_one_without_rows():
    X, y, v = simulate(150, 4, 3)
    features = pl.DataFrame(X, schema=list("abcd"))
    source = MemorySource(Sample(features, Response(y * 1.0), v, classes=4), 4).with_folds(3, seed=0)
    choice = PenaltyChoice(0.01)
    tuned = tune_penalty(source, LinearBasis.learn(source.summaries(), choice), LOSS, choice, lambda *_: None)
    direct = costfit.solve(X, y, LOSS, v, 0.01)
    risks = softmax(tuned.scorer.score(features), axis=1)
    np.testing.assert_allclose(risks[:, :3], softmax(direct.intercept + X @ direct.coef.T, axis=1), atol=1e-6)
    assert "class 1: a" in tuned.tuning.coefficient_paths
    assert all(isinstance(each, ClassScorer) for each in (*tuned.refits, fit_unpenalised(source, LOSS)))
