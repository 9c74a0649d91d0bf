import threading

import numpy as np
import pytest
from threadpoolctl import threadpool_info, threadpool_limits

from costfit.threads import limit_threads, spread, thread_count, workers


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
