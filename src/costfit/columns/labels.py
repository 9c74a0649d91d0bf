"""Words for the names of columns and for their codes."""

from collections.abc import Collection
from typing import Any

from msgspec import Struct

from costfit.columns.schema import Schema
from costfit.errors import CostfitError, Notice
from costfit.tables.cells import as_text, quote, quote_some
from costfit.tables.levels import spell
from costfit.tables.reading import read_table
from costfit.tables.table import name_key

HEADINGS = ("column", "value", "label")


class Labels(Struct, frozen=True, omit_defaults=True, forbid_unknown_fields=True):
    columns: dict[str, str] = {}
    values: dict[str, dict[str, str]] = {}

    def column(self, name: str) -> str:
        return self.columns.get(name, name)

    def value(self, column: str, value: str) -> str:
        """A code's label. A spreadsheet may have dropped its leading zeros, or made 1 of 1.0."""
        known = self.values.get(column, {})
        return known.get(key := _key(value)) or known.get(key.lstrip("0") or "0") or value

    def for_columns(self, names: Collection[str]) -> tuple["Labels", list[Notice]]:
        """The labels of these columns, under their spelling, and a warning of any others."""
        spelled = {name_key(name): name for name in names}

        def own(labels: dict[str, Any]) -> dict[str, Any]:
            return {
                name if name in names else spelled[name_key(name)]: label
                for name, label in labels.items()
                if name_key(name) in spelled
            }

        others = [name for name in {**self.columns, **self.values} if name_key(name) not in spelled]
        message = f"--labels names {quote_some(others)}, which the table does not have."
        notices = [Notice("unused_labels", message, "Check the spelling, if they should be used.")]
        return Labels(own(self.columns), own(self.values)), notices if others else []

    def with_parts(self, schema: Schema) -> "Labels":
        """A date's label passes to those of its parts that have none."""
        labelled = (rule for rule in schema.parts if rule.date.name in self.columns)
        passed = {rule.name: f"{self.columns[rule.date.name]} ({rule.part})" for rule in labelled}
        return Labels(passed | self.columns, self.values)


def _key(value: object) -> str:
    return " ".join(spell(value, keep_zeros=True).split())


def read_labels(source: Any) -> Labels:
    """From a table with the columns `column`, `value` and `label`. A blank value names the column itself."""
    if source is None:
        return Labels()
    table = read_table(source, wanted=HEADINGS)
    if absent := [name for name in HEADINGS if not table.matches(name)]:
        raise CostfitError(
            f"{table.name} lacks {quote_some(absent)}, but --labels needs the headings column, value and "
            "label. Leave the value blank to name the column itself."
        )
    found: dict[tuple[str, str], str] = {}
    for row, cells in enumerate(zip(*(table.cells(table.find(name)) for name in HEADINGS), strict=True)):
        name, value, label = (" ".join((as_text(cell) or "").split()) for cell in cells)
        if not (label := label.removesuffix(" .")):
            continue
        where = f"{table.name}, row {table.number(row)}: the label {quote(label)}"
        if not name:
            raise CostfitError(f"{where} names no column. Fill in the column on every row.")
        if (earlier := found.setdefault((name, _key(value)), label)) != label:
            raise CostfitError(f"{where} is for what is already called {quote(earlier)}. Keep one of them.")
    if not found:
        raise CostfitError(f"{table.name} holds no label. Fill in its column label, or leave out --labels.")
    values: dict[str, dict[str, str]] = {}
    for (name, value), label in found.items():
        if value:
            values.setdefault(name, {})[value] = label
    return Labels({name: label for (name, value), label in found.items() if not value}, values)


def name_target(column: str, positive: str | None, labels: Labels) -> str:
    """A quantity, or an event, as a noun."""
    if positive is not None and (label := labels.value(column, positive)) != positive:
        return f"“{label}”"
    name = labels.column(column)
    return name if (positive or "1").lower() in ("1", "true", "yes") else f"{name} being {positive}"
