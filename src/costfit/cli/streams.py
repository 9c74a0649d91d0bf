"""Standard streams that write everything or remember why not, so that a failing one stops no work."""

import io
import os
import sys
import time
from typing import Any

from costfit.errors import CostfitError


class _Outlet(io.RawIOBase):
    """Goes on after a short write. From the first failure on, it drops what it is given."""

    def __init__(self, raw: Any) -> None:
        self._raw = raw
        self.failure: OSError | None = None

    def write(self, data: Any) -> int:
        rest = memoryview(data)
        try:
            while len(rest) and not self.failure:
                if (count := self._raw.write(rest)) is None:  # a non-blocking pipe is full
                    time.sleep(0.005)
                rest = rest[count or 0 :]
        except OSError as error:
            self.failure = error
        return len(data)

    def writable(self) -> bool:
        return True

    def fileno(self) -> int:
        return int(self._raw.fileno())

    def isatty(self) -> bool:
        return bool(self._raw.isatty())


def guard_streams() -> None:
    """Put standard output and error behind outlets, unless a caller has put streams of its own there."""
    for number, name in ((1, "stdout"), (2, "stderr")):
        stream = getattr(sys, name)
        if stream is not getattr(sys, f"__{name}__"):
            continue
        if stream is None:
            # Closed. Its number must not go to an output file; held read-only, it still refuses writes.
            os.dup2(os.open(os.devnull, os.O_RDONLY), number)
            raw, encoding = io.FileIO(number, "w", closefd=False), "utf-8"
        else:
            raw, encoding = getattr(stream.buffer, "raw", stream.buffer), stream.encoding
        outlet: Any = _Outlet(raw)
        setattr(sys, name, io.TextIOWrapper(outlet, encoding, "backslashreplace", write_through=True))


def results_are_read() -> bool:
    """False once the reader of standard output has left, as `head` does. Any other failure is an error."""
    failure = getattr(getattr(sys.stdout, "buffer", None), "failure", None)
    if failure is None or isinstance(failure, BrokenPipeError):
        return failure is None
    raise CostfitError(
        f"Standard output could not be written: {failure.strerror or failure}. What was printed there is "
        "incomplete; any files that were saved are whole. Mend that, or send it to another place."
    )
