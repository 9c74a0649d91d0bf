import bz2
import csv
import gzip
import io
import re

import pytest
from hypothesis import given
from hypothesis import strategies as st
from table_samples import FEATURES, HEADER, ROWS, as_lines, codes, read_by, save, trained, values

from costfit.errors import CostfitError
from costfit.tables import text
from costfit.tables.reading import read_table, stream_table

LINES = as_lines([HEADER, *ROWS])
CLEAN = "\n".join(LINES) + "\n"
GERMAN = CLEAN.replace(",", ";").replace(".", ",")
TOTALS = "Total,193,-10750.125,,2\n"


def below_header(line, text=CLEAN):
    return text.replace("\n", f"\n{line}\n", 1)


SPELLINGS = {
    "clean": CLEAN,
    "no last line end": CLEAN.strip(),
    "semicolons and decimal commas": GERMAN,
    "points between thousands": GERMAN.replace("234,5", ".234,5"),
    "spaces between thousands": GERMAN.replace("234,5", "\u00a0234,5"),
    "commas between thousands": CLEAN.replace("1234.5", '"1,234.5"'),
    "currency": CLEAN.replace("1234.5", '"$1,234.50"').replace("-12234.5", "($12234.5)"),
    "tabs": CLEAN.replace(",", "\t"),
    "tabs and decimal commas": GERMAN.replace(";", "\t"),
    "bars": CLEAN.replace(",", "|"),
    "declared separator": "sep=;\n" + GERMAN,
    "all quoted": re.sub(r"[^,\n]+", r'"\g<0>"', CLEAN),
    "quoted after a space": re.sub(r"[^,\n]+", r' "\g<0>"', CLEAN),
    "byte-order mark": CLEAN.encode("utf-8-sig"),
    "UTF-16": CLEAN.replace(",", "\t").replace("\n", "\r\n").encode("utf-16"),
    "UTF-16, big end first": ("\ufeff" + CLEAN).encode("utf-16-be"),
    "Windows-1252": GERMAN.replace("14,5", "14,5 €").encode("cp1252"),
    "UTF-8 with a euro sign": GERMAN.replace("14,5", "14,5 €"),
    "separate accents": CLEAN.replace("é", "e\u0301", 1),
    "packed": gzip.compress(CLEAN.encode()),
    "old Mac line ends": CLEAN.replace("\n", "\r"),
    "doubled line ends": CLEAN.replace("\n", "\r\r\n"),
    "mixed line ends": CLEAN.replace("\n", "\r\n", 2).replace("0\n", "0\r", 1),
    "title": "Stays, by ward\n\n" + CLEAN,
    "title over semicolons": "Aufenthalte, 2024\n" + GERMAN,
    "padded title": "Stays,,,,\n,,,,\n" + CLEAN,
    "export details": "Exported:,2024-01-31\nBy:,records office\nOutcome:,y\n" + CLEAN,
    "headings over the header": "Patient,,Stay,,Outcome\n" + CLEAN,
    "repeated headings over the header": "Patient,Patient,Stay,Stay,Outcome\n" + CLEAN,
    "units": below_header(",years,USD,,0/1"),
    "units in brackets": below_header("(name),(y),[EUR],(yes/no),"),
    "totals": CLEAN + TOTALS,
    "totals with no label": CLEAN + TOTALS.removeprefix("Total"),
    "totals under any label": CLEAN + TOTALS.replace("Total", "Alle Stationen"),
    "totals first": below_header(TOTALS.strip()),
    "subtotals": "\n".join([*LINES[:3], "Subtotal,88,1468.75,,1", *LINES[3:], "Grand " + TOTALS]),
    "statistics": CLEAN + TOTALS + "Mean,48.25,-2150,0.6,0.4\nMax,61,1234.5,1,1\n",
    "descriptions over units": below_header(
        "Ward,Age at entry,Cost of stay,Smokes,Came back\n,years,$1000s,,"
    ),
    "a count of rows": CLEAN + "(5 rows affected)\n",
    "comments": "# exported on Monday, by hand\n" + CLEAN + "# end\n",
    "an end-of-file mark": CLEAN + "\x1a",
    "row numbers with no heading": "\n".join([LINES[0], *(f"{n},{LINES[n]}" for n in range(1, 6))]),
    "joined with byte-order marks": "\n".join([*LINES[:3], "\ufeff" + LINES[0], *LINES[3:]]),
    "crowns": CLEAN.replace("1234.5", "1234.5 kr").replace("14.5", "SEK 14.5"),
    "totals and a footnote": CLEAN + "\n" + TOTALS + "\nSource: the records office\n",
    "empty rows and rows of spaces": "\n" + below_header("\n   ") + "\n \n",
    "bare separators at the end": CLEAN + ",,,,\n,,,,\n",
    "trailing separator": CLEAN.replace("\n", ",\n"),
    "trailing separator below the header": CLEAN.replace("1\n", "1,\n").replace("0\n", "0,\n"),
    "leading separator": "".join(f",{line}\n" for line in LINES),
    "spaces around cells": CLEAN.replace(",", " , "),
    "header repeated": "\n".join([*LINES[:3], LINES[0], *LINES[3:]]),
    "missing marker": CLEAN.replace(",,", ",N/A,"),
}


