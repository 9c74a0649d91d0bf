import gzip
import subprocess
import sys
import zipfile

import openpyxl
import polars as pl
import pytest
from table_samples import save, save_workbook, trained, with_target

from costfit.columns import prepare
from costfit.errors import CostfitError
from costfit.support import limits
from costfit.tables import workbook
from costfit.tables.reading import read_table


def test_memory_is_checked_against_the_machine():
    limits.check_memory(2**25, "A small step")
    with pytest.raises(CostfitError, match=r"Fitting a\.csv needs about 1,048,576\.0 GB"):
        limits.check_memory(2**50, "Fitting a.csv")


def test_memory_is_checked_against_the_container(tmp_path, monkeypatch):
    monkeypatch.setattr(limits, "_CGROUP_ROOT", tmp_path)
    for name, text in {"max": "1000\n", "current": "900\n", "stat": "anon 1\ninactive_file 50\n"}.items():
        (tmp_path / f"memory.{name}").write_text(text)
    assert limits.available_memory() == 150
    (tmp_path / "memory.max").write_text("max\n")
    assert limits.available_memory() > 2**20


@pytest.mark.skipif(sys.platform != "linux", reason="only Linux caps a process's address space")
def test_files_past_the_limits_are_refused_under_a_cap_on_memory(tmp_path):
    far = openpyxl.Workbook()
    far.active["A1"], far.active["XFD1000000"] = "x", 1
    far.save(tmp_path / "far.xlsx")
    pl.select(x=pl.repeat(True, 10**7)).write_parquet(tmp_path / "part.parquet")
    (tmp_path / "long").mkdir()
    for part in range(50):
        (tmp_path / "long" / f"{part}.parquet").symlink_to(tmp_path / "part.parquet")
    wide = ",".join(f"c{place}" for place in range(limits.MAX_COLUMNS + 1))
    packed_lines = gzip.compress((b"1," + b"a" * 9999 + b"\n") * 1000)
    expected = {
        save(tmp_path, wide, "wide.csv"): "columns, and the limit",
        save(
            tmp_path, "x,y\n" + "1,2\n" * 200 + "a" * 200_000 + ",1\n", "cell.csv"
        ): "row 202: a cell is longer",
        save(tmp_path, gzip.compress(b"a" * 10**7) * 20, "line.csv.gz"): "has a line of more than",
        save(tmp_path, gzip.compress(b"x,y\n") + packed_lines * 20, "rows.csv.gz"): "times its size",
        save(tmp_path, gzip.compress(b"1,2\n" * 10**6) * 500, "big.csv.gz"): "of memory",
        save(tmp_path, wide[: wide.index(",c30000")] + "\n" + "1\n" * 10**6, "uneven.csv"): "of memory",
        tmp_path / "far.xlsx": "cells, and the limit",
        tmp_path / "long": "of memory",
    }
    script = """
import resource, sys
resource.setrlimit(resource.RLIMIT_AS, (4 * 2**30,) * 2)
resource.setrlimit(resource.RLIMIT_CPU, (30,) * 2)
from costfit.tables.reading import read_table
for path in sys.argv[1:]:
    try:
        print(len(read_table(path, wanted=["c0", "c1"])))
    except ValueError as error:
        print(error)
"""
    command = [
        "env",
        "POLARS_MAX_THREADS=2",
        "OPENBLAS_NUM_THREADS=1",
        sys.executable,
        "-c",
        script,
        *expected,
    ]
    run = subprocess.run(command, capture_output=True, text=True)
    assert run.returncode == 0, run.stderr
    for message, part in zip(run.stdout.splitlines(), expected.values(), strict=True):
        assert part in message


def test_a_workbook_is_measured_unpacked(tmp_path, monkeypatch):
    path = save_workbook(tmp_path, {"Data": [["x"], [1]]})
    monkeypatch.setattr(workbook, "MAX_WORKBOOK_BYTES", 2**20)
    assert len(read_table(path)) == 1
    with zipfile.ZipFile(path, "a", zipfile.ZIP_DEFLATED) as archive:
        archive.writestr("xl/more.xml", " " * 2**21)
    with pytest.raises(CostfitError, match="unpacks to 2 MB"):
        read_table(path)


def test_too_many_levels(monkeypatch):
    monkeypatch.setattr(prepare, "MAX_LEVELS", 2)
    with pytest.raises(CostfitError, match=r"'ward'.*3 levels, and the limit is 2"):
        trained(with_target(ward=list("abc")))
