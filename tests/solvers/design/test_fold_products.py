"""Sums from each fold's matrix of products, against those from a pass over the rows."""

import numpy as np
import pytest
from msgspec.structs import asdict
from solver_support import simulate

from costfit.losses import Squared
from costfit.solvers.design import Design
from costfit.solvers.design.fold_products import FoldProducts
from costfit.solvers.design.in_memory import LocalRows
from costfit.solvers.design.sums import ColumnScaler


@pytest.mark.parametrize("order", "CF")
@pytest.mark.parametrize("columns", [3, 10, 23])
def test_columns_far_from_zero_an_outlier_and_an_empty_fold(order, columns):
    case, rng = simulate(Squared(), 9_000, columns), np.random.default_rng(1)
    X, fold = np.array(case.X, order=order), np.repeat([0, 1, 3], 3_000)
    X[:, 0] += 1.7e9
    X[:, 1], X[0, 2], case.weights[0] = np.where(fold == 1, 0.1, 0.7), 1e4, 1e-9
    rows = LocalRows(Design.from_matrix(X), case.y + 1e3, case.v, case.loss, fold, 4)
    reduced, scaler = FoldProducts(rows), ColumnScaler(np.median(X, axis=0), rng.uniform(1, 2, columns))
    coefs, left_out, core = rng.normal(size=(5, 1 + columns)), np.arange(5) - 1, np.array([0, 1, 3])
    coefs[:, 0] += 1e3

    own = X[fold == 0], case.v[fold == 0]
    centred = own[0] - np.average(own[0], axis=0, weights=own[1])
    assert reduced.moments().squares[0, 2:-1] == pytest.approx((own[1] @ centred**2)[2:], rel=1e-11)
    assert not reduced.moments().squares[:, 1].any()
    for ask in (
        lambda each: each.sums(scaler, coefs, left_out),
        lambda each: each.curvature(scaler, coefs[0], core),
    ):
        for found, wanted in zip(asdict(ask(reduced)).values(), asdict(ask(rows)).values(), strict=True):
            assert found == pytest.approx(wanted, rel=1e-10, abs=1e-8)
