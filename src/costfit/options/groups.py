"""The options that several functions share. Each group is the most that all its takers have in common."""

from collections.abc import Sequence
from math import ulp
from numbers import Integral, Real
from pathlib import Path
from typing import Any, Literal, get_args

from costfit.options.declaring import Heading, group, option
from costfit.support import checks
from costfit.support.checks import between

ModelName = Literal["linear", "splines", "trees", "network", "blend", "points", "auto"]
Output = Literal["polars", "pandas"]
Columns = Sequence[str] | str
Cost = float | str | None
"""A number, or the name of a column."""
Share = float | str | None
"""From 0 to 1, or written like 16%."""

OUTCOME = "a yes-or-no outcome (name its label with --positive)"
QUANTITY = "a quantity (price its errors with --under-cost and --over-cost)"
CLASSES = "a target of several classes"

MAX_FOLDS = 100  # each fold is one more fit, and more than this gain nothing
MAX_YEARLY_CASES = 1e15
MAX_TERMS = 20  # more do not fit on a card of one page


@group
class TableArgument:
    table: Any = option(
        Heading.ARGUMENTS,
        "TABLE",
        "CSV or TSV (also .gz), Excel, SAS, Stata, SPSS, Parquet, or a folder of Parquet. In Python, also a "
        "frame, a dict of columns or an array.",
        kw_only=False,
        flag_type=Path,
    )


@group
class TargetArgument(TableArgument):
    target: str = option(
        Heading.TARGET,
        "COLUMN",
        "The outcome or the quantity to predict.",
        kw_only=False,
        common=True,
        check=checks.as_target,
    )


@group
class ModelArgument:
    model: Any = option(
        Heading.ARGUMENTS,
        "MODEL",
        "A model.json from fit or audit. In Python, also a model, a result or a fitted estimator.",
        kw_only=False,
        flag_type=Path,
    )


@group
class Reading:
    """How a table is written. Each option overrules a guess."""

    sheet: str | int | None = option(
        Heading.READING, "NAME", "The sheet of a workbook to read.", default=None
    )
    decimal: str | None = option(
        Heading.READING,
        "point|comma",
        "The decimal mark, where 1,234 could be read both ways.",
        default=None,
        check=checks.as_decimal_mark,
    )
    encoding: str | None = option(
        Heading.READING,
        "NAME",
        "The text encoding, where it is guessed wrongly.",
        default=None,
        check=checks.as_encoding,
    )
    separator: str | None = option(
        Heading.READING,
        "MARK",
        "What stands between cells, such as ';' or tab.",
        default=None,
        check=checks.as_separator,
    )
    header: int | None = option(
        Heading.READING,
        "ROW",
        "The row that holds the column names, counting from 1.",
        default=None,
        check=checks.as_row_number,
    )
    all_rows: bool = option(
        Heading.READING, "", "Take no row below the header for units, totals or a note.", default=False
    )
    date_order: str | None = option(
        Heading.READING,
        "dmy|mdy",
        "Whether the day or the month is first in 01/02/2024.",
        default=None,
        check=checks.as_date_order,
    )


@group
class Seeded:
    seed: int = option(
        Heading.RUNNING,
        "N",
        "Seeds the folds, the intervals and any draw.",
        default=0,
        check=between(Integral, 0, 2**32 - 1),
    )


@group
class Distributed:
    cluster: Any = option(
        Heading.RUNNING,
        "local|ADDRESS",
        "Work on Dask: a cluster on this machine, or your own scheduler. In Python, also a client.",
        default=None,
    )


@group
class Labelled:
    labels: Any = option(
        Heading.OUTPUT,
        "TABLE",
        "Words for columns and codes: column, value, label.",
        default=None,
        flag_type=Path,
    )


@group
class Keeping:
    keep: Columns = option(Heading.OUTPUT, "COLUMN", "Copy this column to the output.", default=())


