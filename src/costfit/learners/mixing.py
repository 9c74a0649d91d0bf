"""How much weight each of several models deserves, by their out-of-fold scores.

Every mix on a grid is tried. The shares are the mean of the mixes, each weighted by its held-out likelihood.
So many rows give the best mix, and few rows give nearly equal shares, which noise cannot mislead.
"""

from collections.abc import Sequence
from itertools import product

import numpy as np
from msgspec import Struct

from costfit.columns.sample import Sample
from costfit.learners.scorer import Scorer
from costfit.losses import Loss
from costfit.support.arrays import Floats
from costfit.support.numerics import softmax

STEPS = 10  # of the grid of shares; the loss is flat near the best mix
LEAST_SHARE = 0.02  # a model with less is not worth its size and its time


def row_losses(loss: Loss, sample: Sample, score: Floats) -> Floats:
    """Each row's loss, times its weight and price. The score does not yet include the offset."""
    v = loss.row_weights(sample.loss_y, sample.weight)
    score = score if sample.offset is None else score + sample.offset
    return v * loss.row_losses(sample.loss_y, score, v)


def scores_out_of_fold(refits: Sequence[Scorer], sample: Sample, loss: Loss) -> Floats:
    assert sample.fold is not None
    score = refits[0].score_by_fold(refits, sample.fold, sample.features)
    # Cox's loss sets no level for a score, and compares rows of different folds.
    return score if loss.has_intercept else score - np.array([each.average for each in refits])[sample.fold]


def mean_over_folds(losses: Floats, weights: Floats) -> tuple[Floats, Floats]:
    """Each setting's mean held-out loss and its standard error, from a column of losses for each fold."""
    shares = weights / weights.sum()
    mean = np.average(losses, axis=1, weights=weights)
    return mean, np.hypot.reduce((losses - mean[:, None]) * np.sqrt(shares / (len(shares) - 1)), axis=1)


class Mix(Struct, frozen=True):
    kept: list[int]
    """The places of the models that have a share."""
    shares: Floats
    """A column for each of those. Row k was learned without fold k, and the last row from all folds."""


def learn_mix(scores: Floats, sample: Sample, loss: Loss) -> Mix:
    """`scores` has a row of out-of-fold scores for each model."""
    assert sample.fold is not None
    parts = (each for each in product(range(STEPS + 1), repeat=len(scores)) if sum(each) == STEPS)
    grid = np.array(list(parts)) / STEPS
    by_fold = np.array(
        [np.bincount(sample.fold, row_losses(loss, sample, np.tensordot(mix, scores, 1))) for mix in grid]
    )
    folds = by_fold.shape[1]
    counted = 1.0 - np.eye(folds + 1, folds)
    weight = counted @ np.bincount(sample.fold, loss.row_weights(sample.loss_y, sample.weight))
    cases = counted @ np.bincount(sample.fold, sample.cases)
    shares = softmax(cases[:, None] * _log_likelihood(counted @ by_fold.T / weight[:, None], loss)) @ grid
    kept = np.flatnonzero(shares[-1] >= LEAST_SHARE)
    shares = np.maximum(shares[:, kept], 1e-9)  # a fold may favour only a model that was dropped
    return Mix(kept.tolist(), shares / shares.sum(axis=1, keepdims=True))


def _log_likelihood(mean_loss: Floats, loss: Loss) -> Floats:
    """Of one case, less a constant. Where the errors have a scale, it is set to its best value."""
    if loss.has_dispersion:
        return -np.log(np.maximum(mean_loss, 1e-300)) / (2 if loss.smooth else 1)
    return -mean_loss
