"""`costfit demo`."""

import shlex
from pathlib import Path
from typing import Annotated

import typer

from costfit.cli.importing import importing
from costfit.cli.options import option
from costfit.cli.terminal import deliver, progress_bar, say
from costfit.errors import CostfitError


def demo(
    name: Annotated[str, typer.Argument(metavar="[readmission|boston]", help="Which table.")] = "readmission",
    out: Annotated[Path, option("DIR", "The folder for the table and the results.")] = Path("costfit-demo"),
) -> None:
    """Run the whole job on simulated hospital discharges, or on Boston house prices.

    \b
    Example:
      costfit demo --out demo
    """
    with importing():
        from costfit.api.fit import fit
        from costfit.api.result import OUTPUT_FILES
        from costfit.demos.catalogue import DEMOS
        from costfit.support.checks import flag
        from costfit.support.files import check_output

    if name not in DEMOS:
        raise CostfitError(f"There is no demo called {name!r}. Choose {' or '.join(DEMOS)}.")
    chosen = DEMOS[name]
    check_output(out, [], (*OUTPUT_FILES, chosen.file))
    table = chosen.table()
    for line in chosen.introduction():
        say(line)
    with progress_bar() as progress:
        result = fit(table, **chosen.keywords, progress=progress)
    result.summary["data"] |= {"name": chosen.file, "simulated": chosen.simulated, "credit": chosen.credit}

    flags = [word for keyword, value in chosen.keywords.items() for word in (flag(keyword), str(value))]
    command = ["fit", str(out / chosen.file), *flags, "--out", str(out)]
    deliver(result, out, command, beside={chosen.file: table.write_csv()})
    say("The table is there too. To repeat the fit, and then to predict:")
    say(f"  costfit {shlex.join(command)}")
    say(f"  costfit {shlex.join(['predict', str(out / 'model.json'), str(out / chosen.file)])}")
