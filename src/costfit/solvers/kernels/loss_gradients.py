"""Compiled values, gradients and curvatures of the logistic, squared, Huber and deviance losses.

`costfit.losses` has the same formulas in NumPy. A further loss needs a kind, and a branch in each public
function here.
"""

from typing import NamedTuple

import numpy as np

from costfit.losses import Loss
from costfit.losses.deviance import LARGEST_EXPONENT
from costfit.solvers.kernels.compiling import subroutine
from costfit.solvers.kernels.exp_log import exp_less, exp_minus, log_one_plus
from costfit.solvers.kernels.lanes import if_above, load, magnitude, store
from costfit.support.arrays import Floats

LOGISTIC, HUBER, DEVIANCE = range(3)
_KINDS = {"logistic": LOGISTIC, "huber": HUBER, "deviance": DEVIANCE}

_LOG_OF_COUNT = np.log(np.arange(256).clip(1))  # most targets of a deviance are small counts


class Formula(NamedTuple):
    """A kind of loss and its parameters. The squared loss is HUBER with an infinite delta."""

    kind: int
    under: float = 1.0
    over: float = 1.0
    delta: float = np.inf
    power: float = 1.0
    largest_exponent: float = LARGEST_EXPONENT


def compiled_formula(loss: Loss) -> Formula | None:
    """The compiled form of a built-in loss. A subclass may have changed the methods, so it has none."""
    if not loss.built_in or loss.compiled_form is None:
        return None
    kind, parameters = loss.compiled_form
    return Formula(_KINDS[kind], **{name: float(value) for name, value in parameters.items()})


@subroutine
def losses_and_slopes(formula: Formula, y: Floats, scores: Floats, losses: Floats) -> None:
    """For a block of rows with a fit in each lane: fill in `losses`, and replace each score by its slope."""
    if formula.kind == LOGISTIC:
        _logistic(y, scores, losses)
    elif formula.kind == DEVIANCE:
        _deviance(y, formula, scores, losses)
    else:
        _huber(y, formula, scores, losses)


@subroutine
def curvatures(formula: Formula, y: Floats, scores: Floats) -> None:
    """For a block of rows with a fit in each lane: replace each score by its second derivative."""
    rising, falling, most = 2 - formula.power, 1 - formula.power, formula.largest_exponent
    for i in range(len(y)):
        score = load(scores, i)
        if formula.kind == LOGISTIC:
            small = exp_minus(magnitude(score))
            second = small / ((1.0 + small) * (1.0 + small))
        elif formula.kind == DEVIANCE:
            second = exp_less(score * rising, 0.0, most) * rising
            second = second - exp_less(score * falling, 0.0, most) * (falling * y[i])
        else:
            price = if_above(y[i], score, formula.under, formula.over)
            second = if_above(magnitude(y[i] - score), formula.delta, 0.0, price)
        store(scores, i, second)


@subroutine
def row_slope(formula: Formula, y: float, score: float) -> float:
    """The slope of one row in one fit."""
    if formula.kind == LOGISTIC:
        return 1 / (1 + np.exp(-score)) - y
    if formula.kind == DEVIANCE:
        rising, falling = (2 - formula.power) * score, (1 - formula.power) * score
        return np.exp(min(rising, formula.largest_exponent)) - y * np.exp(
            min(falling, formula.largest_exponent)
        )
    error = min(max(y - score, -formula.delta), formula.delta)
    return -error * (formula.under if error > 0 else formula.over)


@subroutine
def _logistic(y: Floats, scores: Floats, losses: Floats) -> None:
    """In two short loops, so that the processor can work on several rows at once."""
    for i in range(len(y)):
        store(losses, i, exp_minus(magnitude(load(scores, i))))
    for i in range(len(y)):
        score, small = load(scores, i), load(losses, i)
        tail = small / (1.0 + small)
        far = if_above(score, 0.0, 1.0 - y[i], -y[i])  # apart from the tail, which rounding would lose
        store(scores, i, far + if_above(score, 0.0, 0.0 - tail, tail))
        store(losses, i, far * score + log_one_plus(small))


@subroutine
def _deviance(y: Floats, formula: Formula, scores: Floats, losses: Floats) -> None:
    """From log(μ / y), so that a close fit to a large y loses no digits. Where y is 0, from log μ."""
    power = formula.power
    rising, falling = 2 - power, 1 - power
    for i in range(len(y)):  # a loop of its own, as a call to the logarithm empties the vector registers
        seen = y[i] + (y[i] <= 0) * (1 - y[i])
        count = np.uint64(min(seen, len(_LOG_OF_COUNT) - 1))
        log_y = _LOG_OF_COUNT[count] if count == seen else np.log(seen)
        losses[i, 0], losses[i, 1] = log_y, seen if power == 1 else np.exp(rising * log_y)
    for i in range(len(y)):
        log_y, size, positive = losses[i, 0], losses[i, 1], 1.0 * (y[i] > 0)
        excess, most = load(scores, i) - log_y, formula.largest_exponent - rising * log_y
        if rising:
            slope = exp_less(excess * rising, positive, most)
            loss = slope * (1 / rising)
        else:
            slope, loss = excess * 0.0, excess
        if falling:
            second_term = exp_less(excess * falling, 1.0, most) * positive
            slope, loss = slope - second_term, loss - second_term * (1 / falling)
        else:
            loss = loss - excess * positive
        store(scores, i, slope * size)
        store(losses, i, loss * size)


@subroutine
def _huber(y: Floats, formula: Formula, scores: Floats, losses: Floats) -> None:
    for i in range(len(y)):
        error = y[i] - load(scores, i)
        size = magnitude(error)
        inner = if_above(size, formula.delta, formula.delta, size)
        store(scores, i, if_above(error, 0.0, -formula.under, formula.over) * inner)
        store(losses, i, if_above(error, 0.0, formula.under, formula.over) * inner * (size - inner * 0.5))
