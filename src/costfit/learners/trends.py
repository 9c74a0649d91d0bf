"""Which dates show a trend beside the other columns.

New rows lie beyond the dates of training, where a slope that is only noise does harm without limit.
Cross-validation on shuffled rows cannot see that, so a date must pass a test. The other columns are regressed
out of both the target and the date, and what is left of one is regressed on what is left of the other
(Robinson 1988).
"""

from collections.abc import Mapping
from typing import Literal

import numpy as np
import polars as pl
from msgspec.structs import replace
from scipy.special import fdtrc

from costfit.columns.encoding import Encoding, summarise
from costfit.columns.sample import Sample
from costfit.losses import Loss
from costfit.solvers.design import Design
from costfit.support.arrays import Floats, Ints
from costfit.support.numerics import sum_by

Trend = Literal["line", "curve"]

LEVEL = 0.003  # about three standard errors; a weaker trend adds little within the dates of training
WAVES = 4  # cosines of a date's rank, which stand for any smooth curve
PERIODS = 30  # errors of nearby dates go together, so each of these stretches counts as one observation
MIN_DATES_FOR_PERIODS = 20
MOST_CELLS, MIN_ROWS = 2_000_000, 10_000  # these bound the time
STEPS = 60  # of conjugate gradients
REWEIGHTINGS = 4
ROUNDING = 1e-8  # of a column's size


