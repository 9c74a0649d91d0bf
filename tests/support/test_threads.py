import subprocess
import sys
import threading
import warnings
from concurrent.futures import ThreadPoolExecutor

import matplotlib
import numpy as np
import pytest
from threadpoolctl import threadpool_info, threadpool_limits

import costfit
from costfit.support.threads import limit_threads, spread, thread_count, workers


def blas_threads():
    np.ones((2, 2)) @ np.ones((2, 2))
    return {library["num_threads"] for library in threadpool_info() if library["user_api"] == "blas"}


def test_a_limit_holds_blas_and_is_lifted_after():
    with threadpool_limits(2):
        with limit_threads(1):
            assert (thread_count(), blas_threads()) == (1, {1})
            assert set(spread(lambda _: threading.current_thread(), range(9))) == {threading.current_thread()}
        assert blas_threads() == {2}


def test_blas_is_serial_until_the_last_worker_leaves():
    with threadpool_limits(2):
        with workers():
            with workers():
                pass
            assert blas_threads() == {1}
        assert blas_threads() == {2}


@pytest.mark.parametrize("second", [None, 1, 3])
def test_limits_that_overlap_are_lifted_in_any_order(second):
    with threadpool_limits(2), ThreadPoolExecutor(1) as other:
        early, late = limit_threads(1), limit_threads(second)
        early.__enter__()
        other.submit(late.__enter__).result()
        assert blas_threads() == {1}
        early.__exit__(None, None, None)
        other.submit(late.__exit__, None, None, None).result()
        assert blas_threads() == {2}


def test_saves_in_threads_leave_the_callers_settings(tmp_path):
    x = np.random.default_rng(0).normal(size=(2, 200))
    result = costfit.fit({"x": x[0], "y": x.sum(axis=0) > 0}, "y", validation="none")
    result.save(tmp_path / "alone")
    with matplotlib.rc_context({"font.size": 23}), ThreadPoolExecutor(4) as pool:
        filters = list(warnings.filters)
        list(pool.map(result.save, [tmp_path / name for name in "abcd"]))
        assert (matplotlib.rcParams["font.size"], warnings.filters) == (23, filters)
    assert len({page.read_bytes() for page in tmp_path.glob("*/report.html")}) == 1


FORKING = """
import multiprocessing, numpy as np, costfit
from costfit import fit
from costfit.support.threads import spread

X = np.random.default_rng(0).normal(size=(60, 2))

def fitting():
    try:
        return fit({"x": X[:, 0], "y": X[:, 1]}, "y", validation="none").summary["data"]["rows"]
    except costfit.CostfitError as error:
        return "spawn" in str(error) and "refused"

def path():
    return spread(lambda _: costfit.cv_path(X, X[:, 0] > 0, penalties=[1]).converged, "ab")

def in_child(work):
    with multiprocessing.get_context("fork").Pool(1) as pool:
        print(pool.apply_async(work).get(200))

in_child(fitting)
fitting(), path()
in_child(fitting)
in_child(path)
"""


@pytest.mark.skipif(
    sys.platform != "linux", reason="elsewhere, an unused pool cannot be told from a used one"
)
def test_a_forked_child_works_or_says_why_it_cannot():
    done = subprocess.run([sys.executable, "-c", FORKING], capture_output=True, text=True)
    assert done.stdout.splitlines() == ["60", "refused", "[True, True]"], done.stderr


def test_items_run_side_by_side_and_come_back_in_order():
    both = threading.Barrier(2, timeout=20)

    def meet(item):
        both.wait()
        return item, thread_count()

    with limit_threads(2):
        assert spread(meet, "abcd") == [("a", 1), ("b", 1), ("c", 1), ("d", 1)]


@pytest.mark.parametrize("error", [ValueError, KeyboardInterrupt])
def test_an_error_stops_the_items_that_have_not_started(error):
    started = []

    def work(item):
        started.append(item)
        if item == 3:
            raise error
        threading.Event().wait(0.005)

    with limit_threads(2), pytest.raises(error):
        spread(work, range(1000))
    assert len(started) < 1000


def test_a_worker_keeps_to_its_share_unless_told_otherwise(monkeypatch):
    monkeypatch.setenv("OMP_NUM_THREADS", "")
    cores = thread_count()
    for share, count in {"1": 1, "1,4": 1, "0": cores, "100000": cores}.items():
        monkeypatch.setenv("OMP_NUM_THREADS", share)
        assert thread_count() == count
    monkeypatch.setenv("OMP_NUM_THREADS", "1")
    with limit_threads(2):
        assert thread_count() == 2
