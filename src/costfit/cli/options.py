"""Arguments and flags that several commands share."""

from pathlib import Path
from typing import Annotated, Any

import typer


def option(metavar: str, help: str, **more: Any) -> Any:
    return typer.Option(metavar=metavar, help=help, **more)


TableArgument = Annotated[
    Path,
    typer.Argument(metavar="TABLE", help="CSV or TSV (also .gz), Excel, Parquet, or a folder of Parquet."),
]
ModelArgument = Annotated[Path, typer.Argument(metavar="MODEL", help="A model.json from fit or audit.")]
OutFolder = Annotated[Path, option("DIR", "The folder for model.json, summary.json and report.html.")]
Target = Annotated[str, option("COLUMN", "The outcome or the quantity to predict.")]
Positive = Annotated[
    str | None, option("LABEL", "The target's label for the event; all others are negative.")
]
MissCost = Annotated[float | None, option("COST", "The cost of an event that was not flagged.  [default: 1]")]
FalseAlarmCost = Annotated[float | None, option("COST", "The cost of a flag with no event.  [default: 1]")]
Group = Annotated[str | None, option("COLUMN", "Rows that belong together, such as one patient's stays.")]
Weight = Annotated[str | None, option("COLUMN", "How many identical cases each row is.")]
SamplingWeight = Annotated[str | None, option("COLUMN", "Survey weights. Each row stays one case.")]
Subgroup = Annotated[list[str] | None, option("COLUMN", "Break the results down by this column. Repeatable.")]
Sheet = Annotated[str | None, option("NAME", "The sheet of a workbook to read.")]
Decimal = Annotated[
    str | None, option("point|comma", "The decimal mark, where 1,234 could be read both ways.")
]
Encoding = Annotated[str | None, option("NAME", "The text encoding, where it is guessed wrongly.")]
Separator = Annotated[str | None, option("MARK", "What stands between cells, such as ';' or tab.")]
Header = Annotated[int | None, option("ROW", "The row that holds the column names.")]
AllRows = Annotated[
    bool, typer.Option("--all-rows", help="Take no row below the header for units, totals or a note.")
]
DateOrder = Annotated[str | None, option("dmy|mdy", "Whether the day or the month is first in 01/02/2024.")]
Seed = Annotated[int, option("N", "Seeds the folds and the intervals.")]
Cluster = Annotated[
    str | None, option("local|ADDRESS", "Work on Dask: a cluster on this machine, or your own scheduler.")
]
