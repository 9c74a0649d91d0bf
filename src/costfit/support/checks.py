"""Checks on the values that a user gives."""

import math
from collections.abc import Callable, Collection, Iterable, Mapping
from contextlib import suppress
from decimal import Decimal
from numbers import Integral, Real
from typing import Any

from costfit.errors import CostfitError
from costfit.support.spelling import did_you_mean

# Past this ratio the cheaper mistake is lost in the rounding of the dearer one.
MAX_COST_RATIO = 1e9
MAX_UNIT = 40  # characters: it is repeated in headings

Check = Callable[[str, Any], Any]
"""From an option's keyword and its value to the value that the code uses, or a `CostfitError`."""

_DECIMAL_MARKS = {"point": ".", ".": ".", "comma": ",", ",": ","}
_SEPARATORS = {
    "tab": "\t",
    "\\t": "\t",
    "comma": ",",
    "semicolon": ";",
    "space": " ",
    "bar": "|",
    "pipe": "|",
}


def check_costs(given: Mapping[str, object], default: float | None = None) -> list[float]:
    """Costs, keyed by their names, as floats. They must be positive and comparable."""
    costs: list[float] = []
    for name, cost in given.items():
        cost = default if cost is None else cost
        if not isinstance(cost, Real) or not math.isfinite(cost) or cost <= 0:
            raise CostfitError(f"The {name} cost is {cost!r}. Give a finite number above 0, such as 4.")
        costs.append(float(cost))
    if max(costs) > MAX_COST_RATIO * min(costs):
        raise CostfitError(
            f"The {' and '.join(given)} costs differ by a factor of more than {MAX_COST_RATIO:,.0f}. "
            "Give both in the same unit."
        )
    return costs


def is_a_ratio(first: float, second: float) -> bool:
    """Whether two costs are above 0 and comparable."""
    return 0 < max(first, second) <= MAX_COST_RATIO * min(first, second)


def as_target(keyword: str, given: object) -> object:
    """The name of the target. Its values are refused, since scikit-learn's habit is to pass them."""
    if isinstance(given, Collection) and not isinstance(given, str):
        raise CostfitError(
            f"The {keyword} must be the name of a column, and not its values. Put them in the table, as in "
            'fit(X.assign(y=y), "y"), or use CostClassifier or CostRegressor, which take X and y.'
        )
    return given


def as_cost(keyword: str, given: object) -> float | str | None:
    """A cost as a number or, where it is other text, as the name of a column."""
    if isinstance(given, str):
        try:
            given = float(given)
        except ValueError:
            return given
    if given is None:
        return None
    if isinstance(given, Iterable):
        raise CostfitError(
            f"{flag(keyword)} holds several values. For costs by row, put them in a column and give its name."
        )
    if not isinstance(given, Real) or not within(given, Real, 0):
        raise CostfitError(
            f"The {keyword.removesuffix('_cost').replace('_', '-')} cost is {given!r}. Give {flag(keyword)} "
            "a finite number that is not negative, such as 4, or the name of a column."
        )
    return float(given)


def as_share(keyword: str, given: object) -> float | None:
    """A share from 0 to 1, which may be written like 16%."""
    share = given
    if isinstance(given, str):
        with suppress(ArithmeticError, ValueError):
            text = given.strip()
            share = float(Decimal(text.removesuffix("%")) / (100 if text.endswith("%") else 1))
    if share is None:
        return None
    if not isinstance(share, Real) or not within(share, Real, 0, 1):
        rows = " For a number of rows, use --top of predict." if keyword == "capacity" else ""
        raise CostfitError(
            f"{flag(keyword)} is {given}. Give a share from 0 to 1, such as 0.2, or write it as 20%.{rows}"
        )
    return float(share)


def as_coverage(keyword: str, given: object) -> object:
    if as_share(keyword, given) in (0, 1):
        raise bad_value(keyword, given, "a share above 0 and below 1, such as 0.9")
    return given


