"""The last few points of a path, from which the next is predicted."""

import math
from functools import lru_cache

import numpy as np

from costfit.support.arrays import Floats

_KEPT = 5  # a polynomial of higher degree would amplify their errors too much on any grid
_DIGITS = 12  # of a gap between logarithms; the gaps of an even grid then repeat, and so do the weights


class History:
    """Points, as arrays of one shape. Extrapolating multiplies their errors by at most `amplification`."""

    def __init__(self, amplification: float) -> None:
        self._amplification = amplification
        self._logs: list[float] = []
        self._points = np.empty((0, 0))

    def add(self, strength: float, point: Floats) -> None:
        if strength == 0:
            return
        if not self._logs:
            self._points, self._shape = np.zeros((_KEPT, point.size)), point.shape
        self._points[len(self._logs) % _KEPT] = point.ravel()
        self._logs.append(math.log(strength))

    def predict(self, strength: float) -> Floats | None:
        """The point at this penalty, by a polynomial in its logarithm; None where there is no telling."""
        if not self._logs or strength == 0:
            return None
        wanted = math.log(strength)
        gaps = tuple([round(known - wanted, _DIGITS) for known in self._logs[: -_KEPT - 1 : -1]])
        weights = _weights(gaps, (len(self._logs) - 1) % _KEPT, self._amplification)
        return (weights @ self._points).reshape(self._shape)


@lru_cache(maxsize=256)
def _weights(gaps: tuple[float, ...], newest: int, amplification: float) -> Floats:
    """Lagrange weights at a gap of 0, for as many of the nearest points as `amplification` allows."""
    weights = [1.0]
    for count in range(1, len(gaps)):
        new, old = gaps[count], gaps[:count]
        if new in old:
            break
        more = [weight * new / (new - at) for weight, at in zip(weights, old, strict=True)]
        more.append(1 - sum(more))
        if sum(map(abs, more)) > amplification:
            break
        weights = more
    placed = np.zeros(_KEPT)
    placed[newest - np.arange(len(weights))] = weights
    return placed
