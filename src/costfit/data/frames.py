"""Tables that are already in memory: polars, pandas, NumPy and plain Python. None is ever changed."""

from collections.abc import Mapping, Sequence
from typing import Any

import numpy as np
import polars as pl

from costfit.data.cells import as_text
from costfit.data.levels import as_category
from costfit.data.table import column_names
from costfit.errors import CostfitError

NAME = "the table"


def as_frame(source: Any) -> pl.DataFrame:
    """Any table in memory as a polars frame with tidy names."""
    headings, columns = _columns(source)
    names = column_names(headings, NAME)
    converted = [_as_series(column) for column in columns]
    if not converted:
        raise CostfitError("The table has no columns. Give a table with data.")
    if len({len(column) for column in converted}) > 1:
        raise CostfitError("The table's columns differ in length. Give each a value for every row.")
    return pl.DataFrame(dict(zip(names, converted, strict=True)))


def column_of_objects(values: Sequence[Any]) -> pl.Series:
    """Python values as numbers or truth values where all are, and else as text."""
    kinds = set(map(type, values)) - {type(None)}
    if any(issubclass(kind, np.generic) for kind in kinds):
        return column_of_objects([_plain(value) for value in values])
    if kinds == {bool}:
        return pl.Series(values, dtype=pl.Boolean)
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


def _plain(value: object) -> object:
    if isinstance(value, np.floating):
        return float(value)
    if isinstance(value, np.datetime64):
        return str(value)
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
        return list(source.column_names), [pl.Series(column) for column in source.columns]
    array = np.array(source, dtype=object) if isinstance(source, list | tuple) else source
    array = array if np.ma.isMaskedArray(array) else np.asarray(array)
    if array.ndim != 2:
        raise CostfitError(
            f"A table must be a path, a data frame, a dict of columns or an array of rows and columns, "
            f"not a {type(source).__name__} of {array.ndim} dimensions."
        )
    return [f"x{place}" for place in range(array.shape[1])], list(array.T)


def _as_series(column: Any) -> pl.Series:
    if isinstance(column, pl.Series):
        return column_of_objects(column.to_list()) if column.dtype.is_object() else column
    if hasattr(column, "iloc"):
        return _from_pandas(column)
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
    if kind in "biuf":
        return pl.Series(array.astype(np.float64 if kind == "f" else array.dtype.newbyteorder("=")))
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
        column = column.dt.tz_convert(None)
    if isinstance(column.dtype, np.dtype) and column.dtype.kind != "O":
        return _from_numpy(column.to_numpy())
    values = np.array(column.astype(object), dtype=object)
    values[column.isna().to_numpy()] = None
    return column_of_objects(values.tolist())
