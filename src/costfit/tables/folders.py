"""Which files of a folder are the parts of a table, and in what order."""

import re
from collections.abc import Iterator
from pathlib import Path

from costfit.errors import CostfitError, Notice
from costfit.tables.cells import quote_some

_LOGS = {"_delta_log": "a Delta", ".hoodie": "a Hudi", "metadata/*.metadata.json*": "an Iceberg"}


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
