"""The commands that write a report: demo, fit, audit, check and update."""

import os
import shlex
from pathlib import Path
from typing import Any

import costfit
from costfit.cli.flags import input_paths
from costfit.cli.terminal import deliver, importing, progress_bar, say
from costfit.errors import CostfitError
from costfit.options.calls import AuditOptions, CheckOptions, FitOptions, UpdateOptions
from costfit.options.declaring import Heading, group, option
from costfit.options.settings_file import SETTINGS_FILE, Recorded
from costfit.support.checks import flag
from costfit.support.spelling import did_you_mean

NOT_FINE = 1


def _folder(default: str, holds: str = "the report, the model and the summary") -> Any:
    return option(
        Heading.OUTPUT, "DIR", f"The folder for {holds}.", default=Path(default), flag_type=Path, common=True
    )


@group
class DemoFlags:
    name: str = option(Heading.ARGUMENTS, "[readmission|boston]", "Which table.", default="readmission")
    out: Path = _folder("costfit-demo", "the table and the results")


def demo(flags: DemoFlags) -> None:
    """Run the whole job on simulated hospital discharges, or on Boston house prices.

    \b
    Example:
      costfit demo --out demo
    """
    with importing():
        from costfit.api.fit import fit
        from costfit.api.result import OUTPUT_FILES
        from costfit.demos.catalogue import DEMOS
        from costfit.support.files import check_output

    if flags.name not in DEMOS:
        hint = did_you_mean(flags.name, DEMOS)
        raise CostfitError(f"There is no demo called {flags.name!r}. Choose {' or '.join(DEMOS)}.{hint}")
    chosen, out = DEMOS[flags.name], flags.out
    check_output(out, [], (*OUTPUT_FILES, SETTINGS_FILE, chosen.file))
    table = chosen.table()
    for line in chosen.introduction():
        say(line)
    with progress_bar() as progress:
        result = fit(table, **chosen.keywords, progress=progress)
    result.summary["data"] |= {"name": chosen.file, "simulated": chosen.simulated, "credit": chosen.credit}

    words = [word for keyword, value in chosen.keywords.items() for word in (flag(keyword), str(value))]
    command = ["fit", str(out / chosen.file), *words, "--out", str(out)]
    deliver(result, out, command, beside={chosen.file: table.write_csv()})
    say("The table is there too. To repeat the fit, and then to predict:")
    say(f"  costfit {shlex.join(command)}")
    say(f"  costfit {shlex.join(['predict', str(out / 'model.json'), str(out / chosen.file)])}")


@group
class FitFlags(FitOptions):
    out: Path = _folder("costfit-out")


def fit(flags: FitFlags) -> None:
    """Tune, calibrate and validate a model, and write its report. It needs only --target and a cost.

    \b
    Examples:
      costfit fit stays.csv --target readmitted --miss-cost 4 --group patient --out out
      costfit fit stays.csv --target readmitted --event-cost 9000 --action-cost 120 --prevents 0.2
      costfit fit wards.xlsx --target beds --under-cost 3 --time date
      costfit fit 2026.csv --settings out/settings.toml --out out-2026
    """
    if flags.threads is not None:
        # These pools take their size when their library is imported.
        os.environ.update(dict.fromkeys(("POLARS_MAX_THREADS", "OPENBLAS_NUM_THREADS"), str(flags.threads)))
    function = _prepared("fit", flags)
    from costfit.support import second_process

    wanted = flags.threads != 1 and not flags.on_cluster
    with second_process.started(wanted), progress_bar() as progress:
        result = function(**_keywords(flags), progress=progress)
    deliver(result, flags.out)


@group
class AuditFlags(AuditOptions):
    out: Path = _folder("costfit-audit")


def audit(flags: AuditFlags) -> None:
    """Judge any model's risks, and save a recalibration for predict.

    \b
    Example:
      costfit audit scored.csv --target readmitted --score vendor_risk --miss-cost 4
    """
    deliver(_prepared("audit", flags)(**_keywords(flags)), flags.out)


@group
class CheckFlags(CheckOptions):
    out: Path = _folder("costfit-check", "summary.json and report.html")
    strict: bool = option(Heading.OUTPUT, "", "Exit with 1 unless the status is fine.", default=False)


def check(flags: CheckFlags) -> None:
    """Say whether a model is still fit to use on new rows, with or without their outcomes.

    \b
    Example:
      costfit check out/model.json spring.csv --time discharged
    """
    result = _prepared("check", flags)(**vars(CheckOptions.among(flags)))
    deliver(result, flags.out)
    if flags.strict and result.summary["status"] != "fine":
        raise SystemExit(NOT_FINE)


@group
class UpdateFlags(UpdateOptions):
    out: Path = _folder("costfit-update")


def update(flags: UpdateFlags) -> None:
    """Mend a model's calibration on new rows with outcomes, and save it as a new model.

    \b
    Example:
      costfit update out/model.json spring.csv --out updated
    """
    deliver(_prepared("update", flags)(**vars(UpdateOptions.among(flags))), flags.out)


def _keywords(flags: Recorded) -> dict[str, Any]:
    """Only those that were given, for settings.toml. A settings file has been read by now."""
    return {name: value for name, value in flags.given.items() if name not in ("out", "settings")}


def _prepared(name: str, flags: FitFlags | AuditFlags | CheckFlags | UpdateFlags) -> Any:
    """The library's function of this name, once it is known that its result can be saved."""
    with importing():
        function = getattr(costfit, name)
        from costfit.api.result import OUTPUT_FILES, check_folder
        from costfit.support.files import check_output

    names = (*OUTPUT_FILES, SETTINGS_FILE) if isinstance(flags, Recorded) else OUTPUT_FILES
    check_output(flags.out, input_paths(flags), names)
    if name in ("check", "update"):
        check_folder(flags.out, name)
    return function
