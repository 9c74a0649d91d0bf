"""One limit on threads, for our own pool and for BLAS, and what a fork does to pools.

Where fits run in several threads, the first sets BLAS's threads and puts them back. After a fork, `solve` and
`cv_path` work in the child. Work on a table is refused there if the parent had started polars' threads
(outside Linux, if it had imported polars), so workers should start by "spawn".
"""

import ctypes
import os
import re
import sys
import threading
from collections.abc import Callable, Iterable, Iterator
from concurrent.futures import CancelledError, ThreadPoolExecutor, wait
from contextlib import AbstractContextManager, ExitStack, contextmanager, suppress
from contextvars import ContextVar, copy_context
from functools import lru_cache
from pathlib import Path
from typing import Any, TypeVar

from msgspec import Struct

from costfit.errors import CostfitError

Item = TypeVar("Item")
Outcome = TypeVar("Outcome")
Other = TypeVar("Other")


class _Pair(Struct):
    """Two jobs that run side by side."""

    both_busy: bool = True
    abandoned: bool = False


_pair: ContextVar[_Pair | None] = ContextVar("pair", default=None)
_limit: ContextVar[int | None] = ContextVar("thread_limit", default=None)
_pool = ThreadPoolExecutor(os.cpu_count(), "costfit")  # starts a thread only when one is needed
_POLARS_THREADS = re.compile(rb"polars-\d|async-executor|tokio-")  # those that its first query starts
_polars_started = _polars_lost = False

LONG_ROWS = 20_000  # work on fewer spends most of its time in Python, under the GIL


def thread_count() -> int:
    """How many threads the caller may use."""
    count, pair = _limit.get() or _cores(), _pair.get()
    return max(count // 2, 1) if pair and pair.both_busy else count


def _cores() -> int:
    cores = len(os.sched_getaffinity(0)) if hasattr(os, "sched_getaffinity") else os.cpu_count() or 1
    # By this variable joblib, Dask and job schedulers give each worker its share of the cores.
    share = re.match(r"[1-9][0-9]*", os.environ.get("OMP_NUM_THREADS", ""))
    return min(cores, int(share[0])) if share else cores


@contextmanager
def limit_threads(count: int | None) -> Iterator[None]:
    """Hold everything inside to `count` threads; None leaves the limit as it is."""
    refuse_broken_fork()
    with ExitStack() as undo:
        if count:
            undo.callback(_limit.reset, _limit.set(count))
            undo.enter_context(_libraries("openmp").limit(limits=count))  # a setting of this thread alone
            undo.enter_context(_blas.held_to(count))
        yield


def on_one_thread(work: Callable[[], Outcome]) -> Outcome:
    """Keep `work` out of the pool. BLAS is left alone."""
    context = copy_context()
    context.run(_limit.set, 1)
    return context.run(work)


def spread(function: Callable[[Item], Outcome], items: Iterable[Item]) -> list[Outcome]:
    """`[function(item) for item in items]`, shared between the calling thread and the pool.

    An error or Ctrl-C waits only for the items that have already started.
    """
    if (pair := _pair.get()) and pair.abandoned:
        raise CancelledError
    numbered = list(enumerate(items))
    helper_count = min(thread_count(), len(numbered)) - 1
    if helper_count < 1:
        return [function(item) for _, item in numbered]
    outcomes: list[Any] = [None] * len(numbered)
    waiting = iter(numbered)

    def work() -> None:
        _limit.set(1)  # an item that spreads work of its own must not multiply the threads
        try:
            for index, item in waiting:
                outcomes[index] = function(item)
        finally:
            numbered.clear()

    helpers = [_pool.submit(copy_context().run, work) for _ in range(helper_count)]
    try:
        copy_context().run(work)
    finally:
        for helper in helpers:
            if not helper.cancel():
                helper.result()
    return outcomes


def spread_if_long(rows: int, work: Callable[[Item], Outcome], items: Iterable[Item]) -> list[Outcome]:
    """`[work(item) for item in items]`, where each item's arrays have this many rows."""
    if rows < LONG_ROWS:
        return list(map(work, items))
    with workers():
        return spread(work, items)


def side_by_side(first: Callable[[], Outcome], second: Callable[[], Other]) -> tuple[Outcome, Other]:
    """`first(), second()`. With several threads, `second` runs in the pool, and each has half of them.

    After Ctrl-C or an error in `first`, `second` is stopped at its next `spread`.
    """
    if thread_count() < 2:
        return first(), second()
    pair, context = _Pair(), copy_context()
    context.run(_pair.set, pair)

    def run(job: Callable[[], Any]) -> Any:
        try:
            return job()
        finally:
            pair.both_busy = False

    with workers():
        other = _pool.submit(context.copy().run, run, second)
        try:
            return context.run(run, first), other.result()
        finally:
            pair.abandoned = True
            if not other.cancel():
                wait([other])
            _return_free_memory()


def _return_free_memory() -> None:
    """glibc keeps what a thread has freed for that thread, which would add to every later peak."""
    if sys.platform == "linux" and (trim := getattr(ctypes.CDLL(None), "malloc_trim", None)):
        trim(0)


def _libraries(api: str) -> Any:
    return _controller(len(sys.modules)).select(user_api=api)


@lru_cache(maxsize=1)
def _controller(module_count: int) -> Any:
    """Finding the libraries takes milliseconds, so it is done again only after an import."""
    from threadpoolctl import ThreadpoolController

    return ThreadpoolController()


class _Blas:
    """BLAS has one setting for the whole process, and threadpoolctl lets only one thread at a time change it.

    So the first thread in sets it and puts it back, and the others leave it alone meanwhile.
    """

    def __init__(self) -> None:
        self._owner, self._count = threading.RLock(), 0

    @contextmanager
    def held_to(self, count: int) -> Iterator[None]:
        with ExitStack() as undo:
            if self._owner.acquire(blocking=False):
                undo.callback(self._owner.release)
                if count != self._count:
                    undo.enter_context(_libraries("blas").limit(limits=count))
                    undo.callback(setattr, self, "_count", self._count)
                    self._count = count
            yield


_blas = _Blas()


def workers() -> AbstractContextManager[None]:
    """Hold BLAS to one thread, so that it does not compete with `spread` for cores."""
    return _blas.held_to(1)


def refuse_broken_fork() -> None:
    """Fail where polars would wait for ever for threads that stayed behind in the parent process."""
    if _polars_lost:
        raise CostfitError(
            "This process was forked from one that had already worked on a table, and polars' threads do not "
            'survive a fork. Start workers with multiprocessing.get_context("spawn"), or use threads.'
        )


def can_fork() -> bool:
    """Whether a child could work on a table."""
    _before_fork()
    return sys.platform == "linux" and threading.active_count() == 1 and not _polars_started


def _before_fork() -> None:
    global _polars_started
    if "polars" not in sys.modules or _polars_started:
        return
    names = []
    for file in Path("/proc/self/task").glob("*/comm"):
        with suppress(OSError):  # the thread has just ended
            names.append(file.read_bytes())
    # Only Linux lists a process's threads by name. Elsewhere, assume that they have started.
    _polars_started = not names or any(map(_POLARS_THREADS.match, names))


def _in_forked_child() -> None:
    global _pool, _blas, _polars_lost
    _pool, _blas = ThreadPoolExecutor(os.cpu_count(), "costfit"), _Blas()
    _polars_lost = _polars_started


if hasattr(os, "register_at_fork"):
    os.register_at_fork(before=_before_fork, after_in_child=_in_forked_child)
