"""Any source of rows as a Table, whole or in batches."""

import os
import re
from collections.abc import Collection, Iterator, Sequence
from contextlib import contextmanager
from pathlib import Path
from typing import Any

import numpy as np
import polars as pl
from msgspec.structs import replace

from costfit.errors import CostfitError
from costfit.options.calls import ReadOptions
from costfit.support.limits import check_memory
from costfit.support.threads import refuse_broken_fork
from costfit.tables import frames, parquet
from costfit.tables.cells import quote
from costfit.tables.delimited import join, stream_delimited
from costfit.tables.notation import HEAD_ROWS, Notation
from costfit.tables.stat_files import stat_format, stream_stat_file
from costfit.tables.table import Table
from costfit.tables.text import estimate_size

_OTHER_FORMATS = {  # by how they start
    rb"BZh\d1AY|\xfd7zXZ|\x28\xb5\x2f\xfd|7z\xbc\xaf|Rar!\x1a": "packed otherwise than by gzip",
    rb"(?i)\s*<(!doctype html|html|table|\?xml)\b": "a web page or other markup",
    rb'\s*(\[\s*)?\{\s*"': "JSON",
    rb"%PDF-": "a PDF document",
    rb"ARROW1\0": "an Arrow file",
    rb"\*\*COMPRESSED\*\* ": "a file of SAS's PROC CPORT",
    rb"SQLite format 3": "a database",
}
_APPLIES_TO = {"separator": ["text"], "header": ["text", "workbook"], "sheet": ["workbook"]}
_BYTES_PER_CELL = 30  # 16 as text, 8 as a number, and room to work


def read_table(
    source: object, sheet: str | int | None = None, *, wanted: Collection[str] = (), **options: Any
) -> Table:
    """Read a file, a folder of Parquet files, a polars or pandas frame, an array or a dict of columns.

    `wanted` are names that the caller will look for: they help to find the header and the sheet.
    The other keywords are those of `ReadOptions`.
    """
    refuse_broken_fork()
    if isinstance(source, str | os.PathLike):
        _check_fits(Path(source).expanduser())
    batches = list(_batches(source, wanted, ReadOptions(sheet=sheet, **options), whole=True))
    table = batches[0] if len(batches) == 1 else join(batches)
    if table.notation.head.height >= len(table):
        return table
    return replace(table, notation=replace(table.notation, head=table.frame))  # all rows settle the notation


def stream_table(
    source: object, sheet: str | int | None = None, *, wanted: Collection[str] = (), **options: Any
) -> Iterator[Table]:
    """The rows of `read_table`, in at least one batch. Files other than workbooks take bounded memory."""
    refuse_broken_fork()
    yield from _batches(source, wanted, ReadOptions(sheet=sheet, **options), whole=False)


def _batches(source: object, wanted: Collection[str], options: ReadOptions, whole: bool) -> Iterator[Table]:
    for batch in _stream(source, wanted, options, whole):
        if options.date_order:
            batch = replace(batch, notation=replace(batch.notation, date_order=options.date_order))
        yield batch


def share_options(options: ReadOptions, training: object, test: object) -> tuple[ReadOptions, ReadOptions]:
    """The options for a training table and for its test table.

    Each goes where it applies; `sheet` and `header` name one place, so the training table comes first.
    One that applies to neither stays with the training table, to be refused there.
    """
    first, second = dict(vars(options)), dict(vars(options))
    for name, formats in _APPLIES_TO.items():
        if first[name] is not None:
            to_training, to_test = (
                isinstance(source, str | os.PathLike) and _format(Path(source).expanduser()) in formats
                for source in (training, test)
            )
            if not to_test or (to_training and name != "separator"):
                second[name] = None
            elif not to_training:
                first[name] = None
    return ReadOptions(**first), ReadOptions(**second)


