"""What the user has said about how a table is written. Each option overrules a guess."""

from collections.abc import Mapping
from dataclasses import dataclass, fields
from typing import Any, Self


@dataclass(frozen=True)
class ReadOptions:
    """The keywords that `fit`, `audit` and `predict` share. None leaves a matter to the evidence."""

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
