"""Telling a caller how far a long job has come."""

import math
import time
from collections.abc import Callable, Iterator, Sequence
from contextlib import AbstractContextManager, contextmanager
from typing import Self

from msgspec import Struct
from msgspec.structs import replace

Listener = Callable[[str, float], None]
"""Called with the name of the stage and the share of the whole job that is done."""

# An estimate of the time left needs this much to go on.
LEAST_SECONDS = 5.0
LEAST_SHARE = 0.15

_told_of_compiling: list[Callable[[], None]] = []


def forward_only(listener: Listener | None) -> Listener | None:
    """The listener, shielded from a share that falls when a stage finds more to do."""
    furthest = 0.0

    def tell(stage: str, share: float) -> None:
        nonlocal furthest
        furthest = max(furthest, share)
        if listener:
            listener(stage, furthest)

    return listener and tell


class Progress(Struct, frozen=True):
    """One stretch of a job, which can be divided further."""

    listener: Listener | None = None
    stage: str = ""
    start: float = 0.0
    width: float = 1.0

    def __call__(self, done: float, total: float) -> None:
        if self.listener:
            self.listener(self.stage, self.start + self.width * min(done / total, 1.0))

    def named(self, stage: str) -> Self:
        """The same stretch under a new name, announced at once."""
        renamed = replace(self, stage=stage)
        renamed(0, 1)
        return renamed

    def divide(self, sizes: Sequence[float]) -> list[Self]:
        """Consecutive stretches in proportion to `sizes`."""
        unit = self.width / sum(sizes)
        return [
            replace(self, start=self.start + unit * sum(sizes[:index]), width=unit * size)
            for index, size in enumerate(sizes)
        ]


class TimeLeft:
    """How long a job will still take, at its pace so far. The pace leaves out its first step."""

    def __init__(self, clock: Callable[[], float] = time.monotonic) -> None:
        self._clock, self._last, self._done, self._counts = clock, 0.0, 0.0, False
        self._seconds = self._share = 0.0
        self._end: float | None = None

    def skip(self) -> None:
        """Leave the present step out of the pace, because it does something that will not recur."""
        self._counts = False

    def record(self, done: float) -> None:
        if done <= self._done:
            return
        now = self._clock()
        if self._counts:
            self._seconds += now - self._last
            self._share += done - self._done
        if self._seconds >= LEAST_SECONDS and self._share >= LEAST_SHARE:
            end = now + (1 - done) * self._seconds / self._share
            if self._end is not None:
                # The end moves gradually, and the more readily the nearer it is.
                self._end = end + (self._end - end) * math.exp(-(now - self._last) / (1 + (end - now) / 10))
            elif end - now >= 2 * LEAST_SECONDS:
                self._end = end
        self._last, self._done, self._counts = now, done, True

    def __str__(self) -> str:
        """In round figures; empty while it is too early to tell, and in the last seconds."""
        if self._end is None or (left := self._end - self._clock()) < LEAST_SECONDS:
            return ""
        if left < 85:
            return f"about {10 * max(round(left / 10), 1)} s left"
        return f"about {round(left / 60)} min left"


@contextmanager
def on_compile(call: Callable[[], None]) -> Iterator[None]:
    """Call whenever something inside has to be compiled, and never if all comes from the cache."""
    _told_of_compiling.append(call)
    try:
        yield
    finally:
        _told_of_compiling.remove(call)


def on_first_compile(announce: Callable[[], None]) -> AbstractContextManager[None]:
    pending = [announce]

    def once() -> None:
        if pending:
            pending.pop()()

    return on_compile(once)


def announce_compiling() -> None:
    """The compiler calls this, so that those who wait for it need not import it."""
    for call in _told_of_compiling:
        call()
