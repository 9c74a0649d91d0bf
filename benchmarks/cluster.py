"""What a fit on a cluster costs in time, memory, rounds and bytes. The table is simulated.

    python benchmarks/cluster.py small      2 million rows: --cluster local against the single process
    python benchmarks/cluster.py large      21 million rows, on two workers with a third as much memory
    python benchmarks/cluster.py round      the time of a round that does no work

Flags after the name go to `costfit fit`. The tables take 5 GB in the temporary folder, or are kept in
--tables FOLDER, and the workers need twice as much again. Exits with 1 if a target is missed.
"""

import argparse
import json
import logging
import subprocess
import sys
import tempfile
import time
from collections.abc import Sequence
from contextlib import suppress
from dataclasses import dataclass
from pathlib import Path

import numpy as np
import polars as pl
import psutil
from distributed import LocalCluster

from costfit.sources.cluster.rounds import open_pool

FILE_ROWS = 500_000
NUMBERS = 24
WORKERS = 2
WORKER_BYTES = 640e6
FIT = ["--target", "claim", "--group", "policy", "--miss-cost", "4"]


def claims(index: int) -> pl.DataFrame:
    """One file: correlated numbers, one with gaps, two categories, and about four rows to a policy."""
    rng = np.random.default_rng(index)
    numbers = rng.normal(size=(NUMBERS, FILE_ROWS)) + 0.5 * rng.normal(size=FILE_ROWS)
    region, cover = rng.integers(0, 20, FILE_ROWS), rng.integers(0, 4, FILE_ROWS)
    score = (-0.7) ** np.arange(NUMBERS) @ numbers + 0.3 * np.sin(region) + 0.2 * cover - 3
    numbers[1, rng.random(FILE_ROWS) < 0.05] = np.nan
    columns = {
        **{f"x{place}": values for place, values in enumerate(numbers)},
        "region": pl.Series(list("ABCDEFGHIJKLMNOPQRST"))[region],
        "cover": pl.Series(["basic", "fire", "theft", "full"])[cover],
        "policy": index * FILE_ROWS + rng.integers(0, FILE_ROWS // 4, FILE_ROWS),
        "claim": score + rng.logistic(size=FILE_ROWS) > 0,
    }
    return pl.DataFrame(columns, nan_to_null=True)


def write_table(tables: Path, rows: int) -> Path:
    folder = tables / f"claims-{rows}"
    if not folder.exists():
        (draft := tables / "draft").mkdir(parents=True)
        for index in range(rows // FILE_ROWS):
            claims(index).write_parquet(draft / f"{index:03}.parquet", row_group_size=50_000)
        draft.rename(folder)
    return folder


@dataclass(frozen=True)
class Run:
    seconds: float
    peaks: list[int]
    """The most resident memory of the command, then of each process that was watched."""
    loopback_bytes: int
    summary: dict

    def show(self, name: str) -> None:
        auc = self.summary["validation"]["metrics"].get("auc", {}).get("value", np.nan)
        print(f"{name}: {self.seconds:.1f} s, peak {self.peaks[0] / 1e6:,.0f} MB", end=", ")
        print(f"penalty {self.summary['penalty']:.3g}, AUC {auc:.4f}")
        if traffic := self.summary.get("cluster"):
            sizes = {key: traffic[f"bytes_{key}"] for key in ("sent", "received", "between_workers")}
            sizes["on the wire in all"] = self.loopback_bytes
            listed = ", ".join(f"{size / 1e6:.1f} MB {key.replace('_', ' ')}" for key, size in sizes.items())
            print(f"  {traffic['rounds']} rounds; {listed}")


def run_fit(table: Path, flags: Sequence[str], watched: Sequence[psutil.Process] = ()) -> Run:
    """The command as a user runs it, from its start to the written report."""
    with tempfile.TemporaryDirectory() as out:
        command = [sys.executable, "-m", "costfit", "fit", str(table), *FIT, *flags, "--out", out]
        start, before = time.perf_counter(), loopback_bytes()
        driver = psutil.Popen(command, stdout=subprocess.DEVNULL)
        processes = [driver, *watched]
        peaks = [0] * len(processes)
        while driver.poll() is None:
            for place, process in enumerate(processes):
                with suppress(psutil.NoSuchProcess):
                    peaks[place] = max(peaks[place], process.memory_info().rss)
            time.sleep(0.05)
        if driver.returncode:
            sys.exit("The fit failed.")
        seconds, summary = time.perf_counter() - start, json.loads(Path(out, "summary.json").read_text())
    return Run(seconds, peaks, loopback_bytes() - before, summary)


def loopback_bytes() -> int:
    counters = psutil.net_io_counters(pernic=True)
    return sum(each.bytes_sent for name, each in counters.items() if name in ("lo", "lo0"))


def start_workers() -> LocalCluster:
    """With Dask's own settings, under which a worker that passes 95% of its limit is killed."""
    return LocalCluster(
        n_workers=WORKERS,
        threads_per_worker=1,
        memory_limit=WORKER_BYTES,
        host="127.0.0.1",
        dashboard_address="127.0.0.1:0",
        silence_logs=logging.ERROR,
    )


def small(tables: Path, flags: list[str]) -> bool:
    table, flags = write_table(tables, 2_000_000), [*flags, "--threads", str(WORKERS)]
    (single := run_fit(table, flags)).show("one process")
    (spread := run_fit(table, [*flags, "--cluster", "local"])).show("two local workers")
    print(f"The workers take {spread.seconds / single.seconds:.2f} times as long; the target is at most 2.")
    return spread.seconds <= 2 * single.seconds


def large(tables: Path, flags: list[str]) -> bool:
    table = write_table(tables, 21_000_000)
    size = sum(file.stat().st_size for file in table.iterdir())
    with start_workers() as cluster:
        workers = [psutil.Process(nanny.pid) for nanny in cluster.workers.values()]
        run = run_fit(table, [*flags, "--cluster", cluster.scheduler_address], workers)
        lost = sum(not worker.is_running() for worker in workers)
    run.show("driver")
    ratio = size / (WORKERS * WORKER_BYTES)
    print(f"  workers: peak {max(run.peaks[1:]) / 1e6:,.0f} MB of {WORKER_BYTES / 1e6:.0f} MB, {lost} lost")
    print(f"The files hold {size / 1e9:.2f} GB, {ratio:.2f} times the workers' memory; the target is 3.")
    return ratio >= 3 and run.peaks[0] < 1e9 and not lost


def empty_rounds(tables: Path, flags: list[str]) -> bool:
    with start_workers() as cluster, open_pool(cluster) as pool:
        for tasks in (2, 50, 200):
            seconds = []
            for _ in range(11):
                start = time.perf_counter()
                pool.add_up([[1]] * tasks, abs)
                seconds.append(time.perf_counter() - start)
            print(f"{tasks} tasks: {np.median(seconds) * 1e3:.0f} ms a round")
    return True


if __name__ == "__main__":
    cases = {"small": small, "large": large, "round": empty_rounds}
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawTextHelpFormatter)
    parser.add_argument("case", choices=cases)
    parser.add_argument("--tables", type=Path)
    arguments, fit_flags = parser.parse_known_args()
    with tempfile.TemporaryDirectory() as temporary:
        sys.exit(not cases[arguments.case](arguments.tables or Path(temporary), fit_flags))
