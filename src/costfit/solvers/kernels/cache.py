"""Machine code on disk, used only if it is whole and was compiled from the present sources.

Numba's own files have no checksum, so damaged code would be run, and they are tied to one source file,
although a kernel calls subroutines in others. Numba still chooses the folder and packs the code.
Loading skips the import of its compiler, which saves every process about 0.2 s.
"""

import hashlib
import pickle
import uuid
from collections.abc import Callable
from contextlib import suppress
from functools import cache
from pathlib import Path
from typing import Any

import llvmlite
import numba
from numba.core.caching import FunctionCache
from numba.core.runtime import rtsys
from numba.core.serialize import dumps


class KernelCache(FunctionCache):
    """One kernel's cache. Whatever goes wrong with it, the cost is one more compilation."""

    def __init__(self, function: Callable[..., Any]) -> None:
        super().__init__(function)
        stamp = _sources(Path(function.__code__.co_filename).parent)
        self._cache_file: Any = _SealedFiles(Path(self.cache_path, self._impl.filename_base), stamp)

    def load_overload(self, sig: Any, target_context: Any) -> Any:
        rtsys.initialize(target_context)  # all that loading needs; numba would import its whole compiler
        return self._load_overload(sig, target_context)

    def save_overload(self, sig: Any, data: Any) -> None:
        with suppress(OSError):  # a full or read-only folder
            super().save_overload(sig, data)


class _SealedFiles:
    """A file for each signature and processor. It starts with a digest of the sources and of the code."""

    def __init__(self, stem: Path, stamp: bytes) -> None:
        self._stem, self._stamp = stem, stamp

    def load(self, key: tuple[Any, ...]) -> Any:
        try:
            seal, _, packed = self._path(key).read_bytes().partition(b"\n")
        except OSError:
            return None
        return pickle.loads(packed) if seal == self._seal(key, packed) else None

    def save(self, key: tuple[Any, ...], code: Any) -> None:
        packed, draft = dumps(code), self._stem.with_name(f"{uuid.uuid4().hex}.tmp")
        try:
            draft.write_bytes(self._seal(key, packed) + b"\n" + packed)
            draft.replace(self._path(key))
        finally:
            draft.unlink(missing_ok=True)

    def _path(self, key: tuple[Any, ...]) -> Path:
        signature_and_processor = repr(key[:2]).encode()
        return Path(f"{self._stem}.{hashlib.sha256(signature_and_processor).hexdigest()[:16]}.nbc")

    def _seal(self, key: tuple[Any, ...], packed: bytes) -> bytes:
        return hashlib.sha256(self._stamp + repr(key).encode() + packed).hexdigest().encode()


@cache
def _sources(folder: Path) -> bytes:
    """A digest of the compiler's version and of every source file in a kernel's folder."""
    sources = [file.read_bytes() for file in sorted(folder.glob("*.py"))]
    if not sources:
        raise FileNotFoundError(folder)
    return hashlib.sha256(
        b"\0".join([f"{numba.__version__} {llvmlite.__version__}".encode(), *sources])
    ).digest()
