import msgspec
import numpy as np
import pytest
from helpers import fit_quickly, mixed_table
from hypothesis import given
from hypothesis import strategies as st
from learner_support import features_of, tune
from msgspec import structs

from costfit.columns.response import Response
from costfit.columns.sample import Sample
from costfit.errors import CostfitError
from costfit.learners.mixing import row_losses
from costfit.learners.network.layers import output
from costfit.learners.network.learner import NetworkLearner
from costfit.learners.network.scorer import NetworkScorer
from costfit.learners.network.training import Networks, ScaledLoss, Schedule, orthogonalised
from costfit.losses import Absolute, Cox, Huber, Logistic, Multinomial, Poisson, Squared, Tweedie
from costfit.support.threads import limit_threads
from costfit.tasks.amount.reading import Exposed
from costfit.tasks.survival.censoring import FollowUp

RNG = np.random.default_rng(0)
A, B, WARD = *RNG.normal(size=(2, 600)), RNG.choice(list("ABC"), 600)
TRUTH = A * B + (WARD == "B")
FEATURES = features_of(a=A, b=B, gaps=np.where(A > 1, np.nan, RNG.normal(size=600)), ward=WARD)
Y = TRUTH + 0.3 * RNG.normal(size=600)
QUICK = NetworkLearner(steps=300)


@pytest.fixture(scope="module")
def tuned():
    return tune(QUICK, FEATURES, Y)


@pytest.mark.parametrize(
    "loss",
    [Logistic(4, 1), Squared(3, 1), Absolute(3, 1), Huber(0.5), Poisson(), Tweedie(), Multinomial(), Cox()],
    ids=lambda loss: loss.name,
)
@pytest.mark.parametrize("dropout", [0, 0.3])
def test_gradients_agree_with_finite_differences(loss, dropout):
    rng, rows, classes = np.random.default_rng(1), np.arange(20), 3 * isinstance(loss, Multinomial)
    y = rng.integers(0, 2 if isinstance(loss, Logistic | Cox) else 3, 20).astype(float)
    weight, response = rng.uniform(1, 3, 20), Response(y)
    if isinstance(loss, Cox):
        response = FollowUp(y, rng.integers(1, 9, 20).astype(float), 0 * y)
    elif isinstance(loss, Poisson):
        response = Exposed(y, np.exp(rng.normal(size=20)))
    sample = Sample(features_of(), response, weight, classes=classes)
    network = Networks([2, 1, 3], [5, 4, classes or 1], Schedule(1, 20, 0.1, dropout), 20, [rng])
    x, at, scaled = (
        rng.normal(size=(20, 6)),
        rng.normal(0, 0.5, network.parameters.size),
        ScaledLoss(loss, sample, rows),
    )
    state, outputs = rng.bit_generator.state, []

    def gradient(parameters):
        rng.bit_generator.state = state  # the same units are dropped each time
        return network.gradient(parameters[None], x, rows[None], slope)[0]

    def slope(batches, stacked):
        outputs.append(stacked[0])
        return scaled.slope(batches[0], stacked[0])[None]

    def total(parameters):
        gradient(parameters)
        return row_losses(loss, sample, scaled.scores(outputs[-1])).sum()

    numeric = np.array([total(at + step) - total(at - step) for step in 1e-6 * np.eye(len(at))]) / 2e-6
    assert gradient(at) * (20 * scaled.unit * scaled._usual) == pytest.approx(numeric, rel=1e-5, abs=1e-6)
    layers = [(weights[0], biases[0]) for weights, biases in network.layers(at[None])]
    assert np.allclose(outputs[-1], output(layers, x)) == (dropout == 0)


@pytest.mark.parametrize("shape", [(40, 8), (3, 8)])
def test_a_step_keeps_the_singular_vectors_and_evens_out_the_values(shape):
    left, _, right = np.linalg.svd(np.random.default_rng(0).normal(size=shape), full_matrices=False)
    step = orthogonalised(left[None] * np.geomspace(1, 10, len(right)) @ right, 2.0)[0]
    values = np.diag(left.T @ step @ right.T)
    assert step == pytest.approx(left * values @ right)
    assert values == pytest.approx(2, rel=0.35)


def test_a_strong_signal_in_hundreds_of_levels_is_learned():
    rng = np.random.default_rng(0)
    effects, level = rng.normal(size=450), rng.integers(0, 450, 5000)
    y = effects[level] + 0.05 * rng.normal(size=5000)
    features = features_of(level=level.astype(str))
    scorer = tune(NetworkLearner(steps=100), features, y).scorer
    assert np.std(scorer.score(features) - effects[level]) < 0.15


def test_it_learns_an_interaction_and_stops_where_held_out_loss_is_lowest(tuned):
    assert np.mean((tuned.scorer.score(FEATURES) - TRUTH) ** 2) < 0.1 * TRUTH.var()
    assert tuned.tuning.chosen == tuned.tuning.values[tuned.tuning.held_out_loss.argmin()]
    assert tuned.tuning.held_out_loss[0] == pytest.approx(Y.var() / 2, rel=0.01)
    refitted = np.mean([refit.score(FEATURES) for refit in tuned.refits], axis=0)
    assert tuned.scorer.score(FEATURES) == pytest.approx(refitted)


@given(st.floats(-1e300, 1e300) | st.just(np.nan), st.floats(-5, 5), st.sampled_from(["A", "new", None]))
def test_contributions_add_up_to_the_score_of_any_row(tuned, a, b, ward):
    row = features_of(a=[a, 0], b=[b, 0], gaps=[np.nan, 0], ward=np.array([ward, "B"], dtype=object))
    total = tuned.scorer.average + sum(tuned.scorer.contributions(row).values())
    assert total == pytest.approx(tuned.scorer.score(row), abs=1e-9)


def test_effects_are_measured_from_the_average_row(tuned):
    assert tuned.scorer.average == pytest.approx(tuned.scorer.score(FEATURES).mean(), abs=1e-3)
    ward = next(curve for curve in tuned.scorer.curves() if curve.column == "ward")
    assert np.subtract(ward.effect, ward.effect[0]) == pytest.approx([0, 1, 0], abs=0.2)


def test_the_model_is_the_same_on_one_thread_and_in_any_order_of_columns(tuned):
    with limit_threads(1):
        assert tune(QUICK, FEATURES[:, ::-1], Y).scorer == tuned.scorer


def test_the_unit_of_the_target_does_not_matter(tuned):
    scaled = tune(QUICK, FEATURES, Y * 2.0**60).scorer.score(FEATURES)
    assert scaled / 2.0**60 == pytest.approx(tuned.scorer.score(FEATURES), abs=1e-4)


def test_a_damaged_network_is_refused(tuned):
    with pytest.raises(ValueError, match="each reading the one before"):
        structs.replace(tuned.scorer, networks=(tuned.scorer.networks[0][1:],))
    assert msgspec.json.decode(msgspec.json.encode(tuned.scorer), type=NetworkScorer) == tuned.scorer


@pytest.mark.parametrize(
    ("keywords", "message"),
    [
        ({"model": "network", "dropout": 1}, "--dropout is 1"),
        ({"model": "network", "steps": 0}, "--steps is 0"),
        ({"model": "network", "decay": 0.1}, "--decay is not for --model network"),
        ({"dropout": 0.1}, "Add --model network"),
    ],
)
def test_settings_are_checked(keywords, message):
    with pytest.raises(CostfitError, match=message):
        fit_quickly(mixed_table(), **keywords)
