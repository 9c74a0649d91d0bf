"""Tables that are already in memory: polars, pandas, NumPy and plain Python. None is ever changed."""

import re
from collections.abc import Mapping, Sequence, Sized
from datetime import datetime, time, timedelta, tzinfo
from decimal import Decimal
from types import SimpleNamespace
from typing import Any
from uuid import UUID

import numpy as np
import polars as pl

from costfit.errors import CostfitError
from costfit.tables.cells import MISSING_VALUES, as_text
from costfit.tables.levels import as_category
from costfit.tables.table import column_names

NAME = "the table"
_KINDS = (
    "A table must be a path, a data frame, an Arrow stream, a dict of columns or an array of rows and columns"
)
_NO_VALUE = ("NAType", "NaTType", "MaskedConstant")  # by name, so that pandas is never imported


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
    if cells.dtype == pl.Float32:  # as its shortest decimal: 428.1, not 428.1000061
        return cells.cast(pl.String).cast(pl.Float64).fill_nan(None)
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
        return pl.Series(array.astype(np.float32 if array.itemsize == 4 else np.float64))
    if kind in "biu":
        return pl.Series(array.astype(array.dtype.newbyteorder("=")))
    return column_of_objects(array.tolist())


def _from_pandas(column: Any) -> pl.Series:
    """By way of NumPy, so that pyarrow is never needed."""
    if column.dtype.name == "category":
        labels = _in_plain_type(_from_pandas(column.cat.categories.to_series())).to_list()
        codes = pl.Series(column.cat.codes.to_numpy(np.int64))
        return as_category(
            pl.Series(map(as_text, labels), dtype=pl.String).gather(codes.set(codes < 0, None))
        )
    if getattr(column.dtype, "tz", None) is not None:
        utc = _from_pandas(column.dt.tz_convert(None))
        if zone := _zone_name(column.dt.tz):
            return utc if zone == "UTC" else utc.dt.convert_time_zone(zone)
        ahead = _from_pandas(column.dt.tz_localize(None)) - utc
        return pl.select(_with_offset(pl.lit(utc), pl.lit(ahead.dt.total_minutes()))).to_series()
    if isinstance(column.dtype, np.dtype) and column.dtype.kind != "O":
        return _from_numpy(column.to_numpy())
    if getattr(column.dtype, "numpy_dtype", None) == np.float32:  # nullable, or backed by Arrow
        return _from_numpy(column.to_numpy(np.float32, na_value=np.nan))
    values = np.array(column.astype(object), dtype=object)
    values[column.isna().to_numpy()] = None
    return column_of_objects(values.tolist())


def is_stream(source: Any) -> bool:
    """Whether a stream is the only way to the rows: frames and Arrow tables also give their columns."""
    return hasattr(source, "__arrow_c_stream__") and not (
        isinstance(source, pl.DataFrame) or hasattr(source, "iloc") or hasattr(source, "column_names")
    )


def read_stream(source: Any) -> pl.DataFrame:
    name = type(source).__name__
    once = "A stream can be read only once: make a new one, or collect it into a frame first."
    try:  # polars is shown the interface alone, since it has other ways with types that it knows
        rows = pl.Series(SimpleNamespace(__arrow_c_stream__=source.__arrow_c_stream__))
    except (Exception, pl.exceptions.PanicException) as error:  # each producer has errors of its own
        reason = str(error).partition("\n")[0]
        advice = (
            "Turn intervals into numbers." if "interval" in reason.lower() else f"Check its source. {once}"
        )
        raise CostfitError(f"The {name} cannot be read as a table ({reason}). {advice}") from error
    if rows.dtype != pl.Struct:
        raise CostfitError(f"The {name} is one column, not a table. Give a table with named columns.")
    if rows.is_empty() and not isinstance(source, Sized):
        raise CostfitError(f"The {name} has no rows, or is used up. {once}")
    return rows.struct.unnest()


def _zone_name(zone: tzinfo | str) -> str | None:
    """The standard name of a zone from Python, pandas or Arrow. Polars can hold no zone without one."""
    name = str(zone)
    if hours := re.fullmatch(r"(?:UTC)?([-+]\d\d):00", name):
        name = f"Etc/GMT{-int(hours[1]):+}"  # these signs are the reverse of the usual ones
    try:  # under the switch that opens Parquet files, polars takes any name for a column's type
        pl.select(pl.lit(datetime(2000, 1, 1, 12)).dt.replace_time_zone(name))
    except pl.exceptions.PolarsError:
        return None
    return None if name.startswith(("+", "-")) else name


def in_zone(utc: pl.Expr, zone: str) -> pl.Expr:
    """Moments in a zone of Arrow's. One like -03:30 has no name, and gives text that keeps the clock."""
    if name := _zone_name(zone):
        return utc.dt.convert_time_zone(name)
    offset = re.fullmatch(r"([-+])(\d\d):?(\d\d)?", zone)
    minutes = int(offset[1] + "1") * (60 * int(offset[2]) + int(offset[3] or 0)) if offset else 0
    return _with_offset(utc.dt.convert_time_zone("UTC"), pl.lit(minutes))


def _with_offset(utc: pl.Expr, minutes: pl.Expr) -> pl.Expr:
    """Moments as text, by a clock that is so many minutes ahead of UTC."""
    clock = (utc + pl.duration(minutes=minutes)).dt.to_string("%Y-%m-%d %H:%M:%S%.f")
    hour, minute = (part.cast(pl.String).str.zfill(2) for part in (minutes.abs() // 60, minutes.abs() % 60))
    return clock + pl.when(minutes < 0).then(pl.lit("-")).otherwise(pl.lit("+")) + hour + ":" + minute
