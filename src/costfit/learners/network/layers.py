"""A row's way forward through the layers, and the slope's way back."""

from collections.abc import Callable, Sequence

import numpy as np
from msgspec import Struct

from costfit.support.arrays import Floats

Layers = Sequence[tuple[Floats, Floats]]
"""For each layer: weights with a row for each of its inputs, and biases. The last layer is linear."""


def _gate(total: Floats) -> Floats:
    """The logistic function, through tanh, which is quicker and cannot overflow."""
    gate = 0.5 * total
    np.tanh(gate, out=gate)
    gate *= 0.5
    gate += 0.5
    return gate


def activation(total: Floats) -> Floats:
    """SiLU: a smooth form of max(total, 0)."""
    return total * _gate(total)


def output(layers: Layers, x: Floats) -> Floats:
    for weights, biases in layers[:-1]:
        x = activation(x @ weights + biases)
    return x @ layers[-1][0] + layers[-1][1]


class Trace(Struct, frozen=True):
    """What a pass forward leaves for the pass back."""

    inputs: list[Floats]
    """Of each layer."""
    slopes: list[Floats]
    """Of each hidden unit's output in its total."""
    output: Floats


def forward(layers: Layers, x: Floats, dropout: Callable[[tuple[int, ...]], Floats]) -> Trace:
    """For a stack of networks, along the first axis of every array.

    `dropout` gives a factor for each hidden unit of each row: 0 for one that is left out.
    """
    inputs, slopes = [x], []
    for weights, biases in layers[:-1]:
        active = inputs[-1] @ weights
        active += biases[:, None]
        gate = _gate(active)
        slope = 1 - gate
        gate *= dropout(gate.shape)
        active *= gate
        slope *= active
        slope += gate
        inputs.append(active)
        slopes.append(slope)
    return Trace(inputs, slopes, inputs[-1] @ layers[-1][0] + layers[-1][1][:, None])


def backward(layers: Layers, trace: Trace, slope: Floats) -> Layers:
    """The loss's gradient in each weight and bias, from its slope in each output: the chain rule."""
    gradients = []
    for depth in reversed(range(len(layers))):
        gradients.append((trace.inputs[depth].mT @ slope, np.ones(slope.shape[1], slope.dtype) @ slope))
        if depth:
            back = layers[depth][0].mT
            # With one output, matmul takes a slow way to the same product.
            slope = slope * back if slope.shape[2] == 1 else slope @ back
            slope *= trace.slopes[depth - 1]
    return gradients[::-1]


def secants(layers: Layers, x: Floats) -> Floats:
    """Slopes m for each row, such that m · x is the first output at x less that at 0.

    This is the chain rule with each unit's secant in place of its tangent (DeepLIFT; Shrikumar et al., 2017).
    """
    usual, slopes = np.zeros_like(x[:1]), []
    for weights, biases in layers[:-1]:
        total, usual_total = x @ weights + biases, usual @ weights + biases
        x, usual, run = activation(total), activation(usual_total), total - usual_total
        slopes.append(np.divide(x - usual, run, out=np.full_like(run, 0.5), where=run != 0))
    slope = layers[-1][0][:, 0]
    for (weights, _), own in zip(layers[-2::-1], slopes[::-1], strict=True):
        slope = (slope * own) @ weights.T
    return slope
