"""Results, batch by batch, to standard output or to a file that appears only when it is whole."""

import gzip
import re
import select
import sys
import tempfile
from collections.abc import Callable, Iterable
from decimal import Decimal
from pathlib import Path
from typing import BinaryIO

import polars as pl

from costfit.errors import CostfitError
from costfit.support.files import explaining_failure, replacing

SHEET_ROWS = 1_048_576  # Excel's limit

_FORMULA = r"^(?:\s*[-=+@]|[\t\r])"
_SIGNED_NUMBER = r"^\s*[-+](?:[\d.,]*(?:[eE][-+]?\d+)?%?)\s*$"
_CONTROL = re.compile(r"[\x00-\x08\x0b-\x1f\x7f-\x9f\u202a-\u202e\u2066-\u2069]")
_SHEET_DIGITS = 15  # a spreadsheet turns any further digit into 0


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


def _write_workbook(frames: Iterable[pl.DataFrame], file: BinaryIO, out: Path) -> None:
    from xlsxwriter import Workbook
    from xlsxwriter.exceptions import FileCreateError

    with tempfile.TemporaryDirectory(prefix="costfit-") as folder:
        options = {
            "constant_memory": True,
            "nan_inf_to_errors": True,
            "remove_timezone": True,
            "tmpdir": folder,
        }
        book = Workbook(file, {**options, "default_date_format": "yyyy-mm-dd"})
        sheet = book.add_worksheet()
        # Text is never written as a formula or a link.
        sheet.add_write_handler(str, lambda sheet, *cell: sheet.write_string(*cell))
        row = 0
        for frame in frames:
            if row == 0:
                sheet.write_row(0, 0, frame.columns)
            if row + frame.height >= SHEET_ROWS:
                raise CostfitError(
                    f"{out}: a sheet holds {SHEET_ROWS:,} rows at most. Write .csv or .parquet."
                )
            for cells in zip(*map(_flat, frame), strict=True):
                row += 1
                for place, cell in enumerate(cells):
                    sheet.write(row, place, str(cell) if _is_too_long(cell) else cell)
        try:
            book.close()
        except FileCreateError as error:
            raise OSError(str(error)) from error
