import numpy as np
import pytest
import statsmodels.api as sm
from helpers import table_a
from hypothesis import given
from hypothesis import strategies as st
from scipy.special import expit
from sklearn.isotonic import IsotonicRegression

from costfit.assess.calibration import calibrate, fit_isotonic, fit_platt
from costfit.assess.choice import FoldLosses, choose_simplest
from costfit.tasks.quantity.task import correct_coverage


def outcomes(truth, rows=6000, seed=0):
    rng = np.random.default_rng(seed)
    score = rng.normal(-1, 1.5, rows)
    return score, (rng.random(rows) < truth(score)).astype(float), np.ones(rows), np.arange(rows) % 10


@pytest.mark.parametrize(("scale", "offset"), [(1, 0), (1e-8, 0), (1e8, 0), (1, 1.7e9)])
def test_platt_reaches_its_softened_targets_at_any_scale(scale, offset):
    x, y = table_a().to_numpy().T
    platt = fit_platt(x * scale + offset, y, np.ones(80))
    assert platt.apply(np.array([0, scale]) + offset) == pytest.approx([11 / 42, 31 / 42], abs=1e-9)


def test_platt_agrees_with_statsmodels_under_weights():
    score, y, _, _ = outcomes(lambda s: expit(0.5 * s - 1), rows=500)
    weight = np.random.default_rng(1).integers(1, 5, 500).astype(float)
    events, others = weight @ y, weight @ (1 - y)
    target = np.where(y == 1, (events + 1) / (events + 2), 1 / (others + 2))
    peer = sm.GLM(target, sm.add_constant(score), sm.families.Binomial(), freq_weights=weight).fit(tol=1e-13)
    assert fit_platt(score, y, weight).apply(score) == pytest.approx(peer.fittedvalues, abs=1e-9)


def test_isotonic_passes_through_the_steps_of_scikit_learn():
    score, y, _, _ = outcomes(expit, rows=800)
    score, weight = score.round(1), np.random.default_rng(1).integers(1, 5, 800).astype(float)
    ours = fit_isotonic(score, y, weight)
    peer = IsotonicRegression().fit(score, y, sample_weight=weight).predict(ours.scores)
    mixed = (peer > 0) & (peer < 1)
    assert mixed.sum() > 10
    assert np.array(ours.risks)[mixed] == pytest.approx(peer[mixed], abs=1e-12)


@pytest.mark.parametrize("fit", [fit_platt, fit_isotonic])
@given(st.lists(st.tuples(st.integers(-3, 3), st.booleans(), st.floats(0.01, 100)), min_size=1, max_size=20))
def test_a_calibrator_keeps_ties_and_order_and_never_claims_certainty(fit, rows):
    score, y, weight = np.array(rows, dtype=float).T
    risk = fit(score, y, weight).apply(np.array([-1e9, -4, -1, 0, 0, 0.5, 2, 4, 1e9]))
    assert ((risk > 0) & (risk < 1)).all()
    assert (np.diff(risk) >= 0).all()
    assert risk[3] == risk[4]


@pytest.mark.parametrize(
    ("truth", "expected"),
    [
        (expit, "none"),
        (lambda s: expit(0.4 * s), "platt"),
        (lambda s: np.where(s > -1, 0.7, 0.05), "isotonic"),
    ],
)
def test_auto_keeps_the_simplest_calibrator_that_is_good_enough(truth, expected):
    assert calibrate(*outcomes(truth)).choice.chosen == expected


def test_out_of_fold_risks_never_saw_their_own_outcomes():
    score, y, weight, fold = outcomes(expit, rows=500)
    flipped = np.where(fold == 0, 1 - y, y)
    before, after = (calibrate(score, each, weight, fold, "isotonic").out_of_fold for each in (y, flipped))
    assert (before[fold == 0] == after[fold == 0]).all()
    assert (before[fold != 0] != after[fold != 0]).any()


def test_an_offset_restores_coverage_only_where_it_is_off():
    y, weight = np.random.default_rng(0).normal(size=2000), np.ones(2000)
    too_low = correct_coverage(np.zeros(2000), y, weight, 0.9, cases=2000)
    assert (y <= too_low.out_of_fold).mean() == 0.9
    assert correct_coverage(np.full(2000, 1.28), y, weight, 0.9, cases=2000).calibrator.offset == 0


def test_the_paired_standard_error_decides_between_options():
    weights, simple = np.ones(4), np.array([1.0, 2.0, 3.0, 4.0])
    gains = np.array([0.3, -0.2, 0.2, -0.1])
    choice = choose_simplest(
        {"simple": FoldLosses(simple, weights), "rich": FoldLosses(simple - gains, weights)}
    )
    assert choice.chosen == "simple"
    assert choice.options[0].gap_error == pytest.approx(gains.std(ddof=1) / 2)
    steady = {"simple": FoldLosses(simple, weights), "rich": FoldLosses(simple - 0.05, weights)}
    assert choose_simplest(steady).chosen == "rich"


@pytest.mark.parametrize("slope", [0.3, 1, 6])
def test_platt_from_a_near_start_has_five_digits(slope):
    rng = np.random.default_rng(0)
    score, weight = rng.normal(size=600), rng.uniform(1, 3, 600)
    y = (rng.random(600) < expit(slope * score - 1)).astype(float)
    rest = score[60:], y[60:], weight[60:]
    found = fit_platt(*rest, near=fit_platt(score, y, weight))
    assert found.apply(score) == pytest.approx(fit_platt(*rest).apply(score), abs=1e-5)


@pytest.mark.parametrize("slope", [1, 5, 50])
def test_a_near_start_does_not_move_platt_on_few_heavy_rows(slope):
    for seed in range(100):
        rng = np.random.default_rng(seed)
        score, weight = rng.normal(size=20), 1e7 * rng.lognormal(0, 2, 20)
        y = (rng.random(20) < expit(slope * score)).astype(float)
        rest = score[4:], y[4:], weight[4:]
        found = fit_platt(*rest, near=fit_platt(score, y, weight))
        assert found.apply(score) == pytest.approx(fit_platt(*rest).apply(score), abs=1e-4)
