"""Timing a fresh process, and reading its peak memory."""

import os
import subprocess
import sys
import tempfile
import time
from contextlib import suppress
from dataclasses import dataclass

import psutil

FLAGS = "--target readmitted --positive <30 --group patient_nbr --miss-cost 4"
"""For the readmission table."""


@dataclass(frozen=True)
class Run:
    seconds: float
    megabytes: float
    output: str


def measure(label: str, *arguments: str) -> Run:
    """Run Python with these arguments, and print the figures under `label`."""
    start = time.perf_counter()
    with tempfile.TemporaryFile("w+") as log:
        process = subprocess.Popen([sys.executable, *arguments], stdout=log, stderr=log)
        _, status, usage = os.wait4(process.pid, 0)
        seconds = time.perf_counter() - start
        log.seek(0)
        run = Run(seconds, usage.ru_maxrss / (2**20 if sys.platform == "darwin" else 2**10), log.read())
    if status:
        sys.exit(run.output)
    if label:
        print(f"{label:<24}{run.seconds:8.2f} s{run.megabytes:8,.0f} MB", flush=True)
    return run


def command(label: str, line: str) -> Run:
    """Run costfit with these words."""
    return measure(label, "-m", "costfit", *line.split())


def megabytes_of_all(line: str) -> float:
    """The peak of costfit and its children together, in samples that count a shared page once on Linux."""
    peak = 0
    quiet = {"stdout": subprocess.DEVNULL, "stderr": subprocess.DEVNULL}
    with psutil.Popen([sys.executable, "-m", "costfit", *line.split()], **quiet) as process:
        while process.poll() is None:
            with suppress(psutil.Error):  # one of them has just ended
                used = [each.memory_full_info() for each in (process, *process.children())]
                peak = max(peak, sum(getattr(each, "pss", each.rss) for each in used))
    return peak / 2**20
