"""`costfit audit`."""

from pathlib import Path
from typing import Annotated

from costfit.cli import options as shared
from costfit.cli.importing import importing
from costfit.cli.options import option
from costfit.cli.terminal import deliver


def audit(
    table: shared.TableArgument,
    target: shared.Target,
    score: Annotated[list[str], option("COLUMN", "The risks, or other scores, to judge.", shared.TARGET)],
    out: shared.OutFolder = Path("costfit-audit"),
    positive: shared.Positive = None,
    miss_cost: shared.MissCost = None,
    false_alarm_cost: shared.FalseAlarmCost = None,
    event_cost: shared.EventCost = None,
    action_cost: shared.ActionCost = None,
    prevents: shared.Prevents = None,
    capacity: shared.Capacity = None,
    baseline: shared.Baseline = None,
    prevalence: shared.Prevalence = None,
    duration: shared.Duration = None,
    horizon: shared.Horizon = None,
    competing: shared.Competing = None,
    group: shared.Group = None,
    weight: shared.Weight = None,
    sampling_weight: shared.SamplingWeight = None,
    subgroup: shared.Subgroup = None,
    sheet: shared.Sheet = None,
    decimal: shared.Decimal = None,
    encoding: shared.Encoding = None,
    separator: shared.Separator = None,
    header: shared.Header = None,
    all_rows: shared.AllRows = False,
    date_order: shared.DateOrder = None,
    cost_unit: shared.CostUnit = None,
    labels: shared.LabelTable = None,
    seed: shared.Seed = 0,
) -> None:
    """Judge any model's risks, and save a recalibration for predict.

    \b
    Example:
      costfit audit scored.csv --target readmitted --score vendor_risk --miss-cost 4
    """
    keywords = {name: value for name, value in locals().items() if name != "out" and value is not None}

    with importing():
        from costfit.api import audit as auditing
        from costfit.api.result import OUTPUT_FILES
        from costfit.support.files import check_output

    check_output(out, [table, labels], OUTPUT_FILES)
    deliver(auditing.audit(**keywords), out)
