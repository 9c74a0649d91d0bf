"""What a quantity's training rows show: near copies of it, and a shape that calls for another loss."""

from dataclasses import dataclass
from functools import partial

import numpy as np
import polars as pl
from msgspec.structs import replace

from costfit.assess.diagnostics import LEAK_ADVICE, MIN_CASES, leak_notices
from costfit.assess.judgement import Sections
from costfit.assess.tallies import Tally, explained_share, level_codes, midranks
from costfit.columns.blocks import block_ranks, screened
from costfit.columns.sample import Census, Sample
from costfit.columns.target_inference import HANDFUL
from costfit.errors import Notice, Place
from costfit.model.predictor import Predictor
from costfit.support.arrays import Floats, Mask
from costfit.support.wording import number, percent
from costfit.tables.cells import quote
from costfit.tasks.task import Diagnostics

# Of the target's variance. A good honest predictor, such as last week's value, can reach 0.95.
LEAK_SHARE = 0.98
COUNT_SKEW = 0.25  # that of a Poisson count whose mean is 16
AMOUNT_SKEW = 1.5  # an exponential distribution has 2
LARGEST_COUNT = 1000  # whole numbers that go further are more often money


@dataclass(frozen=True)
class QuantityDiagnostics(Diagnostics):
    loss_was_chosen: bool = True

    def leaks(self, sample: Sample, grouped: bool) -> list[Notice]:
        return quantity_leaks(sample)

    def examine(
        self, sample: Sample, model: Predictor, census: Census, folds: int
    ) -> tuple[Sections, list[Notice]]:
        return {}, [] if self.loss_was_chosen else shape_notices(sample)


def quantity_leaks(sample: Sample) -> list[Notice]:
    y_rank = _ranks(sample.y, sample.weight)
    features = screened(sample.features, partial(_correlate_poorly, sample=sample, y_rank=y_rank))
    check = partial(_quantity_leak, sample=sample, y_rank=y_rank)
    return leak_notices(replace(sample, features=features), check)[0]


def _correlate_poorly(block: Floats, sample: Sample, y_rank: Floats) -> Mask:
    pairs = (block, sample.y), (block_ranks(block, sample.weight)[1], y_rank)
    return np.maximum(*(_squared_correlation(a, b, sample.weight) for a, b in pairs)) < LEAK_SHARE


def _quantity_leak(column: pl.Series, sample: Sample, y_rank: Floats) -> list[Notice]:
    if column.dtype == pl.Float64:
        rows = ~np.isnan(column.to_numpy())
        values, weight = column.to_numpy()[rows], sample.weight[rows]
        if np.maximum(sample.cases[rows], 1).sum() < MIN_CASES or weight.sum() < sample.weight.sum() / 4:
            return []
        # Ranks catch a copy on another scale, such as the target's logarithm.
        pairs = (values, sample.y[rows]), (_ranks(values, weight), y_rank[rows])
        share = max(float(_squared_correlation(a, b, weight)) for a, b in pairs)
    else:
        share = explained_share(level_codes(column)[0], sample)
    if share < LEAK_SHARE:
        return []
    explained = percent(round(share, 4))
    message = (
        f"Column {quote(column.name)} is nearly a copy of the target: alone it explains {explained} of it."
    )
    return [Notice("leak", message, LEAK_ADVICE, (Place(column.name),))]


def _ranks(values: Floats, weight: Floats) -> Floats:
    tally = Tally.of(values, values, weight)
    return midranks(tally.weight)[tally.position]


def _squared_correlation(a: Floats, b: Floats, weight: Floats) -> Floats:
    """Along the last axis; 0 where either is constant."""
    a, b = (values - values[..., :1] for values in (a, b))  # so a constant is exactly 0
    a, b = (values - (values @ weight / weight.sum())[..., None] for values in (a, b))
    a, b = (values / np.abs(values).max(axis=-1, keepdims=True, initial=1e-300) for values in (a, b))
    return ((a * b) @ weight) ** 2 / np.maximum((a**2 @ weight) * (b**2 @ weight), 1e-300)


def shape_notices(sample: Sample) -> list[Notice]:
    y, values = sample.y, np.unique(sample.y)
    if len(values) < 3 or values[0] < 0:
        return []
    centred = (y - np.average(y, weights=sample.weight)) / values[-1]
    second, third = (np.average(centred**power, weights=sample.weight) for power in (2, 3))
    skew = third / second**1.5
    # A few whole numbers that start at 1 are more likely grades or classes.
    starts_low = values[0] == 0 or (values[0] <= 2 and len(values) > HANDFUL)
    is_whole = (values == values.round()).all() and values[-1] <= LARGEST_COUNT
    if is_whole and (skew >= AMOUNT_SKEW or (starts_low and skew >= COUNT_SKEW)):
        kind, advice = "a count", "--loss poisson, with --exposure if rows differ in size or in time at risk"
    elif skew >= AMOUNT_SKEW:
        kind, advice = "a skewed amount", f"--loss {'tweedie' if values[0] == 0 else 'gamma'}"
    else:
        return []
    message = (
        f"The target looks like {kind}: it is never negative, and has a long tail up to "
        f"{number(values[-1])}. The squared loss lets the largest values steer the fit."
    )
    return [Notice("count_or_amount", message, f"Try {advice}. To keep this fit, give --loss squared.")]
