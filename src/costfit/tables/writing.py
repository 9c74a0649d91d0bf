"""Results, batch by batch, to standard output or to a file that appears only when it is whole."""

import gzip
import re
import select
import sys
import tempfile
from collections.abc import Callable, Iterable
from datetime import date, datetime
from decimal import Decimal
from math import inf
from pathlib import Path
from typing import BinaryIO

import polars as pl

from costfit.errors import CostfitError
from costfit.support.files import explaining_failure, replacing
from costfit.tables.cells import quote

SHEET_ROWS, SHEET_COLUMNS, CELL_CHARACTERS = 1_048_576, 16_384, 32_767  # Excel's limits

_FORMULA = r"^(?:\s*[-=+@]|[\t\r])"
_SIGNED_NUMBER = r"^\s*[-+](?:[\d.,]*(?:[eE][-+]?\d+)?%?)\s*$"
_CONTROL = re.compile(r"[\x00-\x08\x0b-\x1f\x7f-\x9f\u202a-\u202e\u2066-\u2069]")
_SHEET_DIGITS = 15  # a spreadsheet turns any further digit into 0
_SHEET_DAYS = date(1900, 3, 1), date.max  # spreadsheets disagree on the two months before


def write_batches(frames: Iterable[pl.DataFrame], out: Path | None) -> None:
    """Write frames of the same columns. The suffix of `out` chooses the format; any other gives CSV."""
    if out is None:
        with explaining_failure("Standard output"):
            return _write_text(frames, _to_standard_output, ",")
    suffixes = [suffix.lower() for suffix in ["", *Path(out).suffixes]]
    if suffixes[-1] in (".xls", ".xlsm", ".xlsb", ".ods", ".json", ".zip"):
        raise CostfitError(
            f"{out}: that format cannot be written. Use .csv, .tsv, .csv.gz, .parquet or .xlsx."
        )
    separator = "\t" if ".tsv" in suffixes[-2:] else ","
    with replacing(Path(out)) as file:
        if suffixes[-1] in (".parquet", ".pq"):
            _write_parquet(frames, file)
        elif suffixes[-1] == ".xlsx":
            _write_workbook(frames, file, out)
        elif suffixes[-1] == ".gz":
            with gzip.GzipFile("", "wb", compresslevel=3, fileobj=file, mtime=0) as packed:
                _write_text(frames, lambda text: packed.write(text.encode()), separator)
        else:
            _write_text(frames, lambda text: file.write(text.encode()), separator)
    return None


def _to_standard_output(text: str) -> None:
    """As UTF-8 whatever the locale, like the files. Control characters are escaped for a terminal."""
    if sys.stdout is None or sys.stdout.closed:
        raise OSError("it is closed")
    if sys.stdout.isatty():
        text = _CONTROL.sub(lambda found: ascii(found[0])[1:-1], text)
    if not hasattr(sys.stdout, "buffer"):
        sys.stdout.write(text)
    else:
        sys.stdout.flush()
        # Bypass the buffer, which would keep what failed and fail again as Python exits.
        stream, rest = getattr(sys.stdout.buffer, "raw", sys.stdout.buffer), memoryview(text.encode())
        while rest:  # a write may take only a part; the next one then gives the reason
            if (written := stream.write(rest)) is None:  # a full pipe that does not block
                select.select([], [stream], [])
            rest = rest[written or 0 :]
    sys.stdout.flush()


def _write_text(frames: Iterable[pl.DataFrame], write: Callable[[str], object], separator: str) -> None:
    for number, frame in enumerate(frames):
        if number == 0:
            names = pl.DataFrame(
                [[name] for name in _escape_formulas(pl.Series(frame.columns, dtype=pl.String))]
            )
            write(names.write_csv(include_header=False, separator=separator))
        cells = pl.DataFrame(
            {str(place): _escape_formulas(_flat(column)) for place, column in enumerate(frame)}
        )
        write(cells.write_csv(include_header=False, separator=separator))


def _escape_formulas(cells: pl.Series) -> pl.Series:
    """An apostrophe before any text that a spreadsheet would run as a formula."""
    if cells.dtype != pl.String:
        return cells
    risky = (cells.str.contains(_FORMULA) & ~cells.str.contains(_SIGNED_NUMBER)).fill_null(False)
    return ("'" + cells).zip_with(risky, cells) if risky.any() else cells


