"""A closed or full stream loses no fit, and hides no loss of results."""

import os
import subprocess
import sys
from pathlib import Path

import numpy as np
import polars as pl
import pytest

import costfit

pytestmark = pytest.mark.skipif(not Path("/dev/full").exists(), reason="needs a device that is always full")
FIT = "fit t.csv --target y --validation none --out"


@pytest.fixture(scope="module")
def folder(tmp_path_factory):
    folder, x = tmp_path_factory.mktemp("streams"), np.random.default_rng(0).normal(size=(2, 400))
    pl.DataFrame({"x": x[0], "y": x.sum(axis=0) > 0}).write_csv(folder / "t.csv")
    costfit.fit(folder / "t.csv", "y", validation="none").save(folder / "model")
    return folder


def run(folder, line, before="", **streams):
    streams = {"stdout": subprocess.PIPE, "stderr": subprocess.PIPE} | streams
    line = f"{before} '{sys.executable}' -B -m costfit {line}"
    return subprocess.run(line, shell=True, cwd=folder, text=True, **streams)


def assert_one_message(done):
    assert done.returncode == 2
    assert done.stderr.splitlines()[-1].startswith("Error: Standard output could not be written")
    assert done.stderr.count("Error") == 1


@pytest.mark.parametrize("fault", [">&-", ">/dev/full"])
@pytest.mark.parametrize("command", ["--help", "--version", "explain model", "predict model t.csv"])
def test_lost_results_are_an_error(folder, command, fault):
    assert_one_message(run(folder, f"{command} {fault}"))


def test_a_short_unbuffered_write_is_an_error(folder):
    assert_one_message(run(folder, "predict model t.csv >p.csv", before="ulimit -f 2; PYTHONUNBUFFERED=1"))


def test_a_closed_stream_that_is_not_needed_is_no_error(folder):
    assert run(folder, "predict model t.csv --out all.csv >&- 2>&-").returncode == 0
    assert pl.read_csv(folder / "all.csv").height == 400


def test_a_fit_is_saved_though_both_streams_fail(folder):
    assert run(folder, f"{FIT} full >/dev/full 2>&-").returncode == 2
    assert (folder / "full/model.json").read_text() == (folder / "model/model.json").read_text()


def test_a_reader_that_left_is_no_error(folder):
    reading, writing = os.pipe()
    os.close(reading)
    assert run(folder, f"{FIT} unread", stdout=writing, stderr=writing).returncode == 0
    os.close(writing)
    assert (folder / "unread/report.html").exists()
