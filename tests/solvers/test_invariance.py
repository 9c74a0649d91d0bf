"""Changes to a problem that must not change its answer."""

import warnings

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from msgspec.structs import replace
from solver_support import FORMS, SMOOTH_LOSSES, simulate

from costfit.errors import ConvergenceWarning
from costfit.losses import Logistic, Squared
from costfit.support.threads import limit_threads

PENALTIES = [0.3, 0.03]

cases = st.builds(
    lambda shape, **rest: simulate(rows=shape[0], columns=shape[1], **rest),
    shape=st.sampled_from([(60, 1), (60, 6), (200, 15), (40, 410)]),
    loss=st.sampled_from(SMOOTH_LOSSES),
    seed=st.integers(0, 1000),
    l1_ratio=st.sampled_from([0, 0.3, 0.9]),  # with some ridge the solution is unique
    form=st.sampled_from(list(FORMS)),
)


def folds(case):
    return np.arange(len(case.y)) % 3


@given(cases, st.sampled_from([-1, 1e-9, 1e9]), st.sampled_from([0, -7, 1e5]))
def test_a_columns_unit_and_origin_do_not_matter(case, unit, origin):
    X = case.X.copy()
    X[:, 0] = (X[:, 0] + origin) * unit
    before, after = (each.cv_path(PENALTIES, folds(case)) for each in (case, replace(case, X=X)))
    assert after.cv_loss == pytest.approx(before.cv_loss, rel=1e-6)
    assert after.coefs[:, 0] * unit == pytest.approx(before.coefs[:, 0], abs=1e-6)


@given(cases, st.randoms(use_true_random=True))
def test_the_order_of_columns_and_rows_does_not_matter(case, random):
    rows, columns = (random.sample(range(count), count) for count in case.X.shape)
    before = case.cv_path(PENALTIES, folds(case))
    after = replace(case, X=case.X[:, columns]).take(rows).cv_path(PENALTIES, folds(case)[rows])
    assert after.cv_loss == pytest.approx(before.cv_loss, rel=1e-6)
    assert after.coefs == pytest.approx(before.coefs[:, columns], abs=1e-6)


@given(cases)
def test_a_weight_equals_copies_of_the_row(case):
    rows = np.repeat(np.arange(len(case.y)), case.weights.astype(int))
    weighted = case.cv_path(PENALTIES, folds(case))
    copied = replace(case.take(rows), weights=np.ones(len(rows))).cv_path(PENALTIES, folds(case)[rows])
    assert copied.cv_loss == pytest.approx(weighted.cv_loss, rel=1e-6)
    assert copied.cv_error == pytest.approx(weighted.cv_error, abs=1e-6)
    assert copied.coefs == pytest.approx(weighted.coefs, abs=1e-6)


@given(cases, st.sampled_from([1e-200, 1e-3, 1e200]))
def test_the_unit_of_the_weights_does_not_matter(case, unit):
    scaled = replace(case, weights=case.weights * unit)
    assert scaled.solve(0.03).coef == pytest.approx(case.solve(0.03).coef, abs=1e-7)


@settings(max_examples=60)
@given(cases, st.sampled_from([0, 1e-6, 1e-3, 1]), st.booleans(), st.booleans(), st.booleans())
def test_a_solution_is_optimal_or_marked(case, penalty, lasso, twins, standardize):
    X = np.hstack([case.X, case.X[:, :1]]) if twins else case.X
    case = replace(case, X=X, l1_ratio=1 if lasso else case.l1_ratio, standardize=standardize)
    with warnings.catch_warnings(record=True, action="always") as warned:
        found = case.solve(penalty)
    assert [each.category for each in warned] == [ConvergenceWarning] * (not found.converged)
    assert not found.converged or case.breach(penalty, found.intercept, found.coef) < 1e-7


@pytest.mark.parametrize(
    ("loss", "rows", "columns"), [(Squared(), 6_000, 90), (Logistic(), 6_000, 90), (Squared(), 100, 9_000)]
)
@pytest.mark.parametrize("l1_ratio", [0, 1])
def test_the_number_of_threads_changes_no_digit(loss, rows, columns, l1_ratio):
    case, paths = simulate(loss, rows, columns, l1_ratio=l1_ratio), []
    for count in (1, 3):
        with limit_threads(count):
            paths.append(case.cv_path(PENALTIES, folds(case)))
    assert np.array_equal(paths[0].coefs, paths[1].coefs)
    assert np.array_equal(paths[0].cv_loss, paths[1].cv_loss)
