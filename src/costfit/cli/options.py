"""Arguments and flags that several commands share."""

from pathlib import Path
from typing import Annotated, Any

import typer
from typer.core import TyperCommand

# The headings of the help, in order.
TARGET = "What is to be predicted?"
COSTS = "What does a mistake cost?"
ACTION = "Or: what do the event and the action cost?"
LIMITS = "How many can you act on, and what do you use today?"
QUANTITY = "For a quantity: what does an error cost?"
CLASSES = "For several classes: what does each action cost?"
FOLLOW_UP = "For a time to an event: by when?"
CASES = "What does each row stand for?"
COLUMNS = "Which columns may the model use?"
MODEL = "Which model?"
CHECKS = "How is it checked?"
OUTPUT = "What comes out?"
READING = "Was the file misread?"
OPTIMISER = "Do you want to watch an optimiser?"
RUNNING = "Where and how does it run?"
HEADINGS = (
    TARGET,
    COSTS,
    ACTION,
    LIMITS,
    QUANTITY,
    CLASSES,
    FOLLOW_UP,
    OUTPUT,
    CASES,
    COLUMNS,
    MODEL,
    CHECKS,
    READING,
    OPTIMISER,
    RUNNING,
)


def option(metavar: str, help: str, heading: str | None = None) -> Any:
    return typer.Option(metavar=metavar, help=help, rich_help_panel=heading)


def switch(name: str, help: str, heading: str) -> Any:
    return typer.Option(name, help=help, rich_help_panel=heading)


class GroupedHelp(TyperCommand):
    """Lists flags under the question that they answer. Typer's own groups need rich, which loads slowly."""

    def format_options(self, ctx: Any, formatter: Any) -> None:
        groups: dict[str, list[tuple[str, str]]] = {name: [] for name in ("Arguments", *HEADINGS, "Options")}
        for parameter in self.get_params(ctx):
            if record := parameter.get_help_record(ctx):
                heading = getattr(parameter, "rich_help_panel", None) or "Options"
                groups["Arguments" if parameter.param_type_name == "argument" else heading].append(record)
        for heading, records in groups.items():
            if records:
                formatter.write_paragraph()
                formatter.write(f"{heading}{'' if heading.endswith('?') else ':'}\n")
                with formatter.indentation():
                    formatter.write_dl(records)


TableArgument = Annotated[
    Path,
    typer.Argument(
        metavar="TABLE",
        help="CSV or TSV (also .gz), Excel, SAS, Stata, SPSS, Parquet, or a folder of Parquet.",
    ),
]
ModelArgument = Annotated[Path, typer.Argument(metavar="MODEL", help="A model.json from fit or audit.")]
OutFolder = Annotated[Path, option("DIR", "The folder for model.json, summary.json and report.html.", OUTPUT)]
Target = Annotated[str, option("COLUMN", "The outcome or the quantity to predict.", TARGET)]
Positive = Annotated[
    str | None, option("LABEL", "The target's label for the event; all others are negative.", TARGET)
]
MissCost = Annotated[
    str | None, option("COST", "An event that was not flagged: a number, or a column.", COSTS)
]
FalseAlarmCost = Annotated[
    str | None, option("COST", "A flag with no event. In a fit, either is 1 unless given.", COSTS)
]
EventCost = Annotated[str | None, option("COST", "One event: a number, or a column.", ACTION)]
ActionCost = Annotated[str | None, option("COST", "Acting on one case: a number, or a column.", ACTION)]
Prevents = Annotated[
    str | None, option("SHARE", "The share of events that acting prevents; all, unless given.", ACTION)
]
Capacity = Annotated[str | None, option("SHARE", "Flag at most this share of cases, such as 16%.", LIMITS)]
Baseline = Annotated[str | None, option("COLUMN", "The score in use today, to compare with.", LIMITS)]
Prevalence = Annotated[
    str | None, option("SHARE", "The event's true rate, if events were oversampled.", CASES)
]
Group = Annotated[
    str | None, option("COLUMN", "Rows that belong together, such as one patient's stays.", CASES)
]
Weight = Annotated[str | None, option("COLUMN", "How many identical cases each row is.", CASES)]
SamplingWeight = Annotated[str | None, option("COLUMN", "Survey weights. Each row stays one case.", CASES)]
Subgroup = Annotated[
    list[str] | None, option("COLUMN", "Break the results down by this column. Repeatable.", CHECKS)
]
Sheet = Annotated[str | None, option("NAME", "The sheet of a workbook to read.", READING)]
Decimal = Annotated[
    str | None, option("point|comma", "The decimal mark, where 1,234 could be read both ways.", READING)
]
Encoding = Annotated[str | None, option("NAME", "The text encoding, where it is guessed wrongly.", READING)]
Separator = Annotated[str | None, option("MARK", "What stands between cells, such as ';' or tab.", READING)]
Header = Annotated[int | None, option("ROW", "The row that holds the column names.", READING)]
AllRows = Annotated[
    bool, switch("--all-rows", "Take no row below the header for units, totals or a note.", READING)
]
DateOrder = Annotated[
    str | None, option("dmy|mdy", "Whether the day or the month is first in 01/02/2024.", READING)
]
Seed = Annotated[int, option("N", "Seeds the folds and the intervals.", RUNNING)]
Cluster = Annotated[
    str | None,
    option("local|ADDRESS", "Work on Dask: a cluster on this machine, or your own scheduler.", RUNNING),
]
CostUnit = Annotated[
    str | None, option("UNIT", "What costs are counted in, such as $ or 'bed days'.", OUTPUT)
]
LabelTable = Annotated[
    Path | None, option("TABLE", "Words for columns and codes: column, value, label.", OUTPUT)
]
CostMatrix = Annotated[
    Path | None, option("TABLE", "A row for each true class, and a column for each action.", CLASSES)
]
Duration = Annotated[str | None, option("COLUMN", "How long each case was followed.", FOLLOW_UP)]
Horizon = Annotated[float | None, option("TIME", "The time by which the risk is wanted.", FOLLOW_UP)]
Competing = Annotated[
    list[str] | None, option("LABEL", "The label of an event that rules this one out. Repeatable.", FOLLOW_UP)
]
