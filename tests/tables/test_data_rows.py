"""Which rows of a file are data. All tables here are simulated."""

import numpy as np
import openpyxl
import pytest
from table_samples import as_lines, codes, save, save_workbook

from costfit.errors import CostfitError
from costfit.tables import text
from costfit.tables.reading import read_table, stream_table

HEADER = ["region", "clinic", "visits", "cost"]


def blocks(count=4, size=3):
    rng = np.random.default_rng(1)
    return [
        [
            [f"R{block}", f"C{row}", int(rng.integers(5, 90)), int(rng.integers(100, 900)) / 4]
            for row in range(size)
        ]
        for block in range(count)
    ]


def summed(rows, *labels):
    return [*labels, sum(row[2] for row in rows), sum(row[3] for row in rows)]


def joined(parts):
    return [row for part in parts for row in part]


LAYOUTS = {
    "below": lambda parts: joined([*part, summed(part, part[0][0], "Total")] for part in parts),
    "above": lambda parts: joined([summed(part, part[0][0], "All"), *part] for part in parts),
    "named after the block": lambda parts: joined(
        [*part, summed(part, f"{part[0][0]} Total", None)] for part in parts
    ),
    "unlabelled": lambda parts: joined([*part, summed(part, part[0][0], None)] for part in parts),
    "with a grand total": lambda parts: [
        *LAYOUTS["below"](parts),
        summed(joined(parts), "Grand total", None),
    ],
    "one label for both": lambda parts: [
        *joined([*part, summed(part, "Total", None)] for part in parts),
        summed(joined(parts), "Total", None),
    ],
    "first": lambda parts: [summed(joined(parts), "Total", None), *joined(parts)],
    "notes": lambda parts: [
        *LAYOUTS["below"](parts),
        ["---"],
        ["Query: all clinics"],
        ["Caveats:"],
        ["None"],
    ],
    "mean": lambda parts: [
        *joined(parts),
        ["Mean", None, *np.mean([row[2:] for row in joined(parts)], axis=0).round(2)],
    ],
}


def written(folder, rows, form="text"):
    return (
        save_workbook(folder, {"Data": rows}) if form == "sheet" else save(folder, "\n".join(as_lines(rows)))
    )


@pytest.mark.parametrize("form", ["text", "sheet"])
@pytest.mark.parametrize("layout", LAYOUTS)
def test_totals_are_left_out_and_told_unless_all_rows_are_asked_for(tmp_path, layout, form):
    rows = LAYOUTS[layout](parts := blocks())
    path = written(tmp_path, [HEADER, *rows], form)
    table = read_table(path)
    assert table.frame["cost"].cast(float).to_list() == [row[3] for row in joined(parts)]
    assert set(codes(table.notices)) == {"skipped_rows"}
    assert all("--all-rows" in notice.advice for notice in table.notices)
    assert len(read_table(path, all_rows=True)) == len(rows)


@pytest.mark.parametrize(("count", "size"), [(700, 4), (3, 1500)])
@pytest.mark.parametrize("layout", LAYOUTS)
def test_totals_are_found_across_batches(tmp_path, monkeypatch, layout, count, size):
    path = written(tmp_path, [HEADER, *LAYOUTS[layout](parts := blocks(count, size))])
    monkeypatch.setattr(text, "BLOCK_CHARACTERS", 9001)
    batches = list(stream_table(path))
    assert len(batches) > 2
    assert [float(cell) for batch in batches for cell in batch.frame["cost"]] == [
        row[3] for row in joined(parts)
    ]


@pytest.mark.parametrize("seed", range(40))
def test_small_numbers_gaps_and_words_lose_no_row_by_chance(tmp_path, seed):
    rng = np.random.default_rng(seed)
    count, width = rng.choice([8, 30, 200]), rng.integers(1, 8)
    cells = rng.integers(rng.choice([-2, 0, 1]), 6, (count, width)).astype(object)
    cells[rng.random(cells.shape) < 0.08] = None
    names = rng.choice(["Subtotal colectomy", "Total hip", "Hernia", "Biopsy"], count).tolist()
    rows = [[name, *row] for name, row in zip([*names[:-1], ["Max", "Mean"][seed % 2]], cells, strict=True)]
    assert len(read_table(written(tmp_path, [["name", *"abcdefg"[:width]], *rows]))) == count


@pytest.mark.parametrize(
    "content",
    [
        "name,wait,y\nAnn,min,N/A\nBo,3,1\nCy,4,0\n",
        "wait,y\nmin,N/A\n3,1\n4,0\n",
        "Name:,Age:,y\nAnn,5,1\nBo,3,1\nCy,4,0\n",
        "op,x\nA,10\nB,20\nTotal hip,30\nC,7\nTotal hip,12\nA,9\nTotal hip,40\n",
        "name,x,z\nAnn,1,2\nBo,3,1\nCy,2,5\nMean,4,4\nMax,2,1\n",
        "x,z\n11,12\n13,15\n24,27\n",
    ],
)
def test_rows_that_only_look_odd_are_data(tmp_path, content):
    table = read_table(save(tmp_path, content))
    assert (len(table), table.notices) == (content.count("\n") - 1, ())


