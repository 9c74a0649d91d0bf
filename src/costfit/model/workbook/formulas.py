"""The query's expressions as the formulas of one row of a sheet. #N/A stands for NULL.

No formula holds a user's text. It stands in a cell of the sheet Lookups, to which the formula points.
"""

import re
from collections.abc import Sequence
from functools import reduce
from itertools import accumulate, zip_longest
from typing import Any

from sqlglot import exp
from xlsxwriter.utility import xl_col_to_name

from costfit.errors import CostfitError
from costfit.model.sql.dialects import Dialect
from costfit.model.sql.steps import Steps
from costfit.model.sql.values import Value
from costfit.tables.writing import SHEET_COLUMNS, SHEET_ROWS

DAYS_TO_1970 = 25_569  # a sheet's number for that year's first day
# A longer or deeper part gets a cell of its own, so that no formula reaches 8,192 characters or 64 levels.
LONGEST_PART, DEEPEST_PART = 2_000, 30
_SIGNS = {exp.Add: "+", exp.Sub: "-", exp.Mul: "*", exp.Div: "/"}
_COMPARISONS = {exp.LT: "<", exp.LTE: "<=", exp.GT: ">", exp.GTE: ">=", exp.EQ: "="}
_FUNCTIONS = {"FLOOR": "INT", "REPLACE": "SUBSTITUTE"}


def _verbatim(text: str) -> Value:
    return Value(exp.Var(this=text))


class SheetDialect(Dialect, frozen=True):
    def apply(self, formula: str, column: Value) -> Value:
        return _verbatim("(" + re.sub(r"\bx\b", column.node.name, formula) + ")")

    def text(self, text: str) -> Value:
        return Value(exp.Literal.string(text))


_AS_NUMBER = (
    'IF(ISERROR(x),NA(),IF(ISNUMBER(x),x*1,IF(ISLOGICAL(x),IF(x,1,0),IF(x="true",1,IF(x="false",0,{})))))'
)
_CLOSED = reduce(lambda cell, sign: f'SUBSTITUTE({cell},"{sign}","")', "<>=+", "x")
SHEET = SheetDialect(
    name="a sheet",
    number=_AS_NUMBER.format("NA()"),
    open_ended=_AS_NUMBER.format(
        f'IF(OR(TRIM({_CLOSED})="",ISNUMBER(FIND(",",x))),NA(),IFERROR(_xlfn.NUMBERVALUE({_CLOSED},"."),NA()))'
    ),
    days=f"IF(ISNUMBER(x),x-{DAYS_TO_1970},NA())",
    weekday="WEEKDAY(x)-1",
    month="MONTH(x)-1",
    hour="HOUR(x)",
    # A number is written with the reader's decimal mark.
    as_text='IF(ISERROR(x),"",IF(ISLOGICAL(x),IF(x,"true","false"),IF(ISNUMBER(x),SUBSTITUTE(x,",","."),x&"")))',
)


