"""Talking to a person. Results go to standard output, all else to standard error."""

import gc
import re
import shlex
import shutil
import signal
import sys
import textwrap
import time
import unicodedata
from collections.abc import Iterable, Iterator, Mapping, Sequence
from contextlib import contextmanager
from pathlib import Path
from typing import TYPE_CHECKING, TextIO

from costfit.errors import Notice
from costfit.support.progress import Listener, TimeLeft, on_compile, on_first_compile
from costfit.support.wording import listed

if TYPE_CHECKING:
    from costfit.api.result import Result

WIDEST = 100
SECONDS_BETWEEN_LINES = 30  # of a log, within one stage


def say(text: str = "") -> None:
    """Print a result."""
    _write(text, sys.stdout)


def tell(text: str) -> None:
    """Print progress, a warning or an error."""
    _write(text, sys.stderr)


def _write(text: str, stream: TextIO) -> None:
    text = _inert(text).encode(stream.encoding, "backslashreplace").decode(stream.encoding)
    if stream.isatty() and not text.startswith(" "):  # an indented line is a command or a table
        width = min(shutil.get_terminal_size().columns, WIDEST)
        # A flag to be pasted stays on one line.
        text = re.sub(r"--exclude (?:'[^']*'|\S)+", lambda flag: flag[0].replace(" ", "\0"), text)
        text = textwrap.fill(text, width, break_long_words=False, break_on_hyphens=False).replace("\0", " ")
    stream.write(text + "\n")
    stream.flush()


def _inert(text: str) -> str:
    """Spell out control characters: names and levels come from files, and could steer the terminal."""
    return "".join(
        repr(character)[1:-1] if unicodedata.category(character) in ("Cc", "Cf") else character
        for character in text
    )


def warn(notices: Iterable[Notice]) -> None:
    for notice in notices:
        tell(f"Warning ({notice.code}): {notice}")


@contextmanager
def importing() -> Iterator[None]:
    """Import with no sweeps for garbage, which would take a quarter of the time, then or later."""
    gc.disable()
    try:
        yield
    finally:
        gc.freeze()
        gc.enable()
        if sys.platform != "win32":  # polars' handler would resume a wait for a pipe after Ctrl-C
            signal.siginterrupt(signal.SIGINT, True)


@contextmanager
def progress_bar() -> Iterator[Listener]:
    """A bar on a terminal, and a line for each stage in a log. Says so if the solvers must be compiled."""
    left = TimeLeft()
    with on_first_compile(lambda: tell("Compiling the solvers. This happens once.")), on_compile(left.skip):
        if sys.stderr.isatty():
            yield from _live_bar(left)
        else:
            yield _stage_log(left)


def _live_bar(left: TimeLeft) -> Iterator[Listener]:
    from rich.console import Console
    from rich.progress import BarColumn, Progress, TaskProgressColumn, TextColumn, TimeElapsedColumn

    columns = (TextColumn("{task.description:<24}"), BarColumn(), TaskProgressColumn(), TimeElapsedColumn())
    with Progress(
        *columns, TextColumn("{task.fields[left]}"), console=Console(stderr=True), transient=True
    ) as bar:
        task = bar.add_task("Starting", total=1.0, left=left)

        def show(stage: str, done: float) -> None:
            left.record(done)
            bar.update(task, description=stage, completed=done)

        yield show


def _stage_log(left: TimeLeft) -> Listener:
    seen: set[str] = set()
    due = 0.0

    def log(stage: str, done: float) -> None:
        nonlocal due
        left.record(done)
        estimate = str(left)
        if stage not in seen or (estimate and time.monotonic() >= due):
            seen.add(stage)
            tell(f"{stage}... {estimate}".rstrip())
            if estimate:
                due = time.monotonic() + SECONDS_BETWEEN_LINES

    return log


def deliver(
    result: "Result", folder: Path, command: Sequence[str] = (), beside: Mapping[str, str] | None = None
) -> None:
    """Save a result, with the command that repeats it, and sum it up."""
    from costfit.report.notices import merged
    from costfit.support.files import write_together

    result.summary["run"]["command"] = shlex.join(["costfit", *(command or sys.argv[1:])])
    tell("Writing the report...")
    with importing():
        import costfit.report.page  # noqa: F401
    texts = result._texts()
    write_together(folder, {**texts, **(beside or {})})
    warn(merged(Notice(**warning) for warning in result.summary["warnings"]))
    say()
    for line in result._closing_lines():
        say(line)
    say()
    others = listed([name for name in texts if name != "report.html"])
    say(f"The report is {folder / 'report.html'}, with {others} beside it.")
