import numpy as np
import pytest
from learner_support import features_of, source_of
from scipy.optimize import minimize_scalar

pytest.importorskip("lightgbm")

from costfit.columns.encoding import Encoding
from costfit.learners.trees.boosting import Booster, BoostingData, Growth, TableBins
from costfit.learners.trees.forest import Forest
from costfit.learners.trees.scorer import TreeScorer, read_columns
from costfit.losses import Absolute, Huber, Logistic, Squared

RNG = np.random.default_rng(0)
X, COUNT, CODE = RNG.normal(size=1500), RNG.poisson(1, 1500), RNG.integers(0, 70, 1500)
GAP = RNG.random(1500) < 0.2
Y = X * (CODE % 3) + 2 * GAP - COUNT + RNG.normal(size=1500)
LEVELS = np.array([None, *map(str, range(69))])


def table(x=X):
    return features_of(
        x=x, count=COUNT, gappy=np.where(GAP, np.nan, X[::-1]), code=LEVELS[CODE], kind=LEVELS[CODE % 2]
    )


def grow(features, y, loss, weight=None, rounds=30, growth=Growth(32, 3.0)):  # noqa: B008
    source = source_of(features, y, loss, weight)
    bins = TableBins.learn(Encoding.learn(source.summaries()), source.sample)
    booster = Booster(BoostingData.of(source.sample, bins, loss, seed=0), growth, None)
    booster.grow(rounds, 0.2)
    grids = tuple(number.grid for number in bins.numbers)
    return (
        TreeScorer(bins.encoding, booster.bases[0], booster.trees(1)[0], grids, (1.0,) * features.width),
        booster,
        bins,
    )


def test_scores_equal_lightgbms_own():
    features, y = table(), (Y > 0) * 1.0
    scorer, booster, bins = grow(features, y, Logistic(4, 1))
    rules = [rule for tree in scorer.trees for rule in tree.rule if isinstance(rule, tuple)]
    assert max(map(len, rules)) > 1 and max(map(max, rules)) > 32
    fresh = table(3 * RNG.normal(size=1500))
    own = booster.bases[0] + booster.model.predict(bins.matrix(fresh)[:-1], raw_score=True)
    np.testing.assert_allclose(scorer.score(fresh), own, atol=1e-12)


def test_contributions_from_leaves_equal_those_from_following_every_split():
    scorer, features = grow(table(), Y, Squared())[0], table()[:101]
    expected = np.zeros((features.width, features.height))
    Forest(scorer.trees).add_expected_contributions(read_columns(scorer.encoding, features), list(expected))
    np.testing.assert_allclose(list(scorer.contributions(features).values()), expected, atol=1e-12)


@pytest.mark.parametrize("loss", [Squared(), Absolute(3, 1), Huber(0.5, 1, 2)], ids=repr)
def test_the_stored_trees_have_the_loss_that_training_saw(loss):
    scorer, booster, _ = grow(table(), Y, loss)
    assert loss.value(Y, scorer.score(table())).mean() == pytest.approx(booster.losses[-1], rel=1e-9)
    assert booster.losses[-1] < 0.7 * booster.losses[0]


@pytest.mark.parametrize(
    "loss", [Logistic(4, 1), Squared(5, 1), Absolute(9, 1), Absolute(), Huber(0.5, 1, 3)], ids=repr
)
def test_each_side_of_a_split_ends_at_the_minimum_of_its_loss(loss):
    y = (Y > 0) * 1.0 if isinstance(loss, Logistic) else np.exp(Y / 3)
    features, weight = features_of(gap=GAP), RNG.integers(1, 4, 1500) * 1.0
    score = grow(features, y, loss, weight, rounds=150)[0].score(features)
    for side in (GAP, ~GAP):
        v = loss.row_weights(y[side], weight[side])
        best = minimize_scalar(lambda s, v=v, side=side: v @ loss.value(y[side], np.array(s)))
        assert v @ loss.value(y[side], score[side]) == pytest.approx(best.fun, rel=1e-4)


@pytest.mark.parametrize("loss", [Logistic(4, 1), Squared()], ids=repr)
def test_a_weight_is_copies(loss):
    y = (Y > 0) * 1.0 if isinstance(loss, Logistic) else Y
    copies = RNG.integers(1, 3, 1500)
    rows, growth = np.repeat(np.arange(1500), copies), Growth(8, 10.1)
    weighted = grow(table(), y, loss, copies, 10, growth)[0]
    copied = grow(table()[rows], y[rows], loss, None, 10, growth)[0]
    np.testing.assert_allclose(weighted.score(table()), copied.score(table()), atol=1e-5)
    assert weighted.average == pytest.approx(copied.score(table()[rows]).mean(), abs=1e-5)


@pytest.mark.parametrize(("scale", "shift"), [(1e-40, 0), (1e40, 0), (1, 1.7e9)])
def test_units_of_a_column_and_of_the_target_do_not_matter(scale, shift):
    plain, moved = table(X.round(3)), table(X.round(3) * scale + shift)
    expected = grow(plain, Y, Squared(), rounds=10)[0].score(plain)
    found = grow(moved, Y * scale + shift, Squared(), rounds=10)[0].score(moved)
    np.testing.assert_allclose((found - shift) / scale, expected, atol=1e-4)


def test_a_median_is_found_where_most_rows_sit_at_the_top_value():
    y, features = np.where(X > 0.8, 0.0, 1.0), features_of(x=X.round(1))
    assert np.abs(grow(features, y, Absolute(), rounds=100)[0].score(features) - y).mean() < 0.03


def test_a_blank_where_training_had_none_is_the_median():
    scorer = grow(table(), Y, Squared())[0]
    blank, median = table(np.full(1500, np.nan)), table(np.full(1500, np.median(X)))
    np.testing.assert_array_equal(scorer.score(blank), scorer.score(median))


def test_the_rarest_level_can_have_an_effect_of_its_own():
    code = np.where(np.arange(1500) < 10, 69, CODE % 40)
    features = features_of(code=LEVELS[code])
    first = grow(features, 10.0 * (code == 69), Squared(), rounds=1)[0]
    assert [first.encoding.categories[0].levels[place] for place in first.trees[0].rule[0]] == [LEVELS[69]]
