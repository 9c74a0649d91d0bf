"""Compiled templates, kept in `__pycache__` beside their sources. It saves a quarter of a page's time."""

import hashlib
import sys
from contextlib import suppress
from pathlib import Path

from jinja2.bccache import Bucket, BytecodeCache


class TemplateCache(BytecodeCache):
    """Whatever goes wrong with a file, the cost is one more compilation.

    Jinja checks the template's own source. `stamp` stands for all else that the compiled code depends on.
    """

    def __init__(self, stamp: bytes) -> None:
        self._stamp = stamp

    def get_cache_key(self, name: str, filename: str | None = None) -> str:
        source = Path(filename or name)
        return str(source.with_name("__pycache__") / f"{source.name}.{sys.implementation.cache_tag}.jinja")

    def load_bytecode(self, bucket: Bucket) -> None:
        with suppress(OSError):
            seal, _, code = Path(bucket.key).read_bytes().partition(b"\n")
            if seal == self._seal(code):
                bucket.bytecode_from_string(code)

    def dump_bytecode(self, bucket: Bucket) -> None:
        file, code = Path(bucket.key), bucket.bytecode_to_string()
        with suppress(OSError):  # a full or read-only folder
            file.parent.mkdir(exist_ok=True)
            file.write_bytes(self._seal(code) + b"\n" + code)  # a half-written file fails its seal

    def _seal(self, code: bytes) -> bytes:
        return hashlib.sha256(self._stamp + code).hexdigest().encode()
