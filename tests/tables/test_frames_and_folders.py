"""Stored types, and folders of files."""

from datetime import UTC, datetime, time, timedelta
from uuid import UUID

import numpy as np
import pandas as pd
import polars as pl
import pyarrow as pa
import pyarrow.parquet as pq
import pytest
from table_samples import codes, save_workbook

from costfit.errors import CostfitError
from costfit.tables.reading import read_table

WAITS = [timedelta(hours=6), None, timedelta(hours=18)]


def stored(folder, column):
    pq.write_table(pa.table({"x": column}), folder / "t.parquet")
    return folder / "t.parquet"


def test_lengths_of_time_are_days(tmp_path):
    clock = [time(6), None, time(18)]
    columns = [
        WAITS,
        clock,
        pd.Series(WAITS),
        list(pd.Series(WAITS)),
        list(np.array(WAITS, "m8[ns]")),
        pl.Series(clock),
    ]
    for source in [*({"x": column} for column in columns), stored(tmp_path, WAITS)]:
        assert read_table(source).cells("x").to_list() == [0.25, None, 0.75]
    book = save_workbook(tmp_path, {"Data": [["x", "y"], [timedelta(hours=36), 1], ["n/a", 0], [time(6), 1]]})
    assert read_table(book).cells("x").to_list() == [1.5, None, 0.25]


def test_single_precision_is_its_shortest_decimal(tmp_path):
    singles = np.array([428.1, 250.01], np.float32)
    columns = [
        singles,
        list(singles),
        pl.Series(singles),
        pd.Series(singles),
        pd.Series(singles, dtype="Float32"),
    ]
    for source in [*({"x": column} for column in columns), stored(tmp_path, singles)]:
        assert read_table(source).cells("x").to_list() == [428.1, 250.01]
    rng = np.random.default_rng(0)
    many = np.r_[rng.normal(size=20_000) * 10.0 ** rng.integers(-20, 20, 20_000), 0, np.inf, np.nan].astype(
        "f4"
    )
    np.testing.assert_array_equal(
        read_table({"x": many}).cells("x").to_numpy(), many.astype(str).astype(float)
    )


def test_a_fixed_offset_and_a_uuid(tmp_path, monkeypatch):
    monkeypatch.setenv("POLARS_IGNORE_TIMEZONE_PARSE_ERROR", "0")
    moment, key = datetime(2024, 3, 1, 22, tzinfo=UTC), UUID(int=2**127 + 5)
    column = pa.array([moment], pa.timestamp("us", "+05:30"))
    assert read_table(pa.table({"x": column})).cells("x").to_list() == ["2024-03-02 03:30:00+05:30"]
    assert read_table(stored(tmp_path, column)).cells("x").to_list() == ["2024-03-02 03:30:00+05:30"]
    assert read_table(stored(tmp_path, pa.array([key.bytes, None], pa.uuid()))).cells("x").to_list() == [
        str(key),
        None,
    ]


def test_every_file_of_a_folder_is_read_in_order_or_told(tmp_path):
    folder, elsewhere = tmp_path / "table", tmp_path / "elsewhere"
    for number, file in enumerate([folder / "part.2.parquet", folder / "part.10", elsewhere / "0.pq"]):
        file.parent.mkdir(exist_ok=True)
        pl.DataFrame({"x": [number]}).write_parquet(file)
    (folder / "part.11").symlink_to(elsewhere)
    (folder / "_SUCCESS").touch()
    table = read_table(folder)
    assert (table.frame["x"].to_list(), table.notices) == ([0, 1, 2], ())
    (folder / "late.csv").write_text("x\n3\n")
    (folder / "loop").symlink_to(folder)
    table = read_table(folder)
    assert (len(table), codes(table.notices)) == (3, ["skipped_files"])
    assert "'late.csv', 'loop'" in table.notices[0].message
    (folder / "gone.parquet").symlink_to(tmp_path / "nowhere")
    with pytest.raises(CostfitError, match=r"gone\.parquet is a link"):
        read_table(folder)


@pytest.mark.parametrize(
    ("log", "name"),
    [("_delta_log/0.json", "Delta"), (".hoodie/a", "Hudi"), ("metadata/v1.metadata.json", "Iceberg")],
)
def test_a_table_with_a_log_is_refused(tmp_path, log, name):
    for file in (tmp_path / log, tmp_path / "data/0.parquet"):
        file.parent.mkdir()
        pl.DataFrame({"x": [1]}).write_parquet(file)
    for folder in (tmp_path, tmp_path / "data"):
        with pytest.raises(CostfitError, match=name):
            read_table(folder)
