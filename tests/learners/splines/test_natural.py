from itertools import pairwise

import numpy as np
from hypothesis import given
from hypothesis import strategies as st
from scipy.integrate import quad
from scipy.interpolate import CubicSpline

from costfit.learners.splines.curves import equally_rough, interpolate

knot_sets = st.lists(st.floats(0.01, 10), min_size=3, max_size=9).map(np.cumsum)


@given(knot_sets)
def test_matches_scipy_between_the_knots_and_is_straight_beyond(knots):
    heights = np.random.default_rng(0).normal(size=(len(knots), 2))
    reference = CubicSpline(knots, heights, bc_type="natural")
    inside = np.linspace(knots[0], knots[-1], 50)
    np.testing.assert_allclose(interpolate(knots, heights, inside), reference(inside), atol=1e-8)
    for end, distance in ((knots[0], -7.0), (knots[-1], 1e4)):
        tangent = reference(end) + distance * reference(end, 1)
        np.testing.assert_allclose(interpolate(knots, heights, np.array([end + distance]))[0], tangent, 1e-8)


@given(knot_sets)
def test_roughness_is_the_squared_length_of_the_coefficients(knots):
    coef = np.random.default_rng(1).normal(size=len(knots) - 2)
    curve = CubicSpline(knots, equally_rough(knots) @ coef, bc_type="natural")
    pieces = pairwise(knots)
    roughness = sum((b - a) ** 3 * quad(lambda x: curve(x, 2) ** 2, a, b)[0] for a, b in pieces)
    np.testing.assert_allclose(roughness, coef @ coef, rtol=1e-6)
