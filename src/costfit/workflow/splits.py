"""Which rows are set aside to judge the method."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from functools import partial

import numpy as np

from costfit.columns.folds import latest_rows
from costfit.errors import CostfitError, Notice
from costfit.learners.protocol import Census, Source
from costfit.report.summary import ValidationMethod
from costfit.sources.memory import MemorySource
from costfit.workflow.plan import Plan

OUTER_FOLDS = 5
# Up to this size, five more fits take only seconds.
QUICK_ROWS = 20_000
QUICK_CELLS = 500_000
# Below these, a fifth of the table would hold under 200 events, or under 20 groups.
FEW_EVENTS = 1_000
FEW_GROUPS = 100


@dataclass(frozen=True)
class Splits:
    """A way to validate. Each pair of training and held-out rows is built when it is needed."""

    method: ValidationMethod
    pairs: Sequence[Callable[[], tuple[Source, Source]]] = ()
    notices: tuple[Notice, ...] = ()


def split_by_folds(source: Source, plan: Plan) -> Splits:
    """`nested` holds out each fifth of the groups in turn, and `holdout` one of them."""
    method, census = plan.settings.validation, source.census
    if method == "none":
        return Splits("none")
    if census.scarce_groups < 3:  # one to hold out, and two to tune on
        message = "There are too few cases to hold any out, so nothing shows whether the model works."
        return Splits("none", notices=(Notice("not_validated", message, "Collect more rows."),))
    if method == "auto":
        method = "nested" if _is_quick(census) or _has_few_cases(census) else "holdout"
    in_folds = source.with_folds(min(OUTER_FOLDS, census.scarce_groups), plan.settings.seed + 1)
    folds = range(in_folds.fold_count) if method == "nested" else [in_folds.fold_count // 2]
    return Splits(method, [partial(in_folds.split, fold) for fold in folds])


def _is_quick(census: Census) -> bool:
    return census.rows <= QUICK_ROWS and census.rows * census.columns <= QUICK_CELLS


def _has_few_cases(census: Census) -> bool:
    return census.scarce_cases < FEW_EVENTS or census.scarce_groups < FEW_GROUPS


def split_by_time(source: MemorySource, column: str) -> Splits:
    """Hold out the latest fifth of the rows, less those whose group was already seen."""
    sample = source.sample
    assert sample.time is not None
    late = latest_rows(sample.time, sample.weight, 1 / OUTER_FOLDS)
    if late.all():
        raise CostfitError(f"Every row has the same {column!r}, so none is later. Leave out --time.")
    earlier = source.where(~late)
    if earlier.census.scarce_groups < 2:
        raise CostfitError(
            f"The rows that come first by {column!r} hold too few cases to train on. Leave out --time."
        )
    held, notices = late, []
    if sample.group is not None:
        fresh = late & ~np.isin(sample.group, sample.group[~late])
        if 4 * sample.weight[fresh].sum() >= sample.weight[late].sum():
            held = fresh
        else:
            message = "Most of the latest rows belong to groups that the earlier rows have too."
            advice = "The figures hold for groups already seen; validate without --time to judge new ones."
            notices.append(Notice("groups_span_time", message, advice))
    return Splits("time", [lambda: (earlier, source.where(held))], tuple(notices))
