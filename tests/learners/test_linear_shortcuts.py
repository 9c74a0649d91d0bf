"""Shortcuts of the linear model, against the plain way."""

import numpy as np
import pytest
import statsmodels.api as sm
from learner_support import features_of, source_of
from msgspec.structs import replace
from scipy.special import expit

import costfit
from costfit.learners.linear import LinearBasis, LinearLearner
from costfit.learners.penalised import PenaltyChoice, tune_penalty
from costfit.learners.protocol import Shape
from costfit.losses import Squared
from costfit.solvers.design import Design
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


@pytest.mark.parametrize("usual", [[-1, -1], [0, 2], [1, -1]])
def test_a_usual_level_moves_its_column_down_by_one_and_nothing_else(usual):
    codes = np.random.default_rng(0).integers(-1, 3, (50, 2)).astype(np.int32)
    wanted = (codes[:, :, None] == np.arange(3)) - 1.0 * (np.array(usual)[:, None] == np.arange(3))
    sparse = Design.from_codes(np.empty((50, 0)), codes, [3, 3], usual).sparse
    assert (sparse.toarray() == wanted.reshape(50, 6)).all()
    assert sparse.nnz == np.count_nonzero(wanted)


def test_centred_levels_give_the_same_scorer():
    rng = np.random.default_rng(0)
    x, ward = rng.normal(size=ROWS), rng.choice(list("abc"), ROWS, p=[0.1, 0.8, 0.1])
    source = source_of(features_of(x=x, ward=ward), x + (ward == "b") + rng.normal(size=ROWS), Squared())
    basis, choice = LinearBasis.learn(source.summaries(), PenaltyChoice()), PenaltyChoice(0.05)
    centred = replace(basis, centre_levels=True)
    assert centred.design(source.sample.features).sparse.nnz < ROWS / 2
    one, other = (
        tune_penalty(source, each, Squared(), choice, Progress()).scorer for each in (basis, centred)
    )
    assert other.base == pytest.approx(one.base, abs=1e-9)
    assert other.level_effects[0] == pytest.approx(one.level_effects[0], abs=1e-9)


@pytest.mark.parametrize("keywords", [{"penalty": 0}, {"unpenalized": ["ward"]}, {}], ids=str)
def test_a_rare_level_without_events_leaves_the_usual_rows_their_interval(keywords):
    rng = np.random.default_rng(0)
    x, rare = rng.normal(size=1000), np.arange(1000) < 15
    y = (x - 1 + rng.logistic(size=1000) > 0) & ~rare
    table = {"x": x, "ward": np.where(rare, "rare", "usual"), "y": y}
    model = costfit.fit(table, "y", interval=0.95, calibration="none", validation="none", **keywords).model
    found = model.predict({"x": [0.0], "ward": ["usual"]})
    peer = sm.Logit(y[~rare], sm.add_constant(x[~rare])).fit(disp=0)
    low, high = expit(peer.conf_int()[0])
    assert found["high"][0] - found["low"][0] == pytest.approx(high - low, rel=0.1)
