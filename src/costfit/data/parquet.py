"""A Parquet file, or a folder of them."""

from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from pathlib import Path
from urllib.parse import unquote

import polars as pl

from costfit.data.cells import quote, quote_some
from costfit.data.table import column_names
from costfit.errors import CostfitError

BATCH_CELLS = 2_500_000


def parquet_files(path: Path) -> list[Path]:
    """The file itself, or a folder's files in order, without hidden ones and those like _SUCCESS."""
    if not path.is_dir():
        return [path]
    files = sorted(
        file
        for file in path.rglob("*")
        if file.suffix.lower() in (".parquet", ".pq")
        and file.is_file()
        and not any(part.startswith((".", "_")) for part in file.relative_to(path).parts)
    )
    if not files:
        raise CostfitError(
            f"{path} is a folder with no Parquet file in it. Name a file, or a folder of them."
        )
    return files


def scan_file(file: Path, root: Path) -> pl.LazyFrame:
    """One file under tidy names, with the columns that folders like year=2024 below `root` stand for."""
    with explained(file):
        scan = pl.scan_parquet(file.absolute(), glob=False, hive_partitioning=False)
        headings = scan.collect_schema().names()
    names = column_names(headings, str(file))
    scan = scan if names == headings else scan.rename(dict(zip(headings, names, strict=True)))
    for folder in file.relative_to(root).parts[:-1]:
        name, equals, value = map(unquote, folder.partition("="))
        if equals and name not in names:
            cell = None if value == "__HIVE_DEFAULT_PARTITION__" else value
            scan = scan.with_columns(pl.lit(cell, pl.String).alias(name))
    return scan


def scan_parquet(path: Path) -> list[tuple[Path, pl.LazyFrame]]:
    """Every file, with its columns in one order and each column of one type."""
    scans = {file: scan_file(file, path) for file in parquet_files(path)}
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
    return scan.select(pl.nth(places[name]).cast(kind) for name, kind in types.items())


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
