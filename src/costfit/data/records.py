"""Cutting lines of text into cells.

Regular blocks go to polars, which is fast. Blocks with stray quotes or rows of uneven length go to the
standard library, which forgives them as a spreadsheet does.
"""

import csv
import re
import tempfile
from collections.abc import Iterator
from pathlib import Path

import polars as pl

from costfit.errors import CostfitError
from costfit.limits import MAX_CELL_CHARACTERS

SEPARATORS = ",;\t|"

_QUOTED = r'"[^"]*"'


def find_separator(lines: list[str]) -> str:
    """The separator of a file's first lines."""
    lines = [line for line in re.sub(_QUOTED, "x", "\n".join(lines)).split("\n") if line.strip()]
    present = [mark for mark in SEPARATORS if 2 * sum(mark in line for line in lines) >= len(lines) > 0]
    present = present or [mark for mark in SEPARATORS if any(mark in line for line in lines[:5])]
    # A decimal comma is in the data and not in the header; a separator is in both.
    if len(present) > 1 or (present == [","] and "," not in lines[0]):
        worded = [mark for mark in present if any(_parts_words(line, mark) for line in lines)]
        present = worded or [mark for mark in present if mark != ","] or [";"]
    if len(present) < 2:
        return present[0] if present else ","
    return _sniff([line for line in lines if any(mark in line for mark in present)], present)


def _parts_words(line: str, mark: str) -> bool:
    return mark in (re.sub(r"\d,\d", "", line) if mark == "," else line)


def _sniff(lines: list[str], candidates: list[str]) -> str:
    import duckdb  # slow to start, so asked only where there is a choice

    settings = {"autoinstall_known_extensions": False, "autoload_known_extensions": False, "threads": 1}
    with tempfile.TemporaryDirectory() as folder, duckdb.connect(config=settings) as database:  # type: ignore[arg-type]
        sample = Path(folder, "head.csv")
        sample.write_text("\n".join(lines) + "\n", encoding="utf-8")
        # Written into the query, because binding a parameter makes DuckDB import pandas.
        literal = str(sample).replace("'", "''")
        query = f"SELECT Delimiter FROM sniff_csv('{literal}', all_varchar = true)"
        try:
            [(separator,)] = database.execute(query).fetchall()
        except duckdb.Error:
            separator = None
    return separator if separator in candidates else max(candidates, key=lines[0].count)


def split_regular(text: str, separator: str, width: int) -> pl.DataFrame | None:
    """A block as text columns, if its quotes are in order and every row has `width` cells."""
    if width < 2 or text.startswith("\ufeff"):
        return None
    bare = text
    if '"' in text:
        mark = re.escape(separator).replace("\\\t", r"\t")
        block = pl.Series([text])
        if not block.str.contains(rf'\A(?:(?:"(?:[^"]|"")*"|[^"{mark}\n]*)[{mark}\n])*\z')[0]:
            return None
        bare = block.str.replace_all(_QUOTED, "")[0]
    rows = bare.count("\n")
    if bare.count(separator) != rows * (width - 1):
        return None
    header = separator.join(map(str, range(width))) + "\n"
    try:
        frame = pl.read_csv((header + text).encode(), separator=separator, infer_schema=False)
    except pl.exceptions.PolarsError:  # a row with too many cells made up for one with too few
        return None
    return frame if frame.height == rows else None


def split_records(text: str, separator: str, table: str, first_row: int) -> Iterator[tuple[list[str], int]]:
    """Each whole record with the offset at which it ends. A last one whose quote is still open is left."""
    ends = [0]

    def lines() -> Iterator[str]:
        while (end := text.find("\n", ends[-1]) + 1) > 0:
            ends.append(end)
            yield text[ends[-2] : end]
        ends.append(-1)

    row = first_row
    try:
        for cells in csv.reader(lines(), delimiter=separator, skipinitialspace=True):
            if ends[-1] < 0:
                return
            if len(ends) > 2:  # over several lines: a stray quote must not swallow rows
                next(
                    csv.reader(
                        [text[ends[0] : ends[-1]]], delimiter=separator, skipinitialspace=True, strict=True
                    )
                )
            del ends[:-1]
            yield cells, ends[0]
            row += 1
    except csv.Error as error:
        if "limit" in str(error):
            raise cell_too_long(f"{table}, row {row}") from error
        raise open_quote(table, row) from error


def open_quote(table: str, row: int) -> CostfitError:
    return CostfitError(
        f"{table}, row {row}: a cell opens with a quotation mark that is not closed at its end. "
        "Close the mark or remove it."
    )


def cell_too_long(place: str) -> CostfitError:
    return CostfitError(
        f"{place}: a cell is longer than the limit of {MAX_CELL_CHARACTERS:,} characters. "
        "Shorten it, or close its quotation mark."
    )
