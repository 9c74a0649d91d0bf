"""The docs list exactly the warning codes and the limits that the source has."""

import ast
import re

from helpers import ROOT

from costfit.model import profile
from costfit.support import limits

PAGE = (ROOT / "docs" / "tables.md").read_text("utf-8")
PLACE_OF_CODE = {"Notice": 0, "_left_out": 1, "_tally": 1}


def codes_in(path):
    for node in ast.walk(ast.parse(path.read_text("utf-8"))):
        if isinstance(node, ast.Call) and (place := PLACE_OF_CODE.get(ast.unparse(node.func))) is not None:
            for code in node.args[place : place + 1]:
                options = [code.body, code.orelse] if isinstance(code, ast.IfExp) else [code]
                yield from (option.value for option in options if isinstance(option, ast.Constant))


def test_the_page_lists_every_code_and_no_other():
    in_source = {code for path in (ROOT / "src").rglob("*.py") for code in codes_in(path)}
    on_page = re.findall(r"(?m)^\| `(\w+)` \|", (ROOT / "docs" / "warnings.md").read_text("utf-8"))
    assert sorted(on_page) == sorted(in_source | profile._SURPRISES.keys())


def test_the_page_states_every_limit():
    section = PAGE.partition("## Limits")[2].partition("\n## ")[0]
    for name, limit in vars(limits).items():
        if name.startswith("MAX_"):
            stated = limits.describe_size(limit).replace(".0", "") if "BYTES" in name else f"{limit:,}"
            assert stated in section, name
