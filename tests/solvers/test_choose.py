"""Paths are optimal on both sides of the table size at which their tolerance changes."""

import numpy as np
import pytest
from solver_support import simulate

from costfit.losses import Huber, Logistic, Squared
from costfit.solvers.choose import _path_tolerance
from costfit.solvers.cross_validation import cross_validate
from costfit.solvers.inputs import read_problem
from costfit.solvers.newton import small_tables
from costfit.solvers.newton.fits import Fits
from costfit.solvers.scaling import rows_of


@pytest.mark.parametrize("loss", [Logistic(miss=4), Squared(under=3), Huber(0.7)], ids=repr)
@pytest.mark.parametrize("l1_ratio", [0, 1])
@pytest.mark.parametrize(("rows", "cells", "tolerance"), [(5_000, 150_000, 1e-14), (5_001, 150_030, 1e-9)])
@pytest.mark.parametrize("small_columns", [0, 100])
def test_every_fold_meets_the_optimality_conditions(
    loss, l1_ratio, rows, cells, tolerance, small_columns, monkeypatch
):
    monkeypatch.setattr(small_tables, "_MOST_COLUMNS", small_columns)
    case, fold = simulate(loss, rows, 14, l1_ratio=l1_ratio), np.arange(rows) % 3
    problem = read_problem(case.X, case.y, loss, case.weights, l1_ratio, True)
    fits = Fits.of(rows_of(problem, fold), problem.settings, cross_validate=True)
    assert (fits.rows.cells, _path_tolerance(fits)) == (cells, tolerance)

    penalties = np.geomspace(0.3, 1e-4, 20)
    search = cross_validate(problem, fold, penalties)
    assert search.path.converged
    for k in range(4):  # the last leaves no row out
        training = case.take(fold != k)
        for penalty, point in zip(penalties, search.points, strict=True):
            fit = point.intercepts[k], point.coefs[k]
            # A Newton decrement of at most d bounds each entry of the gradient by √(d · curvature).
            decrement = tolerance * training.objective(penalty, *fit)
            assert training.breach(penalty, *fit) <= np.sqrt(decrement * (loss.max_curvature + penalty))
