"""Guessing what a column means from its training cells."""

from functools import cached_property

import numpy as np
import polars as pl
from msgspec import Struct
from msgspec.structs import replace

from costfit.columns.codes import (
    CODE,
    ENDS_IN_ID,
    IDENTIFIER,
    KEY,
    are_codes,
    are_serial,
    are_whole,
    has_trailing_zero_variants,
    is_named,
)
from costfit.columns.placeholders import find_placeholders
from costfit.columns.schema import CategoryRule, DateRule, NumberRule, Rule
from costfit.errors import CostfitError, Notice
from costfit.support.arrays import Floats, Ints, Mask
from costfit.support.limits import FEWEST_PEOPLE
from costfit.support.numerics import groups_by
from costfit.tables.cells import PADDING, count_rows, is_missing_value, quote, quote_some
from costfit.tables.dates import DATE_START, read_dates
from costfit.tables.levels import level_names
from costfit.tables.notation import Marks
from costfit.tables.numbers import (
    DAY,
    Numbers,
    read_durations,
    read_numbers,
    shared_currency,
    shared_unit,
    without_open_end,
)
from costfit.tables.table import Table, is_unnamed

FEW_WORDS = 5  # room for a survey's non-answers, such as "refused", in a column of numbers
NEARLY_ALL = 0.9  # the share of distinct values in an identifier; under 1, since some ids repeat
_BAND = r"\d ?(-|–|to) ?\D?\d"
_NO_TEXT = pl.Series([], dtype=pl.String)
_DOUBTS = (
    Notice(
        "read_as_codes",
        "Numbers that look like codes were read as categories, in {}.",
        "Pass a column of amounts to --numeric.",
    ),
    Notice(
        "possible_codes",
        "Numbers under the name of a code spread like amounts, and were read so, in {}.",
        "Pass codes to --categorical, amounts to --numeric.",
    ),
    Notice(
        "possible_identifier",
        "Whole numbers that differ in every row, as identifiers do, were used to predict: {}.",
        "Pass an identifier to --drop, and an amount or a trend to --numeric.",
    ),
)


class Guess(Struct, frozen=True):
    """A column's rule, or None where it is left out; with a phrase for the report, and any warnings."""

    rule: Rule | None
    detail: str = ""
    notices: tuple[Notice, ...] = ()
    doubt: str = ""
    """The code of a warning that is given once for all the columns it concerns."""


class Evidence(Struct, frozen=True, dict=True):
    """The training rows. Guesses rest on weights and on distinct rows, so copies act as a weight."""

    table: Table
    weight: Floats
    weight_column: str | None = None
    ids: tuple[Ints, ...] = ()
    """Each row's number by the group, and by each other column that names people."""
    totals: Floats | None = None
    """The events of each row, in a table of totals for many people."""

    @cached_property
    def fewest_people(self) -> int:
        """With fewer groups than FEWEST_PEOPLE, a level that all have tells none apart."""
        return min([FEWEST_PEOPLE, *(int(each.max()) + 1 for each in self.ids)])

    def people(self, cell: Ints, cells: int) -> Floats:
        """How many people have a row in each cell."""
        counts = np.ones(len(cell)) if self.counts is None else self.counts
        cases = np.bincount(cell, counts if self.totals is None else np.maximum(counts, self.totals), cells)
        return np.min([cases, *(groups_by(cell, each, cells) for each in self.ids)], axis=0).astype(float)

    def quoted(self, column: str, rows: pl.Series | Mask, most: int = 5) -> str:
        """Those cells of some rows that enough people have for a saved warning to show them."""
        cells = self.table.distinct(column)
        places = cells.places.cast(pl.Int64).set(~pl.Series(rows), None).fill_null(len(cells.cells))
        shown = self.people(places.to_numpy(), len(cells.cells) + 1)[:-1] >= self.fewest_people
        return quote_some(cells.cells.filter(pl.Series(shown)).sort(), most)

    @cached_property
    def counts(self) -> Floats | None:
        """The weights, if they count copies: whole numbers, and not all 1."""
        whole = self.weight.round()
        return whole if (whole != 1).any() and np.allclose(self.weight, whole, rtol=1e-9, atol=0) else None

    def weight_of(self, rows: Mask) -> float:
        return float(self.weight[rows].sum())

    def count_distinct(self, rows: pl.Series) -> int:
        return self._row_hashes.filter(rows).n_unique()

    @cached_property
    def _row_hashes(self) -> pl.Series:
        plain = [
            cells
            for cells in self.table.frame
            if cells.name != self.weight_column and not (cells.dtype.is_object() or cells.dtype.is_nested())
        ]
        return pl.DataFrame({str(place): cells for place, cells in enumerate(plain)}).hash_rows()


