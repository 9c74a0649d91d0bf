"""The table of pairings says just which are refused, and each refusal comes before the table is read."""

import re
from contextlib import suppress

import pytest
from helpers import ROOT

import costfit

PAGE = (ROOT / "docs" / "pairings.md").read_text("utf-8")
HEAD, _, *ROWS = (line.strip("|").split("|") for line in PAGE.splitlines() if line.startswith("|"))


def keywords_in(cell):
    keywords = {}
    for flag, value in re.findall(r"--([\w-]+) ?([\w.:]*)", cell):
        with suppress(ValueError):
            value = float(value)
        keywords[flag.replace("-", "_")] = value or True
    return keywords


@pytest.mark.parametrize("row", ROWS, ids=lambda row: row[0].strip(" `"))
def test_the_table_is_true(row, tmp_path):
    for kind, answer in zip(HEAD[1:-1], row[1:-1], strict=True):
        with pytest.raises(costfit.CostfitError) as raised:
            costfit.fit(tmp_path / "absent.parquet", "y", **keywords_in(kind), **keywords_in(row[0]))
        message = str(raised.value)
        assert ("does not exist" in message) == (answer.strip() == "yes"), (kind, message)
        assert "does not exist" in message or "--" in message
    assert bool(row[-1].strip()) == any(answer.strip() == "no" for answer in row[1:-1])
