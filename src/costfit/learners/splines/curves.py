"""Natural cubic splines, and quadratic ones that go only one way.

A natural spline is cubic between knots, straight beyond them, and fixed by its height at each knot.
Its second derivative, here its bend, is 0 at the outer knots and changes linearly between knots.
A monotone spline is a sum of smooth ramps, with weights of one sign (Ramsay, 1988).
"""

import numpy as np

from costfit.support.arrays import Floats


def interpolate(knots: Floats, heights: Floats, x: Floats) -> Floats:
    """The splines at x, one column for each column of `heights`."""
    span = knots[-1] - knots[0]
    knots, x = (knots - knots[0]) / span, (x - knots[0]) / span
    width = np.diff(knots)[:, None]
    bend = bends(knots, heights)
    slope = np.diff(heights, axis=0) / width - width * (2 * bend[:-1] + bend[1:]) / 6
    last_slope = slope[-1] + width[-1] * bend[-2] / 2
    flat = np.zeros_like(last_slope)

    # A polynomial for each piece, in the distance from its left knot. The first piece is the lower tail.
    start = np.concatenate([knots[:1], knots])
    powers = (
        np.vstack([flat, np.diff(bend, axis=0) / (6 * width), flat]),
        np.vstack([flat, bend / 2]),
        np.vstack([slope[0], slope, last_slope]),
        np.vstack([heights[0], heights]),
    )
    piece = np.searchsorted(knots, x, side="right")
    distance = (x - start[piece])[:, None]
    result = np.zeros((len(x), heights.shape[1]))
    for coefficient in powers:
        result *= distance
        result += coefficient[piece]
    return result


def bends(knots: Floats, heights: Floats) -> Floats:
    """The second derivative at each knot: the one that lets slopes meet there."""
    width = np.diff(knots)
    turns = np.diff(np.diff(heights, axis=0) / width[:, None], axis=0)
    return np.pad(np.linalg.solve(_overlaps(width), turns), ((1, 1), (0, 0)))


def equally_rough(knots: Floats) -> Floats:
    """Heights of splines, one in each column, whose sum with coefficients w has a roughness of |w|².

    Roughness is Σ h³ ∫ f″² over the pieces, h being a piece's width. The h³ makes a wiggle cost the same in
    a narrow piece as in a wide one, so a skewed column can bend where its rows are. A line costs nothing.
    """
    width = np.diff(knots) / (knots[-1] - knots[0])
    bend = np.linalg.inv(np.linalg.cholesky(_overlaps(width**4))).T
    slopes = np.cumsum(_overlaps(width) @ bend, axis=0)
    return np.pad(np.cumsum(width[1:, None] * slopes, axis=0), ((2, 0), (0, 0)))


def _overlaps(width: Floats) -> Floats:
    """∫ tᵢ tⱼ, where tᵢ is the tent that is 1 at inner knot i and 0 at the other knots."""
    shared = np.diag(width[1:-1] / 6, 1)
    return np.diag((width[:-1] + width[1:]) / 3) + shared + shared.T


def from_slopes(knots: Floats, slopes: Floats, x: Floats) -> Floats:
    """Curves that are 0 at the first knot, one for each column of `slopes`.

    A curve's slope changes evenly from knot to knot, and stays as it is beyond the outer ones. Each term
    below is a slope times something that never falls as x rises, so not even rounding turns a curve back.
    """
    result = np.outer(np.minimum(x - knots[0], 0), slopes[0])
    for k, width in enumerate(np.diff(knots)):
        along = ((x - knots[k]) / width).clip(0, 1)
        result += np.outer(1 - (1 - along) ** 2, slopes[k] * width / 2)
        result += np.outer(along**2, slopes[k + 1] * width / 2)
    return result + np.outer(np.maximum(x - knots[-1], 0), slopes[-1])


def ramp_slopes(knots: Floats) -> Floats:
    """For each knot, the slope at which a curve that is flat at all other knots rises by 1 between them."""
    width = np.pad(np.diff(knots), 1, mode="edge")
    return 2 / (width[:-1] + width[1:])
