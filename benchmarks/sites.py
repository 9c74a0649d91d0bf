"""Does the 95% range for a new site hold that site's true figure? All data here is simulated.

    python benchmarks/sites.py [--runs 200]

Each run draws sites whose intercepts and slopes differ, predicts each by a logistic model of the others, and
pools them as a fit does. Its ranges are then tried on 100 new sites, whose true figures under the model of
all sites come from quadrature. Exits with 1 if a range covers under 90% or over 98%.
"""

import argparse
import sys
from concurrent.futures import ProcessPoolExecutor

import numpy as np
from numpy.typing import ArrayLike
from scipy.special import expit, ndtri
from threadpoolctl import threadpool_limits

from costfit.assess.parts import SCALES, new_site_range
from costfit.support.arrays import Floats

Pair = tuple[float, float]

ROWS = 400
NEW_SITES = 100
FIGURES = ("auc", "calibration_slope", "observed_over_expected")
SPREADS = {"alike": (0.15, 0.12), "differing": (0.5, 0.3)}  # of the intercept, and of the slope
GRID = ndtri((np.arange(200) + 0.5) / 200)


def true_risks(rng: np.random.Generator, sites: int, spread: Pair, x: Floats) -> Floats:
    intercept, slope = rng.normal((-1.2, 1), spread, (sites, 2)).T
    return expit(intercept[:, None] + slope[:, None] * x)


def logistic(x: Floats, y: Floats, start: ArrayLike = (0, 1), steps: int = 5) -> tuple[Floats, ...]:
    """The intercept and slope for each line of the arrays, and the slope's standard error."""
    design, found = (
        np.stack([np.ones_like(x), x], axis=-1),
        np.zeros((len(x), 2, 1)) + np.reshape(start, (2, 1)),
    )
    for _ in range(steps):
        risk = expit(design @ found)
        covariance = np.linalg.inv(design.mT @ (design * risk * (1 - risk)))
        found += covariance @ design.mT @ (y[..., None] - risk)
    return found[:, 0], found[:, 1], np.sqrt(covariance[:, 1, 1])


def figures(score: Floats, y: Floats) -> tuple[tuple[Floats, Floats], ...]:
    """Each site's figures and their standard errors. Scores rise along a line; y is an outcome or a risk."""
    events, others = y.sum(axis=1), (1 - y).sum(axis=1)
    beats = ((1 - y).cumsum(axis=1) - (1 - y) / 2) / others[:, None]
    beaten = 1 - (y.cumsum(axis=1) - y / 2) / events[:, None]
    auc = (y * beats).sum(axis=1) / events
    delong = (y * (beats - auc[:, None]) ** 2).sum(axis=1) / events**2
    delong += ((1 - y) * (beaten - auc[:, None]) ** 2).sum(axis=1) / others**2
    _, slope, slope_error = logistic(score, y)
    risk = expit(score)
    ratio = events / risk.sum(axis=1)
    ratio_error = np.sqrt(((y - ratio[:, None] * risk) ** 2).sum(axis=1)) / risk.sum(axis=1)
    return (auc, np.sqrt(delong)), (slope[:, 0], slope_error), (ratio, ratio_error)


def coverage(sites: int, spread: Pair, seed: int) -> list[float]:
    """Closed forms stand in for a fit's bootstrap within each site, which would take minutes."""
    rng = np.random.default_rng([sites, seed])
    x = np.sort(rng.normal(size=(sites, ROWS)))
    y = (rng.random(x.shape) < true_risks(rng, sites, spread, x)).astype(float)
    rest = (np.stack([np.delete(each, site, axis=0).ravel() for site in range(sites)]) for each in (x, y))
    intercept, slope, _ = logistic(x.reshape(1, -1), y.reshape(1, -1), start=(-1.2, 1))
    intercepts, slopes, _ = logistic(*rest, start=(intercept, slope), steps=2)
    seen = figures(intercepts + slopes * x, y)
    new = figures(np.tile(intercept + slope * GRID, (NEW_SITES, 1)), true_risks(rng, NEW_SITES, spread, GRID))
    covered = []
    for name, (values, errors), (truth, _) in zip(FIGURES, seen, new, strict=True):
        estimates = [
            {"value": value, "low": value - reach, "high": value + reach}
            for value, reach in zip(values, 1.96 * errors, strict=True)
        ]
        found = new_site_range(estimates, SCALES[name])
        covered.append(np.mean((found["low"] <= truth) & (truth <= found["high"])))
    return covered


def main() -> int:
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    parser.add_argument("--runs", type=int, default=200)
    runs, missed = parser.parse_args().runs, False
    print(f"{'sites':<14}", *(f"{name:>23}" for name in FIGURES))
    with ProcessPoolExecutor(2, initializer=threadpool_limits, initargs=(1,)) as pool:
        for kind, spread in SPREADS.items():
            for sites in (5, 12, 30):
                found = pool.map(coverage, [sites] * runs, [spread] * runs, range(runs), chunksize=10)
                shares = np.mean(list(found), axis=0)
                missed |= not (shares.min() >= 0.9 and shares.max() <= 0.98)
                print(f"{sites:>2} {kind:<11}", *(f"{share:>23.1%}" for share in shares))
    return int(missed)


if __name__ == "__main__":
    sys.exit(main())