@group
class EventLabel:
    positive: Any = option(
        Heading.TARGET,
        "LABEL",
        "The target's label for the event; all others are negative.",
        default=None,
        common=True,
    )


@group
class FlagCosts:
    """Those of the two mistakes, or those of the event and the action."""

    miss_cost: Cost = option(
        Heading.COSTS,
        "COST",
        "An event that was not flagged: a number, or a column.",
        default=None,
        only_for=OUTCOME,
        common=True,
    )
    false_alarm_cost: Cost = option(
        Heading.COSTS,
        "COST",
        "A flag with no event. In a fit, either is 1 unless given.",
        default=None,
        only_for=OUTCOME,
        common=True,
    )
    event_cost: Cost = option(
        Heading.ACTION,
        "COST",
        "One event: a number, or a column.",
        default=None,
        only_for=OUTCOME,
        common=True,
    )
    action_cost: Cost = option(
        Heading.ACTION,
        "COST",
        "Acting on one case: a number, or a column.",
        default=None,
        only_for=OUTCOME,
        common=True,
    )
    prevents: Share = option(
        Heading.ACTION,
        "SHARE",
        "The share of events that acting prevents; all, unless given.",
        default=None,
        only_for=OUTCOME,
        common=True,
    )


@group
class FlagRule(FlagCosts):
    capacity: Share = option(
        Heading.LIMITS,
        "SHARE",
        "Flag at most this share of cases, such as 16%.",
        default=None,
        only_for=OUTCOME,
        common=True,
    )


@group
class DecisionCosts(FlagRule):
    """All that can be changed with no refit."""

    cost_matrix: Any = option(
        Heading.CLASSES,
        "TABLE",
        "A row for each true class, and a column for each action.",
        default=None,
        flag_type=Path,
        only_for=CLASSES,
    )


@group
class OutcomeOptions(FlagRule, EventLabel):
    prevalence: Share = option(
        Heading.CASES,
        "SHARE",
        "The event's true rate, if events were oversampled.",
        default=None,
        only_for=OUTCOME,
    )


@group
class ErrorCosts:
    under_cost: float | None = option(
        Heading.QUANTITY, "COST", "Each unit predicted too low.", default=None, only_for=QUANTITY, common=True
    )
    over_cost: float | None = option(
        Heading.QUANTITY,
        "COST",
        "Each unit predicted too high.",
        default=None,
        only_for=QUANTITY,
        common=True,
    )


@group
class Acting:
    """Which cases got the action."""

    acted: str | None = option(
        Heading.CASES,
        "COLUMN",
        "Yes or no: this case got the action, by someone's choice.",
        default=None,
        only_for=OUTCOME,
    )
    trial: str | None = option(
        Heading.CASES,
        "COLUMN",
        "The same by chance: 1 was drawn to get it, 0 was drawn not to, and a blank was not in the draw.",
        default=None,
        only_for=OUTCOME,
    )


@group
class Judging(OutcomeOptions, Acting, Labelled, Reading, Seeded):
    """What a fit and an audit both need to judge predictions."""

    baseline: str | None = option(
        Heading.LIMITS, "COLUMN", "The score in use today, to compare with.", default=None, common=True
    )
    duration: str | None = option(
        Heading.FOLLOW_UP, "COLUMN", "How long each case was followed.", default=None, common=True
    )
    horizon: float | None = option(
        Heading.FOLLOW_UP, "TIME", "The time by which the risk is wanted.", default=None, common=True
    )
    competing: Any = option(
        Heading.FOLLOW_UP,
        "LABEL",
        "The label of an event that rules this one out. Give several, if there are.",
        default=None,
        flag_type=list[str],
    )
    group: str | None = option(
        Heading.CASES,
        "COLUMN",
        "Rows that belong together, such as one patient's stays.",
        default=None,
        common=True,
    )
    weight: str | None = option(
        Heading.CASES, "COLUMN", "How many identical cases each row is.", default=None
    )
    sampling_weight: str | None = option(
        Heading.CASES, "COLUMN", "Survey weights. Each row stays one case.", default=None
    )
    exclude: Columns = option(
        Heading.CASES,
        "RULE",
        "Rows that the decision is not about, such as ward=A,B or 'age<18'.",
        default=(),
    )
    subgroup: Columns = option(Heading.CHECKS, "COLUMN", "Break the results down by this column.", default=())
    cost_unit: str | None = option(
        Heading.OUTPUT,
        "UNIT",
        "What costs are counted in, such as $ or 'bed days'.",
        default=None,
        check=checks.as_unit,
        common=True,
    )
    cases_per_year: float | None = option(
        Heading.OUTPUT,
        "N",
        "How many cases a year the decision is about, to give the saving as a yearly figure.",
        default=None,
        check=between(Real, ulp(0), MAX_YEARLY_CASES, "a number above 0, such as 12000"),
    )


