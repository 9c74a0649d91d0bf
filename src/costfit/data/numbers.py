"""Numbers as people write them: 1,234.5 and 1.234,5, $12, 12 %, (12) and 12 kg."""

from dataclasses import dataclass

import polars as pl

from costfit.data.cells import PADDING, is_missing_value
from costfit.data.notation import TWO_WAYS, WITH_COMMA, WITH_POINT
from costfit.data.table import Table
from costfit.errors import CostfitError

LARGEST = 1e150
"""Beyond this a number's square, and so its variance, is infinite."""

_CURRENCY = r"(?:(?:US|[ACR])?\p{Sc}|USD|EUR|GBP|CHF)"
_TRUTH = {"true": "1", "false": "0"}


@dataclass(frozen=True)
class Numbers:
    """A column read as numbers. Each part has a value for every row."""

    values: pl.Series
    """Null where the cell is missing or a word."""
    stray: pl.Series
    """Which cells hold something that is neither a number nor a missing marker."""
    percent: pl.Series
    """Which cells had a percent sign. Their values are shares: 12% is 0.12, as in a workbook."""
    unsettled: pl.Series
    """Which cells, like 1,234, have two readings with nothing to choose between them."""
    assumed: pl.Series
    """Which cells have two readings, and were read as is usual in this kind of file."""

    def checked(self, table: Table, column: str) -> pl.Series:
        """The values, after refusing those that must not be modelled."""
        if self.unsettled.any():
            raise CostfitError(
                f"{table.place(column, self.unsettled)}, in which the mark could set off decimals or "
                "thousands. Name the decimal mark with --decimal point or --decimal comma."
            )
        if (huge := self.values.abs() > LARGEST).any():
            raise CostfitError(
                f"{table.place(column, huge)}, which is infinite or too large to compute with. "
                "Correct the cell or empty it, or leave the column out with --drop."
            )
        return self.values


def read_numbers(table: Table, column: str, unit: str = "") -> Numbers:
    """Read a column of any type. `unit` may stand after each number."""
    cells = table.cells(column)
    none = pl.repeat(False, len(cells), eager=True)
    if cells.dtype.is_temporal():
        cells = cells.cast(pl.String)
    values = cells.cast(pl.Float64, strict=False).fill_nan(None)
    if cells.dtype != pl.String:
        return Numbers(values, none, none, none, none)
    unread = values.is_null() & cells.is_not_null()
    if table.notation.decimal or table.notation.separator != "," or unread.any():
        unread |= cells.str.contains(rf"^[-+]?{TWO_WAYS}$").fill_null(False)
    if not unread.any():
        return Numbers(values, none, none, none, none)
    rows = unread.arg_true()
    distinct = cells.gather(rows).unique()
    parsed = _parse(distinct, table, column, unit)[cells.gather(rows).cast(pl.Enum(distinct)).to_physical()]
    flags = (none.clone().scatter(rows, parsed[flag]) for flag in parsed.columns[1:])
    return Numbers(values.scatter(rows, parsed["value"]), *flags)


def shared_unit(words: pl.Series) -> str:
    """The unit, such as kg, if every one of these cells is a number followed by the same one."""
    units = words.str.extract(r"^\s*[-+−]?\d[\d.,]*\s?([\p{L}°][\p{L}/²³°]{0,9})\s*$")
    return units[0] if len(words) > 1 and not units.has_nulls() and units.n_unique() == 1 else ""


def _parse(cells: pl.Series, table: Table, column: str, unit: str) -> pl.DataFrame:
    """The parts of `Numbers`, in their order, for cells that are not plain numbers."""
    text = cells.str.strip_chars(PADDING)
    missing = is_missing_value(text)
    digits = _bare(text.str.strip_suffix(unit))
    percent = digits.str.ends_with("%")
    digits = digits.str.strip_suffix("%")

    def written(form: str) -> pl.Series:
        return digits.str.contains(rf"^[-+]?(?:{form})(?:[eE][-+]?\d+)?$")

    point, comma = written(WITH_POINT) | digits.str.contains(r"^[-+]?(?i:inf|infinity)$"), written(WITH_COMMA)
    two_ways = digits.str.contains(rf"^[-+]?{TWO_WAYS}$")
    use_comma = comma & ~point
    unsettled = assumed = two_ways & False
    for sign in ".,":
        if (these := two_ways & digits.str.contains(sign, literal=True)).any():
            mark = table.notation.decimal_mark(column, sign)
            if mark is None:
                unsettled |= these
            elif mark == ",":
                use_comma |= these
            elif sign == "," and not table.notation.is_shown():
                assumed = these
    with_point = digits.str.replace_all(".", "", literal=True).str.replace(",", ".", literal=True)
    plain = with_point.zip_with(use_comma, digits.str.replace_all(",", "", literal=True))
    value = plain.cast(pl.Float64, strict=False).set(~(point | comma), None)
    value = (value / 100).zip_with(percent, value)
    stray = value.is_null() & ~missing
    return pl.DataFrame(
        {"value": value, "stray": stray, "percent": percent & ~stray, "open": unsettled, "assumed": assumed}
    )


def _bare(text: pl.Series) -> pl.Series:
    """Without currency signs and spaces between thousands, and with a minus sign in front."""
    return (
        text.str.normalize("NFKC")
        .str.replace(rf"^([-+−–(]?)\s*{_CURRENCY}\s*", "$1")
        .str.replace(rf"\s*{_CURRENCY}([-)]?)$", "$1")
        .str.replace_all(r"[ '’](\d{3})\b", "$1")
        .str.replace(r"\s*(%?)$", "$1")
        .str.replace(r"^(?:\((.+)\)|(.+)-|[−–](.+))$", "-$1$2$3")
        .str.replace("∞", "inf", literal=True)
        .str.to_lowercase()
        .replace(_TRUTH)
    )
