"""The coarse search against the whole grid, which `cv_path` solves."""

import numpy as np
import pytest

from costfit.learners.penalised import choose_penalty
from costfit.losses import Logistic, Squared
from costfit.solvers.choose import method_for_problem
from costfit.solvers.cross_validation import cross_validate
from costfit.solvers.design import Design
from costfit.solvers.problem import Problem
from costfit.sources.coarse_grid import search_penalties
from costfit.support.progress import Progress

ROWS = 600
FOLD = np.arange(ROWS) % 5


def posed(loss, l1_ratio, numbers, level_spread):
    """One number that matters, more that do not, and a category of 60 unscaled levels."""
    rng = np.random.default_rng(0)
    dense, level = rng.normal(size=(ROWS, numbers)), rng.integers(0, 60, ROWS)
    y = 0.5 * dense[:, 0] + rng.normal(0, level_spread, 60)[level] + rng.normal(size=ROWS)
    y = (y > 0).astype(float) if isinstance(loss, Logistic) else y
    design, scaled = Design.from_codes(dense, level[:, None], [60]), np.arange(numbers + 60) < numbers
    return Problem(design, y, np.ones(ROWS), loss, l1_ratio, scaled, np.ones(numbers + 60))


def both_paths(problem, rule):
    coarse = search_penalties(method_for_problem(problem, FOLD), rule, Progress())
    return coarse.path, cross_validate(problem, FOLD).path


@pytest.mark.parametrize("rule", ["min", "1se"])
@pytest.mark.parametrize(("loss", "l1_ratio"), [(Logistic(), 0.0), (Squared(), 1.0)], ids=["ridge", "lasso"])
def test_a_quarter_of_the_grid_gives_the_same_choice(loss, l1_ratio, rule):
    coarse, whole = both_paths(posed(loss, l1_ratio, numbers=5, level_spread=0.5), rule)
    found, wanted = (choose_penalty(path, rule == "1se") for path in (coarse, whole))
    assert coarse.penalties[found] == pytest.approx(whole.penalties[wanted], rel=1e-12)
    assert coarse.coefs[found] == pytest.approx(whole.coefs[wanted], abs=1e-6)
    assert len(coarse.penalties) < len(whole.penalties) / 4


def test_a_second_minimum_is_found_beyond_a_rise():
    coarse, whole = both_paths(posed(Squared(), 0.0, numbers=200, level_spread=1.0), "min")
    best = whole.cv_loss.argmin()
    assert (np.diff(whole.cv_loss[:best]) > 0).sum() > 10
    assert coarse.penalties[coarse.cv_loss.argmin()] == pytest.approx(whole.penalties[best], rel=1e-12)
