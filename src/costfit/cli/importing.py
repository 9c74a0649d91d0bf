"""Importing the library without sweeps for garbage, which would take a quarter of that time."""

import gc
from collections.abc import Iterator
from contextlib import contextmanager


@contextmanager
def importing() -> Iterator[None]:
    """What imports make stays to the end, so it is exempt from later sweeps too."""
    gc.disable()
    try:
        yield
    finally:
        gc.freeze()
        gc.enable()
