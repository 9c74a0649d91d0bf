import msgspec
import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from learner_support import features_of, tune
from scipy.interpolate import CubicSpline

from costfit.columns.encoding import QUANTILE_SHARES
from costfit.learners.linear import LinearLearner
from costfit.learners.penalised import PenaltyChoice
from costfit.learners.splines.learner import SplineLearner, place_knots
from costfit.learners.splines.scorer import SplineScorer
from costfit.support.numerics import weighted_quantile

RNG = np.random.default_rng(0)
X, Z, NOISE = RNG.uniform(-2, 2, 600), RNG.normal(size=600), RNG.normal(0, 0.3, 600)
WARD = RNG.choice(["A", "B"], 600)
Y = X**2 + Z + (WARD == "B") + NOISE


def knots_of(values):
    return place_knots(weighted_quantile(np.asarray(values, float), np.ones(len(values)), QUANTILE_SHARES))


def fit(features, y=Y, weight=None, **penalty):
    return tune(SplineLearner(PenaltyChoice(**penalty)), features, y, weight=weight).scorer


@pytest.fixture(scope="module")
def mixed():
    features = features_of(x=X, z=np.where(np.arange(600) % 10, Z, np.nan), ward=WARD, flag=Z > 0)
    return features, tune(SplineLearner(PenaltyChoice()), features, Y)


@pytest.mark.parametrize("values", [[5], [0, 1], [0, 1, 2], [1, 2, 3, 4], [0] * 96 + [1, 2, 3, 40]])
def test_few_values_get_no_knots(values):
    assert len(knots_of(values * 20)) == 0


def test_a_count_that_is_mostly_zero_gets_distinct_knots_and_none_at_an_outlier():
    assert knots_of([0] * 68 + [1] * 15 + [2] * 9 + [3] * 5 + [5, 9, 1000]).tolist() == [0, 1, 2, 3]


@given(st.lists(st.floats(-1e12, 1e12) | st.sampled_from([0.0, 0.3, 0.1 + 0.2]), min_size=2, max_size=60))
def test_any_column_gives_finite_scores(values):
    features = features_of(x=values * 3)
    assert np.isfinite(fit(features, Y[: features.height], rule=0.1).score(features)).all()


def test_no_penalty_is_least_squares_on_the_natural_splines():
    features = features_of(x=X)
    scorer = fit(features, rule=0.0)
    knots = scorer.splines[0].knots
    basis = CubicSpline(knots, np.eye(len(knots)), bc_type="natural")(X)
    np.testing.assert_allclose(scorer.score(features), basis @ np.linalg.lstsq(basis, Y)[0], atol=1e-6)


def test_the_curve_is_drawn_in_the_columns_units_and_centred(mixed):
    _, tuned = mixed
    curve = tuned.scorer.curves()[0]
    np.testing.assert_allclose(curve.effect, np.square(curve.x) - np.mean(X**2), atol=0.25)
    assert curve.importance == pytest.approx(np.std(X**2), rel=0.05)
    assert all(refit.curves()[0].x == curve.x for refit in tuned.refits)


def test_only_straight_columns_report_a_slope(mixed):
    terms = [(term.column, term.kind) for term in mixed[1].scorer.coefficients()]
    assert terms == [("z", "missing"), ("flag", "number"), ("ward", "level"), ("ward", "level")]


def test_contributions_add_up_to_the_distance_from_an_average_row(mixed):
    features, tuned = mixed
    score = tuned.scorer.score(features)
    rest = score - sum(tuned.scorer.contributions(features).values())
    assert np.ptp(rest) < 1e-9
    assert rest[0] == pytest.approx(score.mean(), abs=0.03)


@pytest.mark.parametrize(("scale", "shift"), [(1e-9, 0), (1e9, 0), (-1, 0), (1000, 1.7e9)])
def test_units_do_not_matter(scale, shift):
    plain, moved = features_of(x=X, z=Z), features_of(x=X * scale + shift, z=Z)
    np.testing.assert_allclose(fit(moved).score(moved), fit(plain).score(plain), atol=1e-5)


def test_a_weight_is_copies():
    features, copies = features_of(x=X, z=Z), RNG.integers(1, 4, 600)
    rows = np.repeat(np.arange(600), copies)
    weighted, copied = fit(features, weight=copies, rule=0.01), fit(features[rows], Y[rows], rule=0.01)
    np.testing.assert_allclose(weighted.score(features), copied.score(features), atol=1e-6)


def test_great_stiffness_gives_the_linear_model():
    features = features_of(x=X, z=Z, ward=WARD)
    stiff = tune(SplineLearner(PenaltyChoice(0.01), stiffnesses=(1e10,)), features, Y).scorer
    line = tune(LinearLearner(PenaltyChoice(0.01)), features, Y).scorer
    np.testing.assert_allclose(stiff.score(features), line.score(features), atol=1e-5)


def test_stiffness_follows_the_truth():
    features = features_of(**{f"x{index}": RNG.normal(size=600) for index in range(8)}, x=X)
    chosen = [
        tune(SplineLearner(PenaltyChoice()), features, y).settings["stiffness"]
        for y in (X + 3 * NOISE, np.sin(3 * X) + NOISE)
    ]
    assert chosen == [30, 1]


def test_an_unpenalised_curve_outlasts_any_penalty():
    x, z = fit(features_of(x=X, z=Z), rule=1e6, unpenalized=("x",)).curves()
    assert x.importance > 1
    assert z.importance < 1e-4


def test_the_lasso_drops_a_useless_curve():
    x, idle = fit(features_of(x=X, idle=Z[::-1]), X**2 + NOISE, rule=0.1, l1_ratio=1.0).curves()
    assert x.importance > 1
    assert not any(idle.effect)


def test_a_skewed_column_bends_where_its_rows_are():
    features = features_of(x=np.exp(1.5 * Z))
    assert np.median(np.abs(fit(features, Z + NOISE).score(features) - Z)) < 0.06


@pytest.mark.parametrize(
    "damage",
    [{"knots": [0, 1, 1], "heights": [0, 1, 2]}, {"heights": [1.0]}, {"column": "ward"}, {"column": "z"}],
)
def test_a_damaged_curve_does_not_load(mixed, damage):
    saved = msgspec.to_builtins(mixed[1].scorer)
    assert msgspec.convert(saved, SplineScorer) == mixed[1].scorer
    saved["splines"][0].update(damage)
    with pytest.raises(msgspec.ValidationError):
        msgspec.convert(saved, SplineScorer)