def find_trends(
    sample: Sample, dates: Mapping[str, str | None], loss: Loss, curves: bool
) -> dict[str, Trend]:
    """The dates that show a trend. Each of `dates` comes with the name of its month, if that is a feature."""
    sample = sample.at_most(max(MIN_ROWS, MOST_CELLS // sample.features.width))
    found = _eliminate(sample, list(dates), loss, curves)
    # The months of a single year can stand in for its trend. A straight line is the simpler account.
    if months := {name: month for name, month in dates.items() if month and name not in found}:
        features = sample.features.select(
            each for each in sample.features if each.name not in months.values()
        )
        alone = _eliminate(replace(sample, features=features), list(dates), loss, curves=True)
        found |= {name: "line" for name in months if alone.get(name) == "line"}
    return found


def _eliminate(sample: Sample, dates: list[str], loss: Loss, curves: bool) -> dict[str, Trend]:
    """Step the weakest date down from a curve to a line to nothing, until all that are left pass."""
    encoding = Encoding.learn(summarise(sample))
    weight = sample.weight * sample.cases.sum() / sample.weight.sum()
    numbers = [each for each in encoding.numbers if each.name in dates and each.spread > 0]
    if not numbers or np.ptp(sample.y) == 0:
        return {}
    blocks, periods = [], {}
    for number in numbers:
        values = number.filled(sample.features)
        place = np.unique(values, return_inverse=True)[1]
        share = sum_by(place, weight) / weight.sum()
        rank = (np.cumsum(share) - share / 2)[place]
        waves = np.cos(np.pi * np.outer(rank, np.arange(1, 1 + WAVES * curves)))
        blocks.append(np.column_stack([(values - number.centre) / number.spread, waves]))
        if len(share) >= MIN_DATES_FOR_PERIODS:
            periods[number.name] = (rank * PERIODS).astype(np.int64)
    controls = _controls(sample.features, encoding, dates)
    if loss.variance_power is not None:
        responses, weight = _working_response(sample, loss, controls, weight)
    else:
        responses = _responses(sample, loss)
    responses = responses - responses[0]
    responses = responses / np.abs(responses).max(axis=0).clip(min=1e-300)
    left = _residuals(controls, np.hstack([*blocks, responses]), weight)
    *blocks, responses = np.split(left, np.cumsum([block.shape[1] for block in blocks]), axis=1)
    if loss.in_target_units and not loss.constant_hessian:  # a quantile may move while the mean stays
        error = responses[:, 0]
        slope = loss.slope(error, np.asarray(loss.best_constant(error, weight)))
        responses = np.column_stack([responses, slope - np.average(slope, weights=weight)])
    kept = {number.name: block for number, block in zip(numbers, blocks, strict=True)}
    while kept:
        p_values = {}
        for name, block in kept.items():
            split = min(1, block.shape[1] - 1)  # a curve is tested against its line
            others = np.hstack([block[:, :split], *(each for key, each in kept.items() if key != name)])
            clusters = [each for each in (sample.group, periods.get(name)) if each is not None]
            p_values[name] = _p_value(block[:, split:], others, responses, weight, sample.cases, clusters)
        if not (weak := [name for name in kept if p_values[name] > LEVEL]):
            break
        weakest = max(weak, key=lambda name: (kept[name].shape[1], p_values[name]))
        if kept[weakest].shape[1] > 1:
            kept[weakest] = kept[weakest][:, :1]
        else:
            del kept[weakest]
    return {name: "curve" if block.shape[1] > 1 else "line" for name, block in kept.items()}


def _responses(sample: Sample, loss: Loss) -> Floats:
    """What a model has to explain, a column for each score. A robust loss adds a view that outliers spare."""
    y, weight = sample.y, sample.weight
    if loss.scores_each_class:
        return (y[:, None] == np.unique(y)).astype(np.float64)
    if loss.couples_rows:
        return loss.row_slopes(sample.loss_y, np.zeros(len(y)), weight)[:, None]
    if loss.in_target_units and not loss.constant_hessian:
        return np.column_stack([y, loss.slope(y, np.asarray(loss.best_constant(y, weight)))])
    return y[:, None]


def _working_response(sample: Sample, loss: Loss, controls: Design, weight: Floats) -> tuple[Floats, Floats]:
    """Those of reweighted least squares, with their weights. Where effects multiply, y hides a trend."""
    y, offset = sample.y, 0.0 if sample.offset is None else sample.offset
    common = loss.best_intercept(y, weight, sample.offset) + offset
    score = np.log((y + 0.1 * np.exp(common)).clip(min=1e-100))
    for _ in range(REWEIGHTINGS):
        curvature = loss.expected_curvature(score)
        response = (score - offset - (loss.slope(y, score) / curvature).clip(-30, 30))[:, None]
        working = weight * curvature / np.average(curvature, weights=weight)
        score = (response - _residuals(controls, response, working))[:, 0] + offset
    return response, working


def _controls(features: pl.DataFrame, encoding: Encoding, dates: list[str]) -> Design:
    """All other numbers, all gaps and all levels, each with a mean square of about 1."""
    numbers = [
        (each.filled(features) - each.centre) / each.spread
        for each in encoding.numbers
        if each.name not in dates and each.spread > 0
    ]
    gaps = [
        each.missing(features) / each.missing_share**0.5 for each in encoding.numbers if each.missing_share
    ]
    dense = np.column_stack([np.ones(features.height), *numbers, *gaps])
    design = Design.from_codes(
        dense, encoding.codes(features), [len(each.levels) for each in encoding.categories]
    )
    shares = np.array([share for each in encoding.categories for share in each.shares])
    design.sparse.data /= np.sqrt(shares)[design.sparse.indices]
    return design


def _residuals(design: Design, targets: Floats, weight: Floats) -> Floats:
    """Of a ridge regression for each column of `targets`, whose penalty matters only on a wide table."""
    share = (weight / weight.sum())[:, None]
    penalty = (design.shape[1] / weight.sum()) ** 2
    left = targets - (share * targets).sum(axis=0)
    step = gradient = design.transpose_times(share * left)
    for _ in range(STEPS):
        size = (gradient**2).sum(axis=0)
        if not (moving := size > 1e-24).any():
            break
        moved = design.times(step)
        bend = design.transpose_times(share * moved) + penalty * step
        length = np.divide(size, (step * bend).sum(axis=0), out=np.zeros(len(size)), where=moving)
        left, gradient = left - length * moved, gradient - length * bend
        step = gradient + step * (gradient**2).sum(axis=0) / np.where(moving, size, np.inf)
    return left - (share * left).sum(axis=0)


def _p_value(
    tested: Floats, others: Floats, responses: Floats, weight: Floats, cases: Floats, clusters: list[Ints]
) -> float:
    """Wald's test with a sandwich variance, by the most cautious clustering, for the clearest response."""
    root = np.sqrt(weight / weight.sum())[:, None]
    both = root * np.hstack([tested, responses])
    both -= root * others @ np.linalg.lstsq(root * others, both)[0]
    basis, sizes, _ = np.linalg.svd(both[:, : tested.shape[1]], full_matrices=False)
    basis, responses = basis[:, sizes > ROUNDING], both[:, tested.shape[1] :]
    if not (terms := basis.shape[1]):
        return 1.0
    found = []
    for response in responses.T:
        effect = basis.T @ response
        parts = basis * (response - basis @ effect)[:, None]
        sums = [np.column_stack([sum_by(each, part) for part in parts.T]) for each in clusters]
        views = [(parts / np.sqrt(cases)[:, None], cases.sum())]
        views += [(each, len(np.unique(labels))) for each, labels in zip(sums, clusters, strict=True)]
        p_values = []
        for rows, count in views:
            variance = rows.T @ rows + ROUNDING**2 * np.eye(terms)
            freedom = count - terms - others.shape[1] - 1
            statistic = effect @ np.linalg.solve(variance, effect) * freedom / (count * terms)
            p_values.append(fdtrc(terms, freedom, statistic) if freedom >= 1 else 1.0)
        found.append(max(p_values))
    return float(min(found) * len(found))
