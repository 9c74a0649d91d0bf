"""Telling a caller how far a long job has come."""

from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager, suppress
from dataclasses import dataclass, replace
from typing import Self

Listener = Callable[[str, float], None]
"""Called with the name of the stage and the share of the whole job that is done."""

_awaiting_compile: list[Callable[[], None]] = []


def forward_only(listener: Listener | None) -> Listener | None:
    """The listener, shielded from a share that falls when a stage finds more to do."""
    furthest = 0.0

    def tell(stage: str, share: float) -> None:
        nonlocal furthest
        furthest = max(furthest, share)
        if listener:
            listener(stage, furthest)

    return listener and tell


@dataclass(frozen=True)
class Progress:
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


@contextmanager
def on_first_compile(announce: Callable[[], None]) -> Iterator[None]:
    """Call `announce` once if anything inside has to be compiled, and never if all comes from the cache."""
    _awaiting_compile.append(announce)
    try:
        yield
    finally:
        with suppress(ValueError):  # it was called
            _awaiting_compile.remove(announce)


def announce_compiling() -> None:
    """The compiler calls this, so that those who wait for it need not import it."""
    while _awaiting_compile:
        _awaiting_compile.pop()()
