"""How long do whole commands take, and how soon does Ctrl-C stop one?

    python benchmarks/commands.py [readmission.csv.gz]

Small fits are of simulated tables, and are timed beside the import of the usual libraries.

The table is that of Strack et al. 2014 (UCI Machine Learning Repository); without it, its lines are skipped.
With R's glmnet, its fit is also timed beside cv.glmnet. Each run is a fresh process, and a ratio is one
of medians over runs that take turns.
Exits with 1 if one misses its target.
"""

import compileall
import os
import shutil
import signal
import subprocess
import sys
import tempfile
import time
from collections.abc import Iterator
from itertools import product
from pathlib import Path
from unittest.mock import patch

import numpy as np
import peers
import polars as pl
from processes import FLAGS, command, measure, megabytes_of_all
from workloads import RECIPES, build

import costfit

USUAL_IMPORTS = "import pandas, sklearn.linear_model, matplotlib.pyplot"
ROWS, WIDTHS, REPEATS = 3_000, (10, 20, 40), 5
KINDS = {
    "outcome": "--miss-cost 4",
    "quantity": "",
    "quantile": "--under-cost 3",
    "count": "--loss poisson",
    "amount": "--loss tweedie",
    "classes": "--classes",
    "survival": "--duration time --horizon 1 --miss-cost 3",
}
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
    if min(command("demo", "demo").seconds for _ in range(2)) > 4.3:
        yield "the demo takes over 4.3 s"


def small_table(kind: str, width: int) -> pl.DataFrame:
    """A quarter of the columns are categories."""
    rng = np.random.default_rng(0)
    levels = rng.choice(list("abcdef"), (width // 4, ROWS))
    numbers = rng.normal(size=(width - len(levels), ROWS)).round(3)
    score = [0.8, -0.6, 0.5, 0.3, -0.2] @ numbers[:5] + 0.5 * (levels[0] == "b")
    noisy, claims = score + rng.logistic(size=ROWS), rng.poisson(np.exp(score / 2))
    until, lost = rng.exponential(np.exp(-score)), rng.exponential(2, ROWS)
    targets = {
        "outcome": {"y": noisy > 1.5},
        "count": {"y": claims},
        "amount": {"y": rng.gamma(2 * claims, 100).round(2)},
        "classes": {"y": np.array(["low", "middle", "high"])[np.digitize(noisy, [-1, 1])]},
        "survival": {"y": until < lost, "time": np.minimum(until, lost).round(3) + 0.001},
    }
    columns = {f"x{place}": values for place, values in enumerate([*numbers, *levels])}
    return pl.DataFrame(columns | targets.get(kind, {"y": noisy.round(3)}))


def first_and_later(line: str, installed: Path) -> tuple[float, float]:
    """Seconds for a command in a new copy of the package, with empty folders for every cache, and again."""
    with tempfile.TemporaryDirectory() as folder, patch.dict(os.environ):
        shutil.copytree(installed, Path(folder, "costfit"))  # it keeps the times, so the bytecode stays valid
        folders = ("PYTHONPATH", "HOME", "TMPDIR", "XDG_CACHE_HOME", "MPLCONFIGDIR", "NUMBA_CACHE_DIR")
        os.environ.update(dict.fromkeys(folders, folder))
        return command("", line).seconds, command("", line).seconds


def small_fits() -> Iterator[str]:
    installed = Path("installed").resolve()
    shutil.copytree(Path(costfit.__file__).parent, installed, ignore=shutil.ignore_patterns("__pycache__"))
    compileall.compile_dir(installed, quiet=1)
    print(f"{'3,000 rows':<24}{'later':>10}{'first / later':>15}{'later / imports':>17}{'memory':>11}")
    for kind, width in product(KINDS, WIDTHS):
        small_table(kind, width).write_csv("small.csv")
        line = f"fit small.csv --target y {KINDS[kind]} --out small"
        runs = [
            (*first_and_later(line, installed), measure("", "-c", USUAL_IMPORTS).seconds)
            for _ in range(REPEATS)
        ]
        first, later, imports = np.median(runs, axis=0)
        label = f"{kind}, {width} columns"
        ratios = f"{first / later:15.2f}{later / imports:17.2f}"
        print(f"{label:<24}{later:8.2f} s{ratios}{megabytes_of_all(line):8.0f} MB", flush=True)
        if first > 1.3 * later:
            yield f"{label}: the first fit takes over 1.3 times a later one"
        if later > 0.8 * imports:
            yield f"{label}: the fit takes over 0.8 of the usual imports"


def readmission(table: Path) -> Iterator[str]:
    Path(table.name).symlink_to(table)
    line = f"fit {table.name} {FLAGS} --out out"
    os.environ["NUMBA_CACHE_DIR"] = str(Path("kernels").resolve())
    first, fit = command("readmission, compiling", line), command("readmission, compiled", line)
    if first.seconds - fit.seconds > 30 or "Compiling" in fit.output:
        yield "compiling takes over 30 s, or happens twice"
    if fit.seconds > 16 or fit.megabytes > 700:
        yield "the readmission fit takes over 16 s or 700 MB"
    if "glmnet" in peers.installed():
        path = build(RECIPES["readmission_lasso"], readmission=table)
        runs = [(command("", line).seconds, peers.run("glmnet", path).seconds) for _ in range(REPEATS)]
        own, glmnet = np.median(runs, axis=0)
        shares = " ".join(f"{one / other:.2f}" for one, other in runs)
        print(f"{'cv.glmnet, one path':<24}{glmnet:8.2f} s")
        print(f"{'the fit beside it':<24}{own:8.2f} s: {own / glmnet:.2f} of it, and in single runs {shares}")
        if own > 0.4 * glmnet:
            yield "the readmission fit takes over 0.4 of cv.glmnet's lasso path"
    print(f"{'drawing its page':<24}{float(measure('', '-c', DRAW_REPORT).output):8.2f} s")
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
        misses = [
            *quick_commands(),
            *small_fits(),
            *(miss for table in tables for miss in readmission(table)),
        ]
    sys.exit("\n".join(misses) or 0)


if __name__ == "__main__":
    main()
