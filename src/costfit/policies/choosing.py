"""Choosing, for each row, the action that is cheapest in expectation over its classes."""

from collections.abc import Mapping, Sequence
from typing import Any, ClassVar, Self

import numpy as np
import polars as pl

from costfit.columns.target import label_key, match_label
from costfit.errors import CostfitError
from costfit.policies.policy import Policy, Scored
from costfit.support.arrays import Floats, Ints, Mask
from costfit.support.limits import MAX_CLASSES
from costfit.tables.cells import as_text, quote, quote_some, tidy
from costfit.tables.header import blank_rows
from costfit.tables.levels import spell
from costfit.tables.numbers import read_numbers
from costfit.tables.reading import read_table
from costfit.tables.table import Table, is_unnamed

_SHAPE = "Give a row for each true class, named in the first column, and a column for each action."


class Choosing(Policy, frozen=True, tag="choose"):
    """`costs` has a row for each true class, and a column for each action. A tie goes to the first."""

    tasks: ClassVar[tuple[str, ...]] = ("multiclass",)
    takes: ClassVar[str] = "risks"

    classes: tuple[str, ...]
    actions: tuple[str, ...]
    costs: tuple[tuple[float, ...], ...]

    def __post_init__(self) -> None:
        if list(map(len, self.costs)) != [len(self.actions)] * len(self.classes):
            raise ValueError("each class needs a cost for each action")

    @classmethod
    def equal(cls, classes: Sequence[str]) -> Self:
        """Naming a class is the action, and every mistake costs 1."""
        return cls(tuple(classes), tuple(classes), tuple(map(tuple, (1 - np.eye(len(classes))).tolist())))

    @classmethod
    def read(cls, matrix: Any) -> Self:
        """From a table, or from {true class: {action: cost}}."""
        table = _as_table(matrix)
        table = table.keep(~blank_rows(table.frame))
        first, *actions = table.frame.columns
        actions = [name for name in actions if not is_unnamed(name) or table.cells(name).is_not_null().any()]
        if not (2 <= len(actions) <= MAX_CLASSES and len(table) >= 2):
            raise CostfitError(
                f"{table.name} needs two or more classes, and 2 to {MAX_CLASSES} actions. {_SHAPE}"
            )
        classes = [tidy(as_text(cell) or "") for cell in table.cells(first)]
        keys = list(map(label_key, classes))
        if (faulty := np.array([not key or keys.index(key) < row for row, key in enumerate(keys)])).any():
            raise CostfitError(
                f"{table.place(first, faulty)}, but each row must name another class. {_SHAPE}"
            )
        costs = np.column_stack([read_numbers(table, action).values for action in actions])
        for row, column in np.argwhere(~(np.isfinite(costs) & (costs >= 0))):
            cell = table.cells(actions[column])[int(row)]
            raise CostfitError(
                f"In {table.name}, the cost of the action {quote(actions[column])} for the class "
                f"{quote(classes[row])} is {'blank' if cell is None else quote(cell)}. Give a number that is "
                "not negative; the right action usually costs 0."
            )
        return cls(tuple(classes), tuple(actions), tuple(map(tuple, costs.tolist())))

    def for_classes(self, labels: Sequence[str]) -> Self:
        """The rows of these classes, in their order and under their spelling."""
        rows = {label: row for label in labels if (row := match_label(label, self.classes)) is not None}
        if unpriced := [label for label in labels if label not in rows]:
            raise CostfitError(f"The cost matrix lacks the class {quote_some(unpriced)}. Add a row for it.")
        named = [match_label(action, labels) for action in self.actions]
        actions = [spell(own) if i is None else labels[i] for own, i in zip(self.actions, named, strict=True)]
        return type(self)(tuple(labels), tuple(actions), tuple(self.costs[row] for row in rows.values()))

    @property
    def prices(self) -> dict[str, object]:
        rows = (dict(zip(self.actions, row, strict=True)) for row in self.costs)
        return {"matrix": dict(zip(self.classes, rows, strict=True))}

    def choose(self, risks: Floats) -> Ints:
        return np.argmin(risks @ np.array(self.costs), axis=1)

    def cost(self, y: Floats, risks: Floats) -> Floats:
        return np.array(self.costs)[y.astype(int), self.choose(risks)]

    def results(self, rows: Scored) -> list[pl.Series]:
        risks = [
            pl.Series(f"risk_{label}", risk)
            for label, risk in zip(self.classes, rows.prediction.T, strict=True)
        ]
        return [*risks, pl.Series("action", self.actions).gather(self.choose(rows.prediction))]

    def outlook(self, rows: Scored) -> dict[str, Floats]:
        return {"cost": (rows.prediction @ np.array(self.costs)).min(axis=1)}

    def disagree(self, versions: Sequence[Scored]) -> Mask:
        return np.ptp([self.choose(rows.prediction) for rows in versions], axis=0) > 0


def _as_table(matrix: Any) -> Table:
    if isinstance(matrix, Mapping) and matrix and all(isinstance(row, Mapping) for row in matrix.values()):
        rows = [{spell(action): cost for action, cost in row.items()} for row in matrix.values()]
        actions = dict.fromkeys(action for row in rows for action in row)
        cells = {action: [as_text(row.get(action)) for row in rows] for action in actions}
        columns = {"(column 1)": list(map(spell, matrix)), **cells}
        return Table(pl.DataFrame(columns, schema=dict.fromkeys(columns, pl.String)), "the cost matrix")
    # A pandas frame of numbers alone names its classes in its index, unless that only counts the rows.
    is_numbers = hasattr(matrix, "reset_index") and all(kind.kind in "iuf" for kind in matrix.dtypes)
    if is_numbers and (not hasattr(matrix.index, "step") or matrix.shape[0] == matrix.shape[1]):
        matrix = matrix.reset_index(names="(column 1)")
    return read_table(matrix, all_rows=True)
