from helpers import fit_quickly, mixed_table

from costfit.support import threads
from costfit.support.threads import limit_threads


def test_threads_change_no_figure_and_no_warning(monkeypatch):
    table = mixed_table()
    table = table.with_columns(twin=-table["x"], leak=table["y"] + table["x"] / 100)
    alone = fit_quickly(table).summary
    monkeypatch.setattr(threads, "LONG_ROWS", 0)
    with limit_threads(2):
        assert fit_quickly(table).summary == alone
    assert {"leak", "twin_columns"} <= {warning["code"] for warning in alone["warnings"]}
