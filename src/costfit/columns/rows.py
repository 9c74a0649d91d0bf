"""Reading rows by settled rules: a training table, a test table, a cluster's block and new rows alike.

Nothing here judges the table as a whole, since a block may hold one class, or no usable row.
"""

from typing import Self

import numpy as np
import polars as pl
from msgspec import Struct
from msgspec.structs import asdict, replace

from costfit.columns.decision_inputs import read_decision_inputs
from costfit.columns.inference import category_rule, looks_like_dates
from costfit.columns.response import Response, ResponseReader
from costfit.columns.roles import Roles, read_baseline, read_times, read_weights
from costfit.columns.sample import Sample
from costfit.columns.schema import CategoryRule, Schema, empty_placeholders
from costfit.columns.target import Target
from costfit.errors import Findings
from costfit.support.arrays import Floats, Mask
from costfit.tables.header import blank_rows
from costfit.tables.table import Table


class UsableRows(Struct, frozen=True):
    """The rows that were kept, as cells and as numbers, and what was found on the way."""

    table: Table
    sample: Sample
    """With weights on their own scale and without group numbers: both depend on the whole table."""
    group_labels: pl.Series | None
    findings: Findings

    def with_features(self, schema: Schema, roles: Roles, training: bool) -> Self:
        """A step of its own, since a training table's schema is inferred from the usable rows."""
        features, found = schema.read(self.table, training)
        found.update({("missing", values.name): values.null_count() for values in features})
        decision_inputs, about_inputs = read_decision_inputs(
            self.table, roles.decision_inputs, schema, training
        )
        sample = replace(self.sample, features=features, decision_inputs=decision_inputs)
        # A companion may be among the amounts too, and counts once.
        return replace(self, sample=sample, findings=self.findings | (found + about_inputs))


def weighted_rows(table: Table, roles: Roles) -> tuple[Table, Floats]:
    """The rows that are not blank and weigh more than 0, and their weights."""
    table = table.keep(~blank_rows(table.frame))
    weight = read_weights(table, roles.weight)
    return table.keep(pl.Series(weight > 0)), weight[weight > 0]


def read_rows(
    table: Table,
    roles: Roles,
    target: Target,
    schema: Schema,
    *,
    training: bool = False,
    keep_unknown: bool = False,
    group: CategoryRule | None = None,
) -> UsableRows:
    """Read the features and every column that has a role, in the rows that weigh more than 0.

    Rows that lack a response or a time are left out, unless `keep_unknown`: those are then NaN, and the
    target's column may be absent. Without a `group` rule, one is inferred from these rows.
    """
    table, weight = weighted_rows(table, roles)
    table = empty_placeholders(table, schema.measures)
    y, usable, findings = np.full(len(table), np.nan), np.ones(len(table), bool), Findings()
    if has_target := bool(not keep_unknown or (len(table) and table.matches(target.name))):
        y = target.read(table).to_numpy(writable=True)
        findings["missing_target", roles.target] = int(np.isnan(y).sum())
        unread = table.cells(table.find(target.name)).filter(np.isnan(y)).drop_nulls()
        findings.update(("unread_target", cell) for cell in unread)
    time = None
    if roles.time is not None and len(table):
        time = read_times(table, roles.time).to_numpy()
        if not keep_unknown:
            usable = ~np.isnan(time)
            findings["missing_time", roles.time] = int((~usable & ~np.isnan(y)).sum())
    response = Response(y)
    if has_target:
        response, found = read_response(table, y, usable, roles.reader, target, schema, training)
        findings += found
    sample = Sample(
        pl.DataFrame(height=len(y)),
        response,
        weight,
        time=time,
        dated=roles.time is not None and time is not None and looks_like_dates(table, roles.time),
        surveyed=roles.surveyed,
        classes=len(target.class_labels),
    ).with_weight_factor()
    if not keep_unknown:
        usable = ~np.isnan(response.y)
        table, sample = table.keep(pl.Series(usable)), sample.take(np.flatnonzero(usable))
    labels = None
    if roles.group is not None:
        labels = (group or category_rule(table, roles.group)).levels(table, roles.group)
        findings["missing_group", roles.group] = labels.null_count()
    if roles.baseline is not None:
        baseline = read_baseline(table, roles.baseline)
        findings["missing_baseline", roles.baseline] = int(np.isnan(baseline).sum())
        sample = replace(sample, baseline=baseline)
    rows = UsableRows(table, sample, labels, +findings)
    return rows.with_features(schema, roles, training) if schema.columns else rows


def read_response(
    table: Table,
    y: Floats,
    wanted: Mask,
    reader: ResponseReader,
    target: Target,
    schema: Schema,
    training: bool = False,
) -> tuple[Response, Findings]:
    """Every row's response. Those that are not `wanted`, or have no y, are not read, and their y is NaN."""
    known = wanted & ~np.isnan(y)
    table = table.keep(pl.Series(known))
    values, findings = read_decision_inputs(table, reader.flags, schema, training)
    response = reader.read(table, target, y[known], {it.role: values[it.name] for it in reader.companions})
    columns = {name: np.full(len(y), np.nan if name == "y" else 0.0) for name in asdict(response)}
    for name, column in columns.items():
        column[known] = getattr(response, name)
    return replace(response, **columns), findings
