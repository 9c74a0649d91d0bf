"""The `costfit` command, and how it ends."""

import atexit
import gc
import os
import signal
from collections.abc import Callable
from typing import Any, NoReturn

import click

from costfit import __version__
from costfit.cli.applying import explain, export, predict
from costfit.cli.flags import Command
from costfit.cli.reporting import audit, check, demo, fit, update
from costfit.cli.streams import guard_streams, results_are_read
from costfit.cli.terminal import tell
from costfit.errors import CostfitError

COMMANDS: tuple[Callable[[Any], None], ...] = (demo, fit, predict, explain, export, audit, check, update)
BAD_INPUT = 2
# An idle BLAS thread spins for 2 to this power of cycles. The default, 28, takes a core from the solvers.
BLAS_SPIN = "20"
YOUNG_OBJECTS = 20_000  # between sweeps for garbage; Python's 700 slow the later imports


class _Commands(click.Group):
    def list_commands(self, ctx: click.Context) -> list[str]:
        return list(self.commands)  # in the order of use

    def invoke(self, ctx: click.Context) -> None:
        try:
            super().invoke(ctx)
        except KeyboardInterrupt:
            ctx.exit(128 + signal.SIGINT)  # click's own code is 1, which means that a check failed


@click.group(
    cls=_Commands,
    commands=list(map(Command, COMMANDS)),
    context_settings={"help_option_names": ["-h", "--help"], "max_content_width": 110},
)
@click.version_option(__version__, default=False, message="costfit %(version)s", help="Show the version.")
def app() -> None:
    """A table and the cost of each mistake in; a calibrated model, a decision rule and a report out.

    \b
    Example:
      costfit demo
      costfit fit stays.csv --target readmitted --miss-cost 4 --group patient --out out
      costfit predict out/model.json new.csv
    """


def main() -> None:
    """Run a command. Bad input ends it with one message and exit code 2."""
    signal.signal(signal.SIGTERM, _stop_as_for_ctrl_c)
    atexit.register(gc.freeze)  # the last sweep for garbage would take a fifth of a short command
    gc.set_threshold(YOUNG_OBJECTS)
    os.environ.setdefault("OPENBLAS_THREAD_TIMEOUT", BLAS_SPIN)  # read when NumPy is imported
    guard_streams()
    try:
        _run()
    except CostfitError as error:
        _fail(str(error))
    except MemoryError:
        _fail("This job ran out of memory. Leave out columns with --drop, use fewer rows, or use --cluster.")


def _run() -> None:
    try:
        app(prog_name="costfit")
    except SystemExit as ending:
        if not ending.code:
            results_are_read()
        raise


def _stop_as_for_ctrl_c(number: int, frame: object) -> NoReturn:
    """Unwind, so that half-written files are removed and a local cluster is stopped."""
    raise SystemExit(128 + number)


def _fail(message: str) -> NoReturn:
    tell(f"Error: {message}")
    raise SystemExit(BAD_INPUT)
