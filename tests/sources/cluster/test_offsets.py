"""Blocks of simulated rows with an exposure, summed as on a cluster, against the same rows in memory."""

from functools import reduce
from operator import add
from types import SimpleNamespace

import numpy as np
import pytest
from learner_support import features_of

from costfit.columns.sample import Sample
from costfit.columns.target import Target
from costfit.learners.protocol import Objective
from costfit.losses import Poisson, Squared, Tweedie
from costfit.solvers.choose import minimise, minimise_rows
from costfit.solvers.design import Design
from costfit.sources.cluster.reading import Typed
from costfit.sources.cluster.sums import ClusterRows
from costfit.tasks.amount.reading import Exposed


@pytest.mark.parametrize("loss", [Poisson(), Tweedie(), Squared()], ids=repr)
def test_sums_over_blocks_give_the_fit_in_memory(loss):
    rng = np.random.default_rng(0)
    x, offset = rng.normal(size=(2, 200))
    y = rng.poisson(np.exp(offset + x / 2)).astype(float)
    sample = Sample(features_of(x=x), Exposed(y, np.exp(offset)), np.ones(200))
    typed = Typed(sample, np.arange(200, dtype=np.uint64), np.arange(200))
    blocks = [typed.where(y == 0), typed.where(y > 0)]
    basis = SimpleNamespace(
        standardize=np.ones(1, bool),
        penalty_factor=np.ones(1),
        design=lambda rows: Design.from_matrix(rows.to_numpy()),
    )
    objective, reading = Objective(basis, loss, 0.5), SimpleNamespace(target=Target("y", "regression"))
    selection = SimpleNamespace(working_copy=lambda build: build, reading=reading)
    rows = ClusterRows(objective, selection, None, lambda ask, join=add: reduce(join, map(ask, blocks)))
    summed, whole = minimise_rows(rows, rows.settings, 0.01), minimise(objective.problem(sample), 0.01)
    np.testing.assert_allclose([summed.intercept, *summed.coef], [whole.intercept, *whole.coef], atol=1e-9)
    assert abs(loss.slope(y, summed.intercept + x * summed.coef + offset).mean()) < 1e-9
