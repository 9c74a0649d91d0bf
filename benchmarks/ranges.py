"""Do ranges hold the share that was asked for? All data here is simulated.

    python benchmarks/ranges.py [MODEL [LOSS]]

Each line is the mean over several training tables, judged on 20,000 fresh rows. Exits with 1 if coverage is
off by over 2 points, or by over 5 in a half by size of prediction.
"""

import sys
import time
import warnings

import numpy as np

from costfit import CostRegressor

SHARE = 0.9
FRESH_ROWS = 20_000
TABLES = {200: 10, 5_000: 2}  # how many training tables of each number of rows
SHAPES = {
    "skew": lambda rng, mean, other: mean + 3 * rng.lognormal(0, 1, len(mean)),
    "spread follows the prediction": lambda rng, mean, other: rng.gamma(2, mean / 2),
    "spread follows another column": lambda rng, mean, other: (
        mean + np.exp(0.7 * other) * (rng.exponential(2, len(mean)) - 2)
    ),
    "counts": lambda rng, mean, other: rng.poisson(mean / 2),
    "many zeros": lambda rng, mean, other: rng.gamma(rng.poisson(mean / 8), 8),
}


def simulate(shape: str, rows: int, rng: np.random.Generator) -> tuple[np.ndarray, np.ndarray]:
    X = rng.normal(size=(rows, 5))
    return X, SHAPES[shape](rng, np.exp(1.5 + 0.5 * X[:, 0] + 0.3 * X[:, 1]), X[:, 2])


def coverages(shape: str, rows: int, seed: int, model: str, loss: str | None) -> list[float]:
    """Overall, in each half by prediction, and in each half by the other column; then seconds to fit."""
    rng = np.random.default_rng(seed)
    start = time.perf_counter()
    fitted = CostRegressor(interval=SHARE, model=model, loss=loss).fit(*simulate(shape, rows, rng))
    seconds = time.perf_counter() - start
    X, y = simulate(shape, FRESH_ROWS, rng)
    prediction, (low, high) = fitted.predict(X), fitted.predict_interval(X).T
    inside, small, calm = (low <= y) & (y <= high), prediction < np.median(prediction), X[:, 2] < 0
    return [inside.mean(), *(inside[half].mean() for half in (small, ~small, calm, ~calm)), seconds]


def main(model: str = "linear", loss: str | None = None) -> int:
    warnings.simplefilter("ignore")
    print("| values | rows | all | single tables | by prediction | by the other column | seconds |")
    holds = True
    for shape in SHAPES:
        if loss and shape == "spread follows another column":
            continue  # it has negative values
        for rows, tables in TABLES.items():
            runs = np.array([coverages(shape, rows, seed, model, loss) for seed in range(tables)])
            overall, small, large, calm, wild, seconds = runs.mean(axis=0)
            holds &= abs(overall - SHARE) <= 0.02 and max(abs(small - SHARE), abs(large - SHARE)) <= 0.05
            print(
                f"| {shape} | {rows:,} | {overall:.1%} | {runs[:, 0].min():.1%} to {runs[:, 0].max():.1%} "
                f"| {small:.1%}, {large:.1%} | {calm:.1%}, {wild:.1%} | {seconds:.2f} |",
                flush=True,
            )
    return 0 if holds else 1


if __name__ == "__main__":
    sys.exit(main(*sys.argv[1:]))
