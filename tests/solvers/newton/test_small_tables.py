"""The method for small tables, on awkward ones."""

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from msgspec.structs import replace
from solver_support import simulate

from costfit.losses import Huber, Logistic, Squared
from costfit.solvers.choose import method_for_problem
from costfit.solvers.inputs import read_problem
from costfit.solvers.newton.small_tables import SmallNewton

pytestmark = pytest.mark.filterwarnings("error")


def follow(case, penalties):
    """Check every fit at every penalty, and say whether the general method had to take over."""
    fold = np.arange(len(case.y)) % 4
    problem = read_problem(case.X, case.y, case.loss, case.weights, case.l1_ratio, case.standardize)
    solve = method_for_problem(problem, fold).solve
    assert isinstance(solve.__self__, SmallNewton)
    for penalty in penalties:
        point = solve(penalty)
        assert point.converged
        for k, fit in enumerate(zip(point.intercepts, point.coefs, strict=True)):
            assert case.take(fold != k).breach(penalty, *fit) < 1e-6
    return solve.__self__.stalled


@settings(max_examples=40, derandomize=True, deadline=None)
@given(
    loss=st.sampled_from([Logistic(miss=3), Squared(under=4), Huber(1.0)]),
    rows=st.integers(40, 1000),
    columns=st.integers(1, 50),
    l1_ratio=st.sampled_from([0, 0.5, 1]),
    penalties=st.lists(st.floats(1e-3, 2), min_size=1, max_size=7),
)
def test_penalties_in_any_order(loss, rows, columns, l1_ratio, penalties):
    follow(simulate(loss, rows, columns, l1_ratio=l1_ratio), penalties)


@pytest.mark.parametrize("standardize", [True, False])
@pytest.mark.parametrize("l1_ratio", [0, 1])
def test_copied_columns_and_every_level_of_a_category(standardize, l1_ratio):
    case = simulate(Logistic(), 200, l1_ratio=l1_ratio, standardize=standardize)
    levels = np.eye(4)[np.digitize(case.X[:, 0], [-1, 0.1, 1])]
    case = replace(case, X=np.column_stack([case.X, case.X[:, :2], levels, np.ones(200)]))
    assert not follow(case, np.geomspace(0.3, 1e-4, 25))


def test_a_search_that_stalls_is_handed_over():
    # Hardly a row lies where this loss is curved, so Newton's steps are far too long.
    assert follow(simulate(Huber(1e-3), l1_ratio=1), [1e-3, 1e-5, 1e-6])