def guess_column(evidence: Evidence, column: str) -> Guess:
    table = evidence.table
    if is_unnamed(column) and _could_label_rows(evidence, column):
        advice = "Give it a name, or pass it to --numeric or --categorical, to use it."
        return _left_out(column, "unnamed_column", "has no heading", advice)
    kind = table.frame.get_column(column).dtype
    if isinstance(kind, pl.Categorical | pl.Enum):
        return _guess_levels(evidence, column, category_rule(table, column), "text")
    rule, numbers = number_rule(table, column, open_ends=True)
    if (numbers.stray.any() or rule.unit) and looks_like_dates(table, column):
        return _guess_dates(evidence, column)
    if not is_numeric(evidence, column, numbers):
        return _guess_text(evidence, column, numbers)
    guess = _as_numbers(evidence, rule, numbers)
    if rule.unit or rule.percent_signs:
        return guess
    values = numbers.values[numbers.present]
    text = table.cells(column) if kind == pl.String else _NO_TEXT
    is_code = are_codes(column, text, values, evidence.weight[numbers.present])
    whole = are_whole(values)
    distinct = np.unique(values) if whole else values[:0]
    named = whole and is_named(IDENTIFIER, column)
    if is_code or (named and (is_named(KEY, column) or are_serial(distinct, named=True))):
        codes = _guess_levels(evidence, column, category_rule(table, column, codes=True), "codes")
        if codes.rule is None:
            return codes
        if is_code or codes.notices:
            return replace(codes, doubt="read_as_codes")
    if len(distinct) >= 50 and are_serial(distinct, named=is_named(ENDS_IN_ID, column)):
        # Amounts tie about half as often as they lie one apart. A few ids entered twice are far rarer.
        ties = evidence.count_distinct(pl.Series(numbers.present)) - len(distinct)
        if 20 * ties <= (np.diff(distinct) == 1).sum():
            return replace(guess, doubt="possible_identifier")
    return replace(guess, doubt="possible_codes") if whole and is_named(CODE, column) else guess


def doubts(guesses: dict[str, Guess]) -> list[Notice]:
    """One warning for each kind of doubt, naming its columns."""
    return [
        replace(notice, message=notice.message.format(quote_some(names, 20)))
        for notice in _DOUBTS
        if (names := [name for name, guess in guesses.items() if guess.doubt == notice.code])
    ]


def _could_label_rows(evidence: Evidence, column: str) -> bool:
    """Whether a column is empty, or holds many different whole numbers or words."""
    numbers, distinct = read_numbers(evidence.table, column), len(evidence.table.distinct(column).cells)
    rows = evidence.count_distinct(pl.repeat(True, len(evidence.table), eager=True))
    return are_whole(numbers.distinct()) and (distinct <= 1 or distinct >= min(20, rows / 2))


def as_numbers(table: Table, column: str, evidence: Evidence | None = None) -> Guess:
    """The rule for a column that the user has declared numeric."""
    evidence = evidence or Evidence(table, np.ones(len(table)))
    if looks_like_dates(table, column):
        read_dates(table, column).checked(table, column)
        return _guess_dates(evidence, column)
    rule, numbers = number_rule(table, column, open_ends=True)
    if numbers.stray.any() and not numbers.present.any():
        raise CostfitError(
            f"{table.place(column, numbers.stray)}, and no cell of that column is a number. "
            "Take it out of --numeric."
        )
    return _as_numbers(evidence, rule, numbers)


