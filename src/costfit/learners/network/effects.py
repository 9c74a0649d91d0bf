"""Trained networks as scorers, with each column's effect measured on training rows."""

from collections.abc import Sequence

import numpy as np

from costfit.columns.sample import Sample
from costfit.learners.curve_points import CurvePoints, Grids
from costfit.learners.network.inputs import NetworkInputs
from costfit.learners.network.layers import Layers, activation, output
from costfit.learners.network.scorer import Layer, NetworkScorer, Readout, credits
from costfit.learners.network.training import ScaledLoss
from costfit.support.arrays import Floats, Ints
from costfit.support.threads import spread

DECIMALS = 5  # of a weight; more would only lengthen model.json
ROWS_FOR_CREDITS = 2_000  # give a mean to 2% of a standard deviation
ROWS_FOR_CURVES = 64
PASSES_FOR_CURVES = 30_000  # rows times points; a wide table's curves use fewer rows


def scorers_of(
    networks: Sequence[Layers],
    losses: Sequence[ScaledLoss],
    inputs: NetworkInputs,
    grids: Grids,
    sample: Sample,
) -> list[NetworkScorer]:
    """One for each network, and then one for their mean."""
    # Outputs are put on one scale, so that they can be averaged.
    base, unit = np.mean([scaled.base for scaled in losses], axis=0), losses[0].unit
    networks = [
        [*hidden, (weights * (scaled.unit / unit), (biases * scaled.unit + scaled.base - base) / unit)]
        for (*hidden, (weights, biases)), scaled in zip(networks, losses, strict=True)
    ]
    sample = sample.at_most(ROWS_FOR_CREDITS)
    x, share = inputs.matrix(sample.features, np.float32), sample.weight / sample.weight.sum()
    points = CurvePoints(inputs.encoding, grids).values
    blocks = [
        np.unique(inputs.block(place, values) - inputs.means[span], axis=0, return_inverse=True)
        for place, (values, span) in enumerate(zip(points, inputs.spans, strict=True))
    ]
    count = np.clip(PASSES_FOR_CURVES // sum(len(block) for block, _ in blocks), 4, ROWS_FOR_CURVES)
    usual = x[np.random.default_rng(0).choice(len(x), count, p=share)]
    curves = spread(lambda layers: _partial_dependence(layers, usual, blocks, inputs.spans), networks)
    curves.append([np.mean(own, axis=0) for own in zip(*curves, strict=True)])

    readouts = []
    for place in range(len(base)):
        alone = [[*hidden, (last[0][:, place:], last[1])] for *hidden, last in networks]
        credited = np.array(spread(lambda layers: credits(layers, x, inputs), alone))
        centres, mean = share @ credited, credited.mean(axis=0)
        # All take the whole model's importances, so that they draw the same columns.
        importances = _listed(np.sqrt(share @ (mean - centres.mean(axis=0)) ** 2), unit)
        readouts.append(
            [
                Readout(
                    place,
                    float(base[place]),
                    unit,
                    _listed(centre, unit),
                    importances,
                    tuple(_listed(curve[:, place], unit) for curve in own),
                )
                for centre, own in zip([*centres, centres.mean(axis=0)], curves, strict=True)
            ]
        )
    saved = tuple(tuple(_saved(*layer) for layer in layers) for layers in networks)
    members = [*((each,) for each in saved), saved]
    return [
        NetworkScorer(inputs, own, grids, read)
        for own, read in zip(members, zip(*readouts, strict=True), strict=True)
    ]


def _partial_dependence(
    layers: Layers, x: Floats, blocks: Sequence[tuple[Floats, Ints]], spans: Sequence[slice]
) -> list[Floats]:
    """For each column, how the mean outputs of these rows move when it is set to each of its points."""
    (weights, biases), *later = layers
    total, before, found = x @ weights + biases, output(layers, x).mean(axis=0), []
    for (distinct, place), span in zip(blocks, spans, strict=True):
        moved = total - x[:, span] @ weights[span] + (distinct.astype(x.dtype) @ weights[span])[:, None]
        found.append(output(later, activation(moved)).mean(axis=1)[place] - before)
    return found


def _rounded(values: Floats) -> Floats:
    return values.astype(np.float64).round(DECIMALS)


def _listed(values: Floats, unit: float) -> tuple[float, ...]:
    return tuple((unit * _rounded(values)).tolist())


def _saved(weights: Floats, biases: Floats) -> Layer:
    return Layer(tuple(map(tuple, _rounded(weights).tolist())), tuple(_rounded(biases).tolist()))
