"""Reading a table's rows by settled rules: a training table, a test table and a block on a cluster alike.

Nothing here judges the table as a whole, since a block may hold one class, or no usable row.
"""

from collections import Counter
from dataclasses import dataclass, replace
from typing import Self

import numpy as np
import polars as pl

from costfit.columns.amounts import read_amounts
from costfit.columns.exposure import EXPOSURE, check_amounts, exposed_rows, exposure_among
from costfit.columns.inference import category_rule
from costfit.columns.roles import DURATION, Roles, read_baseline, read_times, read_weights
from costfit.columns.sample import Sample
from costfit.columns.schema import CategoryRule, Findings, Schema
from costfit.columns.target import Target
from costfit.support.arrays import Floats
from costfit.tables.header import blank_rows
from costfit.tables.table import Table


@dataclass(frozen=True)
class UsableRows:
    """The rows that have a weight above 0, a target and, where they are asked for, a time and an exposure."""

    table: Table
    sample: Sample
    """With weights as written and without group numbers: both depend on the whole table."""
    group_labels: pl.Series | None
    findings: Findings

    def with_features(self, schema: Schema, roles: Roles, training: bool) -> Self:
        """A step of its own, since a training table's schema is inferred from the usable rows."""
        features, found = schema.read(self.table, training)
        found.update({("missing", values.name): values.null_count() for values in features})
        amounts, about_amounts = read_amounts(self.table, roles.amounts, schema, training)
        exposure = exposure_among(amounts, roles.amounts)
        offset = None if exposure is None else np.log(exposure)
        duration = next((amounts.pop(name) for name, flag in roles.amounts.items() if flag == DURATION), None)
        sample = replace(self.sample, features=features, amounts=amounts, offset=offset, duration=duration)
        return replace(self, sample=sample, findings=self.findings + found + about_amounts)


def weighted_rows(table: Table, roles: Roles) -> tuple[Table, Floats]:
    """The rows that are not blank and weigh more than 0, and their weights."""
    table = table.keep(~blank_rows(table.frame))
    weight = read_weights(table, roles.weight)
    return table.keep(pl.Series(weight > 0)), weight[weight > 0]


def read_rows(
    table: Table, weight: Floats, roles: Roles, target: Target, group: CategoryRule | None = None
) -> UsableRows:
    """Read every column that has a role, in the result of `weighted_rows`.

    Without a `group` rule, one is inferred from these rows.
    """
    y = target.read(table)
    usable = y.is_not_null()
    findings: Findings = Counter({("missing_target", roles.target): y.null_count()})
    if y.has_nulls():
        findings.update(("unread_target", cell) for cell in _cells(table, roles.target, ~usable))
    times = None
    if roles.time is not None:
        times = read_times(table, roles.time)
        findings["missing_time", roles.time] = int((usable & times.is_null()).sum())
        usable &= times.is_not_null()
    if roles.amount_loss is not None:
        usable = _informative(table, y, usable, roles)
    table = table.keep(usable)
    labels = None
    if roles.group is not None:
        labels = (group or category_rule(table, roles.group)).levels(table, roles.group)
        findings["missing_group", roles.group] = labels.null_count()
    baseline = None
    if roles.baseline is not None:
        baseline = read_baseline(table, roles.baseline)
        findings["missing_baseline", roles.baseline] = int(np.isnan(baseline).sum())
    sample = Sample(
        competing=target.read_competing(table),
        baseline=baseline,
        features=pl.DataFrame(),
        y=y.filter(usable).to_numpy(writable=True),
        weight=weight[usable.to_numpy()],
        surveyed=roles.surveyed,
        classes=len(target.class_labels),
        time=None if times is None else times.filter(usable).to_numpy(writable=True),
    )
    return UsableRows(table, sample, labels, +findings)


def _informative(table: Table, y: pl.Series, usable: pl.Series, roles: Roles) -> pl.Series:
    """Check the usable rows of a count or an amount, and leave out those without exposure."""
    table, values = table.keep(usable), y.filter(usable).to_numpy()
    check_amounts(table, table.find(roles.target), values, str(roles.amount_loss))
    if roles.exposure is None or not len(table):
        return usable
    exposure = read_amounts(table, {roles.exposure: EXPOSURE}, Schema(()))[0][roles.exposure]
    kept = usable.to_numpy(writable=True).copy()
    kept[kept] = exposed_rows(table, roles.exposure, values, exposure)
    return pl.Series(kept)


def _cells(table: Table, column: str, rows: pl.Series) -> pl.Series:
    return table.cells(column).filter(rows).drop_nulls()
