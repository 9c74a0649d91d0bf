"""The types of the summary.json that `check` and `update` write."""

from collections.abc import Iterable
from typing import Any, Literal

from msgspec import Struct

from costfit.assess.estimates import Interval, Number, Numbers
from costfit.columns.exclusions import Excluded
from costfit.columns.labels import Labels, name_target
from costfit.columns.schema import DateRule
from costfit.errors import Notice
from costfit.report.notices import warning_lines
from costfit.report.summary import ActionSection, RunSection, WarningLine
from costfit.support.links import LinkName
from costfit.tables.cells import count_rows

Cause = Literal["blank", "out_of_range", "new_levels", "level", "mean", "spread"]


class ColumnDrift(Struct):
    column: str
    effect: float
    """How far its contribution has moved, in the score's unit."""
    drifted: bool
    p_value: float
    cause: Cause
    """What changed most, from `before` to `now`."""
    before: float
    now: float
    level: str | None
    psi: float
    """The population stability index, over the bins that the model saved."""


class Expected(Struct):
    now: Number
    before: Number


class Compared(Struct):
    metric: str
    label: str
    aspect: str
    now: Interval
    validated: Number
    ideal: Number
    worse: bool


class ControlChart(Struct):
    metric: str
    label: str
    periods: list[str]
    values: Numbers
    centre: float
    lower_limit: Numbers
    upper_limit: Numbers
    outside: list[bool]
    worse_of_late: bool = False
    """Whether the latest period is off by enough to matter."""


class BeforeAndAfter(Struct):
    metric: str
    label: str
    before: Interval
    after: Interval
    change: Interval


class Programme(ActionSection):
    assumed: Number = None
    """The model's own --prevents."""
    events_prevented: Interval | None = None
    saved: Interval | None = None
    """Net of the action's cost. Both are totals over the acted cases whose outcome is in."""


class Rule(Struct):
    """A model's decisions on the new rows."""

    threshold: Number
    flagged: float
    """The share of cases."""
    prevents: Number


class AfterFit(Struct, kw_only=True, tag_field="command"):
    task: str
    target: str
    link: LinkName
    data: dict[str, Any]
    labels: Labels
    dates: list[str]
    warnings: list[WarningLine]
    validation: dict[str, Any]
    can_act: bool = False
    """Whether the target is one that takes --acted and --trial."""
    action: Programme | None = None
    run: RunSection | None = None
    cost_unit: str | None = None
    costs_stated: bool = True

    @property
    def cost_name(self) -> str:
        """What the metric `cost` is called. With every mistake counted as 1, it is no money."""
        if not self.costs_stated:
            return "Mean absolute error" if self.task == "regression" else "Error rate"
        return f"Cost a case ({self.cost_unit})" if self.cost_unit else "Cost a case"

    def name_costs(self, lines: Iterable[Compared | ControlChart | BeforeAndAfter]) -> None:
        for line in lines:
            if line.metric == "cost":
                line.label = self.cost_name

    def exclusion_lines(self) -> list[str]:
        rules = [f"{each['rule']} ({count_rows(each['rows'])})" for each in self.data["excluded"]]
        return [f"Not for cases with {' or '.join(rules)}, which were left out."] if rules else []


class CheckSummary(AfterFit, kw_only=True, tag="check"):
    status: str
    drift: list[ColumnDrift]
    not_compared: list[str]
    """Parts of dates and the fit's time, which depend on when the rows were drawn."""
    tolerance: float
    predictions_moved: bool
    exceeded_capacity: Number
    """The capacity, where clearly more rows are flagged."""
    expected: dict[str, Expected]
    compared: list[Compared]
    time: str | None
    periods: list[ControlChart]

    def __post_init__(self) -> None:
        self.name_costs([*self.compared, *self.periods])


class UpdateSummary(AfterFit, kw_only=True, tag="update"):
    update: str
    renewed: list[str]
    """What else was set on the new rows: the `cutoff`, the `ranges` and the `profile`."""
    choices: dict[str, Any]
    calibrator: Any
    threshold: Number
    rules: dict[str, Rule] | None
    """For a model that flags: `before` as it was saved, and `after`."""
    gains: list[BeforeAndAfter]
    deciles: dict[str, list[float]] | None

    def __post_init__(self) -> None:
        self.name_costs(self.gains)


def about(
    model: Any, table: str, rows: int, excluded: list[Excluded], notices: Iterable[Notice]
) -> dict[str, Any]:
    """The fields that both summaries take from the model and the table."""
    target = model.target
    return {
        "task": target.task,
        "target": name_target(target.name, target.positive, model.labels),
        "link": "hazard"
        if target.horizon and model.scorer.parts[0] is not model.scorer
        else model.calibrator.scale.name,
        "can_act": target.task == "classification" and not target.class_labels,
        "data": {"name": table, "rows": rows, "excluded": excluded},
        "labels": model.labels,
        "cost_unit": model.cost_unit,
        "costs_stated": model.costs_stated,
        "dates": [rule.name for rule in model.schema.columns if isinstance(rule, DateRule)],
        "warnings": warning_lines(notices),
    }
