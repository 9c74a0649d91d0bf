"""The coarse search against the whole grid, which `cv_path` solves, and the last solve after it."""

import numpy as np
import pytest
from learner_support import features_of, source_of
from msgspec.structs import replace

from costfit.learners.linear import LinearLearner
from costfit.learners.penalised import PenaltyChoice, choose_penalty, for_judging
from costfit.losses import Logistic, Squared
from costfit.solvers.choose import method_for_problem
from costfit.solvers.cross_validation import cross_validate
from costfit.solvers.design import Design
from costfit.solvers.problem import Problem
from costfit.sources.penalty_search import ROUGH, search_penalties
from costfit.support.progress import Progress

ROWS = 600
FOLD = np.arange(ROWS) % 5


def posed(loss, l1_ratio, numbers, levels, slope):
    """Numbers, of which only the first has a slope, and a category whose levels are not scaled."""
    rng = np.random.default_rng(0)
    dense, level = rng.normal(size=(ROWS, numbers)), rng.integers(0, levels, ROWS)
    y = slope * dense[:, 0] + rng.normal(size=levels)[level] + rng.normal(size=ROWS)
    y = (y > 0).astype(float) if isinstance(loss, Logistic) else y
    design, scaled = Design.from_codes(dense, level[:, None], [levels]), np.arange(numbers + levels) < numbers
    return Problem(design, y, np.ones(ROWS), loss, l1_ratio, scaled, np.ones(len(scaled)))


def both_paths(problem, rule):
    coarse = search_penalties(method_for_problem(problem, FOLD), rule, Progress())
    return coarse.path, cross_validate(problem, FOLD).path


@pytest.mark.parametrize("rule", ["min", "1se"])
@pytest.mark.parametrize(("loss", "l1_ratio"), [(Logistic(), 0.0), (Squared(), 1.0)], ids=["ridge", "lasso"])
def test_a_quarter_of_the_grid_gives_the_same_choice(loss, l1_ratio, rule):
    coarse, whole = both_paths(posed(loss, l1_ratio, numbers=5, levels=20, slope=0.5), rule)
    found, wanted = (choose_penalty(path, rule == "1se") for path in (coarse, whole))
    assert coarse.penalties[found] == pytest.approx(whole.penalties[wanted], rel=1e-12)
    assert coarse.coefs[found] == pytest.approx(whole.coefs[wanted], abs=1e-6)
    assert len(coarse.penalties) < len(whole.penalties) / 4


@pytest.mark.parametrize("l1_ratio", [0.0, 1.0])
def test_a_start_saves_steps_and_changes_no_answer(monkeypatch, l1_ratio):
    rng = np.random.default_rng(1)
    x, ward = rng.normal(size=ROWS), rng.choice(list("abc"), ROWS)
    y = x + (ward == "a") + rng.logistic(size=ROWS) > 0
    source = source_of(features_of(x=x, ward=ward), y, Logistic())
    learner = LinearLearner(PenaltyChoice(l1_ratio=l1_ratio))
    cold = learner.tune(source, Logistic(), Progress()).solution
    monkeypatch.setattr("costfit.sources.memory.ROWS_FOR_A_START", 0)
    warm = learner.tune(source, Logistic(), Progress()).solution
    assert warm.converged
    assert len(warm.trace) < len(cold.trace)
    assert warm.coef == pytest.approx(cold.coef, abs=1e-8)


@pytest.mark.parametrize("rule", ["min", "1se"])
@pytest.mark.parametrize("error", [-2e-3, 2e-3])
def test_errors_in_the_first_stage_change_no_choice(rule, error):
    problem = posed(Logistic(), 0.0, numbers=5, levels=20, slope=0.5)
    method, whole = method_for_problem(problem, FOLD), cross_validate(problem, FOLD).path

    def wrongly(penalty, tolerance):
        point = method.solve(penalty)
        wrong = point._replace(held_out=point.held_out * (1 + error), coefs=0 * point.coefs)
        return wrong if tolerance == ROUGH else point

    coarse = search_penalties(replace(method, solve_within=wrongly), rule, Progress(), exact=False).path
    found, wanted = (choose_penalty(path, rule == "1se") for path in (coarse, whole))
    assert coarse.penalties[found] == pytest.approx(whole.penalties[wanted], rel=1e-12)
    assert coarse.coefs[found] == pytest.approx(whole.coefs[wanted], abs=1e-6)


@pytest.mark.parametrize("loss", [Logistic(), Squared()], ids=repr)
@pytest.mark.parametrize(("slope", "is_strong"), [(2.0, False), (0.1, True)])
def test_strong_ridges_are_solved_only_where_the_best_may_be_among_them(loss, slope, is_strong):
    problem = posed(loss, 0.0, numbers=30, levels=1, slope=slope)
    method, whole = method_for_problem(problem, FOLD, compiled=False), cross_validate(problem, FOLD).path
    coarse = search_penalties(method, "min", Progress(), exact=False).path
    best = whole.penalties[whole.cv_loss.argmin()]
    assert (best > method.grid.strong_above) == is_strong
    assert (coarse.penalties[1] > method.grid.strong_above) == is_strong
    assert coarse.penalties[coarse.cv_loss.argmin()] == pytest.approx(best, rel=1e-12)


def saved_and_judged(l1_ratio, idle_columns):
    rng = np.random.default_rng(2)
    x, ward = rng.normal(size=ROWS), rng.choice(list("abc"), ROWS)
    y = x + (ward == "a") + rng.logistic(size=ROWS) > 0
    features = features_of(x=x, ward=ward, **{f"z{k}": rng.normal(size=ROWS) for k in range(idle_columns)})
    source, learner = source_of(features, y, Logistic()), LinearLearner(PenaltyChoice(l1_ratio=l1_ratio))
    return features, *(each.tune(source, Logistic(), Progress()) for each in (learner, for_judging(learner)))


@pytest.mark.parametrize("l1_ratio", [0.0, 1.0])
def test_a_model_that_is_only_judged_is_the_same_model(l1_ratio):
    features, saved, judged = saved_and_judged(l1_ratio, idle_columns=5)
    assert not len(judged.solution.trace)
    assert judged.settings == saved.settings
    assert judged.scorer.score(features) == pytest.approx(saved.scorer.score(features), abs=1e-7)


def test_on_a_level_curve_it_may_take_another_penalty_that_is_as_good():
    _, saved, judged = saved_and_judged(1.0, idle_columns=0)
    assert judged.tuning.held_out_loss.min() == pytest.approx(saved.tuning.held_out_loss.min(), rel=1e-6)


def test_a_second_minimum_is_found_beyond_a_rise():
    coarse, whole = both_paths(posed(Squared(), 0.0, numbers=60, levels=100, slope=0.0), "min")
    best = whole.cv_loss.argmin()
    assert (np.diff(whole.cv_loss[:best]) > 0).sum() > 10
    assert coarse.penalties[coarse.cv_loss.argmin()] == pytest.approx(whole.penalties[best], rel=1e-12)
