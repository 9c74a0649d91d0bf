"""What the training table shows before any model is fitted: leaks, pure levels, copies and twins."""

from collections.abc import Callable
from dataclasses import replace

import numpy as np
import polars as pl

from costfit.assess.twins import twin_notices
from costfit.columns.cases import stray_copy_notices
from costfit.columns.sample import Sample
from costfit.errors import Notice
from costfit.support.threads import spread_if_long
from costfit.support.wording import listed
from costfit.tables.cells import quote

MAX_NOTICES = 5  # of one kind; the rest are counted
# With fewer cases of the rarer outcome, or of a quantity, chance alone makes near-copies.
MIN_CASES = 8
LEAK_ADVICE = "If it is not known at the moment of prediction, leave it out with --drop."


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
