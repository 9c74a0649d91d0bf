"""The table of warning codes holds exactly those that the source gives."""

import ast

from helpers import ROOT

from costfit.model import profile
from costfit.report.warning_codes import DECISION, METHOD, READING, USE

PLACE_OF_CODE = {"Notice": 0, "_left_out": 1, "_tally": 1}


def codes_in(path):
    for node in ast.walk(ast.parse(path.read_text("utf-8"))):
        if isinstance(node, ast.Call) and (place := PLACE_OF_CODE.get(ast.unparse(node.func))) is not None:
            for code in node.args[place : place + 1]:
                options = [code.body, code.orelse] if isinstance(code, ast.IfExp) else [code]
                yield from (option.value for option in options if isinstance(option, ast.Constant))


def test_every_code_is_declared_once_and_no_other():
    in_source = {code for path in (ROOT / "src").rglob("*.py") for code in codes_in(path)}
    assert sorted([*DECISION, *METHOD, *READING, *USE]) == sorted(in_source | profile._SURPRISES.keys())
