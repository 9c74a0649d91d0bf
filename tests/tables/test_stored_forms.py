"""Values that a format or a library stores in one form, and that mean another."""

import zipfile
from datetime import UTC, date, datetime, timedelta, timezone
from decimal import Decimal

import numpy as np
import openpyxl
import pandas as pd
import polars as pl
import pyarrow as pa
import pyarrow.parquet
import pytest
from dateutil import tz
from openpyxl.utils.datetime import CALENDAR_MAC_1904, CALENDAR_WINDOWS_1900
from table_samples import save_workbook, trained

from costfit.errors import CostfitError
from costfit.tables import writing
from costfit.tables.dates import clock_hours, read_dates
from costfit.tables.reading import read_table, stream_table

DAY, MOMENT = date(2021, 4, 1), datetime(2021, 4, 1, 5, 6, 7)
SPSS_SECONDS = (MOMENT - datetime(1582, 10, 14)).total_seconds()
SAS_SECONDS = (MOMENT - datetime(1960, 1, 1)).total_seconds()
SAS_DAYS = (DAY - date(1960, 1, 1)).days
LONG, CLOCK = timedelta(hours=30), timedelta(hours=5, minutes=6, seconds=7)


def stat_file(folder, suffix, columns, formats):
    pyreadstat = pytest.importorskip("pyreadstat")
    write = getattr(pyreadstat, f"write_{suffix}")
    write(pd.DataFrame(columns, dtype=float), str(path := folder / f"t.{suffix}"), variable_format=formats)
    return path


@pytest.mark.parametrize(
    ("suffix", "formats", "stored", "meant"),
    [
        ("sav", "DATE11 ADATE10 JDATE7 MOYR8 QYR8 WKYR10", SPSS_SECONDS, DAY),
        ("sav", "DATETIME23.2 YMDHMS19", SPSS_SECONDS, MOMENT),
        ("sav", "TIME8 DTIME11 MTIME8", 108_000, LONG),
        ("sav", "WKDAY3 MONTH3 F8.2", 3, 3),
        ("xport", "DATE9 MMYY7 YYQR8 YYMMDDN8 E8601DA10 WEEKV11 YEAR4 NLDATE20 EURDFDE9", SAS_DAYS, DAY),
        ("xport", "DATETIME20.3 DTDATE9 DTMONYY7 E8601DZ26 B8601DN8 NLDATM30", SAS_SECONDS, MOMENT),
        ("xport", "TIME8 HHMM5 MMSS8 HOUR4 TOD8", 108_000, LONG),
        ("xport", "TOD8 TIMEAMPM11", SAS_SECONDS, CLOCK),
        ("xport", "DATE9 DATETIME20", 1e30, None),
        ("xport", "BEST12 DOLLAR8.2", 3, 3),
        ("dta", "%td %d %-tdMon_CCYY", SAS_DAYS, DAY),
        ("dta", "%tc %tC %tcDDmonCCYY_HH:MM", 1000 * SAS_SECONDS, MOMENT),
        ("dta", "%tcHH:MM %tchh:MM:SS.sss_am", 1000 * SAS_SECONDS, CLOCK),
        ("dta", "%tcHH:MM", 108e6, LONG),
        ("dta", "%tm %tmMon_CCYY", -1, date(1959, 12, 1)),
        ("dta", "%tq", 61 * 4 + 1, DAY),
        ("dta", "%th", 3, date(1961, 7, 1)),
        ("dta", "%tw", 53, date(1961, 1, 8)),
        ("dta", "%tw %tm", 1e30, None),
        ("dta", "%ty %9.0g", 2021, 2021),
    ],
)
def test_a_display_format_tells_what_a_number_means(tmp_path, suffix, formats, stored, meant):
    shown = {f"v{place}": name for place, name in enumerate(formats.split())}
    table = read_table(stat_file(tmp_path, suffix, {name: [stored, None] for name in shown}, shown))
    assert table.frame.rows() == [(meant,) * len(shown), (None,) * len(shown)]
    assert not table.notices


