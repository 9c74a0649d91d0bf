"""Cutting lines of text into cells.

Regular blocks go to polars, which is fast. Blocks with stray quotes or rows of uneven length go to the
standard library, which accepts them as a spreadsheet does.
"""

import csv
import re
from collections import Counter
from collections.abc import Iterator
from functools import partial

import polars as pl

from costfit.errors import CostfitError
from costfit.support.limits import MAX_CELL_CHARACTERS

SEPARATORS = "\t;|,"
"""The least likely to stand inside a cell comes first, and wins a tie."""

_BETWEEN_DIGITS = re.compile(r"(?<=\d),(?=\d)")
_QUOTED = r'"[^"]*"'
_ESCAPED = r'"(?:[^"\\]|\\[\s\S])*+"'
_DOUBLED = r'"(?:[^"]|"")*"'


def find_separators(lines: list[str]) -> list[str]:
    """The separator that gives the most lines as many cells as the header, and any that tie with it."""
    if lines and re.fullmatch(f"{_QUOTED}( {_QUOTED})+", lines[0]):  # as R's write.table leaves it
        return [" "]
    bare = re.sub(rf"{_ESCAPED}(?![^{SEPARATORS}\n])|{_QUOTED}", "x", "\n".join(lines))
    lines = [line for line in bare.split("\n") if line.strip()]
    common = [mark for mark in SEPARATORS if 2 * sum(mark in line for line in lines) >= len(lines) > 0]
    early = [mark for mark in SEPARATORS if any(mark in line for line in lines[:5])]
    candidates = [mark for mark in SEPARATORS if mark in common + early]
    if "," in candidates and _commas_are_decimal(lines, [mark for mark in common or early if mark != ","]):
        candidates = [mark for mark in candidates if mark != ","] or [";"]
    if len(candidates) < 2:
        return candidates or [","]
    scores = {mark: _regularity([line.count(mark) for line in lines]) for mark in candidates}
    return [mark for mark in candidates if scores[mark] == max(scores.values())]


def _regularity(counts: list[int]) -> int:
    """The lines that have the usual count of a mark, less those among them that lack the mark."""
    usual = Counter(filter(None, counts)).most_common(1)[0][0]
    places = [place for place, count in enumerate(counts) if count == usual]
    first, last = places[0], places[-1]
    short_header = first > 0 and 0 < counts[first - 1] == usual - 1  # over row labels
    return len(places) + short_header - counts[first:last].count(0)


def _commas_are_decimal(lines: list[str], other_marks: list[str]) -> bool:
    """Whether commas stand only between digits in the data, under a header that does without them.

    Counting cannot show this: `1,5;2,5` is as regular cut one way as the other.
    """
    headings = [line for line in lines if not _BETWEEN_DIGITS.search(line)]
    if not other_marks:  # a table of one column
        return bool(headings) and not any("," in _BETWEEN_DIGITS.sub("", line) for line in lines)
    data = lines[max(1, len(lines) // 2) :]
    only_between_digits = not any("," in _BETWEEN_DIGITS.sub("", line) for line in data)
    return only_between_digits and any(mark in line for mark in other_marks for line in headings)


def with_doubled_quotes(text: str, separator: str) -> str:
    r"""Text in which a quotation mark inside a cell is written "", where Spark, MySQL or R wrote \".

    Text that is in order as it stands is left alone: there the backslash ends a cell such as "C:\path\".
    """
    if '\\"' not in text or _quotes_in_order(text, separator):
        return text

    def doubled(cell: re.Match[str]) -> str:
        if not cell[1]:
            return cell[0]
        return re.sub(r"(?s)\\.", lambda pair: '""' if pair[0] == '\\"' else pair[0], cell[1])

    inside = f"[^{re.escape(separator)}\n]"
    return re.sub(f"(?<!{inside})(?:({_ESCAPED})|{_DOUBLED})(?!{inside})", doubled, text)


def _quotes_in_order(text: str, separator: str) -> bool:
    mark = rf"\x{{{ord(separator):x}}}"
    return bool(pl.Series([text]).str.contains(rf'\A(?:(?:{_DOUBLED}|[^"{mark}\n]*)[{mark}\n])*\z')[0])


def split_regular(text: str, separator: str, width: int) -> pl.DataFrame | None:
    """A block as text columns, if its quotes are in order and every row has `width` cells."""
    if width < 2 or text.startswith("\ufeff") or not separator.isascii():
        return None
    if separator == " " and re.search("(?m)^ |  ", text):  # spaces that line up columns count as one
        return None
    bare = text
    if '"' in text:
        if not _quotes_in_order(text, separator):
            return None
        bare = pl.Series([text]).str.replace_all(_QUOTED, "")[0]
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

    row, reader = first_row, partial(csv.reader, delimiter=separator, skipinitialspace=True)
    try:
        for cells in reader(lines()):
            if ends[-1] < 0:
                return
            if len(ends) > 2:  # over several lines: a stray quote must not swallow rows
                next(reader([text[ends[0] : ends[-1]]], strict=True))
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
