"""Whether numbers are amounts, codes or identifiers. A name may suggest it, but the values must agree."""

import re

import numpy as np
import polars as pl

from costfit.support.arrays import Floats
from costfit.support.numerics import distinct_places

# Patterns for a name in lower case, with spaces between its words.
_CODE_WORD = r"(id|cd|fips|zip|icd|\w*code)"
CODE = rf"(.* )?{_CODE_WORD}( \d+)?|(.* )?(id|fips|zip|icd|\w*code)\d+|id .*"
_HINT_OF_CODE = rf"(.* )?{_CODE_WORD}\d*( .*)?"
SUBJECTS = (
    "patient|person|subject|participant|member|customer|client|user|student|employee|respondent|applicant"
    "|borrower|donor|policy ?holder|card ?holder|beneficiary|resident|individual"
)
PERSON = (
    rf"(.* )?({SUBJECTS}) ?(id|uuid|guid|identifier)|(.* )?(patient|person|customer|user|full) ?name"
    r"|(.* )?(patient ?(nbr|no|nr|num|number|key)|mrn|ssn|(nhs|phone|passport|medical record) (no|number))"
    r"|u?subjid"
)
SUBJECT = (
    rf"(.* )?({SUBJECTS}|account|household) ?(id|nbr|no|nr|num|number|key|ref|hash)|{SUBJECTS}"
    r"|(pt|pat|subj|cust|emp) ?(nbr|no|nr|number)"
    r"|(p|pt|pat|u?subj|cust|emp)? ?id|mrn|(patient|participant|customer|client|employee) ?code"
)
KEY = rf"{SUBJECT}|id .*|(.* )?(id|nbr|uuid|guid|identifier)|(row|record|case|order|visit|encounter)id"
IDENTIFIER = rf"{KEY}|(.* )?(no|nr|num|number|key)|index|idx|row ?(names?|index|number)?"
ENDS_IN_ID = r"\w{0,8}(?<![aeiou])id"  # as custid does, but not paid

_SHORT_LIST = 30  # so few values lose little as levels, even if they are amounts
_NEIGHBOURS = 20  # amounts with so many pairs one apart have no tie in only 1 of 20,000 columns


def is_named(pattern: str, column: str) -> bool:
    """patientID and PATIENT_ID are both matched as "patient id"."""
    words = re.findall(r"[^\W_]+", re.sub(r"(?<=[a-z])(?=[A-Z])", " ", column[-200:]).lower())
    return bool(re.fullmatch(pattern, " ".join(words)))


def are_codes(column: str, text: pl.Series, values: Floats, weight: Floats) -> bool:
    """`values` are the column's numbers with their weights, and `text` its cells where they are text."""
    named, hinted = is_named(CODE, column), is_named(_HINT_OF_CODE, column)
    # One quick pass over all cells.
    odd = text.filter(text.str.contains(r"^ *0[0-9]|\.[0-9]+0$")) if len(text) else text
    written_so = len(odd) > 0 and (
        odd.str.contains(r"^ *0[0-9]+(\.[0-9]+)? *$").any() or has_trailing_zero_variants(text)
    )
    if not (hinted or written_so) or not np.isfinite(values).all():
        return False
    distinct, place = distinct_places(values)
    counts: Floats = np.bincount(place, weight).astype(np.float64)
    few, repeated = len(distinct) <= _SHORT_LIST, counts.sum() >= 2 * len(distinct)
    if written_so and _is_spelled_as_codes(text, named, few, repeated):
        return True
    if not are_whole(distinct):
        return (
            named and repeated and distinct[0] >= 1 and _are_isolated_peaks(np.round(distinct * 100), counts)
        )
    if not hinted:
        return False
    distinct, counts = (
        part[distinct >= 0] if (distinct < 0).sum() == 1 else part for part in (distinct, counts)
    )
    if not len(distinct) or distinct[0] < 0:
        return False
    low, high = distinct[0], distinct[-1]
    if not named:
        return bool(low >= 100 and _are_isolated_peaks(distinct, counts)) or (
            low >= 10_000 and _same_width(distinct)
        )
    numbered = len(distinct) >= 0.9 * (high - low + 1) or (repeated and is_named(KEY, column))
    like_postcodes = low >= 500 and np.mean(np.log10(distinct) >= np.floor(np.log10(high))) >= 0.6
    return bool(few or numbered or like_postcodes or _are_isolated_peaks(distinct, counts))


def has_trailing_zero_variants(text: pl.Series) -> bool:
    """Whether one number is written both like 345.1 and like 345.10."""
    if not text.str.contains(r"\.[0-9]*[1-9]0+$").any():
        return False
    decimals = text.filter(text.str.contains(r"^\d+\.\d*[1-9]0*$")).unique()
    return decimals.str.strip_chars_end("0").n_unique() < len(decimals)


def _is_spelled_as_codes(text: pl.Series, named: bool, few: bool, repeated: bool) -> bool:
    """Whether leading or trailing zeros mark codes, and not months, hours or fixed-width measurements."""
    text = text.unique().str.strip_chars()
    text = text.filter(text.str.contains(r"^[0-9]+(\.[0-9]+)?$"))
    if named or text.is_empty():
        return named
    widths = text.str.extract(r"^([0-9]+)").str.len_bytes().to_numpy()
    if not text.str.contains("^0[0-9]").any():
        return few or (repeated and widths.min() == widths.max() >= 3)
    if widths.max() <= 2:
        return False
    fixed_decimals = text.str.contains(".", literal=True).all() and text.str.len_bytes().n_unique() == 1
    return few or not fixed_decimals


def _are_isolated_peaks(distinct: Floats, counts: Floats) -> bool:
    """Whether most rows hold a value that recurs while those next to it hardly do. Amounts spread evenly."""
    if len(distinct) < 2:
        return False
    gaps = np.diff(distinct)
    adjacent = gaps == _step(gaps)
    beside = np.r_[0, counts[:-1] * adjacent] + np.r_[counts[1:] * adjacent, 0]
    return bool(counts[(counts >= 3) & (counts > 2 * beside)].sum() > counts.sum() / 2)


def are_serial(values: Floats, named: bool = False) -> bool:
    """Whether distinct whole numbers are serial numbers rather than measurements.

    Amounts with many pairs one apart would also have ties, and are seldom long, of one width and uniform.
    """
    values = np.sort(values)
    low, high = values[0], values[-1]
    if low < 0 or len(values) < (5 if named else 50):
        return False
    neighbours = int((np.diff(values) == 1).sum())
    if named:
        return neighbours >= min(_NEIGHBOURS, len(values) / 2) or _same_width(values) or _is_uniform(values)
    are_years = low >= 1500 and high <= 2100
    return (neighbours >= _NEIGHBOURS and not are_years) or (
        low >= 1e6 and _same_width(values) and _is_uniform(values) and _step(np.diff(values)) == 1
    )


def are_whole(values: Floats) -> bool:
    return bool(np.isfinite(values).all() and (values == values.round()).all())


def _step(gaps: Floats) -> int:
    """The unit to which numbers were rounded."""
    return int(np.gcd.reduce(np.minimum(gaps, 2**53).astype(np.int64)))


def _same_width(rising: Floats) -> bool:
    return len(f"{rising[0]:.0f}") == len(f"{rising[-1]:.0f}")


def _is_uniform(rising: Floats) -> bool:
    """Whether values are uniform by the Kolmogorov–Smirnov test, at the 1% level."""
    even = np.linspace(rising[0], rising[-1], len(rising))
    return bool(np.abs(rising - even).max() * len(rising) ** 0.5 < 1.63 * (rising[-1] - rising[0]))
