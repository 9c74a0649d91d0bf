"""The files of SAS, Stata and SPSS, read by pyreadstat. Cells keep their codes; labels go beside them.

A file that was cut short is refused. Two cuts cannot be seen: a .xpt at a multiple of 80 bytes, and a .dta
from before Stata 13 within the labels at its end. `--encoding` overrules the encoding that a file declares,
except in .por.
"""

import codecs
import mmap
import re
from collections import Counter
from collections.abc import Iterator, Mapping
from itertools import count
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np
import polars as pl

from costfit.errors import CostfitError, Notice
from costfit.options.calls import ReadOptions
from costfit.support.limits import check_columns, check_memory
from costfit.tables.cells import MISSING_LEVELS, cell_text, quote_some, tidy
from costfit.tables.frames import as_frame
from costfit.tables.levels import as_category
from costfit.tables.notation import Notation
from costfit.tables.parquet import BATCH_CELLS
from costfit.tables.stat_dates import SAS_DATES, SPSS_DATES, STATA_DATES, Rules, as_shown
from costfit.tables.table import Table, column_names

START_BYTES = 600  # a portable file names its format after a table of characters
_BYTES_PER_CELL = 60  # as a Python object in a list, and then in the frame
_FEW_CODES = 20  # more values under a format are rather a quantity that it shows in bands
_SAS_OWN = re.compile(  # the usual formats that SAS itself has for numbers
    r"(BESTD?|COMMAX?|DOLLARX?|EUROX?|PERCENTN?|NUMX|NEGPAREN|PVALUE|SSN|NL\w+|[DEFZ])?[\d.]*",
    re.IGNORECASE,
)


class Format(NamedTuple):
    noun: str
    reader: str
    signature: bytes
    suffixes: tuple[str, ...]
    dates: Rules


STATA = Format("a Stata file", "read_dta", rb"<stata_dta>|[\x66-\x73][\0-\2]\x01\0", (".dta",), STATA_DATES)
SPSS = Format("an SPSS file", "read_sav", rb"\$FL[23]@", (".sav", ".zsav"), SPSS_DATES)
PORTABLE = Format(
    "an SPSS portable file", "read_por", rb".{40}ASCII SPSS PORT FILE|.{456,470}SPSSPORT", (), SPSS_DATES
)
SAS = Format("a SAS file", "read_sas7bdat", rb"\0{12}\xc2\xea\x81\x60", (".sas7bdat",), SAS_DATES)
TRANSPORT = Format("a SAS transport file", "read_xport", rb"HEADER RECORD\*{7}LIB", (".xpt",), SAS_DATES)
CATALOG = Format("a SAS catalog", "read_sas7bcat", rb"\0{12}\xc2\xea\x81\x63", (".sas7bcat",), {})
_FORMATS = (STATA, SPSS, PORTABLE, SAS, TRANSPORT, CATALOG)


def stat_format(path: Path) -> Format | None:
    """By the first bytes. A binary file with such a name and another start is taken for a damaged one."""
    if not path.is_file():
        return None
    with path.open("rb") as file:
        start = file.read(START_BYTES)
    binary = b"\0" in start and not start.startswith((b"\xff\xfe", b"\xfe\xff", b"\x1f\x8b", b"PAR1"))
    signed = [kind for kind in _FORMATS if re.match(kind.signature, start, re.DOTALL)]
    named = [kind for kind in _FORMATS if binary and path.suffix.lower() in kind.suffixes]
    return next(iter(signed + named), None)


