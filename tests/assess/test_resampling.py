import numpy as np
import pytest
import statsmodels.api as sm
from scored import known_risks
from sklearn.metrics import roc_auc_score
from statsmodels.stats.proportion import proportion_confint

from costfit.assess.resampling import Z_95, Resamples
from costfit.support.numerics import sigmoid
from costfit.tasks.outcome.ranking import auc_draws
from costfit.tasks.outcome.reliability import slope_draws


def standard_error(resamples, draws):
    found = resamples.estimate(draws)
    return (found["high"] - found["low"]) / 2 / Z_95


@pytest.mark.parametrize(("rows", "weight"), [(300, 1), (20_000, 1), (300, 7), (40, 1e6)])
def test_a_mean_has_the_textbook_standard_error_for_its_number_of_cases(rows, weight):
    values = np.random.default_rng(0).normal(size=rows)
    resamples = Resamples.draw(np.full(rows, float(weight)), None, seed=0)
    expected = values.std() / np.sqrt(rows * weight)
    assert standard_error(resamples, resamples.mean(values)) == pytest.approx(expected, rel=0.12)


def test_repeats_within_a_group_add_no_certainty():
    values = np.random.default_rng(0).normal(size=200)
    resamples = Resamples.draw(np.ones(2000), np.repeat(np.arange(200), 10), seed=0)
    found = standard_error(resamples, resamples.mean(np.repeat(values, 10)))
    assert found == pytest.approx(values.std() / np.sqrt(200), rel=0.12)


def test_auc_and_slope_vary_as_a_full_bootstrap_and_the_likelihood_say():
    y, log_odds = known_risks(600)
    resamples = Resamples.draw(np.ones(600), None, seed=0)
    picks = np.random.default_rng(1).integers(600, size=(200, 600))
    full = np.std([roc_auc_score(y[pick], log_odds[pick]) for pick in picks])
    assert standard_error(resamples, auc_draws(y, log_odds, resamples)) == pytest.approx(full, rel=0.15)
    wald = sm.Logit(y, sm.add_constant(log_odds)).fit(disp=0).bse[1]
    assert standard_error(resamples, slope_draws(y, sigmoid(log_odds), resamples)) == pytest.approx(
        wald, rel=0.15
    )


def test_a_rate_of_zero_gets_wilsons_interval():
    resamples = Resamples.draw(np.ones(12), None, seed=0)
    found = resamples.rate(np.zeros(12))
    assert found["high"] == pytest.approx(proportion_confint(0, 12, method="wilson")[1])


def test_the_seed_fixes_the_resamples():
    first, again, other = (
        Resamples.draw(np.ones(50), None, seed).mean(np.arange(50.0)) for seed in (1, 1, 2)
    )
    assert np.array_equal(first, again)
    assert not np.array_equal(first, other)
