import threading
import time

import numpy as np
import polars as pl
import pytest
from helpers import fit_quickly

from costfit.support.threads import limit_threads, side_by_side, spread, thread_count
from costfit.workflow import fit, second_core


def test_the_jobs_share_the_threads_until_one_ends():
    meeting = threading.Barrier(2, timeout=30)

    def share():
        meeting.wait()
        count = thread_count()
        meeting.wait()
        return count

    def outlast():
        before, end = share(), time.monotonic() + 30
        while thread_count() == before and time.monotonic() < end:
            time.sleep(0.001)
        return before, thread_count()

    with limit_threads(4):
        assert side_by_side(outlast, share) == ((2, 4), 2)


def test_one_thread_runs_them_in_turn():
    with limit_threads(1):
        assert side_by_side(threading.get_ident, threading.get_ident) == (threading.get_ident(),) * 2


@pytest.mark.parametrize("ending", [KeyboardInterrupt, ValueError])
def test_an_ending_in_the_first_stops_the_second(ending):
    started, outcome = threading.Event(), []

    def first():
        started.wait(30)
        raise ending

    def second():
        started.set()
        outcome.append("stopped")
        for _ in range(5_000):
            spread(time.sleep, [0.001])
        outcome.append("finished")

    with limit_threads(2), pytest.raises(ending):
        side_by_side(first, second)
    assert outcome == ["stopped"]


def test_an_error_in_the_second_surfaces():
    with limit_threads(2), pytest.raises(ZeroDivisionError):
        side_by_side(int, lambda: 1 / 0)


@pytest.mark.parametrize("levels, overlaps", [(80, True), (5, False)])
def test_only_many_levels_make_a_fit_overlap_and_no_figure_changes(monkeypatch, levels, overlaps):
    random = np.random.default_rng(0)
    x, level = random.normal(size=1200), random.integers(levels, size=1200)
    y = x + np.sin(level) + random.logistic(size=1200) > 0
    table = pl.DataFrame({"x": x, "ward": [f"ward {each}" for each in level], "y": y.astype(int)})
    with limit_threads(1):
        in_turn = fit_quickly(table, validation="holdout").summary
    calls, train_ahead = [], fit.train_ahead
    monkeypatch.setattr(second_core, "LONG_ROWS", 0)
    monkeypatch.setattr(fit, "train_ahead", lambda *given: calls.append(given) or train_ahead(*given))
    with limit_threads(2):
        assert fit_quickly(table, validation="holdout").summary == in_turn
    assert len(calls) == overlaps
