"""A file's bytes as blocks of whole lines of text."""

import gzip
import io
import zlib
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

from charset_normalizer import from_bytes

from costfit.errors import CostfitError
from costfit.support.limits import FREE_UNPACKED_BYTES, MAX_PACKING_RATIO, MAX_ROW_CHARACTERS

BLOCK_CHARACTERS = 8 * 2**20  # bounds the memory of a batch, and spreads the cost of a call to polars
HEAD_BYTES = 32 * 2**20
"""The start of a file, from which its encoding is detected. Long, since the first accent may come late."""

_ENCODINGS = ["utf_8", "utf_16", "utf_32", "cp1252"]  # others need --encoding


def read_blocks(path: Path, encoding: str | None) -> Iterator[str]:
    """Blocks in which every line, the last too, ends in a plain line feed."""
    with path.open("rb") as file, _unpacking(path, file) as stream:
        buffer: io.BufferedReader = io.BufferedReader(stream, HEAD_BYTES)
        text = io.TextIOWrapper(buffer, encoding or _encoding_of(path, buffer.peek()))
        try:
            while block := text.read(BLOCK_CHARACTERS):
                rest = "" if block.endswith("\n") else text.readline(MAX_ROW_CHARACTERS)
                if len(rest) == MAX_ROW_CHARACTERS:
                    raise CostfitError(
                        f"{path} has a line of more than {MAX_ROW_CHARACTERS:,} characters, which is the "
                        "limit. Check that it is a table."
                    )
                packed = stream is not file and file.seekable()
                if packed and stream.tell() > max(FREE_UNPACKED_BYTES, MAX_PACKING_RATIO * file.tell()):
                    raise CostfitError(
                        f"{path} unpacks to more than {MAX_PACKING_RATIO} times its size, which is the "
                        "limit. If it is a real table, unpack it first."
                    )
                block += rest
                yield block if block.endswith("\n") else block + "\n"
        except UnicodeError as error:
            raise _not_text(path, text.encoding) from error


def estimate_size(path: Path) -> tuple[float, float]:
    """A file's bytes once unpacked and its cells, reckoned from its start."""
    with path.open("rb") as file, _unpacking(path, file) as stream:
        start = stream.read(BLOCK_CHARACTERS // 2)
        scale = path.stat().st_size / max(1, file.tell())
    return scale * len(start), scale * (start.count(b"\n") + max(map(start.count, b",;\t|")))


def _encoding_of(path: Path, head: bytes) -> str:
    if len(head) == HEAD_BYTES:  # end at a whole character, of any width
        head = head[: head.rfind(b"\n") + 1]
        head += b"\0" * (-len(head) % 4)
    # Turn off the checks for natural language, which often take a table in UTF-8 for Windows-1252.
    match = from_bytes(
        head, steps=1, chunk_size=1, threshold=1e9, cp_isolation=_ENCODINGS, preemptive_behaviour=False
    ).best()
    if match is None:
        raise _not_text(path, "UTF-8, UTF-16 or Windows-1252")
    return match.encoding


def _not_text(path: Path, encoding: str) -> CostfitError:
    return CostfitError(
        f"{path} is not {encoding} text throughout. Save it as UTF-8, or name its encoding with --encoding, "
        "such as cp1252 or cp1250."
    )


@contextmanager
def _unpacking(path: Path, file: io.BufferedReader) -> Iterator[io.BufferedIOBase]:
    try:
        yield gzip.GzipFile(fileobj=file) if file.peek(2)[:2] == b"\x1f\x8b" else file
    except (EOFError, zlib.error, gzip.BadGzipFile) as error:
        raise CostfitError(f"{path} is damaged or cut short ({error}). Fetch or save it again.") from error