@pytest.fixture(scope="module")
def schema(tmp_path_factory):
    return trained(save(tmp_path_factory.mktemp("clean"), CLEAN, "clean.csv")).schema


@pytest.mark.parametrize("wanted", [False, True])
@pytest.mark.parametrize("spelling", SPELLINGS)
def test_every_spelling_trains_and_predicts_like_the_clean_file(tmp_path, schema, spelling, wanted):
    path = save(tmp_path, SPELLINGS[spelling])
    sample = trained(read_table(path, wanted=["y"] * wanted)).sample
    assert values(sample.features) == FEATURES
    assert sample.y.tolist() == [1, 0, 0, 1, 0]
    assert read_by(schema, path, wanted=schema.names * wanted) == FEATURES


@pytest.mark.parametrize(("spelling", "row"), [("title", 1), ("units", 2), ("totals", 7)])
def test_a_row_that_is_not_data_is_named(tmp_path, spelling, row):
    [notice] = read_table(save(tmp_path, SPELLINGS[spelling])).notices
    assert notice.code == "skipped_rows"
    assert f"Row {row} " in notice.message


@pytest.mark.parametrize(
    ("content", "rows"),
    [
        ("surgery,age\nPartial,50\nPartial,61\nTotal,70\n", 3),
        ("surgery,age\nTotal,70\n", 1),
        ("quality,x\n" + "Good,5\n" * 900 + "Average,4\n", 901),
        ("x,ward\nunknown,B\n1,A\n2,C\n", 3),
        ("x,ward\n\nNA,B\n1,A\n2,C\n", 3),
        ("x,z\nNA,?\n1,2\n", 2),
        ("x,z\n1,2\n,\n3,4\n", 3),
        ("x,z\n1,2\nNA,NA\n", 2),
        ("a,b,c,d\n1,,,\n,2,,\n1,2,3,4\n", 3),
        ("ward,note,x\nA,a b,1\nB,c,2\nNew ward,,\n", 3),
        ("x\n1\n\n0\n", 3),
        ('x\n1\n""\n', 2),
        ("x\n1\n0\n\n", 2),
        ("x\n1,5\n2,25\n", 2),
        (",x\n0,1.5\n1,2.5\n", 2),
        ("0,1,2\n1.5,2,3\n", 1),
        ("name,x,z\nAnn,1,2\nBo,3,1\nCy,2,5\nMax,7,\n", 4),
        ("a,b\n" + "1,2\n" * 900 + "1e6,1e6\n", 901),
        ("a,b,y\n1,2,0\n2,1,1\n3,5,1\n6,2,0\n", 4),
        ("x,z\n", 0),
        ("x", 0),
    ],
)
def test_no_data_row_is_lost(tmp_path, content, rows):
    table = read_table(save(tmp_path, content))
    assert len(table) == rows
    assert table.frame.columns[-1] == content.split("\n")[0].split(",")[-1]


@pytest.mark.parametrize(
    ("content", "cells"),
    [
        ("weight, kg;y\n1,5;0\n2,5;1\n", ["1,5", "2,5"]),
        ("weight, kg;height, m;y\n1,5;2,5;0\n2,5;3,5;1\n", ["1,5", "2,5"]),
        ("name;y\nLee, A;0\nOrr, B;1\n", ["Lee, A", "Orr, B"]),
        ("tags,y\na;b;c,0\nd;e;f,1\n", ["a;b;c", "d;e;f"]),
        ("tags,y\na|b,0\nd|e,1\n", ["a|b", "d|e"]),
        ('size,y\n5" nail,0\n6" nail,1\n', ['5" nail', '6" nail']),
        ('note,y\n"a\n\nb",0\n"c, ""d""",1\n', ["a\n\nb", 'c, "d"']),
    ],
)
def test_separators_and_quotes_inside_cells(tmp_path, content, cells):
    frame = read_table(save(tmp_path, content)).frame
    assert frame.to_series(0).to_list() == cells
    assert frame["y"].to_list() == ["0", "1"]


@pytest.mark.parametrize(
    ("content", "message"),
    [
        ("", "is empty"),
        (" \n\n", "is empty"),
        ("x,y\n1,0\n\n2,5,1\n3,0\n", "row 4: the header has no name"),
        ("x,y\n1,0,7\n2\n", "row 2: the header has no name"),
        ('x,y\n1,0\n"a,1\nb,0\n', "row 3: a cell opens with a quotation mark"),
        ('x,y\n"a,1\nb,0\n"c",1\n', "row 2: a cell opens with a quotation mark"),
        (gzip.compress(CLEAN.encode())[:-12], "cut short"),
        (CLEAN.encode("utf-16-le"), "--encoding"),
        (b"x,y\n\x81,1\n", "--encoding"),
        (bz2.compress(CLEAN.encode()), "packed otherwise"),
        ('[{"x": 1, "y": 0}]', "is JSON"),
        ("<html><table><tr><td>x", "is a web page"),
    ],
)
def test_a_broken_file_gets_a_message(tmp_path, content, message):
    with pytest.raises(CostfitError, match=message):
        read_table(save(tmp_path, content))


