"""Which of a training table and its test table each reading flag reaches."""

import pytest
from helpers import mixed_table

from costfit.errors import CostfitError
from costfit.options.calls import FitOptions
from costfit.workflow.plan import Request

TABLE = mixed_table(30).select("x", "y")


def read_both(folder, training, test, **options):
    TABLE.write_csv(folder / "text", separator="~")
    TABLE.write_parquet(folder / "parquet")
    with (folder / "workbook").open("wb") as file:
        TABLE.write_excel(file, worksheet="rows")
    training, test = (TABLE if kind == "frame" else folder / kind for kind in (training, test))
    request = Request.of(FitOptions(training, "y", test=test, **options))
    return [table.frame.shape for table in (request.read(), request.read_test())]


@pytest.mark.parametrize("other", ["text", "parquet", "workbook", "frame"])
def test_a_separator_goes_to_whichever_table_is_text(tmp_path, other):
    assert read_both(tmp_path, "text", other, separator="~") == [(30, 2)] * 2
    assert read_both(tmp_path, other, "text", separator="~") == [(30, 2)] * 2


def test_a_sheet_and_a_header_go_to_the_test_table_only_if_training_has_none(tmp_path):
    assert read_both(tmp_path, "parquet", "workbook", sheet="rows", header=2) == [(30, 2), (29, 2)]
    assert read_both(tmp_path, "workbook", "workbook", header=2) == [(29, 2), (30, 2)]


@pytest.mark.parametrize("option", [{"separator": "~"}, {"header": 1}, {"sheet": "rows"}])
def test_a_flag_that_fits_neither_table_is_refused(tmp_path, option):
    with pytest.raises(CostfitError, match=f"--{next(iter(option))}"):
        read_both(tmp_path, "parquet", "frame", **option)