def as_penalty(keyword: str, given: object) -> object:
    if isinstance(given, str):
        with suppress(ValueError):
            given = float(given)
    if given not in ("min", "1se") and not within(given, Real, 0):
        refusal = bad_value(keyword, given, "min, 1se, or a number that is 0 or more")
        raise CostfitError(f"{refusal}{did_you_mean(given, ('min', '1se'))}")
    return given


def as_unit(keyword: str, given: object) -> str:
    if not (isinstance(given, str) and 0 < len(given.strip()) <= MAX_UNIT):
        raise bad_value(keyword, given, f"up to {MAX_UNIT} characters, such as $ or 'bed days'")
    return given.strip()


def as_one_score(keyword: str, given: object) -> str:
    names = list(dict.fromkeys(given)) if isinstance(given, list | tuple) else [given]
    if len(names) != 1:
        raise CostfitError(
            f"{flag(keyword)} is given {len(names)} times, and an audit judges one score. To compare two, "
            "give the one in use today to --baseline."
        )
    return str(names[0])


def as_row_number(keyword: str, given: object) -> object:
    if isinstance(given, bool) or not within(given, Integral, 1):
        raise CostfitError(f"{flag(keyword)} must be a row's number, counting from 1, not {given!r:.60}.")
    return given


def as_separator(keyword: str, given: object) -> str:
    mark = _SEPARATORS.get(str(given).lower(), str(given))
    if len(mark) != 1 or mark.isalnum() or mark in '"\r\n\0':
        raise CostfitError(
            f"{flag(keyword)} must be one character other than a letter, a digit or a quotation mark, or "
            f"one of tab, comma, semicolon, space and bar, not {mark!r:.60}.{did_you_mean(mark, _SEPARATORS)}"
        )
    return mark


def as_date_order(keyword: str, given: object) -> object:
    if given not in ("dmy", "mdy"):
        hint = did_you_mean(given, ("dmy", "mdy"))
        raise CostfitError(f"{flag(keyword)} must be dmy or mdy, not {given!r:.60}.{hint}")
    return given


def as_decimal_mark(keyword: str, given: str) -> str:
    if given not in _DECIMAL_MARKS:
        hint = did_you_mean(given, _DECIMAL_MARKS)
        raise CostfitError(f"{flag(keyword)} must be point or comma, not {given!r:.60}.{hint}")
    return _DECIMAL_MARKS[given]


def as_encoding(keyword: str, given: str) -> str:
    try:
        "a".encode(given or "utf-8")
    except (LookupError, ValueError) as error:
        raise CostfitError(
            f"There is no encoding {given!r:.60}. Give {flag(keyword)} a name such as utf-8 or cp1251."
        ) from error
    return given


def between(kind: type, low: float, high: float = math.inf, wanted: str | None = None) -> Check:
    """A check for a number of this kind, from `low` to `high`."""
    number = "a whole number" if kind is Integral else "a number"
    extent = f"that is {low} or more" if high == math.inf else f"from {low} to {high}"

    def check(keyword: str, given: object) -> object:
        if not within(given, kind, low, high):
            raise bad_value(keyword, given, wanted or f"{number} {extent}")
        return given

    return check


def bad_value(keyword: str, given: object, wanted: str) -> CostfitError:
    return CostfitError(f"{flag(keyword)} is {given!r:.60}. Give {wanted}.")


def bad_choice(keyword: str, given: object, choices: Collection[str]) -> CostfitError:
    refusal = bad_value(keyword, given, f"one of {', '.join(choices)}")
    return CostfitError(f"{refusal}{did_you_mean(given, choices)}")


def within(value: object, kind: type, low: float, high: float = math.inf) -> bool:
    """Whether a value is a finite number of this kind, from `low` to `high`."""
    if not isinstance(value, kind) or not isinstance(value, Real):
        return False
    return math.isfinite(value) and low <= float(value) <= high


def flag(keyword: str) -> str:
    """A keyword as it is typed on the command line."""
    return "--" + keyword.replace("_", "-")
