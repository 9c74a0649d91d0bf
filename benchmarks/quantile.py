"""How fast is an exact quantile fit, beside R's quantreg? The rows are simulated.

    python benchmarks/quantile.py

Exits with 1 if the method "fn" is faster or reaches a lower objective, or if memory grows faster than rows.
"""

import sys
import time
import tracemalloc
from collections.abc import Iterator

import numpy as np
from r_bridge import has_package, run_r

import costfit
from costfit.losses import Absolute

ROWS, COLUMNS = 200_000, 20
RQ = """
x <- cbind(1, matrix(X, length(y)))
invisible(loadNamespace("quantreg"))
clock <- system.time(fit <- suppressWarnings(quantreg::rq.fit(x, y, share, method = "{method}")))
answer <- c(clock[["elapsed"]], fit$coefficients)
"""


def simulate(rows: int) -> tuple[np.ndarray, np.ndarray]:
    """Heavy-tailed errors, whose spread grows with one column."""
    rng = np.random.default_rng(0)
    X = rng.standard_normal((rows, COLUMNS))
    return X, X @ rng.standard_normal(COLUMNS) + np.exp(0.3 * X[:, 0]) * rng.standard_t(3, rows)


def fit(X: np.ndarray, y: np.ndarray, share: float) -> tuple[float, np.ndarray]:
    start = time.perf_counter()
    solution = costfit.solve(X, y, loss=Absolute(under=share, over=1 - share))
    return time.perf_counter() - start, np.append(solution.intercept, solution.coef)


def against_quantreg(share: float) -> Iterator[str]:
    X, y = simulate(ROWS)

    def objective(coef: np.ndarray) -> float:
        error = y - coef[0] - X @ coef[1:]
        return float(error @ (share - (error < 0)))

    times, coefs = zip(*(fit(X, y, share) for _ in range(3)), strict=True)
    print(f"quantile {share}: costfit {(seconds := np.median(times)):.2f} s")
    for method in ("fn", "pfn") if has_package("quantreg") else ():
        answer = run_r(RQ.format(method=method), X=X, y=y, share=share)
        above = objective(coefs[0]) / objective(answer[1:]) - 1
        print(f"  {method:4}{answer[0]:6.2f} s, {answer[0] / seconds:.1f} times; our objective {above:+.0e}")
        if method == "fn" and (answer[0] < seconds or above > 1e-6):
            yield f"quantreg wins at {share}"


def memory() -> Iterator[str]:
    copies = []
    for rows in (ROWS, 10 * ROWS):
        X, y = simulate(rows)
        tracemalloc.start()
        seconds, _ = fit(X, y, 0.9)
        copies.append(tracemalloc.get_traced_memory()[1] / X.nbytes)
        tracemalloc.stop()
        print(f"{rows:,} rows: {seconds:.2f} s, extra memory {copies[-1]:.1f} times X")
    if copies[1] > 1.1 * copies[0]:
        yield "memory grows faster than the rows"


if __name__ == "__main__":
    fit(*simulate(20_000), 0.5)  # compiles
    sys.exit("\n".join([*against_quantreg(0.5), *against_quantreg(0.9), *memory()]) or 0)
