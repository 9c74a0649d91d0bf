"""Results as the kind of frame that a caller asked for."""

from typing import Any, get_args

import polars as pl

from costfit.errors import CostfitError
from costfit.options.groups import Output
from costfit.support.checks import bad_choice


def as_output(frame: pl.DataFrame, output: Output, source: object = None) -> Any:
    """A pandas frame takes the index of `source`, if that is a pandas frame too."""
    if output not in get_args(Output):
        raise bad_choice("output", output, get_args(Output))
    if output == "polars":
        return frame
    try:
        import pandas as pd
    except ImportError as error:
        raise CostfitError(
            'output="pandas" needs pandas. Run pip install pandas, or leave it out for a polars frame.'
        ) from error

    def values(column: pl.Series) -> Any:
        # Not by `to_pandas`, which needs pyarrow. NumPy would round long integers, and drop a time zone.
        has_gaps = column.dtype.is_integer() and column.has_nulls()
        is_zoned = getattr(column.dtype, "time_zone", None)
        return pd.array(column.to_list()) if has_gaps or is_zoned else column.to_numpy(writable=True)

    index = source.index if isinstance(source, pd.DataFrame) else None
    return pd.DataFrame({column.name: values(column) for column in frame}, index=index)
