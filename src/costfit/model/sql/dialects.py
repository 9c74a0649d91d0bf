"""What sqlglot does not know of each database: its limits, its dates, and how it holds odd text."""

import math
import unicodedata
from dataclasses import dataclass, field
from functools import cache
from itertools import groupby
from typing import Any

from sqlglot import exp, parse_one

from costfit.errors import CostfitError
from costfit.model.sql.values import Value, call
from costfit.tables.cells import quote

_NAN_IS_NULL = "NULLIF(x, CAST('NaN' AS DOUBLE PRECISION))"
_THROUGH_TEXT = (
    "CASE LOWER(CAST(x AS {0})) WHEN 'true' THEN 1 WHEN 'false' THEN 0 ELSE CAST(CAST(x AS {0}) AS {1}) END"
)
# Any column of SQLite may hold text, such as the blanks of an import, which a cast alone would make 0.
_IF_NUMERIC = "WHEN TYPEOF(x) = 'integer' OR CAST(x AS REAL) = x THEN CAST(x AS REAL)"
# Cut after the minutes, or SQLite would turn a time with a zone into UTC.
_AS_WRITTEN = "CAST(STRFTIME('%{}', SUBSTR(x, 1, 16)) AS INTEGER)"


@dataclass(frozen=True)
class Dialect:
    name: str
    days: str
    """Days since 1970, of a date or timestamp x."""
    # The parts of x by its own clock, counted from Sunday, January and midnight as 0.
    weekday: str = field(default="EXTRACT(DOW FROM x)", kw_only=True)
    month: str = field(default="EXTRACT(MONTH FROM x) - 1", kw_only=True)
    hour: str = field(default="EXTRACT(HOUR FROM CAST(x AS TIMESTAMP))", kw_only=True)
    without_nan: str = "x"
    as_number: str = "CAST(x AS DOUBLE PRECISION)"
    truth_as_number: str = ""
    """For a column that may be a boolean, where `as_number` cannot read one."""
    as_text: str = "CAST(x AS TEXT)"
    character: str = "CHR"
    """The function from a code point to its character."""
    has_booleans: bool = True
    merges_steps: bool = False
    """Whether it copies a step's expressions into each later use, unless the step has an OFFSET."""
    # The makers' documented limits.
    most_columns: float = math.inf
    most_bytes: float = math.inf
    longest_name: float = math.inf

    def apply(self, formula: str, x: Value) -> Value:
        tree = _parsed(formula, self.name)
        return Value(tree.transform(lambda node: x.node if isinstance(node, exp.Column) else node))

    def text(self, text: str) -> Value:
        """Control characters and backslashes go by number, so that no terminal or setting acts on them."""
        if "\0" in text and self.name == "postgres":
            raise CostfitError(f"postgres cannot hold the NUL in {quote(text)}. Remove it, and fit again.")
        parts: list[Value] = []
        for by_number, run in groupby(text, lambda character: character == "\\" or is_control(character)):
            if by_number:
                parts += [call(self.character, ord(character)) for character in run]
            elif self.name == "tsql":
                parts.append(Value(exp.National(this="".join(run))))
            else:
                parts.append(Value(exp.Literal.string("".join(run))))
        if len(parts) < 2:
            return parts[0] if parts else Value(exp.Literal.string(""))
        joined = parts[0].node
        for part in parts[1:]:
            joined = exp.DPipe(this=joined, expression=part.node)
        return Value(exp.Paren(this=joined))

    def refusal(self, reason: str) -> CostfitError:
        return CostfitError(
            f"The model is too large for {self.name}: {reason}. Fit a smaller one, with --model linear or "
            "--drop, or score the rows with costfit predict."
        )


@cache
def _parsed(formula: str, dialect: str) -> Any:
    return parse_one(formula, dialect=dialect)


def is_control(character: str) -> bool:
    return unicodedata.category(character) in ("Cc", "Cf")


DIALECTS = {
    dialect.name: dialect
    for dialect in (
        Dialect(
            "sqlite",
            # A Julian day is only exact to 40 microseconds, and SQLite counts whole milliseconds.
            "ROUND((JULIANDAY(x) - 2440587.5) * 864e5) / 864e5",
            weekday=_AS_WRITTEN.format("w"),
            month=_AS_WRITTEN.format("m") + " - 1",
            hour=_AS_WRITTEN.format("H"),
            as_number=f"CASE {_IF_NUMERIC} END",
            truth_as_number=(
                f"CASE {_IF_NUMERIC} WHEN LOWER(x) = 'true' THEN 1e0 WHEN LOWER(x) = 'false' THEN 0e0 END"
            ),
            character="CHAR",
            has_booleans=False,
            merges_steps=True,
            most_columns=2_000,
            most_bytes=10**9,
        ),
        Dialect("duckdb", "EPOCH(x) / 864e2", _NAN_IS_NULL),
        Dialect(
            "postgres",
            "CAST(EXTRACT(EPOCH FROM x) AS DOUBLE PRECISION) / 864e2",
            _NAN_IS_NULL,
            truth_as_number=_THROUGH_TEXT.format("TEXT", "DOUBLE PRECISION"),
            merges_steps=True,
            most_columns=1_664,
            most_bytes=10**9,
            longest_name=63,
        ),
        Dialect(
            "tsql",
            "DATEDIFF_BIG(MICROSECOND, '1970-01-01', x) / 864e8",
            # Counted from a Sunday, since DATEPART's weekday depends on a setting.
            weekday="(DATEDIFF(DAY, '1900-01-07', CAST(x AS DATE)) % 7 + 7) % 7",
            month="MONTH(x) - 1",
            hour="DATEPART(HOUR, CAST(x AS DATETIME2))",
            # The usual collations ignore case.
            as_text="CAST(x AS NVARCHAR(4000)) COLLATE Latin1_General_100_BIN2",
            character="NCHAR",
            has_booleans=False,
            most_columns=4_096,
            most_bytes=65_536 * 4_096 // 2,  # packets, their size, and two bytes for a character
        ),
        Dialect(
            "bigquery",
            "UNIX_MICROS(CAST(x AS TIMESTAMP)) / 864e8",
            "IF(IS_NAN(x), NULL, x)",
            weekday="EXTRACT(DAYOFWEEK FROM x) - 1",
            hour="EXTRACT(HOUR FROM CAST(x AS DATETIME))",
            as_number="CAST(x AS FLOAT64)",
            truth_as_number=_THROUGH_TEXT.format("STRING", "FLOAT64"),
            as_text="CAST(x AS STRING)",
            most_columns=10_000,
            most_bytes=1_024_000,
        ),
        Dialect(
            "snowflake",
            "CAST(DATE_PART(EPOCH_MICROSECOND, x) AS DOUBLE) / 864e8",
            _NAN_IS_NULL,
            weekday="DAYOFWEEKISO(x) % 7",
            hour="HOUR(CAST(x AS TIMESTAMP_NTZ))",
            most_bytes=1_000_000,
        ),
    )
}


def find_dialect(name: str) -> Dialect:
    if not isinstance(name, str) or name.lower() not in DIALECTS:
        raise CostfitError(f"--sql is {quote(name)}. Give one of {', '.join(DIALECTS)}.")
    return DIALECTS[name.lower()]