def test_a_total_that_does_not_add_up_is_left_out_and_told(tmp_path):
    table = read_table(save(tmp_path, "name,ward,x\nAnn,A,5\nBo,B,7\nCy,A,9\nTotal,,8\n"))
    assert (len(table), codes(table.notices)) == (3, ["skipped_rows"])


@pytest.mark.parametrize("form", ["text", "sheet"])
def test_a_named_header_row(tmp_path, form):
    path = written(tmp_path, [["a", "b"], [], ["id", 2024], ["x", 2], ["z", 3]], form)
    table = read_table(path, header=3)
    assert (table.frame.columns, len(table), table.number(0)) == (["id", "2024"], 2, 4)
    for row in (2, 9, 0, "3"):
        with pytest.raises(CostfitError, match="--header"):
            read_table(path, header=row)


@pytest.mark.parametrize(
    ("name", "mark"), [("tab", "\t"), ("\\t", "\t"), ("Space", " "), ("pipe", "|"), ("§", "§"), ("^", "^")]
)
def test_a_named_separator(tmp_path, name, mark):
    path = save(tmp_path, f'a,b{mark}y\n"1,2"{mark}0\n3,4{mark}1\n')
    assert read_table(path, separator=name).frame.rows() == [("1,2", "0"), ("3,4", "1")]


def test_a_separator_that_cannot_apply(tmp_path):
    book, table = save_workbook(tmp_path, {"Data": [["x"], [1]]}), save(tmp_path, "x\n1\n")
    for source, mark in [(table, ";;"), (table, ""), (table, '"'), (book, ";"), ({"x": [1]}, ";")]:
        with pytest.raises(CostfitError, match="--separator"):
            read_table(source, separator=mark)


@pytest.mark.parametrize(
    ("content", "column", "cells", "told"),
    [
        ("town\tprice\nAyr, UK\t1,200\nEly, UK\t3,400\n", "town", ["Ayr, UK", "Ely, UK"], []),
        ("a,b;y\nc,d;0\ne,f;1\n", "y", ["0", "1"], ["separator_chosen"]),
        ('"x" "y"\n"7" 0.5 1\n"2" 1.5 0\n', "x", ["0.5", "1.5"], []),
        ("x,y\n9,0.5,1\n4,1.5,0\n17,2.5,0\n", "x", ["0.5", "1.5", "2.5"], ["row_labels"]),
        ('x,y\n"a \\"b\\", c",1\n"C:\\d\\",0\n"5\\"",1\n', "x", ['a "b", c', "C:\\d\\", '5"'], []),
        ('x,y\n"C:\\d\\","a"\n"D:\\",""\n', "x", ["C:\\d\\", "D:\\"], []),
    ],
)
def test_what_programs_write_as_text(tmp_path, content, column, cells, told):
    table = read_table(save(tmp_path, content))
    assert (table.frame[column].to_list(), codes(table.notices)) == (cells, told)


@pytest.mark.parametrize(
    ("top", "merges", "names"),
    [
        ([["site", "lo", "hi"]], [], ["site", "lo", "hi"]),
        ([["site", "range"], [None, "lo", "hi"]], ["B2:B3", "C2:D2"], ["site", "lo", "hi"]),
        ([["site", "range"], [None, "lo", "hi"]], ["C2:D2"], ["site", "lo", "hi"]),
        ([["site", "lo", "hi"], []], ["B2:B3", "C2:C3", "D2:D3"], ["site", "lo", "hi"]),
        ([["site", "range"]], ["C2:D2"], ["site", "range", "range 2"]),
        ([["Sites"], ["site", "lo", "hi"]], ["B2:D2"], ["site", "lo", "hi"]),
        (
            [["site", "a", None, "b"], [None, "lo", "hi", "lo", "hi"]],
            ["B2:B3", "C2:D2", "E2:F2"],
            ["site", "a lo", "a hi", "b lo", "b hi"],
        ),
    ],
)
def test_merged_cells(tmp_path, top, merges, names):
    rows = [
        [site, *range(row, row + len(names) - 1)] for row, site in enumerate(["N", None, None, "S", None])
    ]
    book = openpyxl.load_workbook(path := save_workbook(tmp_path, {"Data": top + rows}, top=2, left=2))
    first = 2 + len(top)
    for span in [*merges, f"B{first}:B{first + 2}", f"B{first + 3}:B{first + 4}"]:
        book.active.merge_cells(span)
    book.save(path)
    frame = read_table(path).frame
    assert (frame.columns, frame["site"].to_list()) == (names, list("NNNSS"))
