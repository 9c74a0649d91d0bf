"""SAS, Stata and SPSS files, and Arrow streams. All rows are simulated."""

import gzip
import shutil
import sys
from datetime import date, datetime
from pathlib import Path

import numpy as np
import pandas as pd
import polars as pl
import pyarrow as pa
import pytest
from polars.testing import assert_frame_equal

import costfit
from costfit.columns.prepare import prepare
from costfit.columns.roles import Roles
from costfit.errors import CostfitError
from costfit.support import limits
from costfit.tables import stat_files
from costfit.tables.reading import read_table, stream_table

duckdb, pyreadstat = map(pytest.importorskip, ["duckdb", "pyreadstat"])

WARDS = {1: "Medical", 2: "Surgical", 3: "Cardiac"}
LABELS = {"ward": WARDS, "died": {0: "Alive", 1: "Dead"}, "age": {90: "90 or older"}}
QUICK = {"folds": 3, "validation": "none"}
WRITERS = {
    "dta": pyreadstat.write_dta,
    "sav": pyreadstat.write_sav,
    "zsav": lambda *given, **more: pyreadstat.write_sav(*given, compress=True, **more),
    "por": pyreadstat.write_por,
    "xpt": pyreadstat.write_xport,
}


def stays(rows=200):
    random = np.random.default_rng(0)
    age, ward = random.integers(60, 91, rows), random.integers(1, 4, rows)
    died = random.random(rows) < (age - 55) / 70 + 0.3 * (ward == 2)
    return pl.DataFrame({"age": age, "ward": ward, "died": died}).cast(pl.Float64)


def written(folder, suffix, frame, **more):
    WRITERS[suffix](frame, str(path := folder / f"stays.{suffix}"), **more)
    return path


@pytest.fixture(scope="module")
def fitted(tmp_path_factory):
    path = written(tmp_path_factory.mktemp("stata"), "dta", stays(), variable_value_labels=LABELS)
    return costfit.fit(path, "died", **QUICK)


@pytest.mark.parametrize("suffix", WRITERS)
def test_values_and_dates_come_back_whole_and_in_batches(tmp_path, monkeypatch, suffix):
    days = {"DAY": date(2020, 2, 29), "SEEN": datetime(2021, 3, 4, 5, 6), "NOTE": "a b"}
    frame = pl.DataFrame({"N": [*np.arange(1999.0), None]}).with_columns(
        pl.lit(value).alias(name) for name, value in days.items()
    )
    path = written(tmp_path, suffix, frame).rename(tmp_path / "no_suffix")
    assert read_table(path).frame.rows() == frame.rows()
    monkeypatch.setattr(stat_files, "BATCH_CELLS", 1)
    batches = list(stream_table(path))
    assert [batch.number(0) for batch in batches] == [1, 1001]
    assert [row for batch in batches for row in batch.frame.rows()] == frame.rows()


@pytest.mark.parametrize("version", [114, 117, 118, 119])
def test_stata_files_of_another_writer(tmp_path, version):
    frame = pd.DataFrame({"x": np.float32([428.1, np.nan]), "ward": pd.Categorical(["Büro", "b"])})
    frame.to_stata(tmp_path / "a.dta", version=version, write_index=False)
    table = read_table(tmp_path / "a.dta")
    assert table.frame["x"].to_list() == [428.1, None]
    assert table.value_labels == {"ward": {"0": "Büro", "1": "b"}}


@pytest.mark.parametrize("version", [8, 10, 12])
def test_older_stata_files(tmp_path, version):
    path = written(tmp_path, "dta", stays(), version=version, variable_value_labels=LABELS)
    table = read_table(path.rename(tmp_path / "no_suffix"))
    assert table.frame.equals(stays()) and table.value_labels["died"] == {"0": "Alive", "1": "Dead"}


def test_any_display_of_a_stata_date(tmp_path):
    path = written(tmp_path, "dta", pl.DataFrame({"d": [366.0]}), variable_format={"d": "%tdDD/NN/CCYY"})
    assert read_table(path).frame.item() == date(1961, 1, 1)


def test_a_sas_file_with_and_without_its_catalog(tmp_path):
    (folder := tmp_path / "sas").mkdir()
    # Three rows, written by the ReadStat library, since pyreadstat writes no such file. One ward is .A.
    for packed in Path(__file__).with_name("sas").iterdir():
        (folder / packed.stem).write_bytes(gzip.decompress(packed.read_bytes()))
    table = read_table(folder / "stays.sas7bdat")
    assert table.frame.rows() == [(1, date(1961, 1, 1), 1.5), (2, None, 2), (None, date(1960, 1, 1), 3)]
    assert (table.value_labels, table.notices) == ({"ward": {"1": "Medical", "2": "Surgical"}}, ())
    (notice,) = read_table(shutil.copy(folder / "stays.sas7bdat", tmp_path)).notices
    assert notice.code == "missing_catalog" and "of 'ward', so" in notice.message
    shutil.copy(folder / "stays.sas7bcat", tmp_path / "FORMATS.sas7bcat")
    transport = written(tmp_path, "xpt", stays(), variable_format={"ward": "WARDF8."})
    assert read_table(transport).value_labels == table.value_labels
    with pytest.raises(CostfitError, match="holds no rows"):
        read_table(folder / "stays.sas7bcat")


def test_missing_codes_are_missing(tmp_path):
    ranges = {"x": [{"lo": 97, "hi": 99}, -1]}
    spss = written(tmp_path, "sav", pl.DataFrame({"x": [1.0, 98, -1]}), missing_ranges=ranges)
    tagged = pd.DataFrame({"x": [1.0, "a", "b"]})
    stata = written(tmp_path, "dta", tagged, missing_user_values={"x": ["a", "b"]})
    for path in spss, stata:
        assert read_table(path).frame["x"].to_list() == [1, None, None]


