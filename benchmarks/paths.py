"""How much faster is `cv_path` than its peers, and is it as accurate?

    python benchmarks/paths.py [WORKLOAD ...] [--readmission TABLE] [--peer NAME] [--seed N]

The peers are R's glmnet (with doParallel) and scikit-learn, glum, skglm and adelie: whichever are installed.
TABLE is that of Strack et al. 2014 (UCI Machine Learning Repository); without it, two workloads are skipped.
Exits with 1 if a target against glmnet is missed.

Each path has 100 penalties and 10 folds, and is timed with its kernels compiled. Peers use all cores and
their default tolerances. Put `Rscript` on the path, or name it in RSCRIPT.
"""

import argparse
import multiprocessing
import os
import sys
import time
import warnings
from collections.abc import Iterator
from multiprocessing.connection import Connection
from pathlib import Path

import numpy as np
import peers
import psutil
from workloads import RECIPES, Workload, build

REPEATS = 5
OBJECTIVE_GAP = 1e-6


def answer_into(pipe: Connection, peer: str, work: Workload) -> None:
    os.environ["PYTHONWARNINGS"] = "ignore"  # how short a peer stops is measured instead
    warnings.simplefilter("ignore")
    pipe.send(peers.run(peer, work))


def patiently(peer: str, work: Workload, seconds: float) -> peers.Answer | str:
    """The peer's answer, or why there is none."""
    context = multiprocessing.get_context("spawn")
    mine, theirs = context.Pipe()
    (process := context.Process(target=answer_into, args=(theirs, peer, work))).start()
    theirs.close()
    try:
        return mine.recv() if mine.poll(seconds) else f"stopped after {seconds:.0f} s"
    except EOFError:
        return "failed"
    finally:
        for each in psutil.Process(process.pid).children(recursive=True):
            each.kill()
        process.kill()


def glmnet_median(work: Workload, runs: int) -> peers.Answer:
    return sorted((peers.run("glmnet", work) for _ in range(runs)), key=lambda answer: answer.seconds)[
        runs // 2
    ]


def curve_gap(work: Workload, ours: np.ndarray, theirs: np.ndarray) -> float:
    """glmnet's Cox curve has a scale of its own, so there the gap is what our best penalty loses on it."""
    if work.family == "cox":
        return theirs[ours.argmin()] / theirs.min() - 1
    return np.abs(ours / theirs - 1).max()


def compare(name: str, work: Workload, names: list[str], patience: float, glmnet_runs: int) -> Iterator[str]:
    """Print a line for each peer, and yield the targets that are missed."""
    recipe, times = RECIPES[name], []
    for _ in range(1 + REPEATS):  # the first may compile
        start = time.perf_counter()
        path = work.solve()
        times.append(time.perf_counter() - start)
    seconds, objectives = np.median(times[1:]), work.objectives(path.intercepts, path.coefs)
    print(f"{name} {work.X.shape[0]:,} × {work.X.shape[1]:,}\n  costfit {seconds:8.3f} s", flush=True)
    for peer in (each for each in names if peers.serves(each, work)):
        answer = glmnet_median(work, glmnet_runs) if peer == "glmnet" else patiently(peer, work, patience)
        if isinstance(answer, str):
            print(f"  {peer:8} {answer}", flush=True)
            continue
        ratio, curve = answer.seconds / seconds, curve_gap(work, path.cv_loss, answer.cv_loss)
        above = objectives / work.objectives(answer.intercepts, answer.coefs) - 1
        print(
            f"  {peer:8}{answer.seconds:8.3f} s {ratio:7.1f} times; our objective is {above.min():+.0e} to "
            f"{above.max():+.0e} of theirs, and the curves are within {curve:.3%}",
            flush=True,
        )
        if peer == "glmnet" and ratio < recipe.times_glmnet:
            yield f"{name} is under {recipe.times_glmnet} times as fast as glmnet"
        if peer == "glmnet" and not (above.max() <= OBJECTIVE_GAP and curve <= recipe.curve_gap):
            yield f"{name} is less accurate than glmnet"


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawTextHelpFormatter)
    parser.add_argument("workloads", nargs="*", metavar="WORKLOAD", help=", ".join(RECIPES))
    parser.add_argument("--readmission", type=Path, metavar="TABLE")
    parser.add_argument("--peer", action="append", choices=["glmnet", *peers.PATHS])
    parser.add_argument("--seed", type=int, default=0)
    parser.add_argument("--glmnet-runs", type=int, default=REPEATS, help="of which the median counts")
    parser.add_argument("--patience", type=float, default=120, help="seconds for a peer other than glmnet")
    options = parser.parse_args()
    if unknown := set(options.workloads) - set(RECIPES):
        parser.error(f"no such workload: {', '.join(unknown)}")
    names, misses = options.peer or peers.installed(), []
    if "glmnet" not in names:
        print("Without glmnet, no target is checked.")
    for name in options.workloads or RECIPES:
        if RECIPES[name].shape or options.readmission:
            work = build(RECIPES[name], options.seed, options.readmission)
            misses += compare(name, work, names, options.patience, options.glmnet_runs)
    sys.exit("\n".join(misses) or 0)


if __name__ == "__main__":
    main()
