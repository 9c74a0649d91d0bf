"""A second process for the command's small fits, whose many short steps would hold the GIL against a thread.

It is forked after the imports, so it starts at once and shares their memory, and before the table is read,
since polars' threads do not survive a fork. That is safe only on Linux. A job gives the same result in
either process, so whatever the second has not begun or cannot finish, the first does itself.
"""

import os
import signal
import sys
import warnings
from collections.abc import Callable, Iterator
from concurrent.futures import ThreadPoolExecutor
from contextlib import contextmanager, nullcontext, suppress
from multiprocessing.connection import Connection, Pipe
from typing import Any, NoReturn, TypeVar

from costfit.support.threads import can_fork, limit_threads, thread_count, workers

Outcome = TypeVar("Outcome")


class _Child:
    """The forked process, and a thread that hands it one job at a time."""

    def __init__(self) -> None:
        self._pipe, other_end = Pipe()
        with other_end:
            # Python warns of any other thread, and polars starts idle ones on import. See `can_fork`.
            with warnings.catch_warnings(action="ignore", category=DeprecationWarning):
                self._pid = os.fork()
            if not self._pid:
                _serve(other_end, self._pipe)
        self.queue = ThreadPoolExecutor(1, "costfit-jobs")

    def run(self, job: Callable[[], Any]) -> Any:
        self._pipe.send(job)
        return self._pipe.recv()

    def stop(self) -> None:
        with suppress(ProcessLookupError, ChildProcessError):  # where SIGCHLD is ignored, it leaves no trace
            os.kill(self._pid, signal.SIGKILL)
            os.waitpid(self._pid, 0)
        self.queue.shutdown(cancel_futures=True)
        self._pipe.close()


_child: _Child | None = None


@contextmanager
def started(wanted: bool) -> Iterator[None]:
    """Keep a second process at hand, if there is a core for it."""
    global _child
    if wanted and thread_count() > 1 and can_fork():
        with suppress(OSError):  # the system allows no more processes
            _child = _Child()
    try:
        yield
    finally:
        _stop()


@contextmanager
def kept_if(has_room: Callable[[], bool]) -> Iterator[None]:
    """Leave it a core, or else end it now, which frees its memory."""
    if _child and not has_room():
        _stop()
    with workers() if _child else nullcontext():
        yield


def is_running() -> bool:
    return _child is not None


def begin(job: Callable[[], Outcome]) -> Callable[[], Outcome]:
    """Queue a job that can be pickled. Call what is returned for its outcome, or its error."""
    if _child is None:
        return job
    future = _child.queue.submit(_child.run, job)
    return lambda: job() if future.cancel() or future.exception() else future.result()


def _stop() -> None:
    global _child
    child, _child = _child, None
    if child:
        child.stop()


def _serve(pipe: Connection, parents_end: Connection) -> NoReturn:
    """Any error or warning ends it in silence, for the parent to tell. So does the end of the parent."""
    try:
        parents_end.close()
        warnings.showwarning = lambda *_, **__: sys.exit()
        os.environ["POLARS_MAX_THREADS"] = "1"
        # Kernels release the GIL, so threads serve them, and a second copy of the compiler takes 100 MB.
        sys.modules["numba"] = None  # type: ignore[assignment]
        with limit_threads(1):
            while True:
                pipe.send(pipe.recv()())
    finally:
        os._exit(0)
