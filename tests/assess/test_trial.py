import numpy as np
import polars as pl
import pytest
import statsmodels.api as sm
from statsmodels.stats.proportion import confint_proportions_2indep

from costfit.assess.resampling import Resamples
from costfit.assess.trial import imbalance, prevented_draws
from costfit.errors import CostfitError


def estimate(y, arm, risk=None, weight=None, group=None, cases=None):
    resamples = Resamples.draw(np.ones(len(y)) if weight is None else weight, group, 0, cases)
    found = resamples.estimate(prevented_draws(y, arm, risk, resamples))
    return [float(found[key]) for key in ("value", "low", "high")]


@pytest.mark.parametrize("design", ["plain", "groups", "sampling weights"])
def test_the_share_prevented_is_that_of_a_robust_poisson_regression(design):
    rng = np.random.default_rng(1)
    group = np.arange(6000) // (6 if design == "groups" else 1)
    risk, arm = rng.uniform(0.05, 0.6, 6000), (rng.random(6000) < 0.7).astype(float)[group]
    y = (rng.random(6000)[group] < risk * (1 - 0.3 * arm)).astype(float)
    weight = rng.uniform(1, 30, 6000) if design == "sampling weights" else np.ones(6000)
    model = sm.GLM(y * weight, sm.add_constant(arm), sm.families.Poisson(), exposure=risk * weight)
    fit = model.fit(cov_type="cluster", cov_kwds={"groups": group})
    value, *ends = estimate(y, arm, risk, weight, group if design == "groups" else None, np.ones(6000))
    assert value == pytest.approx(1 - np.exp(fit.params[1]))
    assert ends == pytest.approx(1 - np.exp(fit.conf_int()[1][::-1]), abs=0.012)


@pytest.mark.parametrize(("acted", "held"), [(90, 20), (30, 4), (0, 6)])
def test_counts_agree_with_the_score_interval_and_rows_outside_the_draw_do_not_count(acted, held):
    y, arm = np.array([1.0, 0, 1, 0, 1]), np.array([1, 1, 0, 0, np.nan])
    counts = np.array([acted, 500 - acted, held, 60 - held, 300.0])
    value, low, high = estimate(y[counts > 0], arm[counts > 0], weight=counts[counts > 0])
    least, most = confint_proportions_2indep(acted, 500, held, 60, "score", "ratio") if acted else (0, 0.07)
    assert value == pytest.approx(1 - acted / 500 / (held / 60))
    assert 1 - high == pytest.approx(least, abs=0.05)
    assert 1 - low == pytest.approx(most, rel=0.25, abs=0.03)


@pytest.mark.parametrize("events", [0, 10])
def test_a_small_arm_with_no_event_proves_nothing(events):
    value, low, high = estimate((np.arange(110) < events) * 1.0, (np.arange(110) < 100) * 1.0)
    assert -np.inf < low < value <= 0 < high


def test_an_empty_arm_is_refused():
    with pytest.raises(CostfitError, match="to go without"):
        estimate(np.array([0.0, 1, 1]), np.array([1, 1, np.nan]))


@pytest.mark.parametrize("size", [1, 10])
def test_arms_are_called_uneven_only_where_chance_did_not_decide(size):
    rng = np.random.default_rng(2)
    group = np.arange(2000) // size
    age, ward = rng.normal(size=2000)[group], rng.integers(12, size=2000)[group]
    features = pl.DataFrame({"age": age, "ward": ward.astype(str)})
    resamples = Resamples.draw(np.ones(2000), group if size > 1 else None, 0)
    fair = [imbalance((rng.random(2000) < 0.9)[group] * 1.0, None, features, resamples) for _ in range(30)]
    assert sum(map(len, fair)) <= 1
    (notice,) = imbalance((age + rng.normal(size=2000)[group] > 0) * 1.0, None, features, resamples)
    assert [place.column for place in notice.places] == ["age"]


def test_resamples_that_tie_are_not_ordered_by_rounding():
    rng = np.random.default_rng(2)
    arm, y = np.arange(600) % 2.0, np.arange(600) // 2 % 5 == 0
    resamples = Resamples.draw(np.ones(600), None, 0)
    plain, nearly = (
        prevented_draws(1.0 * y, arm, risk, resamples) for risk in (None, 0.3 + 1e-14 * rng.random(600))
    )
    assert nearly == pytest.approx(plain, abs=1e-9)
