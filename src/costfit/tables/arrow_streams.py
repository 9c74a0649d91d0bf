"""Anything with the Arrow stream interface, such as a DuckDB relation. It needs no pyarrow."""

from collections.abc import Sized
from types import SimpleNamespace
from typing import Any

import polars as pl

from costfit.errors import CostfitError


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
