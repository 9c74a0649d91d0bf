"""A batch of new rows, read as training read its own. Their targets may be partly or wholly unknown."""

from collections import Counter
from dataclasses import replace

import numpy as np
import polars as pl
from msgspec import UNSET

from costfit.assess.held_out import HeldOut
from costfit.columns.amounts import read_amounts
from costfit.columns.exposure import check_amounts, exposed_rows, exposure_among
from costfit.columns.roles import DURATION, Roles, read_times
from costfit.columns.rows import weighted_rows
from costfit.columns.sample import Sample
from costfit.columns.schema import Findings, empty_placeholders
from costfit.model.fitted import Model
from costfit.policies.policy import Scored
from costfit.support.arrays import Floats
from costfit.tables.table import Table


def read_new_rows(table: Table, model: Model, roles: Roles) -> tuple[Sample, Findings]:
    """y is NaN where a row has no target yet."""
    table, weight = weighted_rows(table, roles)
    table = empty_placeholders(table, model.schema.measures)
    features, findings = model.schema.read(table)
    needed = {name: flag for name, flag in roles.amounts.items() if flag != DURATION}
    amounts, about_amounts = read_amounts(table, needed, model.schema)
    findings += about_amounts + model.scorer.surprises(features)
    sample = Sample(features, np.full(len(table), np.nan), weight, surveyed=roles.surveyed, amounts=amounts)
    if roles.time is not None and len(table):
        sample = replace(sample, time=read_times(table, roles.time).to_numpy())
    if roles.group is not None:
        sample = replace(sample, group=_group_keys(table, roles.group))
    if not table.matches(model.target.name) or not len(table):
        return sample, findings
    sample = _with_target(sample, table, model, roles)
    return sample, findings + Counter({("missing_target", model.target.name): int(np.isnan(sample.y).sum())})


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


def _with_target(sample: Sample, table: Table, model: Model, roles: Roles) -> Sample:
    target = model.target
    y = target.read(table).to_numpy(writable=True)
    known = ~np.isnan(y)
    judged = table.keep(pl.Series(known))

    def for_all_rows(values: np.ndarray) -> Floats:
        filled = np.zeros(len(y))
        filled[known] = values
        return filled

    if roles.amount_loss is not None:
        check_amounts(judged, table.find(target.name), y[known], roles.amount_loss)
    if (exposure := exposure_among(sample.amounts, roles.amounts)) is not None:
        exposed = for_all_rows(exposed_rows(judged, table.find(roles.exposure), y[known], exposure[known]))
        y[exposed == 0] = np.nan
        sample = replace(sample, offset=np.log(np.where(exposure > 0, exposure, 1)))
    if target.duration is not None:
        durations, _ = read_amounts(judged, {target.duration: DURATION}, model.schema)
        sample = replace(sample, duration=for_all_rows(durations[target.duration]))
    if (competing := target.read_competing(judged)) is not None:
        sample = replace(sample, competing=for_all_rows(competing))
    return replace(sample, y=y, classes=len(target.class_labels))
