"""What sqlglot does not know of each database: its limits, its dates, and how it holds odd text."""

import math
import re
import unicodedata
from itertools import groupby

from msgspec import Struct
from sqlglot import exp

from costfit.errors import CostfitError
from costfit.model.sql.values import Value, call
from costfit.support.checks import bad_choice
from costfit.tables.cells import quote

_TEXT = "CAST(x AS TEXT)"
# By way of text, a 32-bit 1.1 stays 1.1. A word such as NaN is missing, and text such as 12% fails aloud.
_THROUGH_TEXT = (
    f"CASE WHEN {_TEXT} ~ '.*[0-9].*' THEN CAST({_TEXT} AS DOUBLE PRECISION) "
    f"WHEN LOWER({_TEXT}) = 'true' THEN 1 WHEN LOWER({_TEXT}) = 'false' THEN 0 END"
)
_CLOSED = f"TRIM({_TEXT}, '<>=+ ')"
_OPEN_ENDED = _THROUGH_TEXT.replace(f"CAST({_TEXT} AS", f"CAST({_CLOSED} AS")
# In SQLite any column may hold text, such as the blanks of an import, which a cast alone would make 0.
_IF_NUMBER = (
    "WHEN TYPEOF(x) = 'integer' OR CAST(x AS REAL) = x THEN CAST(x AS REAL) "
    "WHEN LOWER(x) = 'true' THEN 1e0 WHEN LOWER(x) = 'false' THEN 0e0"
)
_INTERVAL = (
    f"CASE WHEN {_TEXT} ~ '.*(:|day|mon|year).*' "
    f"THEN CAST(EXTRACT(EPOCH FROM CAST({_TEXT} AS INTERVAL)) AS DOUBLE PRECISION) / 864e2 "
    f"ELSE {_THROUGH_TEXT} END"
)
# SQL Server writes a float with six digits. Style 3 has them all, and changes no integer or text.
_SHORT, _EXACT = "CAST(x AS NVARCHAR(4000))", "CONVERT(NVARCHAR(4000), x, 3)"
_EVERY_DIGIT = (
    f"CASE WHEN {_SHORT} <> {_EXACT} AND TRY_CAST({_EXACT} AS FLOAT) IS NOT NULL "
    f"AND ({_SHORT} LIKE '%e%' OR TRY_CAST({_SHORT} AS REAL) <> TRY_CAST({_EXACT} AS REAL)) "
    f"THEN FORMAT(TRY_CAST({_EXACT} AS FLOAT), '0.###############', 'en-US') ELSE {_SHORT} END"
)
# Cut after the minutes, or SQLite would turn a time with a zone into UTC.
_AS_WRITTEN = "CAST(STRFTIME('%{}', SUBSTR(x, 1, 16)) AS INTEGER)"


class Dialect(Struct, frozen=True, kw_only=True):
    """In each formula, x stands for a column of the table."""

    name: str
    number: str
    """A double, of a number or a boolean. NaN is NULL."""
    open_ended: str = ""
    """The same, also of text such as >89 or 3+."""
    duration: str = ""
    """The same in days, where a length of time has a type of its own."""
    days: str
    """Days since 1970, of a date or timestamp."""
    # The parts of x by its own clock, counted from Sunday, January and midnight as 0.
    weekday: str = "EXTRACT(DOW FROM x)"
    month: str = "EXTRACT(MONTH FROM x) - 1"
    hour: str = "EXTRACT(HOUR FROM CAST(x AS TIMESTAMP))"
    as_text: str = _TEXT
    character: str = "CHR"
    """The function from a code point to its character."""
    is_typed: bool = True
    """Whether text that a formula cannot read is an error. Otherwise the formula gives NULL."""
    merges_steps: bool = False
    """Whether it copies a step's expressions into each later use, unless the step has an OFFSET."""
    # The makers' documented limits.
    most_columns: float = math.inf
    most_bytes: float = math.inf
    most_terms: float = math.inf
    longest_name: float = math.inf
    barred_in_names: str = ""

    def apply(self, formula: str, column: Value) -> Value:
        """The formula as it is written. sqlglot would add casts that drop a zone, and make REAL a FLOAT."""
        name = column.node.sql(self.name)
        return Value(exp.Paren(this=exp.Var(this=re.sub(r"\bx\b", lambda _: name, formula))))

    def check_name(self, name: str) -> None:
        size, unit = (len(name.encode()), "bytes") if self.name == "postgres" else (len(name), "characters")
        if size > self.longest_name:
            fault = f"at most {self.longest_name} {unit}"
        elif barred := [character for character in name if character in self.barred_in_names]:
            fault = f"no {quote(barred[0])}"
        else:
            return
        raise CostfitError(
            f"{self.name} allows {fault} in the name of a column, and the query needs {quote(name)}. Rename "
            "that column or class in the training table, and fit again."
        )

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


