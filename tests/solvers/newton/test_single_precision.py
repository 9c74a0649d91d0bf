"""Paths on large tables pass over the rows in single precision, and must lose nothing by it."""

import numpy as np
import pytest
from msgspec.structs import replace
from solver_support import FORMS, simulate

from costfit.losses import Gamma, Huber, Logistic, Poisson, Squared, Tweedie
from costfit.solvers.choose import method_for_problem, minimise
from costfit.solvers.cross_validation import cross_validate
from costfit.solvers.inputs import read_problem
from costfit.solvers.newton import small_tables
from costfit.solvers.newton.fits import Fits

pytestmark = pytest.mark.filterwarnings("error")

ROWS = 8_000
FOLD = np.arange(ROWS) % 3


@pytest.fixture
def passes(monkeypatch):
    """Whether each pass was in single precision."""
    seen, evaluate = [], Fits.at

    def watched(fits, coefs, single=False):
        seen.append(single)
        return evaluate(fits, coefs, single)

    monkeypatch.setattr(Fits, "at", watched)
    monkeypatch.setattr(small_tables, "_MOST_COLUMNS", 0)
    return seen


def large(loss, **settings):
    case = simulate(loss, ROWS, 14, **settings)
    if isinstance(loss, Poisson | Tweedie):
        return replace(case, y=np.random.default_rng(0).poisson(np.exp(case.y / 2 - 1)).astype(float))
    return replace(case, y=np.exp(case.y / 2)) if isinstance(loss, Gamma) else case


def check_against_exact_fits(case, penalties):
    problem = read_problem(FORMS[case.form](case.X), case.y, case.loss, case.weights, case.l1_ratio, True)
    search = cross_validate(problem, FOLD, np.asarray(penalties))
    assert search.path.converged
    for penalty, point in list(zip(penalties, search.points, strict=True))[::-4]:
        for k in (0, 3):  # the last leaves no row out
            training = case.take(k != FOLD)
            exact = training.solve(penalty)
            least = training.objective(penalty, exact.intercept, exact.coef)
            found = training.objective(penalty, point.intercepts[k], point.coefs[k])
            assert found == pytest.approx(least, rel=1e-9, abs=0)
        held_out = case.take(FOLD == 0)
        mean = held_out.mean_loss(point.intercepts[0], point.coefs[0])
        assert point.held_out[0] / held_out.v.sum() == pytest.approx(mean, rel=1e-4, abs=0)
    return search


@pytest.mark.parametrize(
    "loss", [Logistic(miss=4), Squared(under=3), Huber(0.7), Poisson(), Gamma(), Tweedie(1.5)], ids=repr
)
@pytest.mark.parametrize(("l1_ratio", "form"), [(0, "sparse"), (1, "dense")])
def test_single_precision_reaches_the_optimum(loss, l1_ratio, form, passes):
    check_against_exact_fits(large(loss, l1_ratio=l1_ratio, form=form), np.geomspace(0.3, 1e-4, 13))
    assert sum(passes) >= 13


@pytest.mark.parametrize(
    ("x_unit", "y_unit", "y_origin"), [(1e45, 1, 0), (1e-45, 1, 0), (1, 1e-25, 0), (1, 1, 1e7)]
)
def test_numbers_beyond_single_precision_get_double(x_unit, y_unit, y_origin, passes):
    case = large(Squared(under=3))
    case = replace(case, X=case.X * x_unit, y=case.y * y_unit + y_origin)
    check_against_exact_fits(case, np.geomspace(0.3, 1e-4, 5))
    assert sum(passes) <= 3


def test_a_fit_near_perfection_ends_in_double(passes):
    case = large(Squared(under=3))
    case = replace(case, y=case.X.sum(axis=1) + 1e-6 * case.y)
    check_against_exact_fits(case, np.geomspace(1, 1e-12, 13))
    assert sum(passes) > 3


def test_rounding_does_not_carry_collinear_columns_away(passes):
    case = large(Logistic())
    case.X[:, -1] = case.X[:, 0] + 0.3 * case.X[:, 1]
    search = check_against_exact_fits(case, np.geomspace(1e-2, 1e-13, 13))
    assert search.path.coefs[-1] == pytest.approx(case.solve(1e-8).coef, abs=0.02)
    assert sum(passes) > 3


@pytest.mark.parametrize("loss", [Logistic(), Poisson()], ids=repr)
def test_a_small_table_is_bracketed_in_single_precision_and_finished_in_double(loss, passes):
    case = large(loss).take(np.arange(3_000))
    problem = read_problem(case.X, case.y, loss, np.ones(3_000), 0.0, True)
    method = method_for_problem(problem, FOLD[:3_000], compiled=False)
    method.solve_within(0.02, 1e-6)
    assert passes[-1]
    point = method.solve(0.02)
    assert not passes[-1]
    assert point.coefs[-1] == pytest.approx(minimise(problem, 0.02).coef, abs=1e-8)
