"""A Parquet file, or a folder of them."""

import os
import re
from base64 import b64decode
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from pathlib import Path
from urllib.parse import unquote

import polars as pl

from costfit.errors import CostfitError
from costfit.tables.cells import quote, quote_some
from costfit.tables.folders import list_parquet
from costfit.tables.table import column_names

BATCH_CELLS = 2_500_000  # bounds the memory of a batch: 20 MB as numbers


def scan_file(file: Path, root: Path) -> pl.LazyFrame:
    """One file under tidy names, with the columns that folders like year=2024 below `root` stand for."""
    with explained(file):
        _allow_offsets(file)
        scan = pl.scan_parquet(file.absolute(), glob=False, hive_partitioning=False)
        schema = scan.collect_schema()
    headings = schema.names()
    for place, kind in enumerate(schema.values()):
        if isinstance(kind, pl.Datetime) and (kind.time_zone or "").startswith(("+", "-")):
            scan = scan.with_columns(pl.nth(place).dt.convert_time_zone("UTC"))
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
    places = {name: place for place, name in enumerate(schema)}
    columns = {name: pl.nth(place) for name, place in places.items()}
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
