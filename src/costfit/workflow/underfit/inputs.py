"""The rows and the columns that the check looks at. Both are capped, and so is its time."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from typing import Self

import numpy as np
import polars as pl
from numpy.polynomial.chebyshev import chebvander

from costfit.columns.encoding import enum_codes
from costfit.columns.sample import Sample
from costfit.learners.scorer import Coefficient, Scorer
from costfit.support.arrays import Floats

# These keep the check to a few tenths of a second.
MOST_CELLS, MOST_CELLS_SCORED = 400_000, 4_000_000
MOST_NUMBERS, MOST_INDICATORS = 64, 32
ROWS_PER_INPUT = 8  # with fewer, the refitted lines are mostly noise
LEAST_AT_LEVEL = 10  # rows; a rarer level can show no interaction
EVENT_SHARE = 0.25  # rare events hold most of the information, so they may fill this much of a sample
WAVES = 6  # enough for a curve with two peaks
BENDS = 4  # a curve shows in its slowest waves; the others would add noise to the screening


def strongest_terms(scorer: Scorer, sample: Sample) -> list[Coefficient]:
    """The numbers, levels and gaps that move the linear score most."""
    names = set(sample.features.columns)
    terms = [term for part in scorer.parts for term in part.coefficients() if term.column in names]
    terms.sort(key=lambda term: -abs(term.value) * term.spread)
    distinct = {(term.column, term.kind, term.level): term for term in terms if term.spread > 0}.values()
    numbers = [term for term in distinct if term.kind == "number"]
    # A level that most rows have is told by the absence of the others.
    indicators = [
        term
        for term in distinct
        if term.kind != "number"
        and term.share * len(sample) >= LEAST_AT_LEVEL
        and (term.kind == "missing" or term.share <= 0.5)
    ]
    return (numbers[:MOST_NUMBERS] + indicators[:MOST_INDICATORS])[: len(sample) // ROWS_PER_INPUT]


def thinned(sample: Sample, inputs: int, most_rows: int, rng: np.random.Generator) -> Sample:
    """Few enough rows, weighted to stand for all."""
    scores = max(sample.classes, 1)
    most = min(
        most_rows, MOST_CELLS // (inputs + 4 * scores), MOST_CELLS_SCORED // (sample.features.width * scores)
    )
    if len(sample) <= most:
        return sample
    event = sample.y != 0
    events = max(int(event.sum()), 1)
    taken = min(events, max(EVENT_SHARE * most, most * events / len(sample)))
    chance = np.where(event, taken / events, (most - taken) / max(len(sample) - events, 1))
    rows = np.flatnonzero(rng.random(len(sample)) < chance)
    return replace(sample.take(rows), weight=sample.weight[rows] / chance[rows])


@dataclass(frozen=True)
class Inputs:
    """Columns as the corrections use them. The last axis is the rows', and all have a variance of about 1."""

    names: list[str]
    lines: Floats
    """Each input as the linear model has it."""
    ranks: Floats
    """Each input's ranks, whose products no outlier can dominate."""
    curved: list[int]
    """The inputs that have more than two values."""
    waves: Floats
    """For each of those, WAVES cosines of its rank."""
    bends: Floats
    """The slowest of these, less the straight line in each."""

    @classmethod
    def of(cls, features: pl.DataFrame, terms: Sequence[Coefficient]) -> Self:
        values = np.array([_values(features.get_column(term.column), term) for term in terms])
        ranks, curved = values.copy(), []
        for index in (index for index, term in enumerate(terms) if term.kind == "number"):
            distinct, counts = np.unique(values[index], return_counts=True)
            if len(counts) > 2:
                place = distinct.searchsorted(values[index])  # return_inverse is slow on many ties
                ranks[index] = (np.cumsum(counts) - counts / 2)[place] / len(place)
                curved.append(index)
        lines = standardised(values)
        waves, bends = (np.empty((len(curved), count, features.height)) for count in (WAVES, BENDS))
        for index, own, bend in zip(curved, waves, bends, strict=True):
            # Single precision is ample for a shape, and its cosine is several times quicker.
            own[:] = np.sqrt(2) * chebvander(np.cos(np.pi * ranks[index].astype(np.float32)), WAVES).T[1:]
            own -= own.mean(axis=1, keepdims=True)
            bend[:] = own[:BENDS] - np.outer(own[:BENDS] @ lines[index] / features.height, lines[index])
        return cls([term.column for term in terms], lines, standardised(ranks), curved, waves, bends)


def standardised(values: Floats) -> Floats:
    """Each row with a mean of 0 and a variance of 1; zeros where it is constant."""
    centred = values - values[:, :1]
    centred -= centred.mean(axis=1, keepdims=True)
    spread = np.sqrt(np.einsum("ij,ij->i", centred, centred) / values.shape[1])
    centred /= np.where(spread > 0, spread, 1.0)[:, None]
    return centred


def _values(column: pl.Series, term: Coefficient) -> Floats:
    if term.kind == "number":
        values = column.to_numpy() / term.spread
        gaps = np.isnan(values)
        return (
            np.where(gaps, 0.0 if gaps.all() else np.median(values[~gaps]), values) if gaps.any() else values
        )
    if term.level is None:
        return column.is_null().to_numpy().astype(np.float64)
    levels, codes = enum_codes(column)
    return (codes == (levels.index(term.level) if term.level in levels else -1)).astype(np.float64)
