"""Reading the cost of each action for each true class."""

import re
from collections.abc import Mapping, Sequence
from typing import Any, Self

import numpy as np
import polars as pl
from msgspec import Struct

from costfit.columns.target_labels import label_key, match_label, plain_words
from costfit.errors import CostfitError
from costfit.policies.choosing import Choosing
from costfit.support.arrays import Floats
from costfit.support.limits import MAX_CLASSES
from costfit.tables.cells import as_text, quote, quote_some, tidy
from costfit.tables.header import blank_rows
from costfit.tables.levels import spell
from costfit.tables.numbers import read_numbers
from costfit.tables.reading import read_table
from costfit.tables.table import Table, is_unnamed

_SHAPE = "Give a row for each true class, named in the first column, and a column for each action."
_NO_NAMES = f"The cost matrix does not name both its classes and its actions. {_SHAPE}"
# A corner such as "predicted \ actual" speaks of the rows first.
_SIDE = re.compile(
    r"\b(?:(pred\w*|forecast\w*|decisions?|actions?|chosen)|true|truth|actual|observed|real)\b"
)
_AUTOMATIC_HEADING = re.compile(r"(column_|x|V)\d+")


class CostMatrix(Struct, frozen=True):
    """As it was written, which may be with the actions down the side."""

    corner: str
    rows: tuple[str, ...]
    headings: tuple[str, ...]
    costs: Floats

    @classmethod
    def read(cls, matrix: Any) -> Self:
        """From a table, or from {true class: {action: cost}}."""
        table = _as_table(matrix)
        table = table.keep(~blank_rows(table.frame))
        first, *actions = table.frame.columns
        actions = [name for name in actions if not is_unnamed(name) or table.cells(name).is_not_null().any()]
        if any(map(is_unnamed, actions)) or all(map(_AUTOMATIC_HEADING.fullmatch, table.frame.columns)):
            raise CostfitError(_NO_NAMES)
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
        return cls(first, tuple(classes), tuple(actions), costs)

    @property
    def names(self) -> tuple[str, ...]:
        """All that may be a class, with the side that should hold the classes first."""
        sides = (self.headings, self.rows) if self._says_actions else (self.rows, self.headings)
        return (*sides[0], *(name for name in sides[1] if match_label(name, sides[0]) is None))

    @property
    def _says_actions(self) -> bool:
        side = _SIDE.search(plain_words(self.corner))
        return bool(side and side[1])

    def is_turned(self, labels: Sequence[str]) -> bool:
        """Whether the headings name every class, and the rows name none or the corner calls them actions."""
        if any(match_label(label, self.headings) is None for label in labels):
            return False
        return self._says_actions or all(match_label(label, self.rows) is None for label in labels)

    def for_classes(self, labels: Sequence[str]) -> Choosing:
        """The costs of these classes, in their order and under their spelling."""
        if all(match_label(name, labels) is not None for name in (self.corner, *self.headings)):
            raise CostfitError(_NO_NAMES)  # the first column holds costs
        classes, actions, costs = self.rows, self.headings, self.costs
        if self.is_turned(labels):
            classes, actions, costs = actions, classes, costs.T
        rows = {label: row for label in labels if (row := match_label(label, classes)) is not None}
        if unpriced := [label for label in labels if label not in rows]:
            raise CostfitError(
                f"The target has the class {quote_some(unpriced)}, which the cost matrix lacks. Add a "
                "row for it."
            )
        named = [match_label(action, labels) for action in actions]
        spelled = [spell(own) if i is None else labels[i] for own, i in zip(actions, named, strict=True)]
        return Choosing(
            tuple(labels), tuple(spelled), tuple(tuple(costs[row].tolist()) for row in rows.values())
        )


def _as_table(matrix: Any) -> Table:
    if isinstance(matrix, np.ndarray | list | tuple):
        raise CostfitError("An array has no names, so give the cost matrix as {true class: {action: cost}}.")
    if isinstance(matrix, Mapping) and matrix and all(isinstance(row, Mapping) for row in matrix.values()):
        rows = [{as_text(action) or "": cost for action, cost in row.items()} for row in matrix.values()]
        actions = dict.fromkeys(action for row in rows for action in row)
        cells = {action: [as_text(row.get(action)) for row in rows] for action in actions}
        columns = {"(column 1)": list(map(as_text, matrix)), **cells}
        return Table(pl.DataFrame(columns, schema=dict.fromkeys(columns, pl.String)), "the cost matrix")
    # A pandas frame of numbers alone names its classes in its index, unless that only counts the rows.
    is_numbers = hasattr(matrix, "reset_index") and all(kind.kind in "iuf" for kind in matrix.dtypes)
    if is_numbers and (not hasattr(matrix.index, "step") or matrix.shape[0] == matrix.shape[1]):
        matrix = matrix.reset_index(names=str(matrix.index.name or "(column 1)"))
    return read_table(matrix, all_rows=True)
