"""What the user asked for."""

from dataclasses import dataclass
from typing import Any, Self

from costfit.columns.labels import Labels, read_labels
from costfit.columns.prepare import Prepared, Roles
from costfit.options.calls import FitOptions, ReadOptions, Settings
from costfit.tables.reading import Table, read_table, share_options
from costfit.tasks.catalogue import first_task, roles_for, task_for
from costfit.workflow.plan import Plan
from costfit.workflow.shape import check_in_model, read_shape


@dataclass(frozen=True)
class Request:
    """A table, and settings that are known to combine."""

    table: Any
    settings: Settings
    roles: Roles
    labels: Labels

    @classmethod
    def of(cls, options: FitOptions) -> Self:
        settings = Settings.among(options)
        roles = roles_for(first_task(settings, options.on_cluster), options.target)
        return cls(options.table, settings, roles, read_labels(settings.labels))

    def read(self) -> Table:
        """The training table, read as the user said."""
        options, _ = share_options(ReadOptions.among(self.settings), self.table, self.settings.test)
        return read_table(self.table, wanted=[self.roles.target], **vars(options))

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
