"""Isotonic regression, by pooling adjacent violators. Importing SciPy's takes longer than a small fit."""

import numpy as np

from costfit.support.arrays import Floats, Ints

FEW_POOLS = 16  # a round of NumPy that pools fewer costs more than the same work in a loop


def rising_steps(total: Floats, weight: Floats) -> tuple[Ints, Floats, Floats]:
    """The closest rising step function to total / weight: where each step starts, its height and weight."""
    starts = np.arange(len(total))
    while True:
        mean = total / weight
        kept = np.flatnonzero(np.append(True, mean[1:] > mean[:-1]))
        # Stopping when few are pooled keeps the time linear: one low value may swallow all, one a round.
        if len(mean) - len(kept) < max(FEW_POOLS, len(mean) // 10):
            break
        starts, total, weight = starts[kept], np.add.reduceat(total, kept), np.add.reduceat(weight, kept)
    steps: list[tuple[int, float, float]] = []
    for start, own, size in zip(starts.tolist(), total.tolist(), weight.tolist(), strict=True):
        while steps and steps[-1][1] / steps[-1][2] >= own / size:
            start, before, size_before = steps.pop()
            own, size = own + before, size + size_before
        steps.append((start, own, size))
    starts, total, weight = map(np.array, zip(*steps, strict=True))
    return starts, total / weight, weight
