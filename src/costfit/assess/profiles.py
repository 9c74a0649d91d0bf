"""Each column's distribution, and the mean of the target across it."""

from typing import Any

import numpy as np
import polars as pl

from costfit.assess.cells import explained_share
from costfit.assess.tallies import Tally, bin_edges, cell_sums, histogram, largest_levels, level_codes
from costfit.columns.sample import Sample
from costfit.support.arrays import Floats
from costfit.support.json_data import plain
from costfit.support.long_rows import spread_if_long

MAX_COLUMNS = 300
MAX_LEVELS = 10


def profile_columns(sample: Sample) -> list[dict[str, Any]]:
    """Profiles in the table's order. Of a very wide table, those that say most about the target."""

    def profile(column: pl.Series) -> dict[str, Any]:
        return {
            "column": column.name,
            **(_number if column.dtype == pl.Float64 else _category)(column, sample),
        }

    profiles = spread_if_long(len(sample), profile, sample.features)
    strongest = np.argsort([-each["explained"] for each in profiles], kind="stable")[:MAX_COLUMNS]
    return plain([profiles[k] for k in np.sort(strongest)])


def _number(column: pl.Series, sample: Sample) -> dict[str, Any]:
    present = ~np.isnan(column.to_numpy())
    values, y, weight = column.to_numpy()[present], sample.y[present], sample.weight[present]
    absent = sample.weight[~present]
    missing = {
        "cases": sample.cases[~present].sum(),
        "mean": absent @ sample.y[~present] / absent.sum() if len(absent) else None,
    }
    if not len(values):
        return {"kind": "number", "explained": 0.0, "missing": missing, "histogram": None, "relation": None}
    tally = Tally.of(values, y, weight)
    bins = tally.position if len(tally.values) <= 10 else tally.equal_bins(10)
    size, total = cell_sums(bins, y, weight)
    cell = np.full(len(sample), len(size))
    cell[present] = bins
    edges = bin_edges(values, weight, 16, trim=0.002)
    drawn = tally.values[(tally.values >= edges[0]) & (tally.values <= edges[-1])]
    return {
        "kind": "number",
        "explained": explained_share(cell, sample),
        "missing": missing,
        "histogram": histogram(values, weight, edges),
        "extent": drawn[[0, -1]] if len(drawn) else edges[[0, -1]],
        "relation": {"x": cell_sums(bins, values, weight)[1] / size, "mean": total / size},
    }


def _category(column: pl.Series, sample: Sample) -> dict[str, Any]:
    codes, names = level_codes(column)
    size, total = cell_sums(codes, sample.y, sample.weight, len(names))
    kept, rest = largest_levels(size, MAX_LEVELS)

    def pooled(sums: Floats) -> Floats:
        return np.append(sums[kept], sums[rest].sum()) if len(rest) else sums[kept]

    return {
        "kind": "category",
        "explained": explained_share(codes, sample),
        "levels": [names[code] for code in kept] + [f"({len(rest):,} others)"] * bool(len(rest)),
        "cases": pooled(size),
        "mean": pooled(total) / pooled(size),
    }
