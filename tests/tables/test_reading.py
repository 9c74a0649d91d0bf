import subprocess
import sys
from datetime import date, datetime
from decimal import Decimal

import numpy as np
import pandas as pd
import polars as pl
import pyarrow as pa
import pytest
from table_samples import FEATURES, HEADER, ROWS, codes, read_by, save, save_workbook, trained, values

from costfit.errors import CostfitError
from costfit.tables import parquet
from costfit.tables.reading import read_table, stream_table

FRAME = pl.DataFrame(ROWS, schema=HEADER, orient="row").with_columns(pl.col("smoker") == "true")
PANDAS = FRAME.to_pandas()
NOTES = [["Column", "Meaning"], ["y", "came back"], ["age", "in years"]]

SOURCES = {
    "polars": lambda: FRAME,
    "lazy": FRAME.lazy,
    "polars types": lambda: FRAME.cast({"ward": pl.Categorical, "age": pl.UInt8, "cost": pl.Decimal(12, 3)}),
    "polars with NaN": lambda: FRAME.with_columns(pl.col("age").cast(pl.Float32).fill_null(float("nan"))),
    "pandas": lambda: PANDAS,
    "nullable": PANDAS.convert_dtypes,
    "Arrow types": lambda: PANDAS.convert_dtypes(dtype_backend="pyarrow"),
    "categorical": lambda: PANDAS.astype({"ward": pd.CategoricalDtype(["unused", "None", "B", "Café"])}),
    "odd index": lambda: PANDAS.set_axis([9, 9, "a", None, -1]),
    "objects": lambda: PANDAS.astype(object),
    "mixed objects": lambda: PANDAS.assign(
        age=["34", np.int8(54), pd.NA, 44.0, Decimal(61)], cost=["1234,5", 234.25, -12234.5, 1.125, "14,5"]
    ),
    "Arrow table": FRAME.to_arrow,
    "dict": lambda: values(FRAME),
    "records": FRAME.to_dicts,
    "structured array": lambda: PANDAS.to_records(index=False),
}


@pytest.mark.parametrize("kind", SOURCES)
def test_every_kind_of_frame_reads_alike_and_is_unchanged(kind):
    source = SOURCES[kind]()
    before = repr(source)
    prepared = trained(source)
    assert values(prepared.sample.features) == FEATURES
    assert read_by(trained(FRAME).schema, source) == FEATURES
    prepared.sample.y[:] = 7
    assert repr(source) == before


def test_pandas_needs_no_pyarrow_and_files_need_no_heavy_library(tmp_path):
    path = save(tmp_path, "x;ward;y\n1,5;A;0\n2;B;1\n")
    script = f"""
import sys
sys.modules["pyarrow"] = None
from costfit.columns.prepare import Roles, prepare
from costfit.tables.reading import read_table
prepare(read_table({str(path)!r}), Roles("y"))
assert not {{"pandas", "scipy", "numba"}} & sys.modules.keys()
import pandas
frame = pandas.read_csv({str(path)!r}, sep=";").convert_dtypes()
numbers = prepare(table := read_table(frame), Roles("y")).sample.features.to_series(0)
print(list(zip(numbers, table.frame.drop("y").to_series(1))))
"""
    run = subprocess.run([sys.executable, "-c", script], capture_output=True, text=True)
    assert run.stdout == "[(1.5, 'A'), (2.0, 'B')]\n", run.stderr


@pytest.mark.parametrize(
    "layout",
    [
        np.asfortranarray,
        np.ndarray.tolist,
        lambda array: np.repeat(array, 2, axis=0)[::2],
        lambda array: array[::-1].copy()[::-1],
        lambda array: np.broadcast_to(array, array.shape),
        *(lambda array, kind=kind: array.astype(kind) for kind in (">f8", "f2", "g", ">i4", "O", "U8")),
    ],
)
def test_arrays_of_any_layout(layout):
    array = np.array([[1.0, 5, 0], [2, 6, 1], [3, 8, 1]])
    assert values(trained(layout(array), "x2").sample.features) == {"x0": [1, 2, 3], "x1": [5, 6, 8]}


def test_masked_cells_are_missing():
    array = np.ma.masked_equal([[1.0, 0], [-9, 1], [3, 1]], -9)
    assert trained(array, "x1").sample.features["x0"].to_list() == [1, None, 3]


def test_names_that_are_not_text_and_twins():
    assert trained(pd.DataFrame([[1.5, 0], [2.5, 1]]), 1).schema.names == ["0"]
    with pytest.raises(CostfitError, match="'1' fits more than one column"):
        read_table(pd.DataFrame([[1, 2]], columns=[1, "1"])).find(1)


def test_a_declared_category_of_numbers_stays_one():
    frame = pd.DataFrame({"grade": pd.Categorical([1, 2, None, 2]), "y": [0, 1, 0, 1]})
    assert trained(frame).sample.features["grade"].to_list() == ["1", "2", None, "2"]


@pytest.mark.parametrize(
    "source", [None, 3, [1, 2], {"x": 1}, {"x": [1], "y": [1, 2]}, {}, np.ones((2, 2)) * 1j]
)
def test_what_is_no_table_gets_a_message(source):
    with pytest.raises(CostfitError):
        read_table(source)


