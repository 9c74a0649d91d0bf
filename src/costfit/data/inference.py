"""Guessing what a column means from its name and its training cells."""

import re
from dataclasses import dataclass
from functools import cached_property

import numpy as np
import polars as pl

from costfit.arrays import Floats, Mask
from costfit.data.cells import PADDING, count_rows, is_missing_value, quote, quote_some
from costfit.data.dates import DATE_START, read_dates
from costfit.data.levels import level_names
from costfit.data.numbers import Numbers, read_numbers, shared_unit
from costfit.data.schema import CategoryRule, DateRule, NumberRule, Rule
from costfit.data.table import Table, is_unnamed
from costfit.errors import CostfitError, Notice

FEW_WORDS = 5
NEARLY_ALL = 0.9

# Patterns for a name in lower case, with spaces between its words.
_CODE = r"(.* )?(id|cd|fips)( ?\d+)?|id .*|.*code( ?\d+)?|(.* )?(code|zip)\d*( .*)?"
_SUBJECTS = "patient|person|subject|participant|member|customer|client|user|student|employee"
_SUBJECT = rf"(.* )?({_SUBJECTS}|account|household) ?(id|nbr|no|nr|num|number|key)|{_SUBJECTS}|id|mrn"
_KEY = rf"{_SUBJECT}|id .*|(.* )?(id|nbr|uuid|guid|identifier)|(row|record|case|order|visit|encounter)id"
_IDENTIFIER = rf"{_KEY}|(.* )?(no|nr|num|number|key)|index|idx|row ?(names?|index|number)?"


@dataclass(frozen=True)
class Guess:
    """A column's rule, or None where it is left out; with a phrase for the report, and any warnings."""

    rule: Rule | None
    detail: str = ""
    notices: tuple[Notice, ...] = ()


@dataclass(frozen=True)
class Evidence:
    """The training rows. Guesses rest on weights and on distinct rows, so that copies equal a weight."""

    table: Table
    weight: Floats
    weight_column: str | None = None
    grouped: bool = False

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
    if is_unnamed(column):
        return _left_out(column, "unnamed_column", "has no heading", "Give it a name to use it.")
    if table.frame.get_column(column).dtype in (pl.Categorical, pl.Enum):
        return _guess_levels(evidence, column, category_rule(table, column), "text")
    rule, numbers = number_rule(table, column)
    if numbers.stray.any() and looks_like_dates(table, column):
        return _guess_dates(table, column)
    if not is_numeric(evidence, column, numbers):
        return _guess_text(evidence, column, numbers)
    if not _are_whole(numbers.values[numbers.present]):
        return _as_numbers(table, rule, numbers)
    is_code = _is_named(_CODE, column) or _is_zero_padded(table.cells(column))
    if is_code or _is_named(_IDENTIFIER, column):
        codes = _guess_levels(evidence, column, category_rule(table, column, codes=True), "codes")
        if is_code or codes.rule is None or codes.notices:
            return codes
    return _as_numbers(table, rule, numbers)


def as_numbers(table: Table, column: str) -> Guess:
    """The rule for a column that the user has declared numeric."""
    if looks_like_dates(table, column):
        read_dates(table, column).checked(table, column)
        return _guess_dates(table, column)
    rule, numbers = number_rule(table, column)
    if numbers.stray.any() and not numbers.present.any():
        raise CostfitError(
            f"{table.place(column, numbers.stray)}, and no cell of that column is a number. "
            "Take it out of --numeric."
        )
    return _as_numbers(table, rule, numbers)


def number_rule(table: Table, column: str) -> tuple[NumberRule, Numbers]:
    numbers = read_numbers(table, column)
    unit = ""
    if numbers.stray.any():
        words = _stray_words(table, column, numbers)
        # 3A and 4A are wards; 3 kg and 4 kg, or a long run like 3kg, 4kg..., are amounts.
        if len(words) > 10 or words.str.contains(r"\d\s").all():
            unit = shared_unit(words)
        numbers = read_numbers(table, column, unit) if unit else numbers
    signs = bool(numbers.percent.any())
    values = numbers.values[numbers.percent] if signs else numbers.values
    return NumberRule(column, unit, signs, bool((np.abs(values) > 1).any())), numbers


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
    width = lengths[0] if len(lengths) == 1 and _is_zero_padded(digits) else 0
    decimals = text.filter(text.str.contains(r"^\d+\.\d*[1-9]0*$"))
    return CategoryRule(column, codes, width, decimals.str.strip_chars_end("0").n_unique() < len(decimals))


