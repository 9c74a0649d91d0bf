"""Exponentials and logarithms of lanes. Each series has as many terms as reach the lanes' rounding."""

import math

from costfit.solvers.kernels.compiling import subroutine
from costfit.solvers.kernels.lanes import (
    Lanes,
    by_precision,
    exponent,
    if_above,
    if_equal,
    nearest_whole,
    power_of_two,
    repeat,
)

_LOG_2 = math.log(2)

_EXPM1, _SHORT_EXPM1 = (tuple(1 / math.factorial(n) for n in range(terms, 0, -1)) for terms in (12, 7))
_ATANH, _SHORT_ATANH = (tuple(2 / (2 * n - 1) for n in range(terms, 0, -1)) for terms in (10, 5))
# Exponents are held to these, so that results are normal numbers; in single precision, small squares too.
_FURTHEST, _SINGLE_LOWEST, _SINGLE_HIGHEST = 700.0, 40.0, 80.0


@subroutine
def _polynomial(x: Lanes, terms: tuple[float, ...]) -> Lanes:
    """Horner's rule on alternate terms, as two sums so that neither waits for the other."""
    square, waiting, total = x * x, repeat(terms[0], x), repeat(terms[1], x)
    for term in terms[2:]:
        waiting, total = total, waiting * square + term
    return waiting * x + total


@subroutine
def exp_minus(x: Lanes) -> Lanes:
    """e⁻ˣ for x ≥ 0, as 2ᵏ·eʳ with |r| ≤ log(2) / 2."""
    furthest = by_precision(x, _FURTHEST, _SINGLE_LOWEST)
    x = if_above(x, furthest, furthest, x)
    k = nearest_whole(x * (-1 / _LOG_2))
    r = k * -_LOG_2 - x
    return (_polynomial(r, by_precision(r, _EXPM1, _SHORT_EXPM1)) * r + 1.0) * power_of_two(k)


@subroutine
def exp_less(x: Lanes, one: float, most: float) -> Lanes:
    """eˣ − `one`, which is 0 or 1, with x held to `most`. Near x = 0, eˣ − 1 keeps its digits."""
    least = -by_precision(x, _FURTHEST, _SINGLE_LOWEST)
    most = min(most, by_precision(x, _FURTHEST, _SINGLE_HIGHEST))
    x = if_above(x, most, most, if_above(x, least, x, least))
    k = nearest_whole(x * (1 / _LOG_2))
    r = x - k * _LOG_2
    total = _polynomial(r, by_precision(r, _EXPM1, _SHORT_EXPM1)) * r
    return if_equal(k, 0.0 if one else 0.5, total, (total + 1.0) * power_of_two(k) - one)


@subroutine
def log_one_plus(x: Lanes) -> Lanes:
    """log(1 + x) for 0 ≤ x ≤ 1, by the series of 2·atanh; past √2, 1 + x is halved first."""
    turn = math.sqrt(2) - 1
    t = (x - if_above(x, turn, 1.0, 0.0)) / (x + if_above(x, turn, 3.0, 2.0))
    return _polynomial(t * t, by_precision(t, _ATANH, _SHORT_ATANH)) * t + if_above(x, turn, _LOG_2, 0.0)


@subroutine
def log(x: Lanes) -> Lanes:
    """For x > 0."""
    k = exponent(x)
    return k * _LOG_2 + log_one_plus(x * power_of_two(k * -1.0) - 1.0)


@subroutine
def log_one_plus_any(x: Lanes) -> Lanes:
    """log(1 + x) for any x ≥ 0. A tiny x keeps its digits."""
    k = exponent(x + 1.0)
    return k * _LOG_2 + log_one_plus(if_above(k, 0.0, (x + 1.0) * power_of_two(k * -1.0) - 1.0, x))
