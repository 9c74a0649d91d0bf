"""Numbers as people write them: 1,234.5 and 1.234,5, $12, 12 %, (12), 12 kg and 2 hours 5 min."""

import re

import numpy as np
import polars as pl
from msgspec import Struct
from msgspec.structs import astuple

from costfit.errors import CostfitError
from costfit.support.arrays import Floats, Mask
from costfit.tables.cells import PADDING, Distinct, is_missing_value
from costfit.tables.notation import TWO_WAYS, WITH_COMMA, WITH_POINT
from costfit.tables.table import Table

LARGEST = 1e150
"""Beyond this a number's square, and so its variance, is infinite."""

_CURRENCY = r"(?:(?:US|[ACR])?\p{Sc}|USD|EUR|GBP|CHF|AUD|JPY|INR|SEK|NOK|DKK|PLN|CZK|(?:kr|Rs)\.?|zł|Kč)"
_TRUTH = {"true": "1", "false": "0"}
DAY = "day"
"""The unit of a column of lengths of time."""

_AMOUNT = r"(\d+(?:\.\d+)?)"
_PARTS = {"weeks?": 604_800, "days?": 86_400, "hours?|hrs?": 3_600, "minutes?|mins?": 60, "seconds?|secs?": 1}
_IN_WORDS = "".join(rf"(?:{_AMOUNT} ?(?:{names}),? *)?" for names in _PARTS)
_WRITTEN = rf"(?i)^(-)?{_IN_WORDS}(?:\+?(\d+):([0-5]\d):([0-5]\d(?:\.\d+)?))?$"
_ISO = rf"^(-)?P(?:{_AMOUNT}W)?(?:{_AMOUNT}D)?(?:T(?:{_AMOUNT}H)?(?:{_AMOUNT}M)?(?:{_AMOUNT}S)?)?$"


class Numbers(Struct, frozen=True):
    """A column read as numbers. Each part has a value for every row."""

    values: Floats
    """NaN where the cell is missing or a word."""
    stray: Mask
    """Which cells hold something that is neither a number nor a missing marker."""
    percent: Mask
    """Which cells had a percent sign. Their values are shares: 12% is 0.12, as in a workbook."""
    unsettled: Mask
    """Which cells, like 1,234, have two readings with nothing to choose between them."""
    assumed: Mask
    """Which cells have two readings, and were read as thousands on weak evidence."""

    @property
    def present(self) -> Mask:
        return ~np.isnan(self.values)

    def distinct(self) -> Floats:
        return np.unique(self.values[self.present])

    def checked(self, table: Table, column: str) -> pl.Series:
        """The values, null where missing, after refusing those that must not be modelled."""
        if self.unsettled.any():
            raise CostfitError(
                f"{table.place(column, self.unsettled)}, in which the mark could set off decimals or "
                "thousands. Name the decimal mark with --decimal point or --decimal comma."
            )
        is_text = not table.frame.get_column(column).dtype.is_numeric()
        if is_text and (against := table.notation.contradicts(column, table.cells(column))) is not None:
            raise CostfitError(
                f"{table.place(column, against)}, whose decimal mark is not the one by which numbers like "
                "1,234 or 1.234 were read there. Name the mark with --decimal point or --decimal comma."
            )
        if (huge := np.abs(self.values) > LARGEST).any():
            raise CostfitError(
                f"{table.place(column, huge)}, which is infinite or too large to compute with. "
                "Correct the cell or empty it, or leave the column out with --drop."
            )
        return pl.Series(self.values, nan_to_null=True)


def read_numbers(table: Table, column: str, unit: str = "", open_ends: bool = False) -> Numbers:
    """Read a column of any type. `unit` may stand after each number; with DAY, any length of time is one.

    With `open_ends`, >89 and 89+ are 89.
    """
    if (stored := table.frame.get_column(column)).dtype.is_float():  # nothing to parse
        return Numbers(stored.to_numpy().astype(np.float64), *np.zeros((4, len(stored)), dtype=bool))
    if stored.dtype == pl.String and (found := table.known_distinct(column)):
        numbers = _read_cells(found.cells.extend_constant(None, 1), table, column, unit, open_ends)
        places = found.places.cast(pl.Int64).fill_null(-1).to_numpy()
        return Numbers(*(part.take(places) for part in astuple(numbers)))
    return _read_cells(table.cells(column), table, column, unit, open_ends)


def _read_cells(cells: pl.Series, table: Table, column: str, unit: str, open_ends: bool) -> Numbers:
    if cells.dtype.is_temporal():
        cells = cells.cast(pl.String)
    values = cells.cast(pl.Float64, strict=False).to_numpy(writable=True)
    flags = np.zeros((4, len(cells)), dtype=bool)
    if cells.dtype == pl.String:
        unread = np.isnan(values)
        if not table.notation.is_plain(column):
            two_ways = cells.str.contains(rf"^[-+]?{TWO_WAYS}$")
            if two_ways.any() and table.notation.decimal_mark(column, ".") != ".":
                unread |= two_ways.fill_null(False).to_numpy()
        if unread.sum() > cells.null_count():
            unread &= cells.is_not_null().to_numpy()
            text = Distinct.of(cells.filter(pl.Series(unread)))
            written = without_open_end(text.cells) if open_ends else text.cells
            parsed = _parse(written, table, column, unit)[text.places]
            values[unread], flags[:, unread] = parsed["value"].to_numpy(), parsed.drop("value").to_numpy().T
    return Numbers(values, *flags)


