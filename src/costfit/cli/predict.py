"""`costfit predict` and `costfit explain`: the commands that use a saved model."""

from collections import Counter
from collections.abc import Iterator
from pathlib import Path
from typing import TYPE_CHECKING, Annotated

import typer

from costfit.cli import options as shared
from costfit.cli.options import option
from costfit.cli.terminal import say, warn

if TYPE_CHECKING:
    import polars as pl


def predict(
    model: shared.ModelArgument,
    table: shared.TableArgument,
    out: Annotated[
        Path | None, option("FILE", "Write .csv, .tsv, .parquet or .xlsx, and print nothing.")
    ] = None,
    keep: Annotated[list[str] | None, option("COLUMN", "Copy this column to the output. Repeatable.")] = None,
    explain: Annotated[bool, typer.Option("--explain", help="Add each row's largest contributions.")] = False,
    sheet: shared.Sheet = None,
    decimal: shared.Decimal = None,
    encoding: shared.Encoding = None,
) -> None:
    """Print risk,flag or prediction for each row of a table, in order.

    \b
    Example:
      costfit predict out/model.json new.csv --keep patient --out calls.csv
    """
    from costfit.data.reading import stream_table
    from costfit.data.writing import write_batches
    from costfit.files import check_output
    from costfit.prediction import predict_batch, surprise_notices
    from costfit.store import load

    if out is not None:
        check_output(out, [model, table])
    fitted = load(model)
    surprises: Counter[tuple[str, str]] = Counter()
    notices = {}

    def batches() -> Iterator["pl.DataFrame"]:
        for batch in stream_table(
            table, sheet, wanted=fitted.schema.names, decimal=decimal, encoding=encoding
        ):
            predictions, found = predict_batch(fitted, batch, keep or (), explain)
            surprises.update(found)
            notices.update(dict.fromkeys(batch.notices))
            yield predictions

    write_batches(batches(), out)
    warn([*notices, *surprise_notices(surprises)])


def explain(model: shared.ModelArgument) -> None:
    """Say what a model's coefficients mean, in the table's own units.

    \b
    Example:
      costfit explain out/model.json
    """
    from costfit.store import load

    for sentence in load(model).explain():
        say(sentence)