def number_rule(table: Table, column: str, open_ends: bool = False) -> tuple[NumberRule, Numbers]:
    numbers = read_numbers(table, column)
    unit = DAY if table.frame.get_column(column).dtype == pl.Duration else ""
    words = _stray_words(table, column, numbers) if numbers.stray.any() else _NO_TEXT
    if len(words) and not numbers.present.any() and not words.str.contains(r"\d").any():
        open_ends = False  # plain words, which is the common case, and quick to see
    elif len(words):
        closed = without_open_end(words)
        # Bands such as <5, >7 and >8 are levels: only the two ends of a run of numbers are open.
        ends = closed.filter(closed != words).n_unique()
        plain = len(numbers.distinct()) + words.filter(closed == words).str.contains(r"\d").sum()
        open_ends = open_ends and plain > ends
        words = closed.filter(closed.cast(pl.Float64, strict=False).is_null()) if open_ends else words
        # 3A and 4A are wards; 3 kg and 4 kg, or a long run like 3kg, 4kg..., are amounts.
        if len(words) > 10 or words.str.contains(r"\d\s|^\D*$").all():
            unit = shared_unit(words)
        if unit in ("", "days") and _are_durations(numbers, words):
            unit = DAY
        numbers = read_numbers(table, column, unit, open_ends) if unit or (open_ends and ends) else numbers
    signs = bool(numbers.percent.any())
    values = numbers.values[numbers.percent] if signs else numbers.values
    is_text = numbers.stray.any() and not numbers.present.any()
    marks = Marks() if is_text else table.notation.settled(column)
    currency = "" if is_text else shared_currency(table.frame.get_column(column).alias(""))
    beyond_one = bool((np.abs(values) > 1).any())
    return NumberRule(column, unit, signs, beyond_one, *marks, open_ends, currency=currency), numbers


def _are_durations(numbers: Numbers, words: pl.Series) -> bool:
    """Whether lengths of time outnumber both other words and bare numbers, whose unit is unknown."""
    if not words.str.contains(r"(?i)\d(:\d\d:| ?(week|day|hour|hr|min|sec))|^-?PT?\d").any():
        return False
    found = read_durations(words.str.strip_chars(PADDING))
    return found.count() > found.null_count() and bool(numbers.stray.sum() > numbers.present.sum())


def category_rule(table: Table, column: str, codes: bool | None = None) -> CategoryRule:
    cells = table.cells(column)
    if cells.dtype != pl.String:
        return CategoryRule(column, codes=cells.dtype.is_numeric())
    text = table.distinct(column).cells.str.strip_chars(PADDING)
    text = text.filter(~is_missing_value(text)).unique()
    if codes is None:
        codes = len(text) > 0 and text.str.contains(r"^-?\d+([.,]\d+)?$").all()
    # A spreadsheet strips 02134 to 2134. Where all codes are equally long, the zeros can be put back.
    digits = text.filter(text.str.contains(r"^[0-9]{1,30}$"))
    lengths = digits.str.len_bytes().unique()
    width = lengths[0] if len(lengths) == 1 and digits.str.contains("^0[0-9]").any() else 0
    marks = table.notation.settled(column) if text.str.contains(r"^-?\d+[.,]\d+$").any() else Marks()
    return CategoryRule(column, codes, width, has_trailing_zero_variants(text), False, *marks)


def is_numeric(evidence: Evidence, column: str, numbers: Numbers) -> bool:
    """Whether a column is numbers, perhaps with a few stray words such as "refused"."""
    if not (numbers.stray.any() and numbers.present.any()):
        return bool(numbers.present.any())
    words = _stray_words(evidence.table, column, numbers).str.to_lowercase().unique()
    if words.str.contains(r"^\p{L}{1,2}\d").sum() > 1:  # such as V57 and E11
        return False
    if words.str.contains(_BAND).any() and len(numbers.distinct()) <= 2 * FEW_WORDS:  # 0, 1, 2-4 and 5+
        return False
    if len(words) > FEW_WORDS:  # reasons for a blank, or slips, among many measurements
        with_digits = evidence.table.cells(column).str.contains(r"\d").fill_null(False).to_numpy()
        present = evidence.weight_of(numbers.present)
        return (
            len(numbers.distinct()) > max(len(words), 2 * FEW_WORDS)
            and present >= evidence.weight_of(numbers.stray)
            and present >= 20 * evidence.weight_of(numbers.stray & with_digits)
        )
    mostly_numbers = evidence.weight_of(numbers.present) >= 4 * evidence.weight_of(numbers.stray)
    return mostly_numbers or len(numbers.distinct()) > 2 * len(words)