def without_open_end(text: pl.Series) -> pl.Series:
    """>89, 89+ and "89 or older" as 89."""
    return (
        text.str.replace(r"(?i)^\s*(?:[<>]=?|[≤≥]|under|over|below|above|(?:less|more) than)\s*(\S?\d)", "$1")
        .str.replace(r"(\d) ?\+(\s*\p{L}*\s*)$", "$1$2")
        .str.replace(r"(?i)(\d.*) (?:or|and) (?:more|over|older|above|less|fewer|under|below)\s*$", "$1")
    )


def shared_unit(words: pl.Series) -> str:
    """The unit, such as kg, that follows every number in these cells, if most of them hold one."""
    others, words = len(words), words.filter(words.str.contains(r"\d"))
    units = words.str.extract(r"^\s*[-+−]?\d[\d.,]*\s?([\p{L}°][\p{L}/²³°]{0,9})\s*$")
    if 2 * len(words) <= max(others, 2) or units.has_nulls():
        return ""
    commonest = units.mode().sort()[-1]
    return commonest if units.str.contains(f"^{_spellings(commonest)}$").all() else ""


def shared_currency(cells: pl.Series) -> str:
    """The currency sign of a column, if its first thousand cells have one and no other."""
    if cells.dtype != pl.String:
        return ""
    first = cells.drop_nulls().head(1000)
    if not first.cast(pl.Float64, strict=False).has_nulls():  # bare numbers, which are quick to see
        return ""
    signs = first.str.extract(r"(\p{Sc})").drop_nulls().unique()
    return str(signs[0]) if len(signs) == 1 else ""


def _spellings(unit: str) -> str:
    """A pattern for a unit's singular and plural. Letter case counts in a short one, as in mW and MW."""
    stem = re.sub(r"(?<=\w\w)e?s?$", "", unit, count=1)
    if len(stem) < 2:
        return pl.escape_regex(unit)
    return f"(?{'i' if len(stem) > 2 else ''}:{pl.escape_regex(stem)}e?s?)"


def _parse(cells: pl.Series, table: Table, column: str, unit: str) -> pl.DataFrame:
    """The parts of `Numbers`, in their order, for cells that are not plain numbers."""
    text = cells.str.strip_chars(PADDING)
    missing = is_missing_value(text)
    if not text.str.contains(r"(?i)\d|inf|∞|true|false").any():  # the common case, and much quicker
        none = missing & False
        return _parts(text.cast(pl.Float64, strict=False), ~missing, none, none, none)
    digits = _bare(text.str.replace(f"{_spellings(unit)}$", "") if unit else text)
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
                continue
            if mark == ",":
                use_comma |= these
            if mark != sign and table.notation.is_guess(column, mark):
                assumed |= these
    with_point = digits.str.replace_all(".", "", literal=True).str.replace(",", ".", literal=True)
    plain = with_point.zip_with(use_comma, digits.str.replace_all(",", "", literal=True))
    value = plain.cast(pl.Float64, strict=False).set(~(point | comma), None)
    value = (value / 100).zip_with(percent, value)
    if unit == DAY:
        value = value.fill_null(read_durations(text))
    stray = value.is_null() & ~missing
    return _parts(value, stray, percent & ~stray, unsettled, assumed)


def _parts(value: pl.Series, *flags: pl.Series) -> pl.DataFrame:
    return pl.DataFrame({"value": value} | {str(place): flag for place, flag in enumerate(flags)})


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


def read_durations(text: pl.Series) -> pl.Series:
    """01:30:00, "1 days 02:00:00", "2 hours 5 min" and PT90M in days; null for anything else."""
    days = pl.repeat(None, len(text), dtype=pl.Float64, eager=True)
    for form in (_WRITTEN, _ISO):
        if not text.str.contains(form).any():
            continue
        minus, *parts = text.str.extract_groups(form).struct.unnest()
        seconds = [
            part.cast(pl.Float64, strict=False).fill_null(0) * size
            for part, size in zip(parts, [*_PARTS.values(), 3_600, 60, 1], strict=False)
        ]
        words, clock = (sum(some, seconds[0] * 0) for some in (seconds[:5], seconds[5:]))
        # Python and pandas write minus one hour as "-1 days +23:00:00": the sign is for the days alone.
        negative = (clock - words).zip_with(words > 0, -clock)
        total = negative.zip_with(minus.is_not_null(), words + clock)
        found = text.str.contains(form) & text.str.contains(r"\d")
        days = days.fill_null((total / 86_400).set(~found.fill_null(False), None))
    return days
