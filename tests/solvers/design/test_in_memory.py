"""The three sums over rows, against plain NumPy on a dense copy."""

import pickle

import numpy as np
import pytest
import scipy.sparse as sp
from solver_support import SMOOTH_LOSSES, simulate

from costfit.losses import Logistic
from costfit.solvers.design import Design
from costfit.solvers.design.in_memory import LocalRows
from costfit.solvers.design.sums import ColumnScaler

ROWS, DENSE, COLUMNS, FOLDS = 700, 6, 13, 4
FOLD = np.arange(ROWS) % FOLDS


def rows_of(case, some=slice(None), order="C"):
    X = Design(np.array(case.X[some, :DENSE], order=order), sp.csr_array(case.X[some, DENSE:]))
    return LocalRows(X, case.y[some], case.v[some], case.loss, FOLD[some], FOLDS)


def in_two_parts(case, ask, order="C"):
    """As on a cluster: each part travels and answers for itself, and the answers add up."""
    parts = (rows_of(case, some, order) for some in (slice(3), slice(3, None)))
    first, second = (ask(pickle.loads(pickle.dumps(part))) for part in parts)
    return first + second


def posed(loss):
    case, rng = simulate(loss, ROWS, COLUMNS, filled=0.3), np.random.default_rng(1)
    case.X[:, -1] = case.X[:, -1] == 0  # mostly 1, so it is stored shifted
    scaler = ColumnScaler(rng.normal(size=COLUMNS), rng.uniform(1, 2, COLUMNS))
    return case, scaler, np.column_stack([np.ones(ROWS), (case.X - scaler.centre) / scaler.scale])


def test_moments():
    case = posed(Logistic(miss=4))[0]
    found, cells = in_two_parts(case, LocalRows.moments), np.column_stack([case.X, case.y])
    for k in range(FOLDS):
        v = case.v * (k == FOLD)
        assert found.weight[k] == pytest.approx(v.sum())
        assert found.mean[k] == pytest.approx(mean := v @ cells / v.sum())
        assert found.squares[k] == pytest.approx(v @ (cells - mean) ** 2)


@pytest.mark.parametrize("loss", SMOOTH_LOSSES, ids=repr)
@pytest.mark.parametrize("order", "CF")
def test_losses_and_gradients_from_small_scores_to_huge(loss, order):
    case, scaler, Z = posed(loss)
    coefs = np.random.default_rng(2).normal(size=(15, 1 + COLUMNS)) * np.geomspace(1e-6, 1e3, 15)[:, None]
    left_out = np.arange(15) % (FOLDS + 1) - 1
    found = in_two_parts(case, lambda rows: rows.sums(scaler, coefs, left_out), order)
    training = case.v * (left_out[:, None] != FOLD)
    value, slope = loss.value(case.y, coefs @ Z.T), loss.slope(case.y, coefs @ Z.T)
    assert found.training == pytest.approx(np.vecdot(training, value), rel=1e-13)
    assert found.held_out == pytest.approx(np.vecdot(case.v - training, value), rel=1e-13)
    assert found.squared_slopes == pytest.approx(np.vecdot(training, slope**2), rel=1e-13)
    assert found.gradient == pytest.approx((training * slope) @ Z, rel=1e-10)


@pytest.mark.parametrize("loss", SMOOTH_LOSSES[:4], ids=repr)
@pytest.mark.parametrize("core", [range(1 + COLUMNS), [0], [0, 2, 3, 8, 13], [0, 9, 10]])
def test_curvature(loss, core):
    case, scaler, Z = posed(loss)
    coef, core = np.random.default_rng(2).normal(size=1 + COLUMNS), np.array(core)
    found = in_two_parts(case, lambda rows: rows.curvature(scaler, coef, core))
    for k in range(FOLDS):
        wanted = Z.T * (case.v * (k == FOLD) * loss.curvature(case.y, Z @ coef)) @ Z
        assert found.matrix[k] == pytest.approx(wanted[np.ix_(core, core)], rel=1e-10)
        assert found.diagonal[k] == pytest.approx(wanted.diagonal(), rel=1e-10)


def test_codes_become_indicators_and_an_unknown_level_sets_none():
    X = Design.from_codes(np.array([[7.0], [8.0]]), np.array([[1, -1], [0, 2]]), [2, 3])
    assert X.times(np.eye(6)).tolist() == [[7, 0, 1, 0, 0, 0], [8, 1, 0, 0, 0, 1]]
