"""A Parquet file, or the files of a folder that are the parts of a table."""

import os
import re
from base64 import b64decode
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from functools import partial
from pathlib import Path
from urllib.parse import unquote

import polars as pl

from costfit.errors import CostfitError, Notice
from costfit.tables.cells import quote, quote_some
from costfit.tables.frames import in_zone
from costfit.tables.table import column_names

BATCH_CELLS = 2_500_000  # bounds the memory of a batch: 20 MB as numbers
_LOGS = {"_delta_log": "a Delta", ".hoodie": "a Hudi", "metadata/*.metadata.json*": "an Iceberg"}


def scan_file(file: Path, root: Path) -> pl.LazyFrame:
    """One file under tidy names, with the columns that folders like year=2024 below `root` stand for."""
    with explained(file):
        _allow_offsets(file)
        read = partial(pl.scan_parquet, file.absolute(), glob=False, hive_partitioning=False)
        schema = (scan := read()).collect_schema()
        # Spark's INT96 is read as nanoseconds unless told otherwise, and these end in 1677 and 2262.
        if coarser := {
            name: pl.Datetime("us", kind.time_zone)
            for name, kind in schema.items()
            if isinstance(kind, pl.Datetime) and kind.time_unit == "ns"
        }:
            downcast = pl.ScanCastOptions(datetime_cast="nanosecond-downcast")
            scan = read(schema={**schema, **coarser}, cast_options=downcast)
    headings = schema.names()
    for place, kind in enumerate(schema.values()):
        if isinstance(kind, pl.Datetime) and (kind.time_zone or "").startswith(("+", "-")):
            scan = scan.with_columns(in_zone(pl.nth(place), str(kind.time_zone)))
    names = column_names(headings, str(file))
    scan = scan if names == headings else scan.rename(dict(zip(headings, names, strict=True)))
    for folder in file.relative_to(root).parts[:-1]:
        name, equals, value = map(unquote, folder.partition("="))
        if equals and name not in names:
            cell = None if value == "__HIVE_DEFAULT_PARTITION__" else value
            scan = scan.with_columns(pl.lit(cell, pl.String).alias(name))
    return scan


def _allow_offsets(file: Path) -> None:
    """Polars opens a file with a zone like +05:30 only under this switch, which it reads at every step."""
    with file.open("rb") as stream:
        arrow_schema = b64decode(pl.read_parquet_metadata(stream).get("ARROW:schema", ""))
    if re.search(rb"[-+]\d\d:\d\d\0", arrow_schema):
        os.environ["POLARS_IGNORE_TIMEZONE_PARSE_ERROR"] = "1"


def scan_parquet(path: Path) -> list[tuple[Path, pl.LazyFrame]]:
    """Every file, with its columns in one order and each column of one type."""
    scans = {file: scan_file(file, path) for file in list_parquet(path)[0]}
    types = agreed_types([(file, scan.collect_schema()) for file, scan in scans.items()], path)
    return [(file, _conformed(scan, types)) for file, scan in scans.items()]


def agreed_types(schemas: Sequence[tuple[object, pl.Schema]], where: object) -> dict[str, pl.DataType]:
    """For each column of a table's named parts, a type that holds its values in all of them."""
    first, columns = schemas[0]
    for part, schema in schemas:
        if differing := sorted(schema.keys() ^ columns.keys()):
            raise CostfitError(
                f"{part} and {first} disagree: only one has {quote_some(differing)}. "
                "Give every part the same columns."
            )
    return {name: _common_type({schema[name] for _, schema in schemas}, name, where) for name in columns}


def _conformed(scan: pl.LazyFrame, types: dict[str, pl.DataType]) -> pl.LazyFrame:
    schema = scan.collect_schema()
    if list(schema.items()) == list(types.items()):
        return scan
    columns = {name: pl.nth(place) for place, name in enumerate(schema)}
    for name, kind in types.items():
        if schema[name] == pl.Float32 != kind:  # by way of its shortest decimal, as in a table of one part
            columns[name] = columns[name].cast(pl.String)
    return scan.select(columns[name].cast(kind) for name, kind in types.items())


