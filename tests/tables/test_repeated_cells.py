"""A column is read alike, cell by cell or by its distinct cells."""

import numpy as np
import polars as pl
from hypothesis import given, settings
from hypothesis import strategies as st
from msgspec.structs import asdict

from costfit.tables.notation import Notation
from costfit.tables.numbers import read_numbers
from costfit.tables.table import Table

CELLS = [None, "", "NA", "12", "1.5", "1,5", "1.234", "1,234", "7 %", ">89", "3 kg", "refused"]


@settings(max_examples=40, derandomize=True, deadline=None)
@given(st.lists(st.sampled_from(CELLS), max_size=12), st.sampled_from(["", "kg"]), st.booleans())
def test_numbers_do_not_depend_on_whether_distinct_cells_are_known(cells, unit, open_ends):
    frame = pl.DataFrame({"x": pl.Series(cells, dtype=pl.String)})
    table = Table(frame, "table", notation=Notation(frame))
    by_row = read_numbers(table, "x", unit, open_ends)
    table.distinct("x")
    np.testing.assert_equal(asdict(read_numbers(table, "x", unit, open_ends)), asdict(by_row))
