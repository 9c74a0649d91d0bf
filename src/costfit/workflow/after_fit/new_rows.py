"""A batch of new rows, read as training read its own. Their targets may be partly or wholly unknown."""

from dataclasses import replace

import numpy as np
import polars as pl
from msgspec import UNSET

from costfit.assess.held_out import HeldOut
from costfit.columns.roles import Roles
from costfit.columns.rows import read_rows
from costfit.columns.sample import Sample
from costfit.columns.schema import Findings
from costfit.model.fitted import Model
from costfit.policies.policy import Scored
from costfit.tables.table import Table


def read_new_rows(table: Table, model: Model, roles: Roles) -> tuple[Sample, Findings]:
    """y is NaN where a row has no target yet."""
    rows = read_rows(table, replace(roles, group=None), model.target, model.schema, keep_unknown=True)
    sample, findings = rows.sample, rows.findings + model.scorer.surprises(rows.sample.features)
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
