"""What the user asked for."""

from dataclasses import dataclass, field
from typing import Any

from costfit.columns.labels import Labels
from costfit.columns.prepare import Prepared, Roles
from costfit.errors import CostfitError
from costfit.tables.options import ReadOptions
from costfit.tables.reading import Table, read_table, share_options
from costfit.tasks.catalogue import task_for
from costfit.tasks.settings import Settings
from costfit.workflow.plan import Plan
from costfit.workflow.shape import check_in_model, read_shape


@dataclass(frozen=True)
class Request:
    """The arguments of `costfit.fit`, sorted by concern."""

    table: Any
    roles: Roles
    settings: Settings
    unpenalized: tuple[str, ...] = ()
    test: Any = None
    reading: ReadOptions = field(default_factory=ReadOptions)
    labels: Labels = field(default_factory=Labels)
    cost_unit: str | None = None

    def __post_init__(self) -> None:
        asked = {
            "--test": self.test is not None,
            "--time": self.roles.time is not None,
            f"--validation {self.settings.validation}": self.settings.validation != "auto",
        }
        if len(ways := [way for way, given in asked.items() if given]) > 1:
            raise CostfitError(f"{' and '.join(ways)} each say how to validate. Give one of them.")

    def read(self) -> Table:
        """The training table, read as the user said."""
        options, _ = share_options(self.reading, self.table, self.test)
        return read_table(self.table, wanted=[self.roles.target], **vars(options))

    def read_test(self) -> Table:
        """The test table, read with the options that apply to it."""
        _, options = share_options(self.reading, self.table, self.test)
        return read_table(self.test, wanted=[self.roles.target], **vars(options))

    def plan(self, table: Table, prepared: Prepared) -> Plan:
        """The plan for a table, now that its task and columns are known."""
        unpenalized = tuple(table.find_all(self.unpenalized))
        for name in unpenalized:
            check_in_model("--unpenalized", name, prepared.schema)
        task = task_for(self.settings, prepared.target.task).for_target(prepared.target)
        time = None if self.roles.time is None else table.find(self.roles.time)
        trending = (*unpenalized, *table.find_all(self.roles.numeric))
        return Plan.of(task, read_shape(self.settings, table, prepared.schema, time, trending), unpenalized)
