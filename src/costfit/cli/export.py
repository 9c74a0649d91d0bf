"""`costfit export`: a saved model as a query."""

import sys
from typing import Annotated

from costfit.cli import options as shared
from costfit.cli.options import option
from costfit.errors import CostfitError


def export(
    model: shared.ModelArgument,
    sql: Annotated[
        str, option("DIALECT", "sqlite, duckdb, postgres, tsql, bigquery or snowflake.", shared.OUTPUT)
    ],
    table: Annotated[str, option("NAME", "The table or view to score, such as clinic.stays.", shared.OUTPUT)],
    keep: Annotated[
        list[str] | None, option("COLUMN", "Copy this column to the output. Repeatable.", shared.OUTPUT)
    ] = None,
) -> None:
    """Print one SELECT that gives the columns of predict inside a database.

    \b
    Example:
      costfit export out/model.json --sql postgres --table clinic.stays --keep patient > risk.sql
    """
    from costfit.model.fitted import load
    from costfit.model.sql.dialects import is_control

    query = load(model).to_sql(sql, table, keep or ())
    # SQL has no escape for these within a name, and spelling them out would name another column.
    if sys.stdout.isatty() and any(map(is_control, set(query) - {"\n"})):
        raise CostfitError(
            "A name in the query holds a control character, which could steer the terminal. Send the query "
            "to a file, with > query.sql."
        )
    sys.stdout.buffer.write(f"{query}\n".encode())  # UTF-8 in any locale, or levels would not match
    sys.stdout.buffer.flush()
