"""Trees for simulated counts and amounts, with an exposure."""

import numpy as np
import pytest
from learner_support import features_of

from costfit.tasks.amount.reading import Exposed

pytest.importorskip("lightgbm")

from costfit.columns.sample import Sample
from costfit.learners.trees.learner import TreeLearner
from costfit.losses import Gamma, Poisson, Squared, Tweedie
from costfit.sources.memory import MemorySource
from costfit.support.progress import Progress

RNG = np.random.default_rng(0)
X = RNG.normal(size=3000).round()
OFFSET = RNG.normal(size=3000) - X / 2  # hides the effect from a fit that ignores it
MEAN = np.exp(OFFSET + 1.5 * (X > 0))


@pytest.mark.parametrize(
    ("loss", "y"),
    [
        (Poisson(), RNG.poisson(MEAN / 20)),
        (Gamma(), RNG.gamma(2, MEAN / 1e3)),
        (Tweedie(), RNG.gamma(RNG.poisson(MEAN / 20), 1e6)),
        (Squared(), RNG.normal(np.log(MEAN))),
    ],
    ids=["mostly zeros", "thousandths", "zeros and millions", "a quantity"],
)
def test_trees_find_the_effect_and_leave_the_offset_out_of_the_score(loss, y, one_run):
    y, features = y.astype(float), features_of(x=X)
    source = MemorySource(Sample(features, Exposed(y, np.exp(OFFSET)), np.ones(len(y))), 0).with_folds(
        3, seed=0
    )
    tuned = TreeLearner().tune(source, loss, Progress())
    score, held = tuned.scorer.score(features), source.out_of_fold(tuned.refits)
    assert score[X > 0].mean() - score[X <= 0].mean() == pytest.approx(1.5, abs=0.3)
    assert loss.link.to_prediction(score + OFFSET).sum() == pytest.approx(y.sum(), rel=0.1)
    assert loss.value(y, held.score + OFFSET).mean() == pytest.approx(tuned.tuning.held_out_loss.min())