def test_a_nested_column_must_be_dropped():
    frame = FRAME.with_columns(tags=pl.concat_list("age"))
    with pytest.raises(CostfitError, match=r"'tags'.*--drop"):
        trained(frame)
    assert values(trained(frame, drop=["tags"]).sample.features) == FEATURES


@pytest.mark.parametrize(
    ("sheets", "top", "left"),
    [
        ({"Data": [HEADER, *ROWS]}, 1, 1),
        ({"Data": [HEADER, *ROWS]}, 4, 3),
        ({"Empty": [], "Notes": NOTES, "Data": [HEADER, *ROWS]}, 1, 1),
        (
            {
                "Data": [
                    ["Stays"],
                    [],
                    HEADER,
                    [None, "years", "EUR"],
                    *ROWS[:2],
                    [],
                    *ROWS[2:],
                    ["Total", 193],
                ]
            },
            2,
            2,
        ),
        ({"Data": [HEADER, ["Café", "34", "1234,5", True, "1"], *ROWS[1:]]}, 1, 1),
    ],
)
def test_workbooks(tmp_path, sheets, top, left):
    path = save_workbook(tmp_path, sheets, top, left)
    assert values(trained(path).sample.features) == FEATURES


def test_choosing_a_sheet(tmp_path):
    path = save_workbook(tmp_path, {"Old": [["x", "z"], [1, 2]], "New": [["x", "y"], [3, 4]]})
    assert codes(read_table(path).notices) == ["sheet_chosen"]
    for table in (read_table(path, "new"), read_table(path, "2"), read_table(path, wanted=["y"])):
        assert (table.frame.rows(), table.notices) == ([(3, 4)], ())
    with pytest.raises(CostfitError, match="'Old', 'New'"):
        read_table(path, "Third")


def test_a_workbook_keeps_all_digits_its_dates_and_its_row_numbers(tmp_path):
    rows = [["x", "day", "y"], [1.23456789012e-12, date(1970, 1, 3), 0], ["n/a", datetime(1970, 1, 2, 12), 1]]
    path = save_workbook(tmp_path, {"Data": rows}, top=5)
    assert values(trained(path).sample.features) == {"x": [1.23456789012e-12, None], "day": [2, 1.5]}
    with pytest.raises(CostfitError, match="row 7: column 'x'"):
        trained(path, weight="x")


def test_a_folder_of_parquet_files(tmp_path, monkeypatch):
    folder = tmp_path / "stays [2024]*"
    for part, (site, frame) in enumerate([("A", FRAME[:2]), ("A", FRAME[:0]), ("B", FRAME[2:])]):
        (folder / f"site={site}").mkdir(parents=True, exist_ok=True)
        frame = frame.select(reversed(HEADER)).cast({"age": pl.Float64}) if part else frame
        frame.write_parquet(folder / f"site={site}" / f"{part}.parquet")
    (folder / "_SUCCESS").touch()
    monkeypatch.setattr(parquet, "BATCH_CELLS", 1)
    prepared = trained(folder)
    assert values(prepared.sample.features) == FEATURES | {"site": list("AABBB")}
    assert read_by(prepared.schema, folder) == values(prepared.sample.features)
    FRAME.drop("age").write_parquet(folder / "site=B" / "odd.parquet")
    with pytest.raises(CostfitError, match=r"odd\.parquet.*'age'"):
        read_table(folder)


def test_parquet_comes_in_batches_and_an_empty_file_in_one(tmp_path, monkeypatch):
    monkeypatch.setattr(parquet, "BATCH_CELLS", 1)
    pl.DataFrame({"*": range(2500), "^a$": None}).write_parquet(tmp_path / "a[1].parquet")
    assert [len(batch) for batch in stream_table(tmp_path / "a[1].parquet")] == [1000, 1000, 500]
    FRAME[:0].write_parquet(tmp_path / "none.parquet")
    [batch] = stream_table(tmp_path / "none.parquet")
    assert trained(FRAME).schema.read(batch)[0].shape == (0, 4)


@pytest.mark.parametrize(
    ("name", "content"),
    [
        ("a.parquet", b"PAR1\x15\0\0"),
        ("a.parquet", b""),
        ("a.xlsx", b"PK\x03\x04junk"),
        ("a.xls", b"\xd0\xcf\x11\xe0a"),
    ],
)
def test_a_damaged_file_is_named(tmp_path, name, content):
    with pytest.raises(CostfitError, match=name):
        read_table(save(tmp_path, content, name))


def test_a_missing_file_and_an_empty_folder(tmp_path):
    with pytest.raises(CostfitError, match=r"absent\.csv does not exist"):
        read_table(tmp_path / "absent.csv")
    with pytest.raises(CostfitError, match="no Parquet file"):
        read_table(tmp_path)


def test_finding_columns():
    table = read_table(pa.table({"Length of stay": [1], "a,b": [1], "a": [1], "Age": [1], "AGE": [1]}))
    assert table.find(" LENGTH_OF_STAY") == "Length of stay"
    assert table.find_all(["a,b", "Age,a", "a"]) == ["a,b", "Age", "a"]
    with pytest.raises(CostfitError, match="Did you mean 'Length of stay'"):
        table.find("lenght of stay")
    with pytest.raises(CostfitError, match="'Age', 'AGE'"):
        table.find("age")
