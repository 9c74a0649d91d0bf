import numpy as np
import pytest

from costfit.support.numerics import distinct_places, weighted_quantile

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
