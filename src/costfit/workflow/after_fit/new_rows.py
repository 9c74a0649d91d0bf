"""A batch of new rows, whose targets may be unknown, and the few so extreme as to decide every figure."""

from collections.abc import Sequence

import numpy as np
import polars as pl
from msgspec import UNSET
from msgspec.structs import asdict, replace

from costfit.assess.held_out import HeldOut
from costfit.columns.roles import Roles
from costfit.columns.rows import read_rows
from costfit.columns.sample import Sample
from costfit.errors import Findings, Notice
from costfit.learners.hazard_scorer import HazardScorer
from costfit.model.fitted import Model
from costfit.policies.policy import Scored
from costfit.support.arrays import Floats, Ints, Mask
from costfit.support.wording import listed
from costfit.tables.cells import count_rows, quote
from costfit.tables.table import Table
from costfit.tasks.outcome.reading import OutcomeReader

GAP = 6  # times as far out as any other value
MOST = 0.01  # of the rows
FEWEST_OTHERS = 19


def read_new_rows(table: Table, model: Model, roles: Roles) -> tuple[Sample, Findings]:
    """y is NaN where a row has no target yet."""
    rows = read_rows(table, replace(roles, group=None), model.target, model.schema, keep_unknown=True)
    sample, findings = rows.sample, rows.findings + model.scorer.surprises(rows.sample.features)
    if isinstance(reader := roles.reader, OutcomeReader) and (name := reader.acted or reader.trial):
        # Who got the action is known before the outcome is.
        told = ~np.isnan(sample.y) | rows.table.cells(rows.table.find(name)).is_not_null().to_numpy()
        read = reader.read(rows.table.keep(pl.Series(told)), model.target, sample.y[told], {})
        columns = {key: np.full(len(sample), 0.0 if key == "acted" else np.nan) for key in asdict(read)}
        for key, column in columns.items():
            column[told] = getattr(read, key)
        sample = replace(sample, response=replace(read, **columns))
    if roles.group is not None:
        sample = replace(sample, group=_group_keys(rows.table, roles.group))
    return sample, findings


def held_out(sample: Sample, rows: Scored, model: Model) -> HeldOut:
    """The rows with a saved model's predictions, its room for each, and their ranges."""
    held = HeldOut.of(sample, rows.prediction)
    if model.decision.is_rationed:
        held = replace(held, admitted={"model": np.asarray(model.decision.admitted(rows), float)})
    if model.ranges is not UNSET:
        low, high = model.ranges.ends(sample.features, rows.prediction)
        held = replace(held, low=low, high=high)
    return held


def _group_keys(table: Table, column: str) -> np.ndarray:
    """The same in every batch. A row without a label is a group of its own."""
    own = pl.Series(
        [f"\0{table.number(row)}" for row in range(len(table))] if table.cells(column).has_nulls() else [""]
    )
    return table.cells(column).cast(pl.String).fill_null(own).hash().to_numpy().view(np.int64)


def unbounded_score(model: Model, sample: Sample, rows: Scored) -> Floats:
    """The log odds by a horizon stop growing as the risk nears 1, and the log hazard does not."""
    scorer = model.scorer
    return scorer.parts[0].score(sample.features) if isinstance(scorer, HazardScorer) else rows.score


def wild_rows(
    model: Model, held: HeldOut, score: Floats, outside: Ints, names: Sequence[str]
) -> tuple[Mask, list[Notice]]:
    """`outside` is each row's place in `names` of a column that is far outside training's values, or −1."""
    known = np.flatnonzero(~np.isnan(held.y))
    wild, causes = np.zeros(len(held.y), bool), set()
    if len(known) <= FEWEST_OTHERS:
        return wild, []
    held, score, outside = held.take(known), score[known], outside[known]
    by_column = _stand_apart(score, GAP / 2)  # that it is far outside training's values is evidence too
    if model.decision.takes == "value":
        missed = _stand_apart(held.y - held.prediction)
        by_column |= missed & _stand_apart(held.prediction)
        if (by_target := missed & _stand_apart(held.y)).any():
            wild[known[by_target]] = True
            causes.add(model.target.name)
    for name in model.decision.columns:
        by_column |= _stand_apart(held.decision_inputs[name])
    by_column &= outside >= 0
    wild[known[by_column]] = True
    causes |= {names[place] for place in outside[by_column]}
    if not causes:
        return wild, []
    message = (
        f"Left out {count_rows(int(wild.sum()))} with an extreme value in "
        f"{listed([quote(name) for name in sorted(causes)])}, which would have decided every figure."
    )
    return wild, [
        Notice("wild_values", message, "Look for a typing error or a code. predict takes it as written.")
    ]


def _stand_apart(values: Floats, gap: float = GAP) -> Mask:
    """The values beyond a wide gap in the distances from the median."""
    distance = np.abs(values - np.median(values, axis=0)).reshape(len(values), -1).max(axis=1)
    ordered = np.sort(distance[distance > 0])[::-1]
    most = max(min(max(int(MOST * len(values)), 3), len(ordered) - FEWEST_OTHERS), 0)
    gaps = np.flatnonzero(ordered[:most] > gap * ordered[1 : most + 1])
    return distance >= (ordered[gaps[-1]] if len(gaps) else np.inf)
