"""The cohort table of a fit: all rows, those of each outcome, and those of any test table."""

from functools import partial
from typing import Any

import numpy as np
import polars as pl

from costfit.assess.cohort import Cohort, CohortGroup, Rows, cohort_column
from costfit.columns.encoding import enum_codes
from costfit.columns.people import are_places
from costfit.columns.sample import Sample
from costfit.columns.target import Target
from costfit.support.threads import spread_if_long
from costfit.tasks.task import Diagnostics
from costfit.workflow.pipeline import Job
from costfit.workflow.validation import Splits

MAX_COLUMNS = 100


def describe_cohort(job: Job[Any], splits: Splits) -> Cohort:
    schema, prepared = job.prepared.schema, job.prepared
    parts = {rule.name for rule in schema.parts}
    names = [name for name in schema.names if name not in parts]
    test = splits.pairs[0]()[1].inspect(lambda sample: sample) if splits.method == "external" else None
    look = partial(_cohort, job.task.diagnostics(), prepared.target, prepared.group, names, test)
    found: Cohort = job.source.inspect(look)
    return found


def _cohort(
    diagnostics: Diagnostics,
    target: Target,
    group: str | None,
    names: list[str],
    test: Sample | None,
    training: Sample,
) -> Cohort:
    def rows_of(sample: Sample) -> Rows:
        features = {name: sample.features[name] for name in names[:MAX_COLUMNS]}
        table = pl.DataFrame(diagnostics.response_columns(sample, target) | features)
        person = None if group is None or sample.group is None else np.unique_inverse(sample.group)[1]
        if person is not None and are_places(group, person):
            person = None
        weight = sample.weight if sample.surveyed else sample.cases
        return Rows(table, np.arange(len(sample)), weight, sample.cases, person)

    everyone = rows_of(training)
    groups = [("All", everyone)]
    if not target.is_measured:
        outcomes, codes = enum_codes(everyone.table[target.name])
        groups += [(name, everyone.where(codes == code)) for code, name in enumerate(outcomes)]
    if test is not None:
        groups.append(("Test table", rows_of(test)))
    sets = [rows for _, rows in groups]
    return Cohort(
        [CohortGroup(name, len(rows.places), float(rows.cases.sum())) for name, rows in groups],
        spread_if_long(len(training), partial(cohort_column, groups=sets), everyone.table.columns),
        max(len(names) - MAX_COLUMNS, 0),
    )
