"""Is a Poisson path as quick as a logistic one, and are the optima glum's? The rows are simulated.

    uv run --with glum python benchmarks/counts.py

Exits with 1 if Poisson takes more CPU time, or if an objective differs from glum's by 1e-6 of its size.
"""

import itertools
import sys
import time
import timeit
from collections.abc import Iterator
from functools import partial
from importlib.util import find_spec

import numpy as np
import scipy.sparse as sp

import costfit
from costfit.losses import Gamma, Logistic, Poisson, Tweedie

ROWS, COLUMNS = 100_000, 100


def against_logistic() -> Iterator[str]:
    rng = np.random.default_rng(0)
    X = rng.standard_normal((ROWS, COLUMNS))
    score = X[:, :20] @ rng.normal(0, 0.15, 20) - 1
    targets = {Logistic(): score + rng.logistic(size=ROWS) > 0, Poisson(): rng.poisson(np.exp(score))}
    for name, l1_ratio in {"ridge": 0, "lasso": 1}.items():
        times = np.empty((3, 2))
        for repeat, (place, (loss, y)) in itertools.product(range(3), enumerate(targets.items())):
            start = time.process_time()
            costfit.cv_path(X, y, loss, l1_ratio=l1_ratio)
            times[repeat, place] = time.process_time() - start
        logistic, poisson = times.min(axis=0)
        print(f"{name} path: logistic {logistic:.2f} s of CPU, Poisson {poisson:.2f} s")
        if poisson > logistic:
            yield f"the Poisson {name} path is slower"


def against_glum() -> Iterator[str]:
    from glum import GeneralizedLinearRegressor, TweedieDistribution

    rng, penalty, gaps = np.random.default_rng(0), 0.01, []
    X = rng.standard_normal((2000, 30)) * (rng.random((2000, 30)) < 0.3)
    offset, weights = rng.normal(size=2000), rng.uniform(0.2, 3, 2000)
    mean = np.exp(offset + X[:, :8] @ rng.normal(0, 0.4, 8))
    targets = {
        Poisson(): rng.poisson(mean),
        Gamma(): rng.gamma(2, mean),
        Tweedie(): rng.gamma(rng.poisson(mean), 2),
    }
    for (loss, y), ratio, form in itertools.product(targets.items(), (0, 0.5, 1), (np.array, sp.csc_matrix)):
        ours = costfit.solve(form(X), y, loss, weights, penalty, ratio, standardize=False, offset=offset)
        peer = GeneralizedLinearRegressor(
            family=TweedieDistribution(loss.power),
            link="log",
            alpha=penalty,
            l1_ratio=ratio,
            gradient_tol=1e-9,
        ).fit(form(X), y, sample_weight=weights, offset=offset)
        mine, theirs = (
            np.average(loss.value(y, intercept + X @ coef + offset), weights=weights)
            + penalty * (ratio * np.abs(coef).sum() + (1 - ratio) / 2 * coef @ coef)
            for intercept, coef in ((ours.intercept, ours.coef), (peer.intercept_, peer.coef_))
        )
        gaps.append(abs(mine / theirs - 1))
    print(f"{len(gaps)} objectives differ from glum's by at most {max(gaps):.1e} of their size")
    if max(gaps) > 1e-6:
        yield "an objective differs from glum's"


def race_glum() -> None:
    """One Poisson fit to an insurer's kind of table. glum gets categories, and costfit indicators."""
    import pandas as pd
    from glum import GeneralizedLinearRegressor

    rng, rows, sizes = np.random.default_rng(0), 500_000, (6, 12, 25, 60, 200)
    numbers, codes = rng.standard_normal((rows, 5)), [rng.zipf(1.3, rows) % size for size in sizes]
    levels = [sp.eye_array(size, format="csr")[code] for size, code in zip(sizes, codes, strict=True)]
    X, offset = sp.hstack([sp.csr_array(numbers), *levels], format="csr"), np.log(rng.uniform(0.1, 1, rows))
    y = rng.poisson(np.exp(offset - 2 + X @ rng.normal(0, 0.2, X.shape[1])))
    frame = pd.DataFrame(numbers, columns=list("abcde"))
    frame = frame.assign(
        **{f"level{size}": pd.Categorical(code) for size, code in zip(sizes, codes, strict=True)}
    )
    for name, l1_ratio in {"ridge": 0, "lasso": 1}.items():
        peer = GeneralizedLinearRegressor(family="poisson", alpha=1e-4, l1_ratio=l1_ratio)
        fits = (
            partial(costfit.solve, X, y, Poisson(), None, 1e-4, l1_ratio, standardize=False, offset=offset),
            partial(peer.fit, frame, y, offset=offset),
        )
        ours, theirs = (np.median(timeit.repeat(fit, number=1, repeat=3)) for fit in fits)
        print(f"one {name} fit, {rows:,} × {X.shape[1]}: costfit {ours:.2f} s, glum {theirs:.2f} s")


if __name__ == "__main__":
    failures = [*against_logistic(), *(against_glum() if find_spec("glum") else ())]
    if find_spec("glum"):
        race_glum()
    sys.exit("; ".join(failures) or 0)