def _flat(cells: pl.Series) -> pl.Series:
    """Numbers, truth values and dates as they are; all else as text."""
    cells = cells.alias("")
    if cells.dtype.is_numeric() or cells.dtype in (pl.String, pl.Boolean, pl.Date, pl.Datetime):
        return cells
    if cells.dtype in (pl.Categorical, pl.Enum):
        return cells.cast(pl.String)
    return pl.Series([None if cell is None else str(cell) for cell in cells.to_list()], dtype=pl.String)


def _write_parquet(frames: Iterable[pl.DataFrame], file: BinaryIO) -> None:
    """Batches wait on disk, so that memory stays bounded."""
    with tempfile.TemporaryDirectory(prefix="costfit-") as folder:
        parts: list[Path] = []
        try:
            for frame in frames:
                parts.append(Path(folder, f"{len(parts)}.parquet"))
                plain = [column.cast(pl.String) if column.dtype == pl.Enum else column for column in frame]
                pl.DataFrame(plain).write_parquet(parts[-1], compression="lz4")
            pl.scan_parquet(parts, glob=False, hive_partitioning=False).sink_parquet(file)
        except pl.exceptions.ComputeError as error:  # how polars reports a full disk
            raise OSError(str(error)) from error


def _is_too_long(cell: object) -> bool:
    """Whether an exact number, such as an id, keeps its digits only as text."""
    return isinstance(cell, int | Decimal) and (
        abs(cell) >= 10**_SHEET_DIGITS or len(str(cell).replace(".", "").strip("-0")) > _SHEET_DIGITS
    )


def _sheet_cells(column: pl.Series) -> list[object]:
    """What a cell cannot hold as a number or a date, it holds as text."""
    cells = _flat(column)
    if not cells.dtype.is_temporal():
        return [str(cell) if _is_too_long(cell) or cell in (inf, -inf) else cell for cell in cells]
    text = cells.cast(pl.String)
    if getattr(cells.dtype, "time_zone", None):
        return text.to_list()
    held = cells.set(~cells.cast(pl.Date).is_between(*_SHEET_DAYS).fill_null(True), None)
    return [moment or written for moment, written in zip(held, text, strict=True)]


def _write_workbook(frames: Iterable[pl.DataFrame], file: BinaryIO, out: Path) -> None:
    from xlsxwriter import Workbook
    from xlsxwriter.exceptions import FileCreateError

    with tempfile.TemporaryDirectory(prefix="costfit-") as folder:
        book = Workbook(file, {"constant_memory": True, "nan_inf_to_errors": True, "tmpdir": folder})
        sheet = book.add_worksheet()
        styles = {
            date: book.add_format({"num_format": "yyyy-mm-dd"}),
            datetime: book.add_format({"num_format": "yyyy-mm-dd hh:mm:ss"}),
        }
        # Text is never written as a formula or a link.
        sheet.add_write_handler(str, lambda sheet, *cell: sheet.write_string(*cell))
        row = 0
        for frame in frames:
            if row + frame.height >= SHEET_ROWS or frame.width > SHEET_COLUMNS:
                raise CostfitError(
                    f"{out}: a sheet holds {SHEET_ROWS:,} rows and {SHEET_COLUMNS:,} columns at most. "
                    "Write .csv or .parquet."
                )
            if row == 0:
                sheet.write_row(0, 0, frame.columns)
                sheet.set_column(0, frame.width - 1, 19)  # a date that does not fit is shown as ####
            for cells in zip(*map(_sheet_cells, frame), strict=True):
                row += 1
                for place, cell in enumerate(cells):
                    if isinstance(cell, str) and len(cell.encode("utf-16-le")) > 2 * CELL_CHARACTERS:
                        raise CostfitError(
                            f"{out}, row {row + 1}: column {quote(frame.columns[place])} is longer than the "
                            f"{CELL_CHARACTERS:,} characters that a cell holds. Write .csv or .parquet."
                        )
                    sheet.write(row, place, cell, styles.get(type(cell)))
        try:
            book.close()
        except FileCreateError as error:
            raise OSError(str(error)) from error
