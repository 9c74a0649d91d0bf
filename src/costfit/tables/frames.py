"""Tables that are already in memory: polars, pandas, NumPy and plain Python. None is ever changed."""

from collections.abc import Mapping, Sequence
from datetime import datetime, time, timedelta
from decimal import Decimal
from typing import Any
from uuid import UUID

import numpy as np
import polars as pl

from costfit.errors import CostfitError
from costfit.support.arrays import Floats
from costfit.tables.arrow_streams import is_stream, read_stream
from costfit.tables.cells import MISSING_VALUES, as_text
from costfit.tables.levels import as_category
from costfit.tables.table import column_names
from costfit.tables.zones import in_zone, with_offset, zone_name

NAME = "the table"
_KINDS = (
    "A table must be a path, a data frame, an Arrow stream, a dict of columns or an array of rows and columns"
)
_NO_VALUE = ("NAType", "NaTType", "MaskedConstant")  # by name, so that pandas is never imported
_CHUNK = 2**14  # stays in the processor's cache
_POWERS = np.array([float(10**power) for power in range(23)])  # those that a double holds exactly


def as_frame(source: Any) -> pl.DataFrame:
    """Any table in memory as a polars frame with tidy names."""
    try:
        headings, columns = _columns(read_stream(source) if is_stream(source) else source)
        names = column_names(headings, NAME)
        converted = [_in_plain_type(_as_series(column)) for column in columns]
    except CostfitError:
        raise
    except (TypeError, ValueError) as error:  # NumPy's, on what is no array
        reason = str(error).partition("\n")[0]
        raise CostfitError(f"{_KINDS}. This {type(source).__name__} is none ({reason}).") from error
    if not converted:
        raise CostfitError("The table has no columns. Give a table with data.")
    if len({len(column) for column in converted}) > 1:
        raise CostfitError("The table's columns differ in length. Give each a value for every row.")
    return pl.DataFrame(dict(zip(names, converted, strict=True)))


def column_of_objects(values: Sequence[Any]) -> pl.Series:
    """Python values as numbers, truth values or lengths of time where all are, and else as text."""
    kinds = set(map(type, values)) - {type(None)}
    if any(issubclass(kind, np.generic | Decimal) or kind.__name__ in _NO_VALUE for kind in kinds):
        return column_of_objects([_plain(value) for value in values])
    if kinds == {bool}:
        return pl.Series(values, dtype=pl.Boolean)
    if any(issubclass(kind, timedelta | time) for kind in kinds):
        lengths = [_since_midnight(value) if isinstance(value, time) else value for value in values]
        if all(
            isinstance(each, timedelta | None) or str(each).strip().lower() in MISSING_VALUES
            for each in lengths
        ):
            return pl.Series(
                [each if isinstance(each, timedelta) else None for each in lengths], dtype=pl.Duration("us")
            )
    if bytes in kinds:
        return column_of_objects(
            [_from_bytes(each) if type(each) is bytes else each for each in values]
        ).cast(pl.String)
    # Integers that a float would round, such as long ids, keep their digits as text.
    if (
        kinds
        and kinds <= {int, float}
        and not any(type(each) is int and abs(each) > 2**53 for each in values)
    ):
        numbers = pl.Series(values, dtype=pl.Float64, strict=False).fill_nan(None)
        whole = ((numbers == numbers.round()) & (numbers.abs() <= 2**53)).all()
        return numbers.cast(pl.Int64) if whole else numbers
    try:
        return pl.Series(values if kinds == {str} else [as_text(value) for value in values], dtype=pl.String)
    except UnicodeError as error:
        raise CostfitError(f"The table holds broken text ({error}). Correct it.") from error


def _since_midnight(clock: time) -> timedelta:
    return datetime.combine(datetime.min, clock, tzinfo=None) - datetime.min


def _from_bytes(cell: bytes) -> str:
    """Text where it is text. Parquet and Arrow store a UUID as its 16 bytes."""
    text = cell.decode(errors="replace")
    if len(cell) == 16 and ("\ufffd" in text or not text.isprintable()):
        return str(UUID(bytes=cell))
    return cell.hex() if "\ufffd" in text else text


def _in_plain_type(cells: pl.Series) -> pl.Series:
    """The types that a writer chose for storage, as the values that they stand for."""
    if cells.dtype == pl.Float32:
        return pl.Series(widened(cells.to_numpy()), nan_to_null=True)
    if cells.dtype == pl.Binary:
        return pl.Series([None if cell is None else _from_bytes(cell) for cell in cells], dtype=pl.String)
    return cells.cast(pl.Duration("us")) if cells.dtype == pl.Time else cells


def _from_arrow(column: Any) -> pl.Series:
    if zone := getattr(column.type, "tz", None):  # polars refuses a zone like +05:30
        import pyarrow

        utc = pl.Series(column.cast(pyarrow.timestamp(column.type.unit, "UTC")))
        return pl.select(in_zone(pl.lit(utc), zone)).to_series()
    return pl.Series(column)


def _plain(value: object) -> object:
    if type(value).__name__ in _NO_VALUE:
        return None
    if isinstance(value, Decimal):
        return int(value) if value.is_finite() and value == value.to_integral_value() else float(value)
    if isinstance(value, np.timedelta64):
        return value.astype("m8[us]").item()
    if isinstance(value, np.float32):
        return float(str(value))
    if isinstance(value, np.floating):
        return float(value)
    if isinstance(value, np.datetime64):
        return None if np.isnat(value) else str(value)
    return value.item() if isinstance(value, np.generic) else value


