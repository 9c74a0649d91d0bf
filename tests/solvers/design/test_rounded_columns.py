"""The bound on rounded gradients, on which the wide lasso's screening rests."""

import numpy as np
import pytest
import scipy.sparse as sp

from costfit.solvers.design.columns import RoundedColumns
from costfit.solvers.design.matrix import Design
from costfit.solvers.design.stored import StoredRows
from costfit.solvers.design.sums import ColumnScaler


@pytest.mark.parametrize("count", [3, 128, 129, 701])
@pytest.mark.parametrize("order", ["C", "F"])
def test_a_rough_gradient_is_within_its_bound_and_the_bound_is_tight(count, order):
    rng = np.random.default_rng(count)
    X = rng.normal(size=(count, 40)) ** rng.choice([1, 3, 7], 40)
    X[:, 0], X[:, 1] = np.arange(count) == 1, np.arange(count) % 2
    scaler = ColumnScaler(X.mean(axis=0), X.std(axis=0))
    Z, ones = (X - scaler.centre) / scaler.scale, np.ones(count)
    design = Design(np.array(X[:, :35], order=order), sp.csr_array(X[:, 35:]))
    columns = RoundedColumns(StoredRows(design, ones, ones, np.zeros(count, int), 1), scaler)
    # Slopes that follow a column give the largest sums of integers.
    slopes = np.vstack([Z.T[:6], -Z.T[:2], rng.standard_cauchy((6, count)), np.zeros(count)]) / count
    factors = rng.uniform(1, 2, (len(slopes), 41)).astype(np.float32)
    rough, total = columns.rough_gradients(slopes, factors)
    bound = np.outer(total, columns.error[1:])
    assert (np.abs(rough[:, 1:] / factors[:, 1:] - slopes @ Z) <= bound).all()
    assert (bound <= 0.01 * np.linalg.norm(slopes, axis=1, keepdims=True) * np.sqrt(count)).all()
