import numpy as np
import pytest
from scipy.optimize import isotonic_regression

from costfit.assess.calibration import rising_steps

RNG = np.random.default_rng(0)
RAMP = np.linspace(0, 1, 5_000)
TARGETS = {
    "one value": np.array([0.3]),
    "events": (RNG.random(5_000) < RAMP**2).astype(float),
    "noise": RNG.normal(size=5_000),
    "rising": RAMP,
    "falling": -RAMP,
    "one low value swallows all": np.append(RAMP, -1e5),
}


@pytest.mark.parametrize("name", TARGETS)
def test_steps_match_scipy(name):
    y = TARGETS[name]
    weight = np.random.default_rng(1).uniform(0.1, 5, len(y))
    starts, heights, sizes = rising_steps(weight * y, weight)
    expected = isotonic_regression(y, weights=weight)
    np.testing.assert_array_equal(starts, expected.blocks[:-1])
    np.testing.assert_allclose(heights, expected.x[starts], rtol=1e-11)
    np.testing.assert_allclose(sizes, expected.weights, rtol=1e-11)


def test_steps_of_equal_height_are_one():
    starts, heights, _ = rising_steps(np.array([1.0, 0, 0, 1, 1, 0, 0, 0, 0]), np.ones(9))
    assert starts.tolist() == [0] and heights.tolist() == [1 / 3]


@pytest.mark.parametrize("repeats", [2, 500])
def test_rounding_in_fractional_weights_keeps_no_equal_steps_apart(repeats):
    for seed in range(20):
        weight = np.random.default_rng(seed).uniform(0.1, 5, repeats).repeat(3)
        starts, heights, _ = rising_steps(weight * np.tile([1.0, 0, 0], repeats), weight)
        assert starts.tolist() == [0] and heights == pytest.approx([1 / 3])
