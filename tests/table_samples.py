"""One small table, and ways to save and compare it."""

from unittest.mock import patch

import openpyxl
import polars as pl

from costfit.columns.prepare import prepare
from costfit.columns.roles import Roles
from costfit.tables.reading import read_table, stream_table

HEADER = ["ward", "age", "cost", "smoker", "y"]
ROWS = [
    ["Café", 34, 1234.5, "true", 1],
    ["B", 54, 234.25, "false", 0],
    ["None", None, -12234.5, "true", 0],
    ["B", 44, 1.125, "true", 1],
    ["Café", 61, 14.5, "false", 0],
]
FEATURES = {
    "ward": ["Café", "B", "None", "B", "Café"],
    "age": [34, 54, None, 44, 61],
    "cost": [1234.5, 234.25, -12234.5, 1.125, 14.5],
    "smoker": [1, 0, 1, 1, 0],
}


def as_lines(rows, separator=","):
    return [separator.join("" if cell is None else str(cell) for cell in row) for row in rows]


def save(folder, content, name="table.csv"):
    path = folder / name
    path.write_bytes(content if isinstance(content, bytes) else content.encode())
    return path


def save_workbook(folder, sheets, top=1, left=1):
    book = openpyxl.Workbook()
    book.remove(book.active)
    for name, rows in sheets.items():
        sheet = book.create_sheet(name)
        for down, row in enumerate(rows):
            for across, cell in enumerate(row):
                sheet.cell(top + down, left + across, cell)
    book.save(folder / "table.xlsx")
    return folder / "table.xlsx"


def trained(source, target="y", **roles):
    """With no level pooled, so that a few rows can show how cells are read."""
    with patch("costfit.columns.inference.FEWEST_PEOPLE", 1):
        return prepare(read_table(source), Roles(target, **roles))


def values(features):
    return features.to_dict(as_series=False)


def codes(notices):
    return [notice.code for notice in notices]


def read_by(schema, source, **options):
    """Features as prediction gets them: batch by batch."""
    batches = [values(schema.read(batch)[0]) for batch in stream_table(source, **options)]
    return {name: [cell for batch in batches for cell in batch[name]] for name in schema.names}


def with_target(**columns):
    """A frame of these columns and an outcome that alternates."""
    frame = pl.DataFrame(columns, strict=False)
    return frame.with_columns(y=pl.int_range(frame.height) % 2)
