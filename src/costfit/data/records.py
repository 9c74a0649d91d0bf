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

_BETWEEN_DIGITS = re.compile(r"(?<=\d),(?=\d)")
_QUOTED = r'"[^"]*"'


def find_separator(lines: list[str]) -> str:
    """The separator of a file's first lines."""
    lines = [line for line in re.sub(_QUOTED, "x", "\n".join(lines)).split("\n") if line.strip()]
    common = [mark for mark in SEPARATORS if 2 * sum(mark in line for line in lines) >= len(lines) > 0]
    candidates = common or [mark for mark in SEPARATORS if any(mark in line for line in lines[:5])]
    if "," in candidates and _commas_are_decimal(lines, [mark for mark in candidates if mark != ","]):
        candidates = [mark for mark in candidates if mark != ","] or [";"]
    if len(candidates) < 2:
        return candidates[0] if candidates else ","
    return _sniff([line for line in lines if any(mark in line for mark in candidates)], candidates)


def _commas_are_decimal(lines: list[str], other_marks: list[str]) -> bool:
    """Whether commas stand only between digits in the data, under a header that does without them.

    The sniffer cannot see this: to it, `1,5;2,5` is as regular cut one way as the other.
    """
    headings = [line for line in lines if not _BETWEEN_DIGITS.search(line)]
    if not other_marks:  # a table of one column
        return bool(headings) and not any("," in _BETWEEN_DIGITS.sub("", line) for line in lines)
    data = lines[max(1, len(lines) // 2) :]
    only_between_digits = not any("," in _BETWEEN_DIGITS.sub("", line) for line in data)
    return only_between_digits and any(mark in line for mark in other_marks for line in headings)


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