def test_a_few_sas_codes_are_a_category_without_their_catalog(tmp_path):
    columns = {"ward": [1, 2, 7] * 20, "age": np.arange(60) // 2 + 30, "y": [0, 1] * 30}
    path = stat_file(tmp_path, "xport", columns, {"ward": "WARDF8", "age": "BANDS8"})
    features = trained(path).sample.features
    assert set(features["ward"]) == {"1", "2", "7"} and features["age"].dtype.is_float()
    assert set(trained(path, numeric=["ward"]).sample.features["ward"]) == {1, 2, 7}


@pytest.mark.parametrize(
    "zone",
    [timezone(timedelta(hours=-3.5)), timezone(timedelta(hours=8.75)), tz.gettz("Europe/Oslo"), tz.tzutc()],
)
def test_a_zone_without_a_standard_name_keeps_its_clock_and_its_moment(zone, tmp_path, monkeypatch):
    monkeypatch.setenv("POLARS_IGNORE_TIMEZONE_PARSE_ERROR", "0")
    moments = [datetime(2024, month, 1, 23, 10, tzinfo=zone) for month in (1, 7)]
    frame = pd.DataFrame({"at": [*moments, None]})
    frame.to_parquet(tmp_path / "t.parquet")
    for source in frame, pa.table(frame), {"at": pa.array(frame["at"])}, tmp_path / "t.parquet":
        days = read_dates(table := read_table(source), "at").days
        assert (days * 86_400).round().to_list() == [*(each.timestamp() for each in moments), None]
        assert (clock_hours(table, "at", days) % 24).to_list() == [23, 23, None]


@pytest.mark.parametrize("missing", [pd.NA, pd.NaT, np.datetime64("NaT"), np.ma.masked])
@pytest.mark.parametrize("value", [1.234, True, "ward", DAY, LONG])
def test_each_way_to_say_missing_in_a_list(missing, value):
    assert read_table({"x": [value, missing]}).frame.equals(read_table({"x": [value, None]}).frame)


def test_decimals_are_numbers_whatever_the_decimal_mark():
    columns = {"x": [Decimal("1.234"), Decimal("NaN"), 2], "id": [Decimal(10**20 + 1), None, Decimal(2)]}
    assert read_table(columns, decimal=",").frame.rows() == [(1.234, str(10**20 + 1)), (None, None), (2, "2")]


@pytest.mark.parametrize("int96", [False, True])
def test_parquet_moments_of_any_year(tmp_path, int96):
    moments = [MOMENT.replace(year=year) for year in ((1, 1500, 2000, 9999) if int96 else (1700, 2200))]
    rows = pa.table({"at": pa.array(moments, pa.timestamp("us" if int96 else "ns"))})
    pyarrow.parquet.write_table(rows, path := tmp_path / "t.parquet", use_deprecated_int96_timestamps=int96)
    assert read_table(path).frame["at"].to_list() == next(stream_table(path)).frame["at"].to_list() == moments


@pytest.mark.parametrize("epoch", [CALENDAR_WINDOWS_1900, CALENDAR_MAC_1904])
@pytest.mark.parametrize("days", [[0.25, 1, 2.25, 58.5, 61.5, 400.25], [2, 3]])
def test_times_of_a_day_or_more_in_a_sheet(tmp_path, epoch, days):
    book = openpyxl.Workbook()
    book.epoch = epoch
    book.active.append(["wait"])
    for row, length in enumerate(days, 2):
        book.active.cell(row, 1, length).number_format = "h:mm"
    book.save(tmp_path / "t.xlsx")
    assert read_table(tmp_path / "t.xlsx").cells("wait").to_list() == pytest.approx(days)


def test_times_of_a_day_or_more_in_an_open_document(tmp_path):
    cell = '<table:table-cell office:value-type="{0}" office:{0}-value="{1}"/>'
    cell = f"<table:table-row>{cell}</table:table-row>"
    times = [cell.format("time", each) for each in ("PT06H00M00S", "PT30H00M00S", "-PT12H00M00S")]
    rows = "".join([cell.format("string", "wait"), *times])
    with zipfile.ZipFile(path := tmp_path / "t.ods", "w") as archive:
        archive.writestr("mimetype", "application/vnd.oasis.opendocument.spreadsheet")
        archive.writestr("META-INF/manifest.xml", "<manifest/>")
        archive.writestr("content.xml", f'<table:table table:name="a">{rows}</table:table>')
    assert read_table(path).cells("wait").to_list() == [0.25, 1.25, -0.5]


@pytest.mark.parametrize("days", [[date(1900, 1, 1), DAY], [date(1900, 5, 1), date(1901, 1, 1)]])
def test_early_dates_in_a_sheet_stay_dates(tmp_path, days):
    path = save_workbook(tmp_path, {"a": [["born"], *([day] for day in days)]})
    assert read_table(path).cells("born").to_list() == list(map(str, days))


def test_what_a_cell_cannot_hold_is_written_as_text(tmp_path):
    columns = {
        "day": [date(1887, 3, 14), DAY, None],
        "moment": [datetime(1900, 1, 1, 8), MOMENT, None],
        "zoned": [MOMENT.replace(tzinfo=UTC), None, None],
        "ratio": [-np.inf, 0.5, None],
    }
    writing.write_batches([pl.DataFrame(columns)], tmp_path / "t.xlsx")
    _, texts, plain = openpyxl.load_workbook(tmp_path / "t.xlsx").active.values
    assert (texts[0], texts[3]) == ("1887-03-14", "-inf")
    assert list(map(datetime.fromisoformat, texts[1:3])) == [columns["moment"][0], columns["zoned"][0]]
    assert plain == (datetime(2021, 4, 1), MOMENT, None, 0.5)


def test_what_a_sheet_would_cut_is_refused(tmp_path, monkeypatch):
    writing.write_batches([pl.DataFrame({"note": ["a" * 32_767]})], tmp_path / "fits.xlsx")
    with pytest.raises(CostfitError, match="row 3: column 'note' is longer"):
        writing.write_batches([pl.DataFrame({"note": ["a", "a" * 32_768]})], tmp_path / "t.xlsx")
    monkeypatch.setattr(writing, "SHEET_COLUMNS", 1)
    with pytest.raises(CostfitError, match="columns at most"):
        writing.write_batches([pl.DataFrame({"a": [1], "b": [2]})], tmp_path / "t.xlsx")
    assert not (tmp_path / "t.xlsx").exists()
