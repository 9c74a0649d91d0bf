"""`costfit check` and `costfit update`."""

from pathlib import Path
from typing import Annotated, Any

import typer

from costfit.cli import options as shared
from costfit.cli.importing import importing
from costfit.cli.options import option
from costfit.cli.terminal import deliver

NOT_FINE = 1


def check(
    model: shared.ModelArgument,
    table: shared.TableArgument,
    time: Annotated[
        str | None, option("COLUMN", "Also draw the figures period by period.", shared.CHECKS)
    ] = None,
    out: Annotated[Path, option("DIR", "The folder for summary.json and report.html.", shared.OUTPUT)] = Path(
        "costfit-check"
    ),
    strict: Annotated[
        bool, shared.switch("--strict", "Exit with 1 unless the status is fine.", shared.OUTPUT)
    ] = False,
    sheet: shared.Sheet = None,
    decimal: shared.Decimal = None,
    encoding: shared.Encoding = None,
    separator: shared.Separator = None,
    header: shared.Header = None,
    all_rows: shared.AllRows = False,
    date_order: shared.DateOrder = None,
) -> None:
    """Say whether a model is still fit to use on new rows, with or without their outcomes.

    \b
    Example:
      costfit check out/model.json spring.csv --time discharged
    """
    if _run("check", locals())["status"] != "fine" and strict:
        raise typer.Exit(NOT_FINE)


def update(
    model: shared.ModelArgument,
    table: shared.TableArgument,
    out: shared.OutFolder = Path("costfit-update"),
    sheet: shared.Sheet = None,
    decimal: shared.Decimal = None,
    encoding: shared.Encoding = None,
    separator: shared.Separator = None,
    header: shared.Header = None,
    all_rows: shared.AllRows = False,
    date_order: shared.DateOrder = None,
    seed: shared.Seed = 0,
) -> None:
    """Mend a model's calibration on new rows with outcomes, and save it as a new model.

    \b
    Example:
      costfit update out/model.json spring.csv --out updated
    """
    _run("update", locals())


def _run(name: str, given: dict[str, Any]) -> dict[str, Any]:
    with importing():
        from costfit.api import after_fit
        from costfit.api.result import OUTPUT_FILES
        from costfit.support.files import check_output

    check_output(given["out"], [given["model"], given["model"] / "model.json", given["table"]], OUTPUT_FILES)
    after_fit.check_folder(given["out"], name)
    result = getattr(after_fit, name)(
        **{key: value for key, value in given.items() if key not in ("out", "strict")}
    )
    deliver(result, given["out"])
    return result.summary
