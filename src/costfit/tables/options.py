"""What the user has said about how a table is written. Each option overrules a guess."""

from collections.abc import Mapping
from dataclasses import dataclass, fields, replace
from numbers import Integral
from typing import Any, Self

from costfit.errors import CostfitError
from costfit.tables.cells import quote

_DECIMAL_MARKS = {None: None, "point": ".", ".": ".", "comma": ",", ",": ","}
_SEPARATOR_NAMES = {
    "tab": "\t",
    "\\t": "\t",
    "comma": ",",
    "semicolon": ";",
    "space": " ",
    "bar": "|",
    "pipe": "|",
}


@dataclass(frozen=True)
class ReadOptions:
    """The keywords that `fit`, `audit` and `predict` share. None means: infer it from the table."""

    sheet: str | int | None = None
    decimal: str | None = None
    """Either "point" or "comma"."""
    encoding: str | None = None
    separator: str | None = None
    """Between the cells of a text file."""
    header: int | None = None
    """The header's row, numbered as a spreadsheet would."""
    all_rows: bool = False
    """Whether every row below the header is data, even one that looks like units, totals or a note."""
    date_order: str | None = None
    """Either "dmy" or "mdy"."""

    @classmethod
    def among(cls, keywords: Mapping[str, Any]) -> Self:
        """The options among a function's arguments."""
        return cls(**{field.name: keywords[field.name] for field in fields(cls)})

    def checked(self) -> Self:
        """With the separator and the decimal mark as characters, after refusing values that mean nothing."""
        header, mark, encoding = self.header, self.separator, self.encoding
        if header is not None and (
            isinstance(header, bool) or not isinstance(header, Integral) or header < 1
        ):
            raise CostfitError(f"--header must be a row's number, counting from 1, not {quote(header)}.")
        if mark is not None:
            mark = _SEPARATOR_NAMES.get(str(mark).lower(), str(mark))
            if len(mark) != 1 or mark.isalnum() or mark in '"\r\n\0':
                raise CostfitError(
                    "--separator must be one character other than a letter, a digit or a quotation mark, or "
                    f"one of tab, comma, semicolon, space and bar, not {quote(mark)}."
                )
        if self.date_order not in (None, "dmy", "mdy"):
            raise CostfitError(f"--date-order must be dmy or mdy, not {quote(self.date_order)}.")
        if self.decimal not in _DECIMAL_MARKS:
            raise CostfitError(f"--decimal must be point or comma, not {quote(self.decimal)}.")
        try:
            "a".encode(encoding or "utf-8")
        except (LookupError, ValueError) as error:
            raise CostfitError(
                f"There is no encoding {quote(encoding)}. Give --encoding a name such as utf-8 or cp1251."
            ) from error
        return replace(self, separator=mark, decimal=_DECIMAL_MARKS[self.decimal])

    def refuse(self, source: object, *names: str) -> None:
        """Refuse these options if they were given, since they cannot apply to the source."""
        for name in names:
            if getattr(self, name) is not None:
                raise CostfitError(f"--{name} does not apply to {source}. Leave it out.")
