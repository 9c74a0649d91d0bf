"""Small formulas that several layers share. Only NumPy is imported, so that prediction starts quickly."""

from typing import TypeVar

import numpy as np

from costfit.support.arrays import Floats, Ints

Numbers = TypeVar("Numbers", Floats, Ints)

WORTH_COUNTING = 1_000  # fewer values are sorted as quickly as they are examined

MIN_CASES = 20  # fewer may all be positive by chance, unless several are exactly 0
MIN_ZEROS = 2
# Standard deviations from the mean to 0. Beyond this, as for summer temperatures, values never test a bound.
REACH = 4


def sigmoid(log_odds: Floats) -> Floats:
    """1 / (1 + exp(−x)), without overflow in either tail."""
    small = np.exp(-np.abs(log_odds))
    return np.maximum(small, log_odds >= 0) / (1 + small)


def logit(risk: Floats) -> Floats:
    """log(p / (1 − p)), the inverse of `sigmoid`."""
    return np.log(risk) - np.log1p(-risk)


def log1p(x: Floats) -> Floats:
    """log(1 + x), with the sum's rounding put back. Without AVX-512, NumPy's is up to 4 times as slow."""
    total = 1 + x
    lost = total - 1
    np.subtract(x, lost, out=lost)
    lost /= total
    return np.add(np.log(total, out=total), lost, out=total)


def expm1(x: Floats) -> Floats:
    """exp(x) − 1, for x that cannot overflow. In single precision, NumPy's is slow in the same way."""
    return np.tanh(x / 2) * (np.exp(x) + 1) if x.dtype == np.float32 else np.expm1(x)


def bounded_exp(score: Floats) -> Floats:
    """exp(score), kept finite and above 0."""
    return np.exp(np.clip(score, -700, 700))


def softmax(scores: Floats) -> Floats:
    """Shares in proportion to exp(score), along the last axis."""
    highest = np.asfortranarray(scores).max(axis=-1, keepdims=True)  # NumPy is slow along short rows
    raised = np.exp(scores - highest)
    return raised / raised.sum(axis=-1, keepdims=True)


def sum_by(codes: Ints, values: Floats, at_least: int = 0) -> Floats:
    """The sum of the values at each code 0, 1, 2…, for `at_least` this many codes."""
    return np.bincount(codes, values, at_least).astype(np.float64, copy=False)


def groups_by(codes: Ints, group: Ints, count: int) -> Ints:
    """How many groups have a row at each of `count` codes. Groups are numbered from 0."""
    groups = int(group.max(initial=0)) + 1
    kind = np.int32 if count * groups < 2**31 else np.int64  # the shorter sorts twice as fast
    pairs = np.sort(codes.astype(kind) * groups + group.astype(kind))  # np.unique hashes, which is far slower
    pairs = pairs[np.diff(pairs, prepend=pairs[:1] - 1) != 0]
    return np.diff(np.searchsorted(pairs, np.arange(count + 1, dtype=kind) * groups))


def variance_of(values: Floats, weights: Floats) -> float:
    """The weighted mean square around the weighted mean."""
    return float(np.average((values - np.average(values, weights=weights)) ** 2, weights=weights))


def independent_cases(weight: Floats, cases: Floats) -> float:
    """Kish's number: fewer where the weights of cases differ."""
    return float(weight.sum() ** 2 / (weight**2 / cases).sum())


def distinct_places(values: Numbers) -> tuple[Numbers, Ints]:
    """The distinct values in rising order, and each value's place among them.

    Sorting is avoided where the values already rise, or are whole numbers in a short range.
    """
    if len(values) > WORTH_COUNTING:
        if (values[1:] >= values[:-1]).all():
            is_new = np.append(True, values[1:] != values[:-1])
            return values[is_new], np.cumsum(is_new) - 1
        if _are_countable(values):
            steps = (values - (low := values.min())).astype(np.int64)
            occurs = np.bincount(steps) > 0
            return low + np.flatnonzero(occurs).astype(values.dtype), (np.cumsum(occurs) - 1)[steps]
    return np.unique(values, return_inverse=True)


def _are_countable(values: Floats | Ints) -> bool:
    """Whether all are whole, in a range so short that a count for each number takes little more room."""
    is_whole = all((some == some.round()).all() for some in (values[:WORTH_COUNTING], values))
    return is_whole and float(values.max()) - float(values.min()) < 4 * len(values)


def weighted_quantile(values: Floats, weights: Floats, shares: Floats | float) -> Floats:
    """Quantiles in which a weight of 3 equals three copies of a value.

    Where a share falls exactly between two values, as the median of an even count does, the result
    is their midpoint.
    """
    present = weights > 0
    values, weights = values[present], weights[present]
    if len(values) > WORTH_COUNTING and not np.ptp(weights):
        values, reached = np.sort(values), np.cumsum(weights)
    elif len(values) > WORTH_COUNTING and _are_countable(values):
        values, place = distinct_places(values)
        reached = np.cumsum(sum_by(place, weights))
    else:
        order = np.argsort(values)
        values, reached = values[order], np.cumsum(weights[order])
    wanted, slack = np.asarray(shares) * reached[-1], 1e-12 * reached[-1]
    lower = np.searchsorted(reached, wanted - slack).clip(max=len(values) - 1)
    upper = np.searchsorted(reached, wanted + slack).clip(max=len(values) - 1)
    return values[lower] / 2 + values[upper] / 2


def clip_risk(risk: Floats) -> Floats:
    """Keep risks off exactly 0 and 1, which claim certainty and have no log odds."""
    return np.clip(risk, 1e-12, 1 - 1e-12)


def triangle_of(matrix: Floats) -> Floats:
    """R of the QR factorisation: RᵀR = matrixᵀ·matrix, without the digits that forming that product loses."""
    return np.asarray(np.linalg.qr(matrix, mode="r"))


def rounded_ends(low: float, high: float) -> tuple[float, float]:
    """Outwards to three digits, or more in a narrow range, since each is one person's value."""

    def rounded(end: float, outwards: int) -> float:
        digits = 2 - int(np.floor(np.log10(max(min(abs(end), high - low) or abs(end), 1e-300))))
        near = round(end, digits)
        return round(near + outwards * 10.0**-digits, digits) if outwards * (end - near) > 0 else near

    return rounded(float(low), -1), rounded(float(high), 1)


def is_never_negative(y: Floats, cases: Floats) -> bool:
    """Whether none is below 0, though enough of them come near it."""
    if not len(y) or y.min() < 0 or not y.any():
        return False
    if cases[y == 0].sum() >= MIN_ZEROS:
        return True
    scaled = y / y.max()
    mean, spread = np.average(scaled, weights=cases), variance_of(scaled, cases) ** 0.5
    return bool(cases.sum() >= MIN_CASES and mean < REACH * spread)
