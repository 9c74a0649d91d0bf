"""How many cases the rows really are: weights that are not counts, and rows that are copies of others."""

import numpy as np
import polars as pl
from msgspec.structs import replace

from costfit.columns.response import Response
from costfit.columns.sample import Sample
from costfit.errors import Notice
from costfit.support.arrays import Floats, Ints
from costfit.tables.cells import count_rows, quote

# A median count this large is plausible only in a table of counts, not in rows of single cases.
LARGE_WEIGHT = 10
# With fewer sets of equal rows, or fewer copies, chance explains them or they change no figure.
MIN_REPEATED = 10
MIN_COPY_SHARE = 0.01
# Equal rows count as copies where they are this many times as common as chance would make them.
BEYOND_CHANCE = 10
# This many counts have a common factor by luck about once in a million tables.
COUNTS_FOR_A_FACTOR = 20
_FIRST_COLUMNS = 100  # of a wide table; where these tell all rows apart, the rest need not be read


def weight_notices(sample: Sample, column: str | None) -> list[Notice]:
    """A warning where `--weight` does not look like a count of identical rows."""
    if column is None or sample.surveyed:
        return []
    weight = sample.cases
    if not np.allclose(weight, weight.round(), rtol=1e-9, atol=0):
        sign = "are not whole numbers"
    elif np.median(weight) >= LARGE_WEIGHT and not _is_table_of_counts(sample):
        sign = f"are about {np.median(weight):,.0f} on rows that look like single cases"
    else:
        return []
    message = (
        f"The weights in column {quote(column)} {sign}, yet --weight counts copies: "
        f"{count_rows(len(sample))} were taken for {weight.sum():,.6g} cases in every interval and test."
    )
    advice = "If they are survey or other relative weights, give the column to --sampling-weight instead."
    return [Notice("weights_not_counts", message, advice)]


def _is_table_of_counts(sample: Sample) -> bool:
    """Whether cells mostly come with several values of the target, and with one row for each."""
    cell, row = _patterns(sample)
    return np.average(_is_mixed(cell, row)[cell], weights=sample.weight) >= 0.5 and 2 * row.max() >= len(row)


def group_copies(sample: Sample) -> tuple[Sample, list[Notice]]:
    """Make the copies of a row one group, unless the rows have groups already."""
    if sample.group is not None or (original := find_copies(sample)) is None:
        return sample, []
    message = (
        f"{len(sample) - original.max() - 1:,} of {count_rows(len(sample))} repeat another row exactly, far "
        "more than chance explains. Copies were kept in one fold, and count once in intervals and tests."
    )
    advice = "Remove the copies. If they are separate cases, give --group a column that tells cases apart."
    return replace(sample, group=original), [Notice("repeated_rows", message, advice)]


def stray_copy_notices(sample: Sample) -> list[Notice]:
    """A warning where copies of a row belong to different groups, and so to different folds."""
    if (original := find_copies(sample)) is None:
        return []
    group = np.arange(len(sample)) if sample.group is None else sample.group
    strays = pl.DataFrame({"original": original, "group": group}).n_unique() - original.max() - 1
    if strays < max(MIN_REPEATED, MIN_COPY_SHARE * len(sample)):
        return []
    message = (
        f"{strays:,} of {count_rows(len(sample))} repeat a row of another group exactly. Such rows can be "
        "in training and validation at once, which makes the model look better than it is."
    )
    return [Notice("copies_across_folds", message, "Remove the copies, or give them one id in --group.")]


def overlap_notices(training: Sample, test: Sample) -> list[Notice]:
    """A warning where rows of a test table are copies of training rows."""
    features = pl.concat([_as_plain(training.features), _as_plain(test.features)])
    y = np.concatenate([training.y, test.y])
    both = Sample(features, Response(y), np.ones(len(y)))
    if (original := find_copies(both)) is None:
        return []
    shared = int(np.isin(original[len(training) :], original[: len(training)]).sum())
    if shared < max(MIN_REPEATED, MIN_COPY_SHARE * len(test)):
        return []
    message = (
        f"{shared:,} of the test table's {count_rows(len(test))} repeat a training row exactly, which makes "
        "the model look better than it is."
    )
    return [Notice("copies_across_folds", message, "Remove them from one of the two tables.")]


def find_copies(sample: Sample) -> Ints | None:
    """A number for each row that its copies share; None unless rows repeat far beyond chance.

    A few coarse columns make equal rows by themselves, but with differing targets. Copies agree in the
    target too, and in columns that are fine enough to tell cases apart.
    """
    if sample.features.width > _FIRST_COLUMNS:
        first = [sample.features.to_series(place) for place in range(_FIRST_COLUMNS)]
        if _numbered(first).max(initial=-1) + 1 == len(sample):
            return None
    cell, row = _patterns(sample)
    counts = np.bincount(row)
    if (counts > 1).sum() < MIN_REPEATED or len(row) - len(counts) < MIN_COPY_SHARE * len(row):
        return None
    if _targets_agree(cell, row, sample) and _columns_tell_apart(row, sample):
        return row
    if len(counts) >= COUNTS_FOR_A_FACTOR and (times := np.gcd.reduce(counts)) > 1:
        # The whole table is there several times, so each run of that many equal rows is one case.
        return np.argsort(np.argsort(row, kind="stable")) // times
    return None


def _targets_agree(cell: Ints, row: Ints, sample: Sample) -> bool:
    """Whether rows with equal columns have equal targets far more often than shuffled targets would."""
    shuffled = _with_target(cell, np.random.default_rng(0).permutation(sample.loss_y))
    return BEYOND_CHANCE * (_is_mixed(cell, row).sum() + 0.5) <= _is_mixed(cell, shuffled).sum()


def _columns_tell_apart(row: Ints, sample: Sample) -> bool:
    """Whether equal rows are far more common than independent columns would make them."""
    first = np.unique(row, return_index=True)[1]
    chance = 1.0
    for column in sample.features:
        # Count a number's ties among distinct rows only, or copies would inflate the chance.
        values = column.alias("value").gather(first) if column.dtype.is_float() else column.alias("value")
        chance *= _share_of_equal_pairs(values.unique_counts().to_numpy())
    return BEYOND_CHANCE * chance <= _share_of_equal_pairs(np.bincount(row))


def _share_of_equal_pairs(counts: Ints) -> float:
    sizes = counts.astype(np.float64)
    return float(sizes @ (sizes - 1) / max(sizes.sum() * (sizes.sum() - 1), 1))


def _patterns(sample: Sample) -> tuple[Ints, Ints]:
    """Each row's number among the distinct rows: by its columns alone, and with its target."""
    cell = _numbered(sample.features.get_columns())
    return cell, _with_target(cell, sample.loss_y)


def _with_target(cell: Ints, response: Floats) -> Ints:
    return _numbered([pl.Series(cell), *map(pl.Series, np.atleast_2d(response.T))])


def _numbered(columns: list[pl.Series]) -> Ints:
    """Distinct rows as 0, 1, 2… in the order in which they first appear."""
    hashes = pl.DataFrame({str(place): column for place, column in enumerate(columns)}).hash_rows()
    _, first, place = np.unique(hashes.to_numpy(), return_index=True, return_inverse=True)
    return np.argsort(np.argsort(first))[place]


def _is_mixed(cell: Ints, row: Ints) -> np.ndarray:
    """For each cell, whether its rows differ in their target."""
    return np.bincount(cell[np.unique(row, return_index=True)[1]]) > 1


def _as_plain(features: pl.DataFrame) -> pl.DataFrame:
    return features.cast({pl.Enum: pl.String})
