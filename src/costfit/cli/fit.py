"""`costfit fit`."""

import os
from contextlib import suppress
from pathlib import Path
from typing import Annotated

from costfit.cli import options as shared
from costfit.cli.importing import importing
from costfit.cli.options import option
from costfit.cli.terminal import deliver, progress_bar

Columns = list[str] | None


def fit(
    table: shared.TableArgument,
    target: shared.Target,
    out: shared.OutFolder = Path("costfit-out"),
    positive: shared.Positive = None,
    miss_cost: shared.MissCost = None,
    false_alarm_cost: shared.FalseAlarmCost = None,
    event_cost: shared.EventCost = None,
    action_cost: shared.ActionCost = None,
    prevents: shared.Prevents = None,
    capacity: shared.Capacity = None,
    baseline: shared.Baseline = None,
    prevalence: shared.Prevalence = None,
    under_cost: Annotated[
        float | None, option("COST", "Each unit predicted too low.", shared.QUANTITY)
    ] = None,
    over_cost: Annotated[
        float | None, option("COST", "Each unit predicted too high.", shared.QUANTITY)
    ] = None,
    loss: Annotated[
        str | None,
        option(
            "NAME",
            "squared, absolute (the default with a cost) or huber; poisson for counts; gamma or tweedie for "
            "amounts.",
            shared.QUANTITY,
        ),
    ] = None,
    power: Annotated[
        float | None, option("NUMBER", "Of tweedie, between 1 and 2.  [default: 1.5]", shared.QUANTITY)
    ] = None,
    exposure: Annotated[
        str | None, option("COLUMN", "What a count or an amount grows in proportion to.", shared.QUANTITY)
    ] = None,
    interval: Annotated[
        str | None, option("SHARE", "Also predict a range that holds this share of values.", shared.QUANTITY)
    ] = None,
    classes: Annotated[
        bool, shared.switch("--classes", "Each of the target's labels is a class.", shared.CLASSES)
    ] = False,
    cost_matrix: shared.CostMatrix = None,
    duration: shared.Duration = None,
    horizon: shared.Horizon = None,
    competing: shared.Competing = None,
    group: shared.Group = None,
    weight: shared.Weight = None,
    sampling_weight: shared.SamplingWeight = None,
    drop: Annotated[Columns, option("COLUMN", "Leave this column out. Repeatable.", shared.COLUMNS)] = None,
    categorical: Annotated[
        Columns, option("COLUMN", "Read this column as a category. Repeatable.", shared.COLUMNS)
    ] = None,
    numeric: Annotated[
        Columns, option("COLUMN", "Read this column as numbers. Repeatable.", shared.COLUMNS)
    ] = None,
    unpenalized: Annotated[
        Columns, option("COLUMN", "Never shrink this column. Repeatable.", shared.COLUMNS)
    ] = None,
    sheet: shared.Sheet = None,
    decimal: shared.Decimal = None,
    encoding: shared.Encoding = None,
    separator: shared.Separator = None,
    header: shared.Header = None,
    all_rows: shared.AllRows = False,
    date_order: shared.DateOrder = None,
    model: Annotated[
        str, option("KIND", "linear, splines, trees, network, blend, points or auto.", shared.MODEL)
    ] = "linear",
    terms: Annotated[
        int | None, option("N", "The most conditions of --model points; 10 if not given.", shared.MODEL)
    ] = None,
    increasing: Annotated[
        Columns, option("COLUMN", "The prediction never falls as this rises. Repeatable.", shared.MODEL)
    ] = None,
    decreasing: Annotated[
        Columns, option("COLUMN", "The prediction never rises as this rises. Repeatable.", shared.MODEL)
    ] = None,
    interact: Annotated[
        Columns, option("A:B", "Let the effect of column A differ with B. Repeatable.", shared.MODEL)
    ] = None,
    l1_ratio: Annotated[
        float, option("SHARE", "0 is ridge, 1 is lasso, between is elastic net.", shared.MODEL)
    ] = 0.0,
    penalty: Annotated[
        str, option("NUMBER|min|1se", "The penalty, or the rule that chooses it.", shared.MODEL)
    ] = "min",
    folds: Annotated[int, option("N", "Folds for tuning and calibration.", shared.MODEL)] = 10,
    training_loss: Annotated[
        str, option("auto|weighted|plain", "Whether training weighs the costs.", shared.MODEL)
    ] = "auto",
    solver: Annotated[
        str, option("auto|gd|momentum|sgd|cd|exact", "The optimiser.", shared.OPTIMISER)
    ] = "auto",
    rate: Annotated[
        float | None, option("NUMBER", "The step size of gd, momentum, sgd or a network.", shared.OPTIMISER)
    ] = None,
    decay: Annotated[
        float | None, option("NUMBER", "Step t has the size rate / (1 + decay * t).", shared.OPTIMISER)
    ] = None,
    steps: Annotated[
        int | None, option("N", "Stop the optimiser after this many steps.", shared.OPTIMISER)
    ] = None,
    batch_size: Annotated[
        int | None, option("N", "Rows in each batch of sgd or a network.", shared.OPTIMISER)
    ] = None,
    dropout: Annotated[
        float | None, option("SHARE", "Of a network's units.  [default: 0.15]", shared.OPTIMISER)
    ] = None,
    calibration: Annotated[
        str, option("auto|none|platt|isotonic", "How scores become risks.", shared.MODEL)
    ] = "auto",
    validation: Annotated[
        str, option("auto|nested|holdout|none", "How the figures are checked.", shared.CHECKS)
    ] = "auto",
    test: Annotated[Path | None, option("TABLE", "Validate on this other table.", shared.CHECKS)] = None,
    time: Annotated[
        str | None, option("COLUMN", "Validate on the rows that are latest by this.", shared.CHECKS)
    ] = None,
    subgroup: shared.Subgroup = None,
    cost_unit: shared.CostUnit = None,
    labels: shared.LabelTable = None,
    seed: shared.Seed = 0,
    threads: Annotated[
        int | None, option("N", "The most threads to use.  [default: all cores]", shared.RUNNING)
    ] = None,
    cluster: shared.Cluster = None,
) -> None:
    """Tune, calibrate and validate a model, and write its report. It needs only --target and a cost.

    \b
    Examples:
      costfit fit stays.csv --target readmitted --miss-cost 4 --group patient --out out
      costfit fit stays.csv --target readmitted --event-cost 9000 --action-cost 120 --prevents 0.2
      costfit fit wards.xlsx --target beds --under-cost 3 --time date
    """
    keywords = {name: value for name, value in locals().items() if name != "out" and value is not None}
    with suppress(ValueError):
        keywords["penalty"] = float(penalty)
    if threads is not None and threads > 0:
        # These pools take their size when their library is imported.
        os.environ.update(dict.fromkeys(("POLARS_MAX_THREADS", "OPENBLAS_NUM_THREADS"), str(threads)))

    with importing():
        from costfit.api import fit as fitting
        from costfit.api.result import OUTPUT_FILES
        from costfit.support.files import check_output

    check_output(out, [path for path in (table, test, labels, cost_matrix) if path], OUTPUT_FILES)
    with progress_bar() as progress:
        result = fitting.fit(**keywords, progress=progress)
    deliver(result, out)
