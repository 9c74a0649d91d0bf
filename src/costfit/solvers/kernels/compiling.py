"""How kernels are compiled: on first use, once, with the machine code kept on disk."""

from collections.abc import Callable
from contextlib import suppress
from typing import Any, TypeVar, cast

import numba
from numba.core import event
from numba.extending import register_jitable

from costfit.solvers.kernels.cache import KernelCache
from costfit.support.progress import announce_compiling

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


class _Announcer(event.Listener):
    def on_start(self, started: event.Event) -> None:
        announce_compiling()

    def on_end(self, ended: event.Event) -> None:
        pass


event.register("numba:compile", _Announcer())
