"""Trees for simulated times to an event."""

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from learner_support import features_of

from costfit.tasks.survival.censoring import FollowUp

pytest.importorskip("lightgbm")

from costfit.columns.sample import Sample
from costfit.learners.trees.learner import TreeLearner
from costfit.learners.trees.steps import HazardSteps
from costfit.losses import Cox
from costfit.sources.memory import MemorySource
from costfit.support.progress import Progress


def breslow(duration, event, weight, score):
    """The negative log partial likelihood, from its definition."""
    at_risk = (duration[None, :] >= duration[:, None]) @ (weight * np.exp(score))
    return (weight * event) @ (np.log(at_risk) - score)


def simulated(rows):
    """Whole-number times, so that ties and zeros are common. The log hazard is 1.2 higher in both tails."""
    rng = np.random.default_rng(0)
    x = rng.normal(size=rows).round()
    time, censored = rng.exponential(np.exp(-1.2 * (x != 0))), rng.exponential(0.6, rows)
    return x, np.floor(40 * np.minimum(time, censored)), (time <= censored).astype(float)


def tune(x, duration, event, fold, weight=None):
    weight = np.ones(len(x)) if weight is None else weight
    source = MemorySource(
        Sample(features_of(x=x), FollowUp(event, duration, 0 * event), weight, fold=fold), 0
    )
    return source, TreeLearner().tune(source, Cox(), Progress())


@settings(max_examples=30, deadline=None, derandomize=True)
@given(st.integers(0, 2**32 - 1), st.integers(1, 12))
def test_slopes_and_losses_are_those_of_the_partial_likelihood(seed, rows):
    rng = np.random.default_rng(seed)
    duration, event, weight = rng.integers([0, 0, 1], [4, 2, 4], (rows, 3)).T.astype(float)
    score = rng.normal(size=rows)
    up, down = (
        np.array([breslow(duration, event, weight, score + step) for step in by * np.eye(rows)])
        for by in (1e-5, -1e-5)
    )
    slope, _ = HazardSteps(Cox(), np.column_stack([duration, event]), weight, None).at(score)
    assert slope == pytest.approx((up - down) / 2e-5, abs=1e-6)
    losses = Cox().risk_sets(np.column_stack([duration, event]), weight).losses(score + 900)
    assert weight @ losses == pytest.approx(breslow(duration, event, weight, score), abs=1e-9)


def test_trees_find_a_hazard_that_is_not_monotone(one_run):
    x, duration, event = simulated(2000)
    source, tuned = tune(x, duration, event, np.arange(len(x)) % 3)
    score, held = tuned.scorer.score(features_of(x=x)), source.out_of_fold(tuned.refits).score
    assert score[x != 0].mean() - score[x == 0].mean() == pytest.approx(1.2, abs=0.2)
    folds = (np.arange(len(x)) % 3 == fold for fold in range(3))
    expected = sum(breslow(duration[f], event[f], np.ones(f.sum()), held[f]) for f in folds) / len(x)
    assert tuned.tuning.held_out_loss.min() == pytest.approx(expected)


def test_a_weight_counts_as_copies():
    x, duration, event = simulated(300)
    fold, copies = np.arange(300) % 3, np.arange(300) % 2 + 1
    _, weighted = tune(x, duration, event, fold, copies.astype(float))
    _, copied = tune(*(np.repeat(each, copies) for each in (x, duration, event, fold)))
    score = weighted.scorer.score(features_of(x=x))
    assert np.ptp(score) > 0.5
    assert score == pytest.approx(copied.scorer.score(features_of(x=x)), abs=1e-5)


def test_folds_of_one_row_still_show_a_signal(one_run):
    x = np.arange(10.0)
    source, tuned = tune(x, x, np.ones(10), np.arange(10))
    held = source.out_of_fold(tuned.refits).score
    assert tuned.tuning.held_out_loss.min() == pytest.approx(breslow(x, np.ones(10), np.ones(10), held) / 10)
    score = tuned.scorer.score(features_of(x=x))
    assert score[0] > score[-1] + 1


@pytest.mark.parametrize("events", [0, 1])
@pytest.mark.parametrize("duration", [np.zeros(12), np.arange(12.0)], ids=["all at 0", "distinct"])
def test_too_few_events_give_a_constant(events, duration):
    x = np.arange(12.0)
    _, tuned = tune(x, duration, (x < events).astype(float), np.arange(12) % 3)
    assert np.isfinite(tuned.tuning.held_out_loss).all()
    assert np.ptp(tuned.scorer.score(features_of(x=x))) == 0
