import numpy as np
import pytest
from scipy.optimize import minimize_scalar
from sklearn.metrics import log_loss, mean_pinball_loss

from costfit.errors import CostfitError
from costfit.losses import Absolute, Huber, Logistic, Squared

LOSSES = [Logistic(miss=4), Squared(), Squared(under=3), Absolute(over=9), Huber(0.5), Huber(2, under=5)]


def rows(loss):
    y, score = np.random.default_rng(0).normal(size=(2, 200)) * 2
    return 1.0 * (y > 1) if isinstance(loss, Logistic) else y, score


@pytest.mark.parametrize("loss", LOSSES, ids=repr)
def test_derivatives_agree_with_finite_differences(loss):
    y, score = rows(loss)
    for function, derivative in ((loss.value, loss.slope), (loss.slope, loss.curvature)):
        change = (function(y, score + 1e-6) - function(y, score - 1e-6)) / 2e-6
        np.testing.assert_allclose(derivative(y, score), change, atol=1e-7)
    assert loss.curvature(y, score).max() <= loss.max_curvature


def test_values_agree_with_scikit_learn():
    y, score = rows(Absolute())
    assert Absolute(under=3).value(y, score).mean() == pytest.approx(
        2 * mean_pinball_loss(y, score, alpha=0.75)
    )
    y, score = rows(Logistic())
    assert Logistic().value(y, score).mean() == pytest.approx(log_loss(y, 1 / (1 + np.exp(-score))))


@pytest.mark.parametrize("loss", LOSSES, ids=repr)
def test_no_constant_beats_the_best(loss):
    y, _ = rows(loss)
    v = np.random.default_rng(1).integers(0, 4, len(y)) * 1.0
    searched = minimize_scalar(lambda level: v @ loss.value(y, level))
    assert v @ loss.value(y, loss.best_constant(y, v)) <= searched.fun * (1 + 1e-12)


def test_the_log_loss_is_finite_far_out():
    np.testing.assert_array_equal(Logistic().value(np.array([0, 1.0]), np.array([1e4, 1e4])), [1e4, 0])


@pytest.mark.parametrize("make", [lambda: Huber(0), lambda: Absolute(under=0), lambda: Squared(over=np.nan)])
def test_a_bad_setting_is_refused(make):
    with pytest.raises(CostfitError):
        make()