def batches(scan: pl.LazyFrame, name: object) -> Iterator[pl.DataFrame]:
    with explained(name):
        rows = max(1_000, BATCH_CELLS // max(1, len(scan.collect_schema())))
        yield from scan.collect_batches(chunk_size=rows)


@contextmanager
def explained(name: object) -> Iterator[None]:
    try:
        yield
    except (pl.exceptions.PolarsError, pl.exceptions.PanicException) as error:
        reason = str(error).partition("\n")[0]
        raise CostfitError(f"{name} is damaged or cannot be read ({reason}). Write it again.") from error


def _common_type(kinds: set[pl.DataType], name: str, where: object) -> pl.DataType:
    kinds = kinds - {pl.Null()} or kinds
    if len(kinds) == 1:
        return next(iter(kinds))
    if any(kind.is_nested() for kind in kinds):
        raise CostfitError(
            f"The parts of {where} disagree on the type of column {quote(name)}. Write them alike."
        )
    if all(kind.is_numeric() for kind in kinds):
        return pl.Int128() if all(kind.is_integer() for kind in kinds) else pl.Float64()
    return pl.String()


def is_parquet(file: Path) -> bool:
    """By its name, or by its first bytes: Athena and Hive give a file no suffix."""
    if file.suffix.lower() in (".parquet", ".pq"):
        return True
    if not file.is_file():
        return False
    with file.open("rb") as stream:
        start = stream.read(5)
    return start.startswith(b"PAR1") and not start[4:].isalnum() and start[4:] not in b",;\t"


def list_parquet(path: Path) -> tuple[list[Path], tuple[Notice, ...]]:
    """The file itself, or a folder's Parquet files in natural order, and a notice of what is not read."""
    if not path.is_dir():
        return [path], ()
    folder = path.resolve()
    while "=" in folder.name or folder.name == "data":  # a part of a table has that table's log
        _check_plain(folder := folder.parent)
    files, passed = [], []
    for entry, is_part in _walk(path, {path.resolve()}):
        if is_part:
            files.append(entry)
        else:
            passed.append(entry.relative_to(path).as_posix())
    if not files:
        raise CostfitError(
            f"{path} is a folder with no Parquet file in it. Name a file, or a folder of them."
        )
    message = f"Not read in {path}, being hidden, not Parquet or met twice: {quote_some(passed)}."
    advice = "If they hold rows of the table, write them as Parquet under a plain name."
    return files, (Notice("skipped_files", message, advice),) if passed else ()


def _walk(folder: Path, seen: set[Path]) -> Iterator[tuple[Path, bool]]:
    """Each file, through links too, and whether it is a part. Markers like _SUCCESS hold no rows."""
    _check_plain(folder)
    for entry in sorted(folder.iterdir(), key=_natural):
        if entry.name.startswith((".", "_")) and not (entry.is_dir() and "=" in entry.name):
            if entry.suffix.lower() in (".parquet", ".pq") or (
                entry.is_dir() and any(entry.rglob("*.parquet"))
            ):
                yield entry, False
        elif not entry.exists():
            raise CostfitError(f"{entry} is a link to something that is not there. Mend it or remove it.")
        elif (real := entry.resolve()) in seen and entry.is_dir():
            yield entry, False
        else:
            seen.add(real)
            yield from _walk(entry, seen) if entry.is_dir() else [(entry, is_parquet(entry))]


def _natural(entry: Path) -> tuple[list[str | int], str]:
    """Digits count as numbers, so part.2 comes before part.10."""
    pieces = re.split(r"([0-9]+)", entry.name)
    return [int(piece) if place % 2 else piece for place, piece in enumerate(pieces)], entry.name


def _check_plain(folder: Path) -> None:
    for log, kind in _LOGS.items():
        if any(folder.glob(log)):
            raise CostfitError(
                f"{folder} is {kind} table, whose files also hold deleted and outdated rows. "
                "Export its current rows as plain Parquet, or pass them as a data frame."
            )
