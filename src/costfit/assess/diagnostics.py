"""What the training table shows before any model is fitted: leaks, pure levels, copies and twins."""

import hashlib
from collections import defaultdict
from collections.abc import Callable, Iterator

import numpy as np
import polars as pl
from msgspec.structs import replace

from costfit.assess.tallies import level_codes
from costfit.columns.blocks import number_blocks, number_names
from costfit.columns.cases import stray_copy_notices
from costfit.columns.sample import Sample
from costfit.errors import Notice
from costfit.support.arrays import Floats
from costfit.support.threads import spread_if_long
from costfit.support.wording import listed
from costfit.tables.cells import quote

MAX_NOTICES = 5  # of one kind; the rest are counted
# With fewer cases of the rarer outcome, or of a quantity, chance alone makes near-copies.
MIN_CASES = 8
LEAK_ADVICE = "If it is not known at the moment of prediction, leave it out with --drop."

SKETCH_ROWS, SKETCH_SIZE = 2_000, 16
NEIGHBOURS = 32  # in the order of the sketches' first number
MIN_CORRELATION = 0.995  # heights in whole inches and in centimetres reach 0.997
MIN_VALUES = 10  # with fewer, a whole step of rounding would excuse any difference


def diagnose(sample: Sample, leaks: Callable[[Sample], list[Notice]]) -> list[Notice]:
    """Warnings about the table. What counts as a leak is the task's to say."""
    if not len(sample) or np.ptp(sample.y) == 0:
        return []
    # The column of --time is known beforehand, however closely the target follows it.
    suspects = [each for each in sample.features if not _is_time(each, sample)]
    leaking = leaks(replace(sample, features=pl.DataFrame(suspects))) if suspects else []
    return [*leaking, *stray_copy_notices(sample), *twin_notices(sample.features)]


def _is_time(column: pl.Series, sample: Sample) -> bool:
    return (
        sample.time is not None
        and column.dtype == pl.Float64
        and np.array_equal(column.to_numpy(), sample.time)
    )


def leak_notices(sample: Sample, check: Callable[[pl.Series], list[Notice]]) -> tuple[list[Notice], set[str]]:
    """The first few warnings that `check` gives of any column, and the names of all such columns."""
    checked = zip(sample.features.columns, spread_if_long(len(sample), check, sample.features), strict=True)
    found = {name: notices for name, notices in checked if notices}
    shown, rest = list(found)[:MAX_NOTICES], [quote(name) for name in list(found)[MAX_NOTICES:]]
    notices = [notice for name in shown for notice in found[name]]
    if rest:
        notices.append(Notice("leak", f"The same holds for {listed(rest, 20)}.", LEAK_ADVICE))
    return notices, set(found)


def twin_notices(features: pl.DataFrame) -> list[Notice]:
    alike = defaultdict(list)
    keys = spread_if_long(features.height, _fingerprint, features)
    for name, key in zip(features.columns, keys, strict=True):
        if key is not None:
            alike[key].append(name)
    set_of = {names[0]: names for names in alike.values()}
    for first, second in _close_pairs(features, [name for name in number_names(features) if name in set_of]):
        values = (features.get_column(name).to_numpy() for name in (first, second))
        if set_of[first] is not set_of[second] and _differ_by_rounding(*values):
            merged = set_of[first] + set_of[second]
            set_of.update(dict.fromkeys(merged, merged))
    sets = list({names[0]: names for names in set_of.values() if len(names) > 1}.values())
    messages = [
        f"Columns {listed([quote(name) for name in names])} hold the same information."
        for names in sets[:MAX_NOTICES]
    ]
    if len(sets) > MAX_NOTICES:
        messages[-1] += f" So do {len(sets) - MAX_NOTICES:,} more sets of columns."
    advice = "They share one effect, so neither coefficient means much alone. Keep one, and --drop the rest."
    return [Notice("twin_columns", message, advice) for message in messages]


def _close_pairs(features: pl.DataFrame, names: list[str]) -> Iterator[tuple[str, str]]:
    """Each number with its closest neighbour. Random projections spare comparing all pairs."""
    if len(names) < 2:
        return
    some, sketches = features[:: -(-features.height // SKETCH_ROWS)], np.empty((len(names), SKETCH_SIZE))
    directions = np.random.default_rng(0).normal(size=(some.height, SKETCH_SIZE))
    for places, block in number_blocks(some, names):
        present = ~np.isnan(block)
        means = np.nansum(block, axis=1) / present.sum(axis=1).clip(min=1)
        sketches[places] = np.where(present, block - means[:, None], 0.0) @ directions
    sketches /= np.hypot.reduce(sketches, axis=1, keepdims=True).clip(min=1e-300)
    order = np.argsort(np.abs(sketches[:, 0]))
    sketches, likeness = sketches[order], np.zeros((NEIGHBOURS, len(names)))
    for step in range(1, min(NEIGHBOURS, len(names))):
        likeness[step, :-step] = np.abs(np.einsum("ij,ij->i", sketches[:-step], sketches[step:]))
    for place in np.flatnonzero(1 - likeness.max(axis=0) < 3 * (1 - MIN_CORRELATION)):  # a sketch is rough
        first, second = sorted(order[[place, place + likeness[:, place].argmax()]])
        yield names[first], names[second]


def _differ_by_rounding(first: Floats, second: Floats) -> bool:
    """Correlation is not enough: the gap between two close dates, say, is information."""
    if not np.array_equal(blank := np.isnan(first), np.isnan(second)):
        return False
    first, second = ((each - each.mean()) / np.ptp(each) for each in (first[~blank], second[~blank]))
    first, second = first / first.std(), second / second.std()
    gaps = [np.diff(np.unique(each)) for each in (first, second)]
    correlation = np.mean(first * second)
    if min(map(len, gaps)) + 1 < MIN_VALUES or abs(correlation) < MIN_CORRELATION:
        return False
    rounding = sum(each.min() for each in gaps) + 1e-4  # the latter for a fixed number of significant digits
    return bool(np.abs(first - correlation * second).max() <= 0.75 * rounding)


def _fingerprint(column: pl.Series) -> bytes | None:
    """The same for columns that differ only in units, direction or the names of levels; None if constant."""
    if column.dtype == pl.Float64:
        values = column.to_numpy()
    else:
        codes, names = level_codes(column)
        first_row = np.full(len(names), len(codes))
        np.minimum.at(first_row, codes, np.arange(len(codes)))
        values = np.argsort(np.argsort(first_row)).astype(float)[codes]
    low, high = np.fmin.reduce(values), np.fmax.reduce(values)
    if not low < high:
        return None
    unit = (values - low) / (high - low)
    # A prime number of steps, so that round values do not sit where rounding could go either way.
    grids = (np.fmax(side * 999_983 + 0.37, -1).astype(np.int32) for side in (unit, 1 - unit))  # NaN is -1
    return hashlib.sha256(min(grid.tobytes() for grid in grids)).digest()
