"""A worker's own disk, as a cache of what it has made of its blocks of rows.

Arrays come back mapped from the file, so a pass copies nothing, and a block takes up the worker's memory
only while it is in use. Whatever is missing is built again: a task may run on any worker.
"""

import mmap
import os
import pickle
import shutil
from collections.abc import Callable
from pathlib import Path
from typing import Any, BinaryIO, TypeVar
from uuid import uuid4

import numpy as np
from distributed import Worker, get_worker

from costfit.errors import CostfitError

T = TypeVar("T")

_ALIGNMENT = 64  # a cache line, so that mapped arrays are aligned for vector loads
_ended: set[str] = set()


def cached(job: str, block: int, slot: str, version: str, build: Callable[[], T]) -> T:
    """What `build` returns. Each block keeps one version in each slot."""
    folder = _folder(get_worker(), job) / f"{block}-{slot}"
    try:
        return _load(folder / version)
    except FileNotFoundError:
        shutil.rmtree(folder, ignore_errors=True)
    value = build()
    check_running(job)
    try:
        folder.parent.mkdir(mode=0o700, exist_ok=True)
        folder.mkdir(exist_ok=True)
        with (draft := folder / uuid4().hex).open("wb") as file:
            _dump(value, file)
        draft.replace(folder / version)
    except OSError as error:
        raise CostfitError(
            f"The worker at {get_worker().address} could not write to {folder.parent}: {error.strerror}. "
            "It needs room for twice its share of the table; name a larger disk in DASK_TEMPORARY_DIRECTORY."
        ) from error
    return value


def check_running(job: str) -> None:
    """Raise if the job has ended, since Dask cannot cancel a task that has started."""
    if job in _ended:
        raise CostfitError("The job has ended.")


def end(job: str, dask_worker: Worker) -> None:
    """Stop the job's tasks on this worker, and delete its files."""
    _ended.add(job)
    shutil.rmtree(_folder(dask_worker, job), ignore_errors=True)


def _folder(worker: Worker, job: str) -> Path:
    return Path(worker.local_directory, f"costfit-{job}")


def _dump(value: object, file: BinaryIO) -> None:
    """The pickle and its arrays, then where each of them lies, then where that list starts."""
    arrays: list[pickle.PickleBuffer] = []
    stream = pickle.dumps(value, protocol=5, buffer_callback=arrays.append)
    written: dict[tuple[int, int], slice] = {}  # two views of one array are stored once
    spans = []
    for chunk in [memoryview(stream), *(array.raw() for array in arrays)]:
        memory = np.frombuffer(chunk, np.uint8).ctypes.data, len(chunk)
        if memory not in written:
            start = file.seek(-file.tell() % _ALIGNMENT, os.SEEK_CUR)
            written[memory] = slice(start, start + file.write(chunk))
        spans.append(written[memory])
    start = file.tell()
    file.write(pickle.dumps(spans) + start.to_bytes(8))


def _load(path: Path) -> Any:
    with path.open("rb") as file:
        # Copy-on-write, since kernels would be compiled anew for read-only arrays.
        mapped = memoryview(mmap.mmap(file.fileno(), 0, access=mmap.ACCESS_COPY))
    stream, *arrays = (mapped[span] for span in pickle.loads(mapped[int.from_bytes(mapped[-8:]) : -8]))
    return pickle.loads(stream, buffers=arrays)
