"""What an encoding is learned from, exactly and over all rows: levels, moments and quantiles."""

from collections import Counter
from collections.abc import Callable
from dataclasses import dataclass
from functools import partial
from typing import Any, Self

import numpy as np

from costfit.columns.encoding import QUANTILE_SHARES, NumberSummary, Summaries, weigh_levels
from costfit.errors import CostfitError
from costfit.solvers.design.moments import Moments
from costfit.sources.cluster.layout import Block
from costfit.sources.cluster.quantiles import Probe, SortedColumn, find_quantiles
from costfit.sources.cluster.reading import Typed
from costfit.sources.cluster.selection import Selection
from costfit.support.arrays import Floats, Ints
from costfit.support.limits import MAX_LEVELS
from costfit.tables.cells import quote


@dataclass(frozen=True)
class _Number:
    moments: Moments
    """Of the values that are present."""
    least: float
    greatest: float
    missing_weight: float

    @classmethod
    def of(cls, values: Floats, weight: Floats, missing_weight: float) -> Self:
        anchor = np.asarray(values[0] if len(values) else 0.0)
        gaps = values - anchor
        moments = Moments.around(anchor, weight.sum(), weight @ gaps, weight @ gaps**2)
        return cls(moments, values.min(initial=np.inf), values.max(initial=-np.inf), missing_weight)

    def __add__(self, other: Self) -> Self:
        least, greatest = min(self.least, other.least), max(self.greatest, other.greatest)
        return type(self)(
            self.moments + other.moments, least, greatest, self.missing_weight + other.missing_weight
        )

    def summary(self, quantiles: Floats) -> NumberSummary:
        weight = float(self.moments.weight)
        variance = float(self.moments.squares) / (weight or 1)
        missing_share = self.missing_weight / (weight + self.missing_weight)
        return NumberSummary(quantiles, float(self.moments.mean), variance, missing_share)


@dataclass(frozen=True)
class _Columns:
    """One block's totals, and its sorted numbers for the quantile search."""

    totals: dict[str, Any]
    """A `_Number`, or a Counter of the weight at each level."""
    numbers: list[SortedColumn]

    @classmethod
    def of(cls, typed: Typed) -> Self:
        columns, weight = cls({}, []), typed.sample.weight
        for column in typed.sample.features:
            if not column.dtype.is_float():
                columns.totals[column.name] = Counter(weigh_levels(column, weight))
                continue
            values, own, missing = column.to_numpy(), weight, 0.0
            if column.has_nulls():
                absent = np.isnan(values)
                values, own, missing = values[~absent], weight[~absent], float(weight[absent].sum())
            columns.totals[column.name] = _Number.of(values, own, missing)
            columns.numbers.append(SortedColumn.of(values, own))
        return columns


def summarise(selection: Selection, add_up: Callable[..., Any]) -> Summaries:
    """`columns.encoding.summarise` on a cluster: one round, then more to find the quantiles."""
    columns = selection.working_copy(_Columns.of)
    totals = add_up(lambda block: (own := columns(block)) and own.totals, _add_totals)
    numbers = {name: total for name, total in totals.items() if isinstance(total, _Number)}
    weights = np.array([number.moments.weight for number in numbers.values()], dtype=np.float64)
    ranges = np.array([[number.least, number.greatest] for number in numbers.values()]).reshape(-1, 2)
    ranges[weights == 0] = 0

    def probe(brackets: list[Ints]) -> Any:
        return add_up(partial(_probe, columns, brackets), _add_probes)

    quantiles = dict(zip(numbers, find_quantiles(ranges, weights, QUANTILE_SHARES, probe), strict=True))
    return {
        name: total.summary(quantiles[name]) if name in numbers else dict(total)
        for name, total in totals.items()
    }


def _add_totals(first: dict[str, Any], second: dict[str, Any]) -> dict[str, Any]:
    totals = {name: total + second[name] for name, total in first.items()}
    for name, total in totals.items():
        if isinstance(total, Counter) and len(total) - (None in total) > MAX_LEVELS:
            raise CostfitError(
                f"Column {quote(name)} has more than {MAX_LEVELS:,} levels, which is the limit. "
                "Merge rare levels, or pass the column to --group or --drop."
            )
    return totals


def _probe(columns: Callable[[Block], _Columns | None], brackets: list[Ints], block: Block) -> object:
    own = columns(block)
    return own and [number.probe(each) for number, each in zip(own.numbers, brackets, strict=True)]


def _add_probes(first: list[Probe], second: list[Probe]) -> list[Probe]:
    return [mine + theirs for mine, theirs in zip(first, second, strict=True)]