def stream_stat_file(path: Path, options: ReadOptions, whole: bool) -> Iterator[Table]:
    """In batches, or `whole` in one pass: for each batch, pyreadstat starts again at the top of the file."""
    kind = stat_format(path)
    assert kind is not None
    if kind is CATALOG:
        raise CostfitError(f"{path} is a SAS catalog, which holds no rows. Name the .sas7bdat beside it.")
    options.refuse(f"{path}, which is {kind.noun}", "separator", "header")
    if kind is PORTABLE:
        options.refuse(f"{path}, which is {kind.noun}", "encoding")
    _check_whole(path, kind)
    about = _read(path, kind, options.encoding, metadataonly=True)[1]
    if not about.column_names:
        raise _damaged(path, kind, "it has no columns")
    check_columns(len(about.column_names), str(path))
    names = dict(zip(about.column_names, column_names(about.column_names, str(path)), strict=True))
    coded = _value_labels(path, kind, about, options.encoding)
    labels = {names[name]: _distinct_labels(labels) for name, labels in coded.items() if labels}
    if whole:  # where the number of rows is not stored, a cell is reckoned to take 4 bytes on disk
        cells = (about.number_rows or 0) * len(names) or path.stat().st_size / 4
        check_memory(_BYTES_PER_CELL * cells, f"Reading {path}")
    rows = max(1_000, BATCH_CELLS // len(names))
    notation = None
    for done in count(0, rows):
        part = {} if whole else {"row_offset": done, "row_limit": rows}
        found = _read(path, kind, options.encoding, disable_datetime_conversion=True, **part)[0]
        columns = {cells.name: _as_meant(cells, about, kind) for cells in found}
        lost = _lost_labels(columns, about, coded) if kind in (SAS, TRANSPORT) else []
        for name in lost if whole else []:
            columns[name] = _as_codes(columns[name])
        frame = as_frame({names[name]: cells for name, cells in columns.items()})
        notices = (_missing_catalog(path, lost),) if lost and not done else ()
        notation = notation or Notation(frame, options.decimal)
        if frame.height or not done:
            dated = [name for name, cells in columns.items() if cells.dtype in (pl.Date, pl.Datetime)]
            counts = {names[name]: found[name].cast(pl.Float64) for name in dated}
            numbers = done + 1 + np.arange(frame.height)
            yield Table(frame, str(path), notices, numbers, notation, labels, counts)
        if whole or frame.height < rows:
            return


def _read(path: Path, kind: Format, encoding: str | None, **keywords: Any) -> tuple[pl.DataFrame, Any]:
    """The rows and what the file says about them. Missing codes of every kind come back as null."""
    try:
        import pyreadstat
    except ImportError as error:
        raise CostfitError(
            f'{path} is {kind.noun}, which needs pyreadstat. Install it: pip install "costfit[readstat]"'
        ) from error
    if encoding:  # as iconv spells it
        keywords["encoding"] = codecs.lookup(encoding).name.replace("_", "-").removesuffix("-sig")
    try:
        frame, about = getattr(pyreadstat, kind.reader)(str(path), output_format="polars", **keywords)
    except (
        pyreadstat.ReadstatError,
        pyreadstat.PyreadstatError,
        pl.exceptions.PolarsError,
        ArithmeticError,
        LookupError,
        TypeError,
        ValueError,
    ) as error:
        reason = str(error).partition("\n")[0]
        if kind is not PORTABLE and re.search("encoding|character set|codec", reason):
            raise CostfitError(
                f"The text of {path} cannot be decoded ({reason}). Name its encoding with --encoding, "
                "such as cp1252 or utf-8."
            ) from error
        raise _damaged(path, kind, reason) from error
    return frame, about


def _damaged(path: Path, kind: Format, reason: str) -> CostfitError:
    return CostfitError(
        f"{path} is {kind.noun} that is damaged or cannot be read ({reason}). Copy or export it again."
    )


def _check_whole(path: Path, kind: Format) -> None:
    """Faults that pyreadstat passes over, losing rows or labels, or making rows of a second table."""
    if kind not in (STATA, TRANSPORT):
        return
    with path.open("rb") as file, mmap.mmap(file.fileno(), 0, access=mmap.ACCESS_READ) as content:
        if kind is STATA:
            if content[:11] == b"<stata_dta>" and b"</stata_dta>" not in content[-64:]:
                raise _damaged(path, kind, "its end is missing")
        elif len(content) % 80:  # the length of a record
            raise _damaged(path, kind, "its end is missing")
        elif content.find(member := b"HEADER RECORD*******MEMB", content.find(member) + 1) > 0:
            raise CostfitError(f"{path} holds more than one table. Export the one that you mean by itself.")


def _as_meant(cells: pl.Series, about: Any, kind: Format) -> pl.Series:
    """An empty batch of a column keeps its type. Stata's float has 32 bits: 428.1, not 428.1000061."""
    stored = about.readstat_variable_types[cells.name]
    if cells.dtype == pl.Null:
        cells = cells.cast(pl.String if stored == "string" else pl.Int64 if "int" in stored else pl.Float64)
    cells = as_shown(cells, about.original_variable_types[cells.name], kind.dates)
    return cells.cast(pl.Float32) if stored == "float" and cells.dtype.is_float() else cells


def _value_labels(path: Path, kind: Format, about: Any, encoding: str | None) -> dict[str, dict[Any, str]]:
    """SAS keeps them in a catalog, under the name of a column's format."""
    if kind not in (SAS, TRANSPORT):
        return dict(about.variable_value_labels)
    shown = {name: each for name, each in about.original_variable_types.items() if each}
    beside = {file.name.lower(): file for file in path.parent.glob("*.[sS][aA][sS]7[bB][cC][aA][tT]")}
    catalog = beside.get(f"{path.stem.lower()}.sas7bcat") or beside.get("formats.sas7bcat")
    if catalog is None or not shown:
        return {}
    formats = _read(catalog, CATALOG, encoding)[1].value_labels
    # The dot at the end of a name varies by release.
    formats = {name.upper().rstrip("."): labels for name, labels in formats.items()}
    return {name: formats.get(each.upper().rstrip("0123456789."), {}) for name, each in shown.items()}


def _lost_labels(columns: Mapping[str, pl.Series], about: Any, coded: Mapping[str, Any]) -> list[str]:
    """The columns of numbers with a SAS format of the user's own, which no catalog defines."""
    return [
        name
        for name, shown in about.original_variable_types.items()
        if columns[name].dtype.is_numeric() and not coded.get(name) and not _SAS_OWN.fullmatch(shown or "")
    ]


def _as_codes(cells: pl.Series) -> pl.Series:
    """A few whole numbers that had labels are a category without them too. Two need not be."""
    codes = cells.drop_nulls().unique()
    if 2 < len(codes) <= _FEW_CODES and ((codes % 1 == 0) & (codes.abs() < 2**53)).all():
        return as_category(cells.cast(pl.Int64).cast(pl.String))
    return cells


def _missing_catalog(path: Path, lost: list[str]) -> Notice:
    return Notice(
        "missing_catalog",
        f"No catalog beside {path} has the format of {quote_some(lost)}, so the codes have no labels. "
        f"A fit takes up to {_FEW_CODES} whole codes for a category.",
        f"Put {path.stem}.sas7bcat beside it, or choose with --numeric or --categorical when fitting.",
    )


def _distinct_labels(labels: Mapping[Any, str]) -> dict[str, str]:
    """By the code as text. Codes that share a label stay apart, and none is labelled as a missing cell."""
    words = {cell_text(code): " ".join(tidy(label).split()) for code, label in labels.items()}
    uses = Counter(label.casefold() for label in words.values())
    return {
        code: label if uses[label.casefold()] == 1 else f"{label} ({code})"
        for code, label in words.items()
        if label not in MISSING_LEVELS
    }
