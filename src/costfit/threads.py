"""One limit on threads, for our own pool and for BLAS."""

import os
import threading
from collections.abc import Callable, Iterable, Iterator
from concurrent.futures import ThreadPoolExecutor
from contextlib import ExitStack, contextmanager
from contextvars import ContextVar, copy_context
from typing import Any, TypeVar

from threadpoolctl import threadpool_limits

Item = TypeVar("Item")
Outcome = TypeVar("Outcome")

_limit: ContextVar[int | None] = ContextVar("thread_limit", default=None)
_pool = ThreadPoolExecutor(os.cpu_count(), "costfit")  # starts a thread only when one is needed


def thread_count() -> int:
    """How many threads the caller may use."""
    if limit := _limit.get():
        return limit
    return len(os.sched_getaffinity(0)) if hasattr(os, "sched_getaffinity") else os.cpu_count() or 1


@contextmanager
def limit_threads(count: int | None) -> Iterator[None]:
    """Hold everything inside to `count` threads; None leaves the limit as it is."""
    token = _limit.set(count or _limit.get())
    try:
        with threadpool_limits(count):
            yield
    finally:
        _limit.reset(token)


def on_one_thread(work: Callable[[], Outcome]) -> Outcome:
    """Keep `work` out of the pool. BLAS is left alone, since limiting it takes milliseconds."""
    context = copy_context()
    context.run(_limit.set, 1)
    return context.run(work)


def spread(function: Callable[[Item], Outcome], items: Iterable[Item]) -> list[Outcome]:
    """`[function(item) for item in items]`, shared between the calling thread and the pool.

    An error or Ctrl-C waits only for the items that have already started.
    """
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


class _SerialBlas:
    """BLAS has one setting for the whole process: the first caller in sets it, the last one out resets it."""

    def __init__(self) -> None:
        self._lock, self._callers, self._undo = threading.Lock(), 0, ExitStack()

    def __enter__(self) -> None:
        with self._lock:
            if not self._callers:
                self._undo.enter_context(threadpool_limits(1, "blas"))
            self._callers += 1

    def __exit__(self, *error: object) -> None:
        with self._lock:
            self._callers -= 1
            if not self._callers:
                self._undo.close()


_serial_blas = _SerialBlas()


@contextmanager
def workers() -> Iterator[Callable[..., list[Any]]]:
    """Yield `spread`, with BLAS on one thread so that the two do not compete for cores."""
    with _serial_blas:
        yield spread
