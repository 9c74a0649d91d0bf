import numpy as np
import pytest

from costfit.support.numerics import distinct_places, expm1, log1p, weighted_quantile

COUNTS = np.random.default_rng(0).integers(-40, 300, 3_000) * 3
VALUES = {
    "integers": COUNTS,
    "whole numbers": COUNTS + 1e15,
    "unsigned and huge": (COUNTS + 120).astype(np.uint64) + np.uint64(2**63),
    "one fraction": np.append(COUNTS, 0.5),
    "one far away": np.append(COUNTS, 1e300),
    "infinite": np.append(COUNTS, -np.inf),
    "rising": np.sort(COUNTS / 7),
}


@pytest.mark.parametrize("name", VALUES)
def test_distinct_places_match_numpy(name):
    for found, expected in zip(
        distinct_places(VALUES[name]), np.unique(VALUES[name], return_inverse=True), strict=True
    ):
        np.testing.assert_array_equal(found, expected, strict=True)


@pytest.mark.parametrize("name", ["whole numbers", "one fraction"])
def test_weighted_quantiles_are_those_of_copies(name):
    values, shares = VALUES[name], np.arange(17) / 16
    copies = np.random.default_rng(1).integers(0, 4, len(values))
    expected = np.quantile(values.repeat(copies), shares, method="averaged_inverted_cdf")
    np.testing.assert_array_equal(weighted_quantile(values, copies.astype(float), shares), expected)


@pytest.mark.parametrize("kind", ["spread", "close", "large whole", "not finite"])
def test_long_arrays_have_the_distinct_values_that_numpy_finds(kind):
    noise = np.random.default_rng(0).normal(size=60_000)
    values = {
        "spread": noise * 10.0 ** (np.arange(len(noise)) % 40 - 20),
        "close": -1.7e9 + noise * 1e-3,
        "large whole": 2**60 + (noise * 1e6).astype(np.int64),
        "not finite": np.append(noise, [-np.nan, np.inf, np.nan, -np.inf, 0.0, -0.0]),
    }[kind]
    for found, wanted in zip(distinct_places(values), np.unique(values, return_inverse=True), strict=True):
        np.testing.assert_array_equal(found, wanted)


def test_quantiles_of_a_long_array_of_equal_weights():
    values, shares = np.random.default_rng(0).normal(size=60_000), np.array([0, 0.01, 0.5, 0.123456, 1])
    wanted, before = np.quantile(values, shares, method="averaged_inverted_cdf"), values.copy()
    assert weighted_quantile(values, np.full(len(values), 3.0), shares) == pytest.approx(wanted, rel=1e-14)
    assert weighted_quantile(values, np.ones(len(values)), 0.5) == pytest.approx(wanted[2], rel=1e-14)
    np.testing.assert_array_equal(values, before)


@pytest.mark.parametrize("kind", [np.float32, np.float64])
def test_log1p_and_expm1_keep_their_digits_at_any_size(kind):
    sizes, rounding = np.geomspace(1e-30, 80, 2_000).astype(kind), float(np.finfo(kind).eps)
    for own, numpys, x in (log1p, np.log1p, np.r_[sizes, 1 / sizes]), (expm1, np.expm1, np.r_[sizes, -sizes]):
        assert own(x).dtype == kind
        assert own(x) == pytest.approx(numpys(x.astype(float)), rel=6 * rounding, abs=0)