class Cells(Steps):
    """Each named value is a working column of row 2, from the column `first` onwards."""

    def __init__(self, inputs: Sequence[str], first: int) -> None:
        self.dialect = SHEET
        self._places = {name: place for place, name in enumerate(inputs)}
        self._first = first
        self.working: dict[str, tuple[str, str]] = {}
        """The role and the address of each formula."""
        self.lookups: list[tuple[str | float | None, float | None]] = []
        """The rows of the sheet Lookups, below its headings."""
        self._tables: dict[tuple[Any, ...], tuple[str, str]] = {}

    def given(self, name: str) -> Value:
        return _verbatim(f"{xl_col_to_name(self._places[name])}2")

    def let(self, role: str, value: Value) -> Value:
        return _verbatim(self._cell(role, self.write(value.node)))

    def table(self, keys: Sequence[str | float], values: Sequence[float] = ()) -> tuple[str, str]:
        """The ranges of the sheet Lookups that hold these keys, and these values beside them."""
        if (known := (*keys, None, *values)) not in self._tables:
            start, end = len(self.lookups) + 2, len(self.lookups) + len(keys) + 1
            if end > SHEET_ROWS:
                raise SHEET.refusal(f"its levels need more than {SHEET_ROWS:,} rows")
            self.lookups += [*zip_longest(keys, values), (None, None)]
            ranges = [f"Lookups!${it}${start}" + (f":${it}${end}" if end > start else "") for it in "AB"]
            self._tables[known] = ranges[0], ranges[1]
        return self._tables[known]

    def _cell(self, role: str, text: str) -> str:
        if re.fullmatch(r"[A-Z]+2", text):
            return text
        if text not in self.working:
            if (place := self._first + len(self.working)) >= SHEET_COLUMNS:
                raise SHEET.refusal(f"it needs more than {SHEET_COLUMNS:,} columns")
            self.working[text] = role, f"{xl_col_to_name(place)}2"
        return self.working[text][1]

    def _short(self, text: str) -> str:
        brackets = re.findall(r"[()]", text)
        depth = max(accumulate(1 if each == "(" else -1 for each in brackets), default=0)
        return self._cell("part", text) if len(text) > LONGEST_PART or depth > DEEPEST_PART else text

    def _folded(self, function: str, parts: Sequence[str]) -> str:
        return reduce(lambda left, right: self._short(f"{function}({left},{right})"), parts)

    def joined(self, parts: Sequence[Value]) -> str:
        """Texts, one after another."""
        written = [self.write(part.node) for part in parts] or ['""']
        return reduce(lambda left, right: self._short(f"{left}&{right}"), written)

    def write(self, node: Any) -> str:
        return self._short(self._written(node))

    def _written(self, node: Any) -> str:
        if sign := _SIGNS.get(type(node)):
            left, right = self.write(node.this), self.write(node.expression)
            return f"{left}{sign}({right})" if right.startswith("-") else f"{left}{sign}{right}"
        match node:
            case exp.Var():
                return str(node.this)
            case exp.Null():
                return "NA()"
            case exp.Literal() if node.is_string:
                return self.table([node.this])[0] if node.this else '""'
            case exp.Literal():
                return str(node.this).removesuffix("e0").removesuffix(".0").upper()
            case exp.Neg():
                return f"-{self.write(node.this)}"
            case exp.Paren() | exp.Cast():
                inner = self.write(node.this)
                return inner if _constant(node) is not None else f"({inner})"
            case exp.Coalesce():
                return f"_xlfn.IFNA({self.write(node.this)},{self.write(node.expressions[0])})"
            case exp.Ln():
                return f"LN({self.write(node.this)})"
            case exp.Greatest() | exp.Least():
                parts = [self.write(each) for each in (node.this, *node.expressions)]
                return self._folded("MAX" if isinstance(node, exp.Greatest) else "MIN", parts)
            case exp.Anonymous():
                return (
                    f"{_FUNCTIONS.get(node.name, node.name)}({','.join(map(self.write, node.expressions))})"
                )
            case exp.Case():
                return self._case(node)
        raise CostfitError(
            f"This model needs {node.key}, which a sheet lacks. Score it with costfit predict."
        )

    def _case(self, node: Any) -> str:
        branches = [(each.this, each.args["true"]) for each in node.args["ifs"]]
        text = self.write(node.args.get("default") or exp.Null())
        if node.this is not None:
            of = self._cell("choice", self.write(node.this))
            pairs = [(_constant(key), _constant(result)) for key, result in branches]
            if not any(None in pair for pair in pairs):
                found = dict(reversed(pairs))  # the first branch wins
                keys = list(dict.fromkeys(key for key, _ in pairs))
                return self._looked_up(of, keys, [found[key] for key in keys], text)
            branches = [(exp.EQ(this=exp.Var(this=of), expression=key), result) for key, result in branches]
        for condition, result in reversed(branches):
            text = self._short(f"IF({self._test(condition)},{self.write(result)},{text})")
        return text

    def _looked_up(self, of: str, keys: Sequence[Any], values: Sequence[Any], default: str) -> str:
        names, results = self.table(keys, values)
        if not isinstance(keys[0], str):
            return f"_xlfn.IFNA(INDEX({results},MATCH({of},{names},0)),{default})"
        # MATCH would ignore capitals, and take * and ? for wildcards.
        same = f"EXACT({names},{of})"
        return f"IF(SUMPRODUCT({same}*1)>0,SUMPRODUCT({same}*{results}),{default})"

    def _test(self, node: Any, wanted: bool = True) -> str:
        """Whether a condition is known to be `wanted`. One about NULL is neither true nor false."""
        match node:
            case exp.Paren():
                return self._test(node.this, wanted)
            case exp.Not():
                return self._test(node.this, not wanted)
            case exp.And() | exp.Or():
                parts = [self._test(each, wanted) for each in (node.this, node.expression)]
                return self._folded("AND" if isinstance(node, exp.And) == wanted else "OR", parts)
            case exp.Is():
                test = f"ISNA({self.write(node.this)})"
                return test if wanted else f"NOT({test})"
            case exp.In():
                cell, options = self.write(node.this), [_constant(each) for each in node.expressions]
                names = self.table([each for each in options if each is not None])[0]
                same = f"EXACT({names},{cell})" if isinstance(options[0], str) else f"({names}={cell})"
                test = f"SUMPRODUCT({same}*1)>0"
            case _ if sign := _COMPARISONS.get(type(node)):
                test = f"{self.write(node.this)}{sign}{self.write(node.expression)}"
            case _:
                test = self.write(node)
        return self._short(f"_xlfn.IFNA({test if wanted else f'NOT({test})'},FALSE)")


def _constant(node: Any) -> str | float | None:
    match node:
        case exp.Literal():
            return str(node.this) if node.is_string else float(node.this)
        case exp.Neg():
            return -float(node.this.this)
        case exp.Cast():
            return _constant(node.this)
    return None