def _stream(source: object, wanted: Collection[str], options: ReadOptions, whole: bool) -> Iterator[Table]:
    if isinstance(source, Table):
        yield source
    elif isinstance(source, str | os.PathLike):
        yield from _stream_file(Path(source).expanduser(), wanted, options, whole)
    else:
        options.refuse("a table in memory", "separator", "header")
        if isinstance(source, pl.LazyFrame):
            yield from _stream_scans([(frames.NAME, source)], frames.NAME, options.decimal)
        else:
            frame = frames.as_frame(source)
            yield Table(frame, frames.NAME, notation=Notation(frame, options.decimal))


def _stream_file(path: Path, wanted: Collection[str], options: ReadOptions, whole: bool) -> Iterator[Table]:
    kind = _format(path)
    with explaining_unreadable(path):
        if kind == "workbook":
            from costfit.tables.workbook import read_workbook

            options.refuse(f"{path}, which is a workbook", "separator")
            yield read_workbook(path, wanted, options)
        elif options.sheet is not None:
            raise CostfitError(
                f"{path} is not a workbook, so it has no sheet {quote(options.sheet)}. Leave --sheet out."
            )
        elif kind == "stat":
            yield from stream_stat_file(path, options, whole)
        elif kind == "parquet":
            options.refuse(f"{path}, which is Parquet", "separator", "header")
            batches = _stream_scans(parquet.scan_parquet(path), str(path), options.decimal)
            yield replace(next(batches), notices=parquet.list_parquet(path)[1])
            yield from batches
        else:
            yield from stream_delimited(path, wanted, options)


def _stream_scans(
    scans: Sequence[tuple[object, pl.LazyFrame]], name: str, decimal: str | None
) -> Iterator[Table]:
    heads: list[pl.DataFrame] = []
    for source, scan in scans:
        with parquet.explained(source):
            heads.append(scan.head(HEAD_ROWS).collect())
        if sum(map(len, heads)) >= HEAD_ROWS:
            break
    notation = Notation(frames.as_frame(pl.concat(heads)), decimal)
    done = 0
    for source, scan in scans:
        for frame in parquet.batches(scan, source):
            yield Table(frames.as_frame(frame), name, (), done + 1 + np.arange(frame.height), notation)
            done += frame.height
    if not done:
        yield Table(notation.head, name, (), np.arange(0), notation)


def _format(path: Path) -> str:
    """By the first bytes, since exports are often named .xls and are text, or the other way round."""
    with explaining_unreadable(path):
        if path.is_dir():
            return "parquet"
        if path.exists() and not path.is_file():  # a pipe can be read only once
            return "text"
        with path.open("rb") as file:
            start = file.read(64)
    if start.startswith((b"PK\x03\x04", b"\xd0\xcf\x11\xe0")):
        return "workbook"
    for signature, kind in _OTHER_FORMATS.items():
        if re.match(signature, start):
            raise CostfitError(f"{path} is {kind}, which costfit does not read. Save the table as CSV.")
    if stat_format(path):
        return "stat"
    return "parquet" if parquet.is_parquet(path) else "text"


def _check_fits(path: Path) -> None:
    """Workbooks and SAS, Stata and SPSS files are measured as they are opened, and a pipe cannot be."""
    kind, size, cells = _format(path), 0.0, 0.0
    with explaining_unreadable(path):
        if kind == "text" and path.is_file():
            size, cells = estimate_size(path)
        for file, scan in parquet.scan_parquet(path) if kind == "parquet" else []:
            with parquet.explained(file):
                cells += scan.select(pl.len()).collect().item() * len(scan.collect_schema())
    check_memory(size + _BYTES_PER_CELL * cells, f"Reading {path}")


@contextmanager
def explaining_unreadable(path: Path) -> Iterator[None]:
    try:
        yield
    except FileNotFoundError as error:
        raise CostfitError(f"The file {path} does not exist. Check its name and folder.") from error
    except OSError as error:
        raise CostfitError(f"{path} cannot be read: {error.strerror or error}.") from error
