"""Do K classes take at most K times the time and memory of a yes-or-no path of the same shape?

    python benchmarks/classes.py [CLASSES ...]

The table is simulated, 100,000 × 100. Time is CPU time; memory is the table plus the peak that a path adds.
Exits with 1 if either grows faster than the classes.
"""

import sys
import time
import tracemalloc

import numpy as np

import costfit
from costfit.losses import Logistic, Loss, Multinomial

ROWS, COLUMNS = 100_000, 100


def simulate(classes: int) -> tuple[np.ndarray, np.ndarray]:
    rng = np.random.default_rng(0)
    X = np.asfortranarray(rng.normal(size=(ROWS, COLUMNS)))
    for j in range(1, COLUMNS):  # neighbouring columns correlate at 0.6
        X[:, j] = 0.6 * X[:, j - 1] + 0.8 * X[:, j]
    coefs = rng.normal(0, 0.3, (COLUMNS, classes)) * (rng.random((COLUMNS, classes)) < 0.2)
    return X, (X @ coefs + rng.gumbel(size=(ROWS, classes))).argmax(axis=1)


def measure(classes: int, loss: Loss, l1_ratio: float) -> np.ndarray:
    """Seconds and megabytes."""
    X, y = simulate(classes)
    costfit.cv_path(X[:500], y[:500], loss, l1_ratio=l1_ratio, penalties=[0.1])  # may compile
    tracemalloc.start()
    start = time.process_time()
    costfit.cv_path(X, y, loss, l1_ratio=l1_ratio)
    seconds, peak = time.process_time() - start, tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    return np.array([seconds, (X.nbytes + peak) / 1e6])


def main() -> int:
    missed = False
    for name, l1_ratio in (("ridge", 0), ("lasso", 1)):
        binary = measure(2, Logistic(), l1_ratio)
        print(f"{name}, yes or no: {binary[0]:.1f} s, {binary[1]:.0f} MB", flush=True)
        for classes in map(int, sys.argv[1:] or ["3", "5", "10"]):
            seconds, megabytes = found = measure(classes, Multinomial(), l1_ratio)
            slower, larger = found / binary
            print(
                f"{name}, {classes} classes: {seconds:.1f} s ({slower:.1f} times), {megabytes:.0f} MB "
                f"({larger:.1f} times)",
                flush=True,
            )
            missed |= max(slower, larger) > classes
    return int(missed)


if __name__ == "__main__":
    sys.exit(main())
