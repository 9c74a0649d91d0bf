"""Headers of several rows, and headings that repeat. All answers are simulated."""

import numpy as np
import openpyxl
import pytest
from table_samples import as_lines, codes, save, save_workbook

from costfit.errors import CostfitError
from costfit.tables.reading import read_table

QUESTIONS = [
    ["id", "Q1", "Q2", "Q3"],
    ["Response ID", "What is your age?", "I slept well.", "Would you return?"],
    ["{key: 0}", "{key: 1}", "{key: 2}", "{key: 3}"],
]
OPTIONS = [
    ["Age", "Which apply?", None, None, "Rate us", None, "Renew?"],
    ["Open-Ended Response", "Bus", "Car", "Foot", "Food", "Staff", "Response"],
]
NAMES = ["Age", "Which apply? Bus", "Which apply? Car", "Which apply? Foot", "Rate us Food", "Rate us Staff"]


def answers(count=40):
    return [[f"r{row}", 20 + row, ["Agree", "Disagree"][row % 2], "YN"[row % 3 > 0]] for row in range(count)]


def ticks(share, count=40):
    ticked = np.random.default_rng(0).random((count, 3)) < share
    boxes = np.where(ticked, ["Bus", "Car", "Foot"], None).tolist()
    return [[20 + row, *boxes[row], "AB"[row % 2], "AB"[row % 3 > 0], "YN"[row % 2]] for row in range(count)]


def text_file(folder, rows):
    return save(folder, "\n".join(as_lines(rows)) + "\n")


@pytest.mark.parametrize("count", [1, 3, 40])
@pytest.mark.parametrize("form", ["text", "sheet"])
def test_questions_and_keys_are_no_answers(tmp_path, count, form):
    rows = QUESTIONS + answers(count)
    table = read_table(text_file(tmp_path, rows) if form == "text" else save_workbook(tmp_path, {"a": rows}))
    assert (table.frame.columns, len(table)) == (QUESTIONS[0], count)
    assert codes(table.notices) == ["skipped_rows"] * 2


def test_questions_over_words_alone_and_in_joined_files(tmp_path):
    words = [row[2:] for row in QUESTIONS[:2] + answers()]
    assert len(read_table(text_file(tmp_path, words))) == 40
    joined = text_file(tmp_path, (QUESTIONS + answers()) * 2)
    assert (len(read_table(joined)), len(read_table(joined, all_rows=True))) == (80, 85)


@pytest.mark.parametrize(
    "first",
    [["r", "not known", "Agree", "Y"], ["r", 30, "No view at all", "Not sure"], ["r", None, "No view", None]],
)
def test_an_odd_first_answer_is_data(tmp_path, first):
    assert len(read_table(text_file(tmp_path, [QUESTIONS[0], first, *answers()]))) == 41


@pytest.mark.parametrize("share", [0, 0.5, 1])
@pytest.mark.parametrize("wanted", [["Renew?"], ["Rate us Staff"]])
def test_options_name_the_columns_of_their_question(tmp_path, share, wanted):
    rows = OPTIONS + ticks(share)
    book = openpyxl.load_workbook(plain := save_workbook(tmp_path, {"a": rows}))
    book.active.merge_cells("B1:D1")
    book.active.merge_cells("E1:F1")
    book.save(merged := tmp_path / "merged.xlsx")
    for path in text_file(tmp_path, rows), plain, merged:
        table = read_table(path, wanted=wanted)
        assert (table.frame.columns, len(table)) == ([*NAMES, "Renew?"], 40)


def test_twin_headings_are_numbered_and_their_bare_name_picks_neither(tmp_path):
    table = read_table(save(tmp_path, "x,done,x,y\n1,2,3,4\nx,done,x,y\n5,6,7,8\n"))
    assert (table.frame.columns, len(table)) == (["x (1)", "done", "x (2)", "y"], 2)
    with pytest.raises(CostfitError, match=r"more than one column.*'x \(1\)', 'x \(2\)'"):
        table.find("X")
    assert read_table(save(tmp_path, "x,x (1),x\n1,2,3\n")).frame.columns == ["x (2)", "x (1)", "x (3)"]


@pytest.mark.parametrize(
    ("last", "kept"), [("Total,,7", False), ("Total,A,7", True), ("knee,All,", True), ("hip,,7", True)]
)
def test_a_last_row_that_says_total_beside_gaps(tmp_path, last, kept):
    lines = ["op,ward,x", *(f"{['hip', 'knee'][row % 2]},A,{5 + row}" for row in range(12)), last]
    assert len(read_table(save(tmp_path, "\n".join(lines)))) == 12 + kept
    lines[3] = "Total,A,3"  # a kind of operation
    assert len(read_table(save(tmp_path, "\n".join(lines)))) == 13
