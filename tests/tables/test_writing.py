import csv
import gzip
import io

import openpyxl
import polars as pl
import pytest

from costfit.errors import CostfitError
from costfit.tables import writing
from costfit.tables.reading import read_table
from costfit.tables.writing import write_batches

FRAME = pl.DataFrame(
    {"*": ["007", "a,\tb", None], "risk": [0.123456789012345, -1e-20, 0.5], "flag": [0, 1, 1]}
)
FORMULAS = ["=1+1", "+A1", "-A1", "@SUM(A1)", " =1", "\t1", "-1+2", "{=1}"]


@pytest.mark.parametrize(
    "name", ["a.csv", "a.TSV", "a.csv.gz", "a.tsv.gz", "a[1].parquet", "a.xlsx", "new/a"]
)
def test_batches_come_back_as_one_table(tmp_path, name):
    write_batches([FRAME[:0], FRAME[:1], FRAME[1:]], tmp_path / name)
    table = read_table(tmp_path / name)
    assert table.frame.columns == FRAME.columns
    assert table.cells("*").to_list() == ["007", "a,\tb", None]
    assert table.cells("risk").cast(pl.Float64).to_list() == FRAME["risk"].to_list()
    assert len(list(tmp_path.iterdir())) == 1


def test_suffixes_choose_the_format(tmp_path):
    write_batches([FRAME[:0]], tmp_path / "a.tsv.gz")
    assert gzip.decompress((tmp_path / "a.tsv.gz").read_bytes()) == b"*\trisk\tflag\n"
    with pytest.raises(CostfitError, match="cannot be written"):
        write_batches([FRAME], tmp_path / "a.xls")


def test_text_in_a_csv_cannot_become_a_formula(capsys):
    cells = pl.Series([*FORMULAS[:-1], "-1.5", "-2,5e-3"])
    write_batches([pl.DataFrame({"=name": cells, "level": cells.cast(pl.Categorical), "n": -3})], None)
    header, *rows = csv.reader(io.StringIO(capsys.readouterr().out))
    assert header == ["'=name", "level", "n"]
    expected = [f"'{cell}" for cell in FORMULAS[:-1]] + ["-1.5", "-2,5e-3"]
    assert rows == [[cell, cell, "-3"] for cell in expected]


def test_text_in_a_workbook_stays_text(tmp_path):
    write_batches([pl.DataFrame({"=name": FORMULAS, "n": -3})], tmp_path / "a.xlsx")
    text, numbers = openpyxl.load_workbook(tmp_path / "a.xlsx").active.columns
    assert [(cell.value, cell.data_type) for cell in text] == [(cell, "s") for cell in ["=name", *FORMULAS]]
    assert numbers[1].value == -3


def test_a_sheet_is_never_cut_short(tmp_path, monkeypatch):
    monkeypatch.setattr(writing, "SHEET_ROWS", 3)
    with pytest.raises(CostfitError, match="holds 3 rows"):
        write_batches([FRAME], tmp_path / "a.xlsx")


@pytest.mark.parametrize("name", ["a.csv", "a.csv.gz", "a.parquet", "a.xlsx"])
@pytest.mark.parametrize("failure", [CostfitError, KeyboardInterrupt])
def test_a_failure_midway_leaves_the_earlier_file(tmp_path, name, failure):
    def batches():
        yield FRAME
        raise failure

    (tmp_path / name).write_text("earlier")
    with pytest.raises(failure):
        write_batches(batches(), tmp_path / name)
    assert [file.read_text() for file in tmp_path.iterdir()] == ["earlier"]


def test_long_ids_keep_their_digits_in_a_workbook(tmp_path):
    write_batches([pl.DataFrame({"id": [9007199254740993, 123456789012345]})], tmp_path / "a.xlsx")
    cells = openpyxl.load_workbook(tmp_path / "a.xlsx").active["A"]
    assert [cell.value for cell in cells] == ["id", "9007199254740993", 123456789012345]


class Device(io.RawIOBase):
    """Takes three bytes at a time, until it is full."""

    def __init__(self, room, terminal=False):
        self.room, self.terminal, self.taken = room, terminal, b""

    def writable(self):
        return True

    def isatty(self):
        return self.terminal

    def write(self, content):
        if len(self.taken) >= self.room:
            raise OSError(28, "No space left on device")
        self.taken += bytes(content[:3])
        return len(content[:3])


@pytest.mark.parametrize(("terminal", "shown"), [(False, b"x\n\x1b[2Jab\n"), (True, b"x\n\\x1b[2Jab\n")])
def test_standard_output_gets_everything_and_a_terminal_no_escape_code(monkeypatch, terminal, shown):
    monkeypatch.setattr("sys.stdout", io.TextIOWrapper(device := Device(99, terminal)))
    write_batches([pl.DataFrame({"x": ["\x1b[2Jab"]})], None)
    assert device.taken == shown


@pytest.mark.parametrize("reason", ["closed", "No space"])
def test_standard_output_that_is_closed_or_full_is_an_error(monkeypatch, reason):
    monkeypatch.setattr("sys.stdout", None if reason == "closed" else io.TextIOWrapper(Device(20)))
    with pytest.raises(CostfitError, match=reason):
        write_batches([FRAME], None)