def _columns(source: Any) -> tuple[list[object], list[Any]]:
    if isinstance(source, pl.DataFrame):
        return list(source.columns), source.get_columns()
    if isinstance(source, Mapping):
        return list(source), list(source.values())
    if hasattr(source, "iloc") and hasattr(source, "columns"):  # pandas, known without importing it
        headings = [
            " ".join(filter(None, map(str, name))) if isinstance(name, tuple) else name
            for name in source.columns
        ]
        return headings, [column for _, column in source.items()]
    if isinstance(source, list | tuple) and source and all(isinstance(row, Mapping) for row in source):
        keys = list(dict.fromkeys(key for row in source for key in row))
        return keys, [[row.get(key) for row in source] for key in keys]
    if isinstance(source, np.ndarray) and source.dtype.names:
        return list(source.dtype.names), [source[name] for name in source.dtype.names]
    if hasattr(source, "__arrow_c_stream__") and hasattr(source, "column_names"):
        return list(source.column_names), list(source.columns)
    array = np.array(source, dtype=object) if isinstance(source, list | tuple) else source
    array = array if np.ma.isMaskedArray(array) else np.asarray(array)
    if array.ndim != 2:
        raise CostfitError(f"{_KINDS}, not a {type(source).__name__} of {array.ndim} dimensions.")
    return [f"x{place}" for place in range(array.shape[1])], list(array.T)


def _as_series(column: Any) -> pl.Series:
    if isinstance(column, pl.Series):
        return column_of_objects(column.to_list()) if column.dtype.is_object() else column
    if hasattr(column, "iloc"):
        return _from_pandas(column)
    if type(column).__module__.startswith("pyarrow"):
        return _from_arrow(column)
    if isinstance(column, list | tuple | range):
        return column_of_objects(list(column))
    array = np.asarray(column)
    if array.ndim != 1:
        raise CostfitError(
            "Each column must be a sequence of values, one for every row. For one row, use lists."
        )
    cells = _from_numpy(array)
    return (
        cells.scatter(np.flatnonzero(np.ma.getmaskarray(column)), None) if np.ma.is_masked(column) else cells
    )


def _from_numpy(array: np.ndarray) -> pl.Series:
    kind = array.dtype.kind
    if kind == "c":
        raise CostfitError("Complex data not supported: give the real and imaginary parts as two columns.")
    if kind in "Mm":
        return pl.Series(array.astype(f"{kind}8[us]"))
    if kind == "f":
        return pl.Series(widened(array) if array.itemsize == 4 else array.astype(np.float64))
    if kind in "biu":
        return pl.Series(array.astype(array.dtype.newbyteorder("=")))
    return column_of_objects(array.tolist())


def _from_pandas(column: Any) -> pl.Series:
    """By way of NumPy, so that pyarrow is never needed."""
    if column.dtype.name == "category":
        labels = _from_pandas(column.cat.categories.to_series()).to_list()
        codes = pl.Series(column.cat.codes.to_numpy(np.int64))
        return as_category(
            pl.Series(map(as_text, labels), dtype=pl.String).gather(codes.set(codes < 0, None))
        )
    if getattr(column.dtype, "tz", None) is not None:
        utc = _from_pandas(column.dt.tz_convert(None))
        if zone := zone_name(column.dt.tz):
            return utc if zone == "UTC" else utc.dt.convert_time_zone(zone)
        ahead = _from_pandas(column.dt.tz_localize(None)) - utc
        return pl.select(with_offset(pl.lit(utc), pl.lit(ahead.dt.total_minutes()))).to_series()
    if isinstance(column.dtype, np.dtype) and column.dtype.kind != "O":
        return _from_numpy(column.to_numpy())
    if getattr(column.dtype, "numpy_dtype", None) == np.float32:  # nullable, or backed by Arrow
        return _from_numpy(column.to_numpy(np.float32, na_value=np.nan))
    values = np.array(column.astype(object), dtype=object)
    values[column.isna().to_numpy()] = None
    return column_of_objects(values.tolist())


def widened(singles: np.ndarray) -> Floats:
    """Each float32 as its shortest decimal: 428.1, not 428.1000061. Arithmetic is quicker than text."""
    doubles = np.empty(len(singles))
    for start in range(0, len(singles), _CHUNK):
        doubles[start : start + _CHUNK] = _shortest(singles[start : start + _CHUNK].astype(np.float32))
    return doubles


def _shortest(singles: np.ndarray) -> Floats:
    exact = singles.astype(np.float64)
    size = np.abs(exact)
    usual = (size >= 1e-13) & (size < 1e6)
    scale = _POWERS[8 - np.floor(np.log10(np.where(usual, size, 1))).astype(np.intp)]
    best = np.rint(exact * scale) / scale  # nine digits always suffice
    for _ in range(3):  # six digits or fewer are always found by rounding to six
        scale /= 10
        rounded = np.rint(exact * scale) / scale
        best = np.where(rounded.astype(np.float32) == singles, rounded, best)
    if (extreme := ~usual & (size > 0)).any():
        best[extreme] = pl.Series(singles[extreme]).cast(pl.String).cast(pl.Float64).to_numpy()
    return best
