"""Curves that go only one way: sums of smooth ramps, with weights of one sign (Ramsay, 1988)."""

import numpy as np

from costfit.support.arrays import Floats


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
