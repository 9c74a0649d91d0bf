"""Summing up rows in the terms of a profile: training rows once, and new rows a batch at a time."""

import math
from collections.abc import Mapping, Sequence
from typing import Any, Self

import numpy as np
import polars as pl
from msgspec import Struct
from msgspec.structs import replace

from costfit.assess.tallies import level_codes
from costfit.columns.blocks import block_quantiles, number_blocks, number_names
from costfit.columns.sample import Sample
from costfit.learners.scorer import Scorer
from costfit.model.drivers import drivers_of
from costfit.model.predictor import Predictor
from costfit.model.profile import ColumnProfile, Figure, Profile
from costfit.policies.policy import Policy
from costfit.solvers.design.sums import Moments
from costfit.support.arrays import Floats, Ints
from costfit.support.limits import FEWEST_PEOPLE
from costfit.support.numerics import distinct_places, groups_by, independent_cases, sum_by

MOST_ROWS = 20_000  # give a mean to under 1% of a standard deviation
MOST_CELLS = 4_000_000
COMMON = 0.01  # the share of rows that gives a level a bin of its own
ASSUMED_CASES = 1_000.0  # behind a model that does not say


def rows_to_explain(columns: int) -> int:
    """How many rows' contributions are worth working out."""
    return min(MOST_ROWS, max(MOST_CELLS // max(columns, 1), 200))


def moments_of(values: Floats, weight: Floats) -> Moments:
    """Along the last axis. NaN does not count."""
    weight = np.where(np.isnan(values), 0, weight)
    values, total = np.nan_to_num(values), weight.sum(axis=-1)
    mean = np.vecdot(weight, values) / np.where(total > 0, total, 1)
    return Moments(total, mean, np.vecdot(weight, (values - mean[..., None]) ** 2))


def spread_of(moments: Moments) -> Floats:
    return np.sqrt(moments.squares / np.where(moments.weight > 0, moments.weight, 1))


def contributions(scorer: Scorer, names: Sequence[str], features: pl.DataFrame) -> Floats:
    """Columns × scores × rows, with their sum as one more column. A given score is its own contribution."""
    if not names:
        return np.zeros((1, len(scorer.parts), features.height))
    parts = [part.contributions(features) or {names[0]: part.score(features)} for part in scorer.parts]
    found = np.array([[part[name] for part in parts] for name in names])
    if len(parts) > 1:  # only differences between classes matter
        found -= found.mean(axis=1, keepdims=True)
    return np.concatenate([found, found.sum(axis=0, keepdims=True)])


class ColumnSums(Struct, frozen=True):
    """Those of several batches add up."""

    bins: Floats
    values: Moments

    @classmethod
    def of(cls, profile: ColumnProfile, column: pl.Series, weight: Floats) -> Self:
        values = column.to_numpy() if profile.levels is None else np.full(len(column), np.nan)
        bins = np.bincount(profile.bin_of(column), weight, profile.bins).astype(float)
        return cls(bins, moments_of(values, weight))

    def __add__(self, other: Self) -> Self:
        return type(self)(self.bins + other.bins, self.values + other.values)


def independent_groups(weight: Floats, group: Ints | None) -> float | None:
    return None if group is None else independent_cases(sum_by(distinct_places(group)[1], weight), np.ones(1))


def log_amounts(decision_inputs: Floats) -> Floats:
    """NaN for 0, which has no unit."""
    return np.log(np.where(decision_inputs > 0, decision_inputs, np.nan))


def profile_of(
    sample: Sample,
    model: Predictor,
    policy: Policy,
    metrics: Mapping[str, Any],
    settings: Mapping[str, Any],
) -> Profile:
    everyone, names = sample.features, model.scorer.columns
    decision_inputs = pl.DataFrame(
        {name: sample.decision_inputs[name] for name in policy.columns | model.calibrator.columns}
    )
    sample = sample.at_most(rows_to_explain(len(names) * len(model.scorer.parts)))
    if sample.group is not None:  # the counts by group below need them numbered from 0
        sample = replace(sample, group=distinct_places(sample.group)[1])
    effects = moments_of(contributions(model.scorer, names, sample.features), sample.weight)
    binned = _number_profiles(sample, everyone, names)
    if (time := settings.get("time")) in binned:  # new rows always lie beyond
        binned[time] = replace(binned[time], bounds=None)
    columns = [
        _completed(binned.get(name) or _category_profile(name, sample), effects[place], sample)
        for place, name in enumerate(names)
    ]
    own = replace(
        sample,
        features=pl.DataFrame({name: sample.decision_inputs[name] for name in decision_inputs.columns}),
    )
    multipliers = [
        _completed(each, moments_of(log_amounts(sample.decision_inputs[name])[None], sample.weight), own)
        for name, each in _number_profiles(own, decision_inputs, decision_inputs.columns).items()
    ]
    expected = policy.outlook(model.scored(sample.features, sample.decision_inputs))
    outlook = {name: moments_of(values, sample.weight) for name, values in expected.items()}
    return Profile(
        independent_cases(sample.weight, sample.cases),
        tuple(columns),
        float(np.linalg.norm(spread_of(effects[-1]))),
        float(spread_of(moments_of(sample.y, sample.weight))),
        {name: Figure(float(each.mean), float(spread_of(each))) for name, each in outlook.items()},
        Figure.among(metrics),
        {
            name: value if isinstance(value, str) else float(value)
            for name, value in settings.items()
            if value is not None
        },
        tuple(multipliers),
        independent_groups(sample.weight, sample.group),
        _alike([sample.y], sample),
    )


def _completed(profile: ColumnProfile, effect: Moments, sample: Sample) -> ColumnProfile:
    profile = replace(profile, effects=_rounded(effect.mean), effect_spreads=_rounded(spread_of(effect)))
    if sample.group is None:
        return profile
    column = sample.features[profile.name]
    place = profile.bin_of(column)
    views = (
        [place == each for each in range(profile.bins)]
        if profile.levels
        else [place, column.is_null().to_numpy()]
    )
    return replace(profile, alike=_alike(views, sample))


def _alike(views: Sequence[np.ndarray], sample: Sample) -> float:
    """The largest correlation within groups, from how much more groups' sums vary than their cases'."""
    if sample.group is None:
        return 1.0
    group, weight, cases = sample.group, sample.weight, sample.cases
    pairs = np.sum(sum_by(group, weight) ** 2) - np.sum(weight**2 / cases)
    found = []
    for values in views:
        gaps = values - np.average(values, weights=weight)
        if pairs > 0 and (variance := np.average(gaps**2, weights=weight)) > 1e-20:
            products = np.sum(sum_by(group, weight * gaps) ** 2) - np.sum((weight * gaps) ** 2 / cases)
            # Centring on the mean of these very groups takes one group's worth away.
            found.append(products / pairs / variance + 1 / (group.max() + 1))
    return round(float(np.clip(max(found, default=1.0), 0, 1)), 4)


def _category_profile(name: str, sample: Sample) -> ColumnProfile:
    """With a bin for each common level that stands for several people."""
    column, weight = sample.features[name], sample.weight
    codes, names = level_codes(column)
    common = np.bincount(codes, weight * column.is_not_null().to_numpy(), len(names)) >= COMMON * weight.sum()
    people = sum_by(codes, sample.cases, len(names))
    if sample.group is not None:
        people = groups_by(codes, sample.group, len(names)).astype(float)
    named = np.flatnonzero(common & (people >= FEWEST_PEOPLE))
    binned = ColumnProfile(name, levels=tuple(names[code] for code in named))
    bins = ColumnSums.of(binned, column, weight).bins
    return replace(binned, shares=_rounded(bins / bins.sum()))


def _number_profiles(sample: Sample, everyone: pl.DataFrame, used: Sequence[str]) -> dict[str, ColumnProfile]:
    """With cuts at the deciles of a sample, and bounds around the values of `everyone`."""
    wanted, weight, profiles = set(used), sample.weight, {}
    names = [name for name in number_names(everyone) if name in wanted]
    ends = [
        pair
        for _, block in number_blocks(everyone, names)
        for pair in zip(
            np.fmin.reduce(block, axis=1).tolist(), np.fmax.reduce(block, axis=1).tolist(), strict=True
        )
    ]
    for some, block in number_blocks(sample.features, names):
        deciles, moments = block_quantiles(block, weight, np.arange(1, 10) / 10), moments_of(block, weight)
        figures = (each.tolist() for each in (deciles, moments.weight, moments.mean, spread_of(moments)))
        for name, values, extent, cuts, present, mean, spread in zip(
            names[some], block, ends[some], *figures, strict=True
        ):
            cuts, bounds = (sorted(set(cuts)), _round_bounds(*extent)) if present else ([], None)
            # NaN sorts after infinity, and so into the last bin.
            bins = np.bincount(np.array([*cuts, np.inf]).searchsorted(values), weight, len(cuts) + 2)
            profiles[name] = ColumnProfile(
                name, _rounded(bins / bins.sum()), tuple(cuts), None, mean, spread, bounds
            )
    return profiles


def _round_bounds(low: float, high: float) -> tuple[float, float]:
    step = 10.0 ** math.floor(math.log10(high - low) - 1) if high > low else 1.0
    return math.floor(low / step) * step, math.ceil(high / step) * step


def _rounded(values: Floats) -> tuple[float, ...]:
    return tuple(float(f"{value:.5g}") for value in values.tolist())


def recovered_profile(scorer: Scorer) -> Profile:
    """As much of a profile as a scorer's own encoding holds: means, spreads, gaps and levels."""
    first = scorer.parts[0]
    encoding = getattr(getattr(first, "linear", first), "encoding", None)
    drivers = [drivers_of(part) for part in scorer.parts]
    columns = []
    for number in encoding.numbers if encoding else ():
        gaps = number.missing_share
        mean = (number.centre - gaps * number.median) / (1 - gaps) if gaps < 1 else 0.0
        columns.append(ColumnProfile(number.name, (1 - gaps, gaps), mean=mean, spread=number.spread))
    for category in encoding.categories if encoding else ():
        shares = dict(zip(category.levels, category.shares, strict=True))
        gaps = shares.pop(None, 0.0)
        common = {level: share for level, share in shares.items() if share >= COMMON}
        others = max(1 - gaps - sum(common.values()), 0.0)
        columns.append(ColumnProfile(category.name, (*common.values(), others, gaps), levels=tuple(common)))
    spreads = [tuple(own[each.name].importance for own in drivers) for each in columns]
    whole = float(np.linalg.norm(spreads))
    measured = (
        replace(each, effects=(0.0,) * len(own), effect_spreads=own)
        for each, own in zip(columns, spreads, strict=True)
    )
    return Profile(ASSUMED_CASES, tuple(measured), whole, whole)
