"""What the user asked for."""

from dataclasses import dataclass, replace
from typing import Any, Self

from costfit.columns.labels import Labels, read_labels
from costfit.columns.prepare import Prepared, Roles
from costfit.learners.protocol import Source
from costfit.options.calls import AuditOptions, FitOptions, ReadOptions, Settings
from costfit.tables.reading import Table, read_table, share_options
from costfit.tasks.catalogue import first_task, roles_for, task_for
from costfit.tasks.task import Task
from costfit.workflow.pipeline import Job
from costfit.workflow.plan import Plan, check_in_model, read_shape


@dataclass(frozen=True)
class Request:
    """A table, and settings that are known to combine."""

    table: Any
    task: Task
    """The task by which the table is read. Its target may then call for another."""
    roles: Roles
    labels: Labels

    @classmethod
    def of(cls, options: FitOptions | AuditOptions) -> Self:
        settings = Settings.among(options)
        task = first_task(settings, isinstance(options, FitOptions) and options.on_cluster)
        return cls(options.table, task, roles_for(task, options.target), read_labels(settings.labels))

    @property
    def settings(self) -> Settings:
        return self.task.settings

    def read(self, *wanted: str) -> Table:
        """The training table, read as the user said."""
        options, _ = share_options(ReadOptions.among(self.settings), self.table, self.settings.test)
        return read_table(self.table, wanted=[self.roles.target, *wanted], **vars(options))

    def read_test(self) -> Table:
        """The test table, read with the options that apply to it."""
        _, options = share_options(ReadOptions.among(self.settings), self.table, self.settings.test)
        return read_table(self.settings.test, wanted=[self.roles.target], **vars(options))

    def plan(self, table: Table, prepared: Prepared) -> Plan:
        """The plan for a table, now that its task and columns are known."""
        unpenalized = tuple(table.find_all(self.settings.unpenalized))
        for name in unpenalized:
            check_in_model("--unpenalized", name, prepared.schema)
        task = task_for(self.settings, prepared.target.task).for_target(prepared.target)
        time = None if self.roles.time is None else table.find(self.roles.time)
        trending = (*unpenalized, *table.find_all(self.roles.numeric))
        return Plan.of(task, read_shape(self.settings, table, prepared.schema, time, trending), unpenalized)

    def job(self, name: str, task: Task, prepared: Prepared, source: Source | None = None) -> Job[Any]:
        """The job for a table that has been read, with the labels of its columns."""
        labels, unused = self.labels.for_columns([column.name for column in prepared.columns])
        prepared = replace(prepared, notices=(*prepared.notices, *unused))
        roles = replace(self.roles, group=prepared.group)
        return Job.of(name, task, roles, prepared, labels.with_parts(prepared.schema), source)
