"""Checks on the numbers that a user gives."""

import math
from collections.abc import Iterable, Mapping
from contextlib import suppress
from decimal import Decimal
from numbers import Real

from costfit.errors import CostfitError

# Past this ratio the cheaper mistake is lost in the rounding of the dearer one.
MAX_COST_RATIO = 1e9
MAX_UNIT = 40  # characters: it is repeated in headings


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
        rows = " For a number of rows, use --top of predict." * (keyword == "capacity")
        raise CostfitError(
            f"{flag(keyword)} is {given}. Give a share from 0 to 1, such as 0.2, or write it as 20%.{rows}"
        )
    return float(share)


def as_unit(given: object) -> str | None:
    if given is not None and not (isinstance(given, str) and 0 < len(given.strip()) <= MAX_UNIT):
        raise CostfitError(
            f"--cost-unit is {given!r:.60}. Give up to {MAX_UNIT} characters, such as $ or 'bed days'."
        )
    return given.strip() if isinstance(given, str) else None


def within(value: object, kind: type, low: float, high: float = math.inf) -> bool:
    """Whether a value is a finite number of this kind, from `low` to `high`."""
    if not isinstance(value, kind) or not isinstance(value, Real):
        return False
    return math.isfinite(value) and low <= float(value) <= high


def flag(keyword: str) -> str:
    """A keyword as it is typed on the command line."""
    return "--" + keyword.replace("_", "-")
