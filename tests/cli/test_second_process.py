"""The second process shares a small fit, changes no figure, and never outlives the command."""

import json
import os
import signal
import subprocess
import sys
import time
from contextlib import suppress

import psutil
import pytest
from helpers import mixed_table

import costfit
from costfit.support import second_process

pytestmark = pytest.mark.skipif(sys.platform != "linux", reason="only Linux forks")

# Only a new process can fork, since this one has started polars' threads.
START = """
import json, os, signal, sys, time
from functools import partial
from costfit.support import second_process
from costfit.support.threads import limit_threads
"""
# Waiting for each job leaves none for the first process, and shows one that fails.
EVERY_JOB = """
import costfit, costfit.api.fit

def handed_over(job):
    if not second_process.is_running():
        return job
    outcome = second_process._child.run(job)
    jobs.append(job)
    return lambda: outcome

second_process.begin, found = handed_over, {}
with limit_threads(2), second_process.started(True):
    for name, flags in json.loads(sys.argv[2]).items():
        jobs = []
        texts = costfit.fit(sys.argv[1], folds=3, **flags)._texts()
        found[name] = len(jobs), texts
print(json.dumps(found))
"""
FITS = {
    "outcome": {"target": "y", "miss_cost": 4, "group": "person", "weight": "copies"},
    "capacity": {"target": "y", "miss_cost": 4, "capacity": 0.1, "baseline": "q"},
    "quantile": {"target": "q", "under_cost": 3, "interval": 0.9},
    "count": {"target": "copies", "loss": "poisson"},
    "classes": {"target": "ward", "classes": True},
    "survival": {"target": "y", "duration": "person", "horizon": 40},
    "time": {"target": "q", "time": "person"},
}
UNSHARED = [
    {"model": "splines", "validation": "holdout"},
    {"solver": "exact"},
    {"validation": "none"},
]


def printed_by(program, *arguments):
    line = [sys.executable, "-c", START + program, *arguments]
    done = subprocess.run(line, capture_output=True, text=True, timeout=120)
    assert (done.returncode, done.stderr) == (0, "")
    return done.stdout


def with_it_running(*lines):
    body = "".join(f"    {line}\n" for line in lines)
    return printed_by(f"with limit_threads(2), second_process.started(True):\n{body}").split()


@pytest.fixture(scope="module")
def shared(tmp_path_factory):
    table = tmp_path_factory.mktemp("shared") / "table.csv"
    mixed_table(300).write_csv(table)
    return table, json.loads(printed_by(EVERY_JOB, table, json.dumps(FITS)))


@pytest.mark.parametrize("name", FITS)
def test_its_work_gives_the_same_files(shared, name):
    table, found = shared
    jobs, texts = found[name]
    assert jobs == (2 if name == "time" else 6)  # one period or five folds, and the checks of the columns
    assert texts == costfit.fit(str(table), folds=3, **FITS[name])._texts()


@pytest.mark.parametrize("flags", UNSHARED)
def test_it_gets_no_part_of_other_fits(shared, flags):
    found = printed_by(EVERY_JOB, shared[0], json.dumps({"other": {"target": "q", **flags}}))
    assert json.loads(found)["other"][0] == 0


def test_a_job_that_it_has_begun_is_its_own_and_a_later_one_is_taken_back():
    assert with_it_running(
        "first = second_process.begin(os.getpid)",
        "second_process._child.queue.submit(int).result()",
        "second_process.begin(partial(time.sleep, 1000))",
        "last = second_process.begin(os.getpid)",
        "print(first() == second_process._child._pid, last() == os.getpid())",
    ) == ["True", "True"]


@pytest.mark.parametrize(
    "job",
    [
        "lambda: 7",  # cannot be pickled
        "partial(eval, f'7 if {getpid} == {os.getpid()} else 1 / 0')",
        "partial(eval, f'7 if {getpid} == {os.getpid()} else __import__(\"os\").abort()')",
        "partial(eval, f'7 if {getpid} == {os.getpid()} else bool(__import__(\"numba\"))')",
        'partial(eval, f\'7 if {getpid} == {os.getpid()} else __import__("warnings").warn("twice")\')',
    ],
)
def test_what_it_cannot_finish_is_done_by_the_first(job):
    assert with_it_running(
        "getpid = '__import__(\"os\").getpid()'",
        f"outcome = second_process.begin({job})",
        "second_process._child.queue.submit(int).result()",
        "print(outcome(), second_process.begin(int)())",
    ) == ["7", "0"]


@pytest.mark.parametrize("ending", [signal.SIGINT, signal.SIGTERM, signal.SIGKILL])
def test_both_end_while_the_command_waits_for_a_pipe(tmp_path, ending):
    os.mkfifo(tmp_path / "table.csv")  # the command waits here, after the fork
    program = "import costfit.support.threads as t; t._cores = lambda: 2; import costfit.__main__"
    command = psutil.Popen(
        [sys.executable, "-c", program, "fit", "table.csv", "--target", "y"],
        cwd=tmp_path,
        stderr=subprocess.PIPE,
        text=True,
        start_new_session=True,
        preexec_fn=lambda: signal.signal(signal.SIGINT, signal.SIG_DFL),
    )
    try:
        assert command.stderr.readline() == "Reading the table...\n"
        assert len(command.children()) == 1
        time.sleep(0.2)
        (os.killpg if ending == signal.SIGINT else os.kill)(command.pid, ending)
        assert command.communicate(timeout=30)[1] == ""  # it returns once both have closed the stream
    finally:
        with suppress(ProcessLookupError):
            os.killpg(command.pid, signal.SIGKILL)


def test_there_is_none_once_polars_has_threads():
    mixed_table(50).sort("q")
    with second_process.started(True):
        assert not second_process.is_running()