def test_short_rows_are_reported(tmp_path):
    table = read_table(save(tmp_path, "a,b,c\n1,2,3\n4,5\n6,7,8\n"))
    assert table.frame["c"].to_list() == ["3", None, "8"]
    assert codes(table.notices) == ["short_rows"]


@pytest.mark.parametrize("block", [4001, 10**6])
@pytest.mark.parametrize("label", ["", "All wards", "Total"])
def test_a_long_tables_totals_are_told_by_their_sums(tmp_path, monkeypatch, label, block):
    monkeypatch.setattr(text, "BLOCK_CHARACTERS", block)
    lines = ["ward,x,y", *(f"w{row % 3},{row},{row % 2}" for row in range(3000)), f"{label},4498500,1500"]
    table = read_table(save(tmp_path, "\n".join(lines)))
    assert (len(table), codes(table.notices)) == (3000, ["skipped_rows"])


def test_a_header_that_is_a_comment(tmp_path):
    schema = trained(save(tmp_path, CLEAN, "clean.csv")).schema
    assert read_by(schema, save(tmp_path, "# " + CLEAN)) == FEATURES


@pytest.mark.parametrize("cell", ["≥5", "Ü", "₹5", "12€", "✓", "−", "Łódź", "東京"])
def test_short_utf_8_is_never_taken_for_windows_1252(tmp_path, cell):
    assert read_table(save(tmp_path, f"x,y\n{cell},1\n")).frame.rows() == [(cell, "1")]


@pytest.mark.parametrize("encoding", ["utf-8", "utf-16"])
@pytest.mark.parametrize("head", range(40, 47))
def test_the_encoding_is_told_from_a_start_that_is_cut_anywhere(tmp_path, monkeypatch, encoding, head):
    monkeypatch.setattr(text, "HEAD_BYTES", head)
    path = save(tmp_path, ("x,y\n" + "é€😀,1\n" * 20).encode(encoding))
    assert read_table(path).frame.rows() == [("é€😀", "1")] * 20


def test_windows_1252_that_shows_only_after_the_start_names_the_flag(tmp_path, monkeypatch):
    monkeypatch.setattr(text, "HEAD_BYTES", 16)
    with pytest.raises(CostfitError, match="--encoding, such as cp1252"):
        read_table(save(tmp_path, CLEAN.encode("cp1252")))


def test_a_named_encoding(tmp_path):
    path = save(tmp_path, "город,y\nОмск,1\n".encode("cp1251"))
    assert read_table(path, encoding="cp1251").frame["город"].to_list() == ["Омск"]
    with pytest.raises(CostfitError, match="not utf-8 text"):
        read_table(path, encoding="utf-8")
    with pytest.raises(CostfitError, match="no encoding 'klingon'"):
        read_table(path, encoding="klingon")


@pytest.mark.parametrize("encoding", ["utf-8", "utf-16", "cp1252"])
def test_batches_are_read_like_the_whole(tmp_path, monkeypatch, encoding):
    """The first accent, the lone 1,125 and the totals all come long after the first batch."""
    lines = [f'"w\n{row % 3}";{row},5;{row % 2}' for row in range(6000)] + [
        "Café;1,125;0",
        "Total;99999999;3000",
    ]
    path = save(tmp_path, "\r\n".join(["Title", "ward;x;y", *lines]).encode(encoding))
    whole = trained(path)
    assert whole.sample.features.row(-1) == ("Café", 1.125)
    monkeypatch.setattr(text, "BLOCK_CHARACTERS", 4001)
    batches = list(stream_table(path))
    assert len(batches) > 1
    assert [code for batch in batches for code in codes(batch.notices)] == ["skipped_rows"] * 2
    assert read_by(whole.schema, path) == values(whole.sample.features)


@given(
    st.lists(st.tuples(*[st.text('ab1,;"\n é', max_size=5).map(lambda cell: f"<{cell}>")] * 2), max_size=8),
    st.sampled_from(",;\t"),
    st.sampled_from([csv.QUOTE_ALL, csv.QUOTE_MINIMAL]),
)
def test_what_a_csv_writer_wrote_comes_back(tmp_path_factory, rows, separator, quoting):
    rows = [(str(number), *row) for number, row in enumerate(rows)]
    written = io.StringIO()
    csv.writer(written, delimiter=separator, quoting=quoting).writerows([("n", "a", "b"), *rows])
    assert read_table(save(tmp_path_factory.mktemp("csv"), written.getvalue())).frame.rows() == rows
