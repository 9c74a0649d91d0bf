"""What a randomised trial shows: the share of events that acting prevents, and whether chance made the arms.

`arm` is 1 for a row drawn to get the action, 0 for one drawn not to, and NaN for one outside the draw.
"""

from collections.abc import Iterator

import numpy as np
import polars as pl
from scipy.special import betaincinv, ndtr, stdtrit

from costfit.assess.resampling import RESAMPLES, Resamples
from costfit.errors import CostfitError, Notice, Place
from costfit.support.arrays import Floats, Ints, Mask
from costfit.support.numerics import distinct_places, sum_by

FALSE_ALARM_RATE = 0.01  # for the risk and all columns together
MOST_LEVELS = 30


def prevented_draws(y: Floats, arm: Floats, risk: Floats | None, resamples: Resamples) -> Floats:
    """Draws of 1 − the risk ratio of the arms. `resamples.estimate` gives their interval."""
    acted, held = arm_rates(y, arm, risk, resamples)
    return 1 - acted / held


def arm_rates(y: Floats, arm: Floats, risk: Floats | None, resamples: Resamples) -> tuple[Floats, Floats]:
    """Draws of the event rate with the action and without it, at the mean risk of both arms.

    Each arm's events are set against the sum of its risks. The draw gives both arms the same risks on
    average, so a wrong model biases nothing, provided that a row's risk owes nothing to its arm or outcome.
    """
    for side, words in ((1, "to get the action (1)"), (0, "to go without the action (0)")):
        if not resamples.weight[arm == side].sum():
            raise CostfitError(
                f"--trial compares two arms, but no case with a known outcome was drawn {words}. "
                "Add those cases, or give the column to --acted."
            )
    drawn = resamples.weight * np.isfinite(arm)
    relative = np.ones(len(y)) if risk is None or not drawn @ risk else risk / np.average(risk, weights=drawn)
    rng = np.random.default_rng(0)
    acted, held = (_rate_draws(y, arm == side, relative, resamples, rng) for side in (1, 0))
    if not held[0]:  # no ratio exists: share one more event between the arms, by their sizes
        extra = 1 / resamples.cases[np.isfinite(arm)].sum()
        acted[0], held[0] = acted[0] + extra, extra
    return acted, held


def _rate_draws(
    y: Floats, own: Mask, relative: Floats, resamples: Resamples, rng: np.random.Generator
) -> Floats:
    """Draws of one arm's event rate, at the mean risk of both.

    A bootstrap fails with few events. So it gives only the variance and the order of the draws, which pairs
    them with other figures. Their values are Jeffreys's, for the effective cases of Korn and Graubard.
    """
    weight = resamples.weight * own
    rate, expected = weight @ y / weight.sum(), weight @ relative
    adjusted = weight @ y / expected if expected else rate
    moves = resamples.total(np.where(own, y - adjusted * relative, 0.0))[1:]
    units = weight.sum() ** 2 / _squares(weight, resamples.cases, resamples.group)
    cases = units
    if 0 < rate < 1 and units > 1.5:
        cases = weight.sum() ** 2 * rate * (1 - rate) / max(moves.var(), 1e-12 * weight.sum() ** 2)
        # `estimate` allows for few groups in all, but one arm may have fewer.
        cases *= min(_widening(max(resamples.bundles, 2)) / _widening(max(units, 2)), 1)
    ranked = np.round(moves / weight.max(), 6)  # many tie, and rounding in their sums must not order them
    order = np.lexsort((rng.random(RESAMPLES), ranked)).argsort()
    draws = betaincinv(rate * cases + 0.5, (1 - rate) * cases + 0.5, (order + 0.5) / RESAMPLES)
    return np.append(rate, draws) * (weight.sum() / expected if expected else 1)


def _widening(units: float) -> float:
    return float(stdtrit(units - 1, 0.975) ** 2 * units / (units - 1))


def _squares(weighted: Floats, cases: Floats, group: Ints | None) -> float:
    """The sum of squares over independent units: groups or, where there are none, cases."""
    if group is None:
        return float(np.sum(weighted**2 / np.maximum(cases, 1)))
    place = distinct_places(group)[1]
    return float(np.sum(sum_by(place, weighted, int(place.max()) + 1) ** 2))


def imbalance(arm: Floats, risk: Floats | None, features: pl.DataFrame, resamples: Resamples) -> list[Notice]:
    """A notice if the arms differed by more than chance before the action."""
    rows = np.flatnonzero(np.isfinite(arm))
    if len(np.unique(arm[rows])) < 2:
        return []
    weight, cases = resamples.weight[rows], resamples.cases[rows]
    group = None if resamples.group is None else resamples.group[rows]
    side = arm[rows] - np.average(arm[rows], weights=weight)
    spread = np.average(side**2, weights=weight)
    # How far the rows of a group share their arm: 1 where whole groups were drawn.
    pairs, agreeing = (
        _squares(each, cases, group) - _squares(each, cases, None) for each in (weight, weight * side)
    )
    together = np.clip(agreeing / (spread * pairs), 0, 1) if pairs > 0 else 0.0

    def chance(values: Floats) -> float:
        centred = weight * (values - np.average(values, weights=weight))
        by_group, by_case = _squares(centred, cases, group), _squares(centred, cases, None)
        by_design = spread * (together * by_group + (1 - together) * by_case)
        # Either variance alone is too small for a rare level in a small arm.
        variance = max(by_design, _squares(centred * side, cases, group))
        return float(2 * ndtr(-abs(centred @ side) / np.sqrt(variance)))

    columns: dict[str | None, pl.Series] = {each.name: each.gather(rows) for each in features}
    if risk is not None:
        columns[None] = pl.Series(risk[rows])
    chances = {name: [chance(v) for v in _contrasts(each) if np.ptp(v)] for name, each in columns.items()}
    least = {name: min(each) * len(each) for name, each in chances.items() if each}
    uneven = [
        name for name in sorted(least, key=least.__getitem__) if least[name] < FALSE_ALARM_RATE / len(least)
    ]
    if not uneven:
        return []
    names = ", ".join("the risk" if name is None else name for name in uneven[:5])
    message = f"The arms of the trial differ by more than chance before the action, in {names}."
    advice = (
        "If chance did not decide, the share prevented is not to be trusted: give the column to --acted. "
        "If a column was recorded after the action, leave it out."
    )
    return [Notice("trial_imbalance", message, advice, tuple(Place(name) for name in uneven if name))]


def _contrasts(column: pl.Series) -> Iterator[Floats]:
    """Whether it is blank, and then a number's rank or each common level."""
    if column.dtype.is_numeric() or column.dtype.is_temporal():
        column = column.to_physical().cast(pl.Float64).fill_nan(None)
        yield column.rank().fill_null((column.count() + 1) / 2).to_numpy()
    else:
        column = column.cast(pl.String)
        counts = column.drop_nulls().alias("level").value_counts().sort("count", "level", descending=True)
        for level in counts["level"][:MOST_LEVELS]:
            yield column.eq_missing(level).cast(pl.Float64).to_numpy()
    yield column.is_null().cast(pl.Float64).to_numpy()