def is_control(character: str) -> bool:
    return unicodedata.category(character) in ("Cc", "Cf")


DIALECTS = {
    dialect.name: dialect
    for dialect in (
        Dialect(
            name="sqlite",
            number=f"CASE {_IF_NUMBER} END",
            open_ended=f"CASE {_IF_NUMBER} WHEN CAST({_CLOSED} AS REAL) = {_CLOSED} "
            f"THEN CAST({_CLOSED} AS REAL) END",
            # A Julian day is only exact to 40 microseconds, and SQLite counts whole milliseconds.
            days="CASE WHEN x LIKE '____-__-__%' THEN ROUND((JULIANDAY(x) - 2440587.5) * 864e5) / 864e5 END",
            weekday=_AS_WRITTEN.format("w"),
            month=_AS_WRITTEN.format("m") + " - 1",
            hour=_AS_WRITTEN.format("H"),
            character="CHAR",
            is_typed=False,
            merges_steps=True,
            most_columns=2_000,
            most_bytes=10**9,
        ),
        Dialect(
            name="duckdb",
            number=_THROUGH_TEXT,
            open_ended=_OPEN_ENDED,
            duration=_INTERVAL,
            days="EPOCH(x) / 864e2",
        ),
        Dialect(
            name="postgres",
            number=_THROUGH_TEXT,
            open_ended=_OPEN_ENDED,
            duration=_INTERVAL,
            days="CAST(EXTRACT(EPOCH FROM x) AS DOUBLE PRECISION) / 864e2",
            merges_steps=True,
            most_columns=1_664,
            most_bytes=10**9,
            longest_name=63,
        ),
        Dialect(
            name="tsql",
            number="CASE WHEN SQL_VARIANT_PROPERTY(x, 'BaseType') = 'real' "
            "THEN CAST(FORMAT(CAST(x AS REAL), 'R', 'en-US') AS FLOAT) ELSE CAST(x AS FLOAT) END",
            days="DATEDIFF_BIG(MICROSECOND, '1970-01-01', CAST(x AS DATETIMEOFFSET)) / 864e8",
            # Counted from a Sunday, since DATEPART's weekday depends on a setting.
            weekday="(DATEDIFF(DAY, '1900-01-07', CAST(x AS DATE)) % 7 + 7) % 7",
            month="MONTH(CAST(x AS DATE)) - 1",
            hour="DATEPART(HOUR, CAST(x AS DATETIME2))",
            # The usual collations ignore accents or width.
            as_text=f"({_EVERY_DIGIT}) COLLATE Latin1_General_100_BIN2",
            character="NCHAR",
            most_columns=4_096,
            most_bytes=65_536 * 4_096 // 2,  # packets, their size, and two bytes for a character
            most_terms=65_535,
            longest_name=128,
        ),
        Dialect(
            name="bigquery",
            number="CASE LOWER(CAST(x AS STRING)) WHEN 'true' THEN 1 WHEN 'false' THEN 0 "
            "WHEN 'nan' THEN NULL ELSE CAST(CAST(x AS STRING) AS FLOAT64) END",
            days="UNIX_MICROS(CAST(x AS TIMESTAMP)) / 864e8",
            weekday="EXTRACT(DAYOFWEEK FROM x) - 1",
            hour="EXTRACT(HOUR FROM CAST(x AS DATETIME))",
            as_text="CAST(x AS STRING)",
            most_columns=10_000,
            most_bytes=1_024_000,
            longest_name=300,
            barred_in_names='!"$()*,./;?@[\\]^`{}~',
        ),
        Dialect(
            name="snowflake",
            number="NULLIF(CAST(x AS DOUBLE), CAST('NaN' AS DOUBLE))",
            days="CAST(DATE_PART(EPOCH_MICROSECOND, x) AS DOUBLE) / 864e8",
            weekday="DAYOFWEEKISO(x) % 7",
            hour="HOUR(CAST(x AS TIMESTAMP_NTZ))",
            longest_name=255,
        ),
    )
}


def find_dialect(name: str) -> Dialect:
    if not isinstance(name, str) or name.lower() not in DIALECTS:
        raise bad_choice("sql", name, DIALECTS)
    return DIALECTS[name.lower()]
