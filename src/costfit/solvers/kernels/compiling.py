"""How kernels are compiled: on first use, once, with the machine code kept on disk."""

from collections.abc import Callable, Iterator
from contextlib import contextmanager, suppress
from typing import Any, TypeVar, cast

import numba
from numba.core import event
from numba.extending import register_jitable

from costfit.solvers.kernels.cache import KernelCache

Function = TypeVar("Function", bound=Callable[..., Any])

# Sums may be reordered and fused, which lets them vectorise. Full fastmath would break NaN and infinity.
_OPTIONS: dict[str, Any] = {"fastmath": {"reassoc", "contract"}, "error_model": "numpy"}


def kernel(function: Function) -> Function:
    """Compile a loop that Python calls. It releases the GIL, so threads run it side by side."""
    compiled: Any = numba.njit(function, nogil=True, **_OPTIONS)
    with suppress(RuntimeError, OSError):  # no folder for a cache, or no sources: each process compiles
        compiled._cache = KernelCache(function)  # where numba's cache=True puts its own
    return cast(Function, compiled)


def subroutine(function: Function) -> Function:
    """Compile a function that only kernels call, and that neither allocates nor returns an array."""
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
