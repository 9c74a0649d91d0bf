import numpy as np
import pytest
from learner_support import features_of, source_of, tune

pytest.importorskip("lightgbm")

from costfit.learners.trees.learner import TreeLearner
from costfit.learners.trees.search import BoostingRun
from costfit.losses import Absolute, Logistic, Squared
from costfit.support.progress import Progress
from costfit.support.threads import limit_threads

RNG = np.random.default_rng(0)
COLUMNS = {f"x{index:02}": RNG.normal(size=500).round(1) for index in range(20)}
FEATURES = features_of(**COLUMNS)
Y = 2.0 * (COLUMNS["x00"] > 0) + (COLUMNS["x01"] > 0) + RNG.normal(0, 0.5, 500)


@pytest.fixture(scope="module")
def tuned():
    with limit_threads(1):
        return tune(TreeLearner(), FEATURES, Y)


def test_the_chosen_round_has_the_lowest_loss_and_the_refits_reproduce_it(one_run):
    tuned = tune(TreeLearner(), FEATURES, Y)
    tuning, held = tuned.tuning, source_of(FEATURES, Y).out_of_fold(tuned.refits)
    best = np.argmin(tuning.held_out_loss)
    assert tuning.chosen == tuning.values[best] == tuned.settings["rounds"] < tuning.values[-1]
    assert Squared().value(Y, held.score).mean() == pytest.approx(tuning.held_out_loss[best])
    assert Squared().value(Y, tuned.scorer.score(FEATURES)).mean() == pytest.approx(
        tuning.training_loss[best]
    )


def test_merged_folds_give_each_fold_a_refit_that_never_saw_it(monkeypatch, one_run):
    monkeypatch.setattr("costfit.learners.trees.learner.MUCH_INFORMATION", 0)
    learner, source = TreeLearner(merges_folds=True), source_of(FEATURES[:, :2], Y, folds=7)
    tuned = learner.tune(source, Squared(), Progress())
    # A refit starts from the mean of its training rows, which shows which rows those were.
    means = [Y[source.fold % 3 != fold % 3].mean() for fold in range(7)]
    assert [refit.base for refit in tuned.refits] == pytest.approx(means, rel=1e-12)
    held = source.out_of_fold(tuned.refits)
    assert Squared().value(Y, held.score).mean() == pytest.approx(tuned.tuning.held_out_loss.min())
    best = tuned.tuning.values[tuned.tuning.held_out_loss.argmin()]
    assert best < len(tuned.scorer.trees) == tuned.settings["rounds"] <= 1.25 * best + 5  # in stages of 10
    assert "merged into 3" in learner.describe(tuned, "7-fold cross-validation").tuning


def test_a_refit_stops_where_the_other_folds_lose_least():
    losses = np.array([[9.0, 9, 9], [5, 5, 8], [6, 6, 1], [7, 4, 5]])
    run = BoostingRun(None, None, [None] * 3, losses, np.ones(3))
    assert run.stages(1.0) == [2, 2, 1, 2]
    assert run.stages(3.0)[-1] == 3


def test_ten_folds_share_five_refits():
    source = source_of(FEATURES[:200, :1], Y[:200], folds=10)
    refits = TreeLearner().tune(source, Squared(), Progress()).refits
    means = [Y[:200][source.fold % 5 != fold % 5].mean() for fold in range(10)]
    assert [refit.base for refit in refits] == pytest.approx(means, rel=1e-12)


def test_curves_show_the_steps(tuned):
    first, second, *_ = sorted(tuned.scorer.curves(), key=lambda curve: -curve.importance)
    assert (first.column, second.column) == ("x00", "x01")
    np.testing.assert_allclose(first.effect, np.where(np.array(first.x) > 0, 1, -1), atol=0.2)
    assert all(refit.curves()[0].x == first.x for refit in tuned.refits)


def test_contributions_add_up_to_the_distance_from_the_mean_score(tuned):
    score = tuned.scorer.score(FEATURES)
    np.testing.assert_allclose(
        sum(tuned.scorer.contributions(FEATURES).values()), score - score.mean(), atol=1e-9
    )


def test_threads_and_the_order_of_columns_change_nothing_and_nothing_is_printed(tuned, capfd):
    with limit_threads(3):
        again = tune(TreeLearner(), FEATURES[:, ::-1], Y)
    assert again.scorer == tuned.scorer
    assert capfd.readouterr() == ("", "")


def test_an_interrupt_stops_the_first_stage():
    shares = []

    def interrupt(stage, share):
        shares.append(share)
        raise KeyboardInterrupt

    with pytest.raises(KeyboardInterrupt):
        TreeLearner().tune(source_of(FEATURES, Y), Squared(), Progress(interrupt))
    assert len(shares) == 1 and shares[0] < 0.1


@pytest.mark.parametrize("column", [[1.0] * 30, [np.nan] * 30, ["A"] * 30, [None] * 30])
def test_with_nothing_to_split_on_the_score_is_the_best_constant(column):
    features = features_of(x=column)
    scorer = tune(TreeLearner(), features, Y[:30], Absolute()).scorer
    np.testing.assert_allclose(scorer.score(features), np.median(Y[:30]))
    assert scorer.curves() == []


def test_a_constant_target_is_predicted_exactly():
    assert set(tune(TreeLearner(), FEATURES, np.full(500, 7.0)).scorer.score(FEATURES)) == {7.0}


@pytest.mark.parametrize("weight", [1e-6, 1.0, 1e9])
def test_separated_classes_give_finite_scores_at_any_weight(weight):
    y = COLUMNS["x00"] > 0
    score = tune(TreeLearner(), FEATURES[:, :2], y, Logistic(), weight=np.full(500, weight)).scorer.score(
        FEATURES
    )
    assert np.isfinite(score).all() and ((score > 0) == y).all()
