"""Scoring all folds at once gives what each refit gives on its own rows."""

import numpy as np
import pytest
from learner_support import features_of, source_of

from costfit.learners.linear import LinearLearner
from costfit.learners.penalised import PenaltyChoice
from costfit.learners.protocol import Shape
from costfit.losses import Squared
from costfit.support.progress import Progress

ROWS = 300


@pytest.mark.parametrize(
    "shape", [Shape(), Shape(bands={"z": (-0.5, 0.5)}), Shape(interactions=(("x", "ward"),))], ids=repr
)
def test_each_row_gets_the_score_of_its_own_refit(shape):
    rng = np.random.default_rng(0)
    (x, z, noise), ward = rng.normal(size=(3, ROWS)), rng.choice(list("abc"), ROWS)
    gap = rng.random(ROWS) < 0.2
    features = features_of(x=np.where(gap, np.nan, x), z=z, ward=ward)
    source = source_of(features, x + z + gap + (ward == "a") + noise, Squared())
    refits = LinearLearner(PenaltyChoice(0.01), shape=shape).tune(source, Squared(), Progress()).refits
    by_every_refit = np.array([each.score(features) for each in refits])
    assert any(refits[0].missing_effects)
    assert source.out_of_fold(refits).score == pytest.approx(
        by_every_refit[source.fold, range(ROWS)], abs=1e-12
    )
