"""How long do whole commands take, and how soon does Ctrl-C stop one?

    python benchmarks/commands.py [readmission.csv.gz]

The table is that of Strack et al. 2014 (UCI Machine Learning Repository); without it, its lines are skipped.
Each figure is a fresh process. Exits with 1 if one misses its target.
"""

import os
import signal
import subprocess
import sys
import tempfile
import time
from collections.abc import Iterator
from pathlib import Path

from processes import FLAGS, command, measure

DRAW_REPORT = """
import json, time
summary, start = json.load(open("out/summary.json", encoding="utf-8")), time.perf_counter()
from costfit.report.page import render
from costfit.tasks.catalogue import present
render(present(summary))
print(time.perf_counter() - start)
"""


def quick_commands() -> Iterator[str]:
    if min(command("--help", "--help").seconds for _ in range(3)) > 0.3:
        yield "--help takes over 0.3 s"
    os.environ["NUMBA_CACHE_DIR"] = str(Path("kernels").resolve())
    first, second = command("demo, compiling", "demo"), command("demo, compiled", "demo")
    if first.seconds - second.seconds > 30 or "Compiling" in second.output:
        yield "compiling takes over 30 s, or happens twice"
    if second.seconds > 4.3:
        yield "the demo takes over 4.3 s"


def readmission(table: Path) -> Iterator[str]:
    Path(table.name).symlink_to(table)
    line = f"fit {table.name} {FLAGS} --out out"
    command("", f"{line} --penalty 0.01 --validation none")  # compiles what the demo did not need
    fit = command("fit readmission", line)
    if fit.seconds > 16 or fit.megabytes > 700:
        yield "the readmission fit takes over 16 s or 700 MB"
    print(f"{'  of which, the page':<24}{float(measure('', '-c', DRAW_REPORT).output):8.2f} s")
    slowest = max(seconds_to_stop(line, share * fit.seconds) for share in (0.05, 0.2, 0.45))
    print(f"{'Ctrl-C, slowest of 3':<24}{slowest:8.2f} s")
    if slowest > 2:
        yield "Ctrl-C takes over 2 s"


def seconds_to_stop(line: str, after: float) -> float:
    with subprocess.Popen(
        [sys.executable, "-m", "costfit", *line.split()],
        stderr=subprocess.DEVNULL,
        # A shell makes its background jobs ignore the signal, and a child inherits that.
        preexec_fn=lambda: signal.signal(signal.SIGINT, signal.SIG_DFL),
    ) as process:
        time.sleep(after)
        process.send_signal(signal.SIGINT)
        start = time.perf_counter()
    return time.perf_counter() - start


def main() -> None:
    tables = [Path(name).resolve() for name in sys.argv[1:]]
    os.environ.pop("PYTHONDONTWRITEBYTECODE", None)  # or each command would compile costfit's sources again
    with tempfile.TemporaryDirectory() as folder:
        os.chdir(folder)
        misses = [*quick_commands(), *(miss for table in tables for miss in readmission(table))]
    sys.exit("\n".join(misses) or 0)


if __name__ == "__main__":
    main()
