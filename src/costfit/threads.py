"""One limit on threads, for our own pools and for BLAS."""

import os
from collections.abc import Iterator
from contextlib import contextmanager
from contextvars import ContextVar

from threadpoolctl import threadpool_limits

_limit: ContextVar[int | None] = ContextVar("thread_limit", default=None)


def thread_count() -> int:
    """How many threads the caller may use."""
    cores = len(os.sched_getaffinity(0)) if hasattr(os, "sched_getaffinity") else os.cpu_count()
    return _limit.get() or cores or 1


@contextmanager
def limit_threads(count: int | None) -> Iterator[None]:
    """Hold everything inside to `count` threads; None leaves the limit as it is."""
    token = _limit.set(count or _limit.get())
    try:
        with threadpool_limits(count):
            yield
    finally:
        _limit.reset(token)