def is_numeric(evidence: Evidence, column: str, numbers: Numbers) -> bool:
    """Whether a column is numbers, perhaps with a few stray words such as "refused"."""
    if not (numbers.stray.any() and numbers.present.any()):
        return bool(numbers.present.any())
    words = _stray_words(evidence.table, column, numbers).str.to_lowercase().unique()
    if len(words) > FEW_WORDS or words.str.contains(r"^\p{L}{1,2}\d").sum() > 1:  # such as V57 and E11
        return False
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
    distinct = dates.days.filter(found).n_unique()
    return distinct > others and others <= max(FEW_WORDS, distinct // 20)


def _guess_dates(table: Table, column: str) -> Guess:
    dates = read_dates(table, column)
    if dates.unsettled.any():
        why = "holds dates in which either the day or the month could come first"
        return _left_out(column, "ambiguous_dates", why, "Write them like 2024-01-31 to use them.")
    rule = DateRule(column, table.notation.day_first(column))
    return Guess(rule, "a trend, in days since 1970", _stray_notices(table, column, dates.stray, "dates"))


def _as_numbers(table: Table, rule: NumberRule, numbers: Numbers) -> Guess:
    detail = "percentages, as shares of 1" if rule.percent_signs else f"in {rule.unit}" if rule.unit else ""
    return Guess(rule, detail, _stray_notices(table, rule.name, numbers.stray, "numbers"))


def _guess_text(evidence: Evidence, column: str, numbers: Numbers) -> Guess:
    guess = _guess_levels(evidence, column, category_rule(evidence.table, column), "text")
    if guess.rule is None or len(numbers.distinct()) <= FEW_WORDS:
        return guess
    words = quote_some(_stray_words(evidence.table, column, numbers), 3)
    notice = Notice(
        "mixed_column",
        f"Column {quote(column)} mixes numbers with words such as {words}, and was read as a category.",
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
    advice = "Pass it to --categorical to use it."
    if share > 0.5 and len(names) >= 20 and np.median(names.str.count_matches(" ")) >= 3:
        return _left_out(column, "free_text", "is free text", advice)
    repeats = _repeated_ids(column, len(names), int(filled.sum())) if not evidence.grouped else ()
    # A short table of totals by ward has a row for each ward, but its weights show that wards repeat.
    seldom_repeated = len(names) >= 50 or len(names) >= NEARLY_ALL * evidence.weight_of(filled.to_numpy())
    if (share >= NEARLY_ALL and seldom_repeated and (kind == "text" or _is_named(_IDENTIFIER, column))) or (
        share > 0.5 and len(names) >= 50 and _is_named(_KEY, column)
    ):
        why = "is an identifier, with its own value in most rows"
        return Guess(None, "an identifier", _left_out(column, "identifier", why, advice).notices + repeats)
    return Guess(rule, detail, repeats)


def _repeated_ids(column: str, distinct: int, rows: int) -> tuple[Notice, ...]:
    if not (_is_named(_SUBJECT, column) and 10 <= distinct < rows):
        return ()
    message = (
        f"Column {quote(column)} has {distinct:,} ids in {count_rows(rows)}. Rows of one id fall into both "
        "training and validation, which makes the model look better than it is."
    )
    return (Notice("repeated_ids", message, f"Pass --group {quote(column)} to keep them together."),)


def _stray_notices(table: Table, column: str, stray: pl.Series | Mask, kind: str) -> tuple[Notice, ...]:
    if not stray.any():
        return ()
    words = quote_some(table.distinct(column).among(stray).sort())
    rows = count_rows(int(stray.sum()))
    message = f"Column {quote(column)} was read as {kind}, with {words} as missing ({rows})."
    return (Notice("stray_words", message, "Correct those cells, or pass the column to --categorical."),)


def _left_out(column: str, code: str, why: str, advice: str) -> Guess:
    return Guess(
        None,
        why.removeprefix("is "),
        (Notice(code, f"Column {quote(column)} {why}, and was left out.", advice),),
    )


def _stray_words(table: Table, column: str, numbers: Numbers) -> pl.Series:
    return table.distinct(column).among(numbers.stray).cast(pl.String).sort()


def _are_whole(values: Floats) -> bool:
    return bool(np.isfinite(values).all() and (values == values.round()).all())


def _is_zero_padded(cells: pl.Series) -> bool:
    return cells.dtype == pl.String and cells.str.contains(r"^ *0[0-9]+ *$").any()


def _is_named(pattern: str, column: str) -> bool:
    """patientID and PATIENT_ID are both matched as "patient id"."""
    words = re.findall(r"[^\W_]+", re.sub(r"(?<=[a-z])(?=[A-Z])", " ", column[-200:]).lower())
    return bool(re.fullmatch(pattern, " ".join(words)))
