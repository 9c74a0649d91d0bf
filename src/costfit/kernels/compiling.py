"""How kernels are compiled: on first use, once, with the machine code kept on disk."""

from collections.abc import Callable, Iterator
from contextlib import contextmanager
from typing import Any, TypeVar, cast

import numba
from numba.core import event
from numba.extending import register_jitable

Function = TypeVar("Function", bound=Callable[..., Any])

# Sums may be reordered and fused, which lets them vectorise. Full fastmath would break NaN and infinity.
_OPTIONS: dict[str, Any] = {"fastmath": {"reassoc", "contract"}, "error_model": "numpy"}


def kernel(function: Function) -> Function:
    """Compile a loop that Python calls. It releases the GIL, so threads run it side by side."""
    try:
        return cast(Function, numba.njit(function, nogil=True, cache=True, **_OPTIONS))
    except RuntimeError:  # no folder can hold the cache, so each process compiles for itself
        return cast(Function, numba.njit(function, nogil=True, **_OPTIONS))


def part(function: Function) -> Function:
    """Compile a piece that only kernels call, and that neither allocates nor returns an array.

    The cache does not notice a change to a part in another file than its kernel: after editing one,
    delete kernels/__pycache__.
    """
    return register_jitable(_nrt=False, **_OPTIONS)(function)


class _FirstCompile(event.Listener):
    def __init__(self, announce: Callable[[], None]) -> None:
        self._pending = [announce]

    def on_start(self, started: event.Event) -> None:
        if self._pending:
            self._pending.pop()()

    def on_end(self, ended: event.Event) -> None:
        pass


@contextmanager
def on_first_compile(announce: Callable[[], None]) -> Iterator[None]:
    """Call `announce` once if anything inside has to be compiled, and never if all comes from the cache."""
    with event.install_listener("numba:compile", _FirstCompile(announce)):
        yield
