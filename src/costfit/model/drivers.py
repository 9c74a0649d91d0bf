"""A scorer's effects gathered by column, with every level set against the average case."""

import math
from collections.abc import Sequence

import polars as pl
from msgspec import Struct

from costfit.columns.encoding import MISSING_LEVEL
from costfit.learners.scorer import Coefficient, Curve, Scorer


class Driver(Struct, gc=False):
    """One column's part in the score: a line or a curve, and levels. A number's only level is its gaps."""

    column: str
    line: Coefficient | None = None
    curve: Curve | None = None
    levels: dict[str, tuple[float, float]] = {}
    """Each level's change of the score, and its share of the training rows."""
    importance: float = 0.0
    """The standard deviation of its contribution."""


def drivers_of(scorer: Scorer) -> dict[str, Driver]:
    """By column, the most important first."""
    drivers = {name: Driver(name) for name in scorer.columns}
    terms, averages, variances = (
        scorer.coefficients(),
        dict.fromkeys(drivers, 0.0),
        dict.fromkeys(drivers, 0.0),
    )
    for term in terms:
        if term.kind == "level":
            averages[term.column] += term.value * term.share
    for term in terms:
        driver, change = drivers[term.column], term.value - averages[term.column]
        variances[term.column] += change * change * (term.share if term.kind == "level" else term.spread**2)
        if term.kind == "number":
            driver.line = term
        else:
            driver.levels[MISSING_LEVEL if term.level is None else term.level] = change, term.share
    for name, driver in drivers.items():
        driver.importance = math.sqrt(variances[name])
    for curve in scorer.curves():
        driver = drivers[curve.column]
        driver.importance = math.hypot(driver.importance, curve.importance)
        if curve.shares:
            driver.levels = dict(
                zip(map(str, curve.x), zip(curve.effect, curve.shares, strict=True), strict=True)
            )
        else:
            driver.curve = curve
    for term in scorer.products():
        for factor in term.factors:  # each takes half, as in the contributions
            driver = drivers[factor.column]
            driver.importance = math.hypot(driver.importance, term.value * term.spread / 2)
    return {each.column: each for each in sorted(drivers.values(), key=lambda each: -each.importance)}


def typical_rows(scorer: Scorer, changes: Sequence[dict[str, float | str | None]] = ({},)) -> pl.DataFrame:
    """A row of medians and commonest levels, for each set of changes to it. A change may name a band."""
    columns, bands = [], scorer.bands()
    for name, typical in scorer.typical().items():
        values = [change.get(name, typical) for change in changes]
        if name in bands:
            values = [bands[name].value_in(each) if isinstance(each, str) else each for each in values]
        is_category = typical is None or isinstance(typical, str)
        kind = (
            pl.Enum(sorted({str(each) for each in values if each is not None})) if is_category else pl.Float64
        )
        columns.append(pl.Series(name, values, kind))
    return pl.DataFrame(columns)


def pairs_of(scorer: Scorer) -> list[tuple[str, str]]:
    """The pairs of columns that have products."""
    return list(dict.fromkeys((term.factors[0].column, term.factors[1].column) for term in scorer.products()))


def partners_of(scorer: Scorer) -> dict[str, list[str]]:
    """For each column of those pairs, the columns with which its effect differs."""
    partners: dict[str, list[str]] = {}
    for pair in pairs_of(scorer):
        for name, other in (pair, pair[::-1]):
            partners.setdefault(name, []).append(other)
    return partners
