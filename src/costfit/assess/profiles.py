"""Each column's distribution, and the mean of the target across it."""

import numpy as np
import polars as pl
from msgspec import Struct

from costfit.assess.estimates import Number, Numbers
from costfit.assess.tallies import (
    Histogram,
    Tally,
    bin_edges,
    cell_sums,
    explained_share,
    histogram,
    largest_levels,
    level_codes,
)
from costfit.columns.blocks import block_ranks, block_sums, number_blocks, number_names
from costfit.columns.sample import Sample
from costfit.support.arrays import Floats, plain
from costfit.support.numerics import rounded_ends
from costfit.support.threads import spread_if_long

MAX_COLUMNS = 300
MAX_LEVELS = 10
BINS = 10


class NumberProfile(Struct, tag_field="kind", tag="number"):
    column: str
    explained: Number
    missing: dict[str, Number]
    histogram: Histogram | None
    relation: dict[str, Numbers] | None
    extent: Numbers = []


class CategoryProfile(Struct, tag_field="kind", tag="category"):
    column: str
    explained: Number
    levels: list[str]
    cases: Numbers
    mean: Numbers


def profile_columns(sample: Sample) -> list[NumberProfile | CategoryProfile]:
    """Profiles in the table's order. Of a very wide table, those that say most about the target."""

    def profile(column: pl.Series) -> NumberProfile | CategoryProfile:
        return _number(column, sample) if column.dtype == pl.Float64 else _category(column, sample)

    weaker = _weaker_numbers(sample) if sample.features.width > MAX_COLUMNS else set()
    columns = [column for column in sample.features if column.name not in weaker]
    profiles = spread_if_long(len(sample), profile, columns)
    strongest = np.argsort([-(each.explained or 0) for each in profiles], kind="stable")[:MAX_COLUMNS]
    return plain([profiles[k] for k in np.sort(strongest)])


def _weaker_numbers(sample: Sample) -> set[str]:
    """Numbers without gaps whose bins explain less than those of MAX_COLUMNS others."""
    names, weight = np.array(number_names(sample.features), object), sample.weight
    shares: dict[str, float] = {}
    centred, cases = sample.y - np.average(sample.y, weights=weight), np.maximum(sample.cases, 1).sum()
    for some, block in number_blocks(sample.features, names.tolist()):
        complete = ~np.isnan(block).any(axis=1)
        places, midranks = block_ranks(block[complete], weight)
        tenths = np.minimum(midranks * BINS + 1e-9, BINS - 1).astype(np.int64)
        bins = np.where(places.max(axis=1, keepdims=True) < BINS, places, tenths)
        size, total = (block_sums(bins, each, BINS) for each in (weight, weight * centred))
        left = 1 - (total**2 / np.where(size > 0, size, 1)).sum(axis=1) / (weight @ centred**2 or 1)
        cells = np.count_nonzero(size, axis=1)
        adjusted = np.where(cells > cases / 2, 0, 1 - left * (cases - 1) / np.maximum(cases - cells, 1))
        shares.update(zip(names[some][complete], adjusted.tolist(), strict=True))
    return set(sorted(shares, key=lambda name: -shares[name])[MAX_COLUMNS:])


def _number(column: pl.Series, sample: Sample) -> NumberProfile:
    present = ~np.isnan(column.to_numpy())
    values, y, weight = column.to_numpy()[present], sample.y[present], sample.weight[present]
    absent = sample.weight[~present]
    missing = {
        "cases": sample.cases[~present].sum(),
        "mean": absent @ sample.y[~present] / absent.sum() if len(absent) else None,
    }
    if not len(values):
        return NumberProfile(column.name, 0.0, missing, histogram=None, relation=None)
    tally = Tally.of(values, y, weight)
    bins = tally.position if len(tally.values) <= BINS else tally.equal_bins(BINS)
    size, total = cell_sums(bins, y, weight)
    cell = np.full(len(sample), len(size))
    cell[present] = bins
    edges = bin_edges(values, weight, 16, trim=0.002)
    drawn = tally.values[(tally.values >= edges[0]) & (tally.values <= edges[-1])]
    return NumberProfile(
        column=column.name,
        explained=explained_share(cell, sample),
        missing=missing,
        histogram=histogram(values, weight, edges),
        extent=list(rounded_ends(*(drawn if len(drawn) else edges)[[0, -1]])),
        relation=plain({"x": cell_sums(bins, values, weight)[1] / size, "mean": total / size}),
    )


def _category(column: pl.Series, sample: Sample) -> CategoryProfile:
    codes, names = level_codes(column)
    size, total = cell_sums(codes, sample.y, sample.weight, len(names))
    kept, rest = largest_levels(size, MAX_LEVELS)

    def pooled(sums: Floats) -> Floats:
        return np.append(sums[kept], sums[rest].sum()) if len(rest) else sums[kept]

    return CategoryProfile(
        column=column.name,
        explained=explained_share(codes, sample),
        levels=[names[code] for code in kept] + ([f"({len(rest):,} others)"] if len(rest) else []),
        cases=pooled(size).tolist(),
        mean=(pooled(total) / pooled(size)).tolist(),
    )