def test_labels_give_the_model_of_the_same_table_in_words(fitted):
    words = stays().with_columns(pl.col("ward").replace_strict(WARDS))
    assert fitted.summary["coefficients"] == costfit.fit(words, "died", **QUICK).summary["coefficients"]
    assert fitted.model.target.positive == "Dead"
    assert "age" in fitted.summary["coefficients"]  # a number, though 90 has a label


def test_a_later_file_is_read_as_training_was(fitted, tmp_path):
    oldest = stays().filter(age=90)  # here every age has a label
    path = written(tmp_path, "sav", oldest, variable_value_labels=LABELS)
    words = oldest.with_columns(pl.col("ward").replace_strict(WARDS))
    assert_frame_equal(fitted.model.predict(path), fitted.model.predict(words))


def test_bare_codes_are_read_by_the_labels_of_training(fitted):
    words = stays().with_columns(pl.col("ward").replace_strict(WARDS))
    assert_frame_equal(fitted.model.predict(stays()), fitted.model.predict(words))


@pytest.mark.parametrize(
    ("labels", "positive", "event"),
    [
        ({1: "Alive", 2: "Dead"}, 2, "Dead"),
        ({1: "Alive", 2: "Dead"}, "dead", "Dead"),
        ({1: "No", 2: "Yes"}, None, "Yes"),
    ],
)
def test_the_event_by_label_or_code(tmp_path, labels, positive, event):
    frame = stays().with_columns(pl.col("died") + 1)
    table = read_table(written(tmp_path, "sav", frame, variable_value_labels={"died": labels}))
    prepared = prepare(table, Roles("died", positive))
    assert prepared.target.positive == event
    assert prepared.sample.y.tolist() == stays()["died"].to_list()


def test_codes_that_share_a_label_stay_apart_and_numeric_takes_the_codes(tmp_path):
    labels = {"ward": {1: "Medical", 2: "Other", 3: "Other"}}
    table = read_table(written(tmp_path, "sav", stays(), variable_value_labels=labels))
    assert set(prepare(table, Roles("died")).sample.features["ward"]) == {"Medical", "Other (2)", "Other (3)"}
    assert set(prepare(table, Roles("died", numeric=["ward"])).sample.features["ward"]) == {1, 2, 3}


def test_encoding_passes_through(tmp_path):
    path = tmp_path / "a.dta"
    pd.DataFrame({"town": ["Омск".encode("cp1251").decode("latin-1")]}).to_stata(path, write_index=False)
    assert read_table(path, encoding="cp1251").frame.item() == "Омск"
    with pytest.raises(CostfitError, match="--encoding"):
        read_table(path, encoding="ascii")


@pytest.mark.parametrize("suffix", WRITERS)
def test_cut_files_and_idle_flags_are_refused(tmp_path, suffix):
    path = written(tmp_path, suffix, stays())
    for flag, value in {"sheet": "a", "separator": ";", "header": 2}.items():
        with pytest.raises(CostfitError, match=f"--{flag}"):
            read_table(path, **{flag: value})
    content = path.read_bytes()
    for length in 101, len(content) // 2 + 1, len(content) - 101:
        path.write_bytes(content[:length])
        with pytest.raises(CostfitError, match="damaged"):
            read_table(path)


def test_a_transport_file_of_two_tables_is_refused(tmp_path):
    path = written(tmp_path, "xpt", stays())
    path.write_bytes(path.read_bytes() + path.read_bytes()[240:])
    with pytest.raises(CostfitError, match="more than one table"):
        read_table(path)


def test_what_stands_in_the_way_is_named(tmp_path, monkeypatch):
    list_files = pytest.importorskip("costfit.sources.cluster.partitions").list_files  # needs the dask extra

    path = written(tmp_path, "dta", stays())
    with pytest.raises(CostfitError, match="is a Stata file, and --cluster"):
        list_files(path)
    monkeypatch.setattr(limits, "_NEGLIGIBLE_BYTES", 0)
    monkeypatch.setattr(limits, "available_memory", lambda: 1000)
    with pytest.raises(CostfitError, match="of memory"):
        read_table(path)
    monkeypatch.setitem(sys.modules, "pyreadstat", None)
    with pytest.raises(CostfitError, match=r"costfit\[readstat\]"):
        read_table(path)


@pytest.mark.parametrize(
    "stream", [lambda rows: duckdb.from_arrow(pa.table(rows)), lambda rows: pa.table(rows).to_reader()]
)
def test_streams_give_what_frames_do(stream):
    rows = stays()
    X, y = rows.drop("died"), rows["died"]
    model = costfit.fit(stream(rows), "died", test=stream(rows.head(99)), folds=3).model
    assert_frame_equal(model.predict(stream(X)), costfit.fit(rows, "died", **QUICK).model.predict(X))
    assert costfit.audit(stream(rows), "died", "age").summary["data"]["rows"] == 200
    fits = [costfit.CostRegressor(folds=3, interval=0.8).fit(each, y) for each in (stream(X), X)]
    assert (fits[0].predict_interval(stream(X)) == fits[1].predict_interval(X)).all()


def test_streams_that_give_no_table():
    reader = pa.table(stays()).to_reader()
    read_table(reader)
    for source, words in [
        (reader, "used up"),
        (pa.chunked_array([[1]]), "one column"),
        (duckdb.sql("select interval 1 day as stay"), "intervals"),
        (duckdb.sql("select 'x'::int as n"), "cannot be read"),
        (duckdb.connect(), "must be a path"),
        ({"a": duckdb.sql("select 1")}, "must be"),
    ]:
        with pytest.raises(CostfitError, match=words):
            read_table(source)