@group
class Training(Seeded):
    """What a fit and both estimators take."""

    model: ModelName = option(
        Heading.MODEL, "KIND", f"One of {', '.join(get_args(ModelName))}.", default="linear", common=True
    )
    increasing: Columns = option(
        Heading.MODEL, "COLUMN", "The prediction never falls as this rises.", default=()
    )
    decreasing: Columns = option(
        Heading.MODEL, "COLUMN", "The prediction never rises as this rises.", default=()
    )
    interact: Sequence[str | tuple[str, str]] | str = option(
        Heading.MODEL, "A:B", "Let the effect of column A differ with B.", default=()
    )
    l1_ratio: float = option(
        Heading.MODEL,
        "SHARE",
        "0 is ridge, 1 is lasso, between is elastic net.",
        default=0.0,
        check=between(Real, 0, 1, "a number from 0 (ridge) to 1 (lasso)"),
    )
    penalty: float | Literal["min", "1se"] = option(
        Heading.MODEL,
        "NUMBER|min|1se",
        "The penalty, or the rule that chooses it.",
        default="min",
        check=checks.as_penalty,
    )
    folds: int = option(
        Heading.MODEL,
        "N",
        f"Folds for tuning and calibration, at most {MAX_FOLDS}.",
        default=10,
        check=between(Integral, 2, MAX_FOLDS),
    )
    calibration: Literal["auto", "none", "platt", "isotonic"] = option(
        Heading.MODEL, "", "How scores become risks.", default="auto"
    )


@group
class ClassifierOptions(DecisionCosts, OutcomeOptions, Training):
    terms: int | None = option(
        Heading.MODEL,
        "N",
        "The most conditions of --model points; 10 unless given.",
        default=None,
        check=between(Integral, 1, MAX_TERMS),
    )
    training_loss: Literal["auto", "weighted", "plain"] = option(
        Heading.MODEL, "", "Whether training weighs the costs.", default="auto"
    )


@group
class RegressorOptions(ErrorCosts, Training):
    loss: str | None = option(
        Heading.QUANTITY,
        "NAME",
        "squared, absolute (the default with a cost) or huber; poisson for counts; gamma or tweedie for "
        "amounts.",
        default=None,
        only_for=QUANTITY,
    )
    power: float | None = option(
        Heading.QUANTITY,
        "NUMBER",
        "Of tweedie, between 1 and 2; 1.5 unless given.",
        default=None,
        only_for="--loss tweedie",
    )
    exposure: str | None = option(
        Heading.QUANTITY,
        "COLUMN",
        "What a count or an amount grows in proportion to.",
        default=None,
        only_for="a count or an amount (give --loss poisson, gamma or tweedie)",
    )
    interval: Share = option(
        Heading.QUANTITY,
        "SHARE",
        "Also predict a range that holds this share of values, or an interval for each true risk.",
        default=None,
        check=checks.as_coverage,
        only_for="a quantity, a yes-or-no outcome or a time to an event",
    )