def looks_like_dates(table: Table, column: str) -> bool:
    cells = table.cells(column)
    if cells.dtype != pl.String:
        return cells.dtype.is_temporal()
    if not table.distinct(column).cells.str.contains(DATE_START).any():
        return False
    dates = read_dates(table, column)
    found = dates.days.is_not_null() & cells.str.contains(DATE_START)
    others = cells.filter(dates.stray | (dates.days.is_not_null() & ~found)).n_unique()
    distinct = dates.days.filter(found).n_unique() + cells.filter(dates.contrary).n_unique()
    return distinct > others and others <= max(FEW_WORDS, distinct // 20)


def _guess_dates(evidence: Evidence, column: str) -> Guess:
    table = evidence.table
    dates = read_dates(table, column)
    if dates.unsettled.any():
        why = "holds dates in which either the day or the month could come first"
        advice = "Pass --date-order dmy or --date-order mdy, or write them like 2024-01-31, to use them."
        return _left_out(column, "ambiguous_dates", why, advice)
    rule = DateRule(column, dates.day_first, dates.first_year, table.notation.has_dotted_dates(column))
    notices = _stray_notices(evidence, column, dates.stray, "dates")
    if dates.short.any():
        days = np.floor(dates.days.filter(dates.short).to_numpy()).astype(int)
        first, last = np.array([days.min(), days.max()], "datetime64[D]").astype("datetime64[Y]")
        first, last = (10 * ((1970 + year.astype(int)) // 10) for year in (first, last))
        message = f"Column {quote(column)} has years of two digits, which were read as {first} to {last + 9}."
        notices += (Notice("century_assumed", message, "If that is wrong, write years with four digits."),)
    rule = replace(rule, placeholders=find_placeholders(dates.days.to_numpy(), evidence.counts, is_date=True))
    return Guess(rule, "a trend, in days since 1970", notices)


def _as_numbers(evidence: Evidence, rule: NumberRule, numbers: Numbers) -> Guess:
    detail = "percentages, as shares of 1" if rule.percent_signs else f"in {rule.unit}" if rule.unit else ""
    detail = "in days" if rule.unit == DAY else detail
    return Guess(rule, detail, _stray_notices(evidence, rule.name, numbers.stray, "numbers"))


def _guess_text(evidence: Evidence, column: str, numbers: Numbers) -> Guess:
    guess = _guess_levels(evidence, column, category_rule(evidence.table, column), "text")
    if guess.rule is None or len(numbers.distinct()) <= FEW_WORDS:
        return guess
    examples = evidence.quoted(column, numbers.stray, 3)
    words = f"words such as {examples}" if examples else "words"
    notice = Notice(
        "mixed_column",
        f"Column {quote(column)} mixes numbers with {words}, and was read as a category.",
        "If it is a quantity, pass it to --numeric: the words then count as missing.",
    )
    return Guess(guess.rule, "numbers and words", (*guess.notices, notice))


def _guess_levels(evidence: Evidence, column: str, rule: CategoryRule, kind: str) -> Guess:
    """A category, unless its levels are so many that each names a row or a person."""
    levels = rule.levels(evidence.table, column)
    names, filled = level_names(levels), levels.is_not_null()
    detail = "codes" if kind == "codes" else ""
    if len(names) < (5 if filled.all() else 20):
        return Guess(rule, detail)
    share = len(names) / evidence.count_distinct(filled)
    advice = f"Pass it to {'--numeric or ' * (kind == 'codes')}--categorical to use it."
    if share > 0.5 and len(names) >= 20 and np.median(names.str.count_matches(" ")) >= 3:
        return _left_out(column, "free_text", "is free text", advice)
    # A short table of totals by ward has a row for each ward, but its weights show that wards repeat.
    seldom_repeated = len(names) >= 50 or len(names) >= NEARLY_ALL * evidence.weight_of(filled.to_numpy())
    if (share >= NEARLY_ALL and seldom_repeated and (kind == "text" or is_named(IDENTIFIER, column))) or (
        share > 0.5 and len(names) >= 50 and is_named(KEY, column)
    ):
        return as_identifier(column, advice)
    return Guess(rule, detail)


def as_identifier(column: str, advice: str) -> Guess:
    return _left_out(column, "identifier", "is an identifier", advice)


def _stray_notices(evidence: Evidence, column: str, stray: pl.Series | Mask, kind: str) -> tuple[Notice, ...]:
    if not stray.any():
        return ()
    words, rows = evidence.quoted(column, stray) or "other text", count_rows(int(stray.sum()))
    message = f"Column {quote(column)} was read as {kind}, with {words} as missing ({rows})."
    return (Notice("stray_words", message, "Correct those cells, or pass the column to --categorical."),)


def _left_out(column: str, code: str, why: str, advice: str) -> Guess:
    notice = Notice(code, f"Column {quote(column)} {why}, and was left out.", advice)
    return Guess(None, why.removeprefix("is "), (notice,))


def _stray_words(table: Table, column: str, numbers: Numbers) -> pl.Series:
    return table.distinct(column).among(numbers.stray).cast(pl.String).sort()
