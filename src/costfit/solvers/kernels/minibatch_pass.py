"""One pass of mini-batch steps."""

import numpy as np

from costfit.solvers.kernels.compiling import kernel
from costfit.solvers.kernels.loss_gradients import Formula, row_slope
from costfit.solvers.kernels.rowwise import RowMajor
from costfit.support.arrays import Floats, Ints


@kernel
def step_through(
    Z: RowMajor,
    offset: Floats,
    targets: tuple[Floats, Floats],
    formula: Formula,
    batches: Ints,
    weight: Floats,
    start: tuple[Floats, Floats, Floats],
    penalty: tuple[Floats, Floats, Floats],
    rate: float,
) -> Floats:
    """The coefficients after one step for each row of `batches`, on the columns z − offset.

    `start` holds the coefficients, the full gradient and each row's slope where the pass begins. A batch
    estimates only how the gradient has changed since then. `penalty` holds the ridge that is part of the
    gradient, then the L1 and L2 weights of the proximal step. `targets` holds y, and what is added to
    each row's score.
    """
    (first, full, slopes), (ridge, l1, l2), (y, row_offsets) = start, penalty, targets
    coef, change = first.copy(), np.zeros(len(first))
    for batch in range(len(batches)):
        shift, total = 0.0, 0.0
        for j in range(len(coef)):
            shift += offset[j] * coef[j]
            change[j] = ridge[j] * (coef[j] - first[j])
        for k in range(batches.shape[1]):
            i, score = batches[batch, k], -shift
            for j in range(Z.dense.shape[1]):
                score += Z.dense[i, j] * coef[j]
            for at in range(Z.starts[i], Z.starts[i + 1]):
                score += Z.values[at] * coef[Z.columns[at]]
            weighted_slope = weight[i] * (row_slope(formula, y[i], score + row_offsets[i]) - slopes[i])
            total += weighted_slope
            for j in range(Z.dense.shape[1]):
                change[j] += weighted_slope * Z.dense[i, j]
            for at in range(Z.starts[i], Z.starts[i + 1]):
                change[Z.columns[at]] += weighted_slope * Z.values[at]
        for j in range(len(coef)):
            downhill = coef[j] - rate * (full[j] + change[j] - total * offset[j])
            coef[j] = (downhill - min(max(downhill, -rate * l1[j]), rate * l1[j])) / (1 + rate * l2[j])
    return coef
