"""What `solve` and `cv_path` accept, and how they refuse the rest."""

import numpy as np
import pandas as pd
import polars as pl
import pytest
import scipy.sparse as sp
from solver_support import simulate

import costfit
from costfit.errors import CostfitError
from costfit.losses import Logistic, Squared
from costfit.solvers import CoordinateDescent

pytestmark = pytest.mark.filterwarnings("error")

CASE = simulate(Logistic(), rows=40, columns=3)
X, Y = np.round(CASE.X * 4), CASE.y


def with_cell(array, value):
    changed = np.array(array, dtype=float)
    changed[(5, 2)[: changed.ndim]] = value
    return changed


def frozen(array):
    array = array.copy()
    array.flags.writeable = False
    return array


def with_duplicate_cells(dense):
    once = sp.csr_array(dense)
    return sp.csr_array(
        (np.repeat(once.data / 2, 2), np.repeat(once.indices, 2), 2 * once.indptr), once.shape
    )


LAYOUTS = {
    "by column": np.asfortranarray,
    "with gaps": lambda dense: np.repeat(dense, 2, axis=1)[:, ::2],
    "backwards": lambda dense: dense[::-1].copy()[::-1],
    "read-only": frozen,
    "big-endian": lambda dense: dense.astype(">f8"),
    "int8": lambda dense: dense.astype(np.int8),
    "lists": np.ndarray.tolist,
    "pandas": pd.DataFrame,
    "polars": pl.DataFrame,
    "csr_matrix": sp.csr_matrix,
    "csc of int": lambda dense: sp.csc_array(dense.astype(int)),
    "coo": sp.coo_array,
    "lil": sp.lil_array,
    "duplicate cells": with_duplicate_cells,
}


@pytest.mark.parametrize("layout", LAYOUTS.values(), ids=LAYOUTS)
@pytest.mark.parametrize("loss", [Squared(), Logistic()], ids=repr)
def test_any_layout_gives_the_same_answer(layout, loss):
    y = frozen(np.repeat(Y, 2))[::2]
    assert costfit.solve(layout(X), y, loss).coef == pytest.approx(costfit.solve(X, Y, loss).coef)
    found, wanted = (costfit.cv_path(*data, loss, penalties=[0.1]) for data in ((layout(X), y), (X, Y)))
    assert found.cv_loss == pytest.approx(wanted.cv_loss)


@pytest.mark.parametrize("layout", [np.array, np.asfortranarray, sp.csr_array, with_duplicate_cells])
@pytest.mark.parametrize("loss", [Squared(), Logistic(miss=4)], ids=repr)
@pytest.mark.parametrize("columns", [3, 410])
def test_arguments_are_left_as_they_were(layout, loss, columns):
    case = simulate(Logistic(), 40, columns)
    X, fold, penalties = layout(case.X), np.arange(40) % 3 + 5, np.array([0.1, 1])
    arrays = [
        *((X.data, X.indices, X.indptr) if sp.issparse(X) else [X]),
        case.y,
        case.weights,
        fold,
        penalties,
    ]
    copies = [array.copy() for array in arrays]
    for l1_ratio in (0, 1):
        costfit.cv_path(X, case.y, loss, case.weights, l1_ratio, penalties, fold)
        costfit.solve(X, case.y, loss, case.weights, 0.1, l1_ratio)
    costfit.solve(X, case.y, loss, case.weights, 0.3, 1, CoordinateDescent())
    for array, copy in zip(arrays, copies, strict=True):
        assert np.array_equal(array, copy)
        assert array.flags.writeable


@pytest.mark.parametrize("empty", [np.empty((40, 0)), sp.csr_array((40, 0)), sp.csr_array((40, 3))])
def test_no_columns_leave_the_intercept(empty):
    assert costfit.solve(empty, Y, Logistic()).intercept == pytest.approx(np.log(Y.sum() / (1 - Y).sum()))
    assert costfit.cv_path(empty, Y, Squared()).intercepts == pytest.approx(Y.mean())


@pytest.mark.parametrize("function", [costfit.solve, costfit.cv_path])
@pytest.mark.parametrize(
    ("change", "message"),
    [
        ({"X": with_cell(X, np.inf)}, "X is inf in row 5, column 2"),
        ({"X": sp.csc_array(with_cell(X, np.nan))}, "X is nan in row 5, column 2"),
        ({"X": with_cell(X, 1e200)}, "Column 2 of X spreads"),
        ({"X": X[:, 0]}, r"X has shape \(40,\)"),
        ({"X": X[:0], "y": Y[:0]}, "X has no rows"),
        ({"X": [["a"]] * 40}, "X must hold real numbers"),
        ({"X": X * 1j}, "X must hold real numbers"),
        ({"X": np.ma.masked_equal(X, 0)}, "X has masked values"),
        ({"y": Y[1:]}, "y has shape .* but X has 40 rows"),
        ({"y": with_cell(Y, np.nan)}, "y is nan in row 5"),
        ({"y": with_cell(Y, 2)}, "y is 2 in row 5"),
        ({"y": Y * 0}, "single class"),
        ({"weights": Y}, "single class"),
        ({"weights": with_cell(Y + 1, -1)}, "weights is -1 in row 5"),
        ({"weights": with_cell(Y + 1, np.nan)}, "weights is nan in row 5"),
        ({"weights": with_cell(Y + 1, np.inf)}, "weights is inf in row 5"),
        ({"weights": Y * 0}, "weights are all 0"),
        ({"loss": "logistic"}, "The loss is 'logistic'"),
        ({"loss": Logistic}, "The loss is <class"),
        ({"l1_ratio": 1.5}, "l1_ratio is 1.5"),
        ({"l1_ratio": np.nan}, "l1_ratio is nan"),
        ({"standardize": "no"}, "standardize is 'no'"),
    ],
)
def test_a_bad_argument_is_named(function, change, message):
    with pytest.raises(CostfitError, match=message):
        function(**{"X": X, "y": Y, "loss": Logistic()} | change)


@pytest.mark.parametrize(
    ("function", "change", "message"),
    [
        (costfit.solve, {"penalty": -1}, "The penalty is -1"),
        (costfit.solve, {"penalty": "min"}, "The penalty is 'min'"),
        (costfit.solve, {"solver": "cd"}, "The solver is 'cd'"),
        (costfit.solve, {"solver": CoordinateDescent}, "The solver is <class"),
        (costfit.cv_path, {"penalties": [1, np.nan]}, "The penalty is nan"),
        (costfit.cv_path, {"penalties": []}, "one or more numbers"),
        (costfit.cv_path, {"fold": 10}, "fold has shape"),
        (costfit.cv_path, {"fold": np.zeros(40)}, "at least two folds"),
        (costfit.cv_path, {"fold": with_cell(np.arange(40) % 2, np.nan)}, "fold is missing in row 5"),
        (costfit.cv_path, {"fold": [None, 1] * 20}, "missing labels"),
    ],
)
def test_a_bad_setting_is_named(function, change, message):
    with pytest.raises(CostfitError, match=message):
        function(X, Y, **change)
