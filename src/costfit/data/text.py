"""A file's bytes as blocks of whole lines of text."""

import codecs
import gzip
import io
import zlib
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

from costfit.errors import CostfitError
from costfit.limits import FREE_UNPACKED_BYTES, MAX_PACKING_RATIO, MAX_ROW_CHARACTERS

BLOCK_BYTES = 8 * 2**20

_ENCODINGS = ["utf_8", "utf_32", "utf_16", "cp1252", "latin_1"]  # by preference; others need --encoding


def read_blocks(path: Path, encoding: str | None) -> Iterator[str]:
    """Blocks in which every line, the last too, ends in a plain line feed."""
    line_ends = io.IncrementalNewlineDecoder(None, translate=True)
    rest = ""
    for text in _decoded(path, encoding):
        lines, end, rest = (rest + line_ends.decode(text)).rpartition("\n")
        if len(rest) > MAX_ROW_CHARACTERS:
            raise CostfitError(
                f"{path} has a line of more than {MAX_ROW_CHARACTERS:,} characters, which is the limit. "
                "Check that it is a table."
            )
        if end:
            yield lines + end
    if rest := rest + line_ends.decode("", final=True):
        yield rest.removesuffix("\n") + "\n"


def estimate_size(path: Path) -> tuple[float, float]:
    """A file's bytes once unpacked and its cells, reckoned from its start."""
    with path.open("rb") as file, _unpacking(path, file) as stream:
        start = stream.read(BLOCK_BYTES // 2)
        scale = path.stat().st_size / max(1, file.tell())
    return scale * len(start), scale * (start.count(b"\n") + max(map(start.count, b",;\t|")))


def _decoded(path: Path, encoding: str | None) -> Iterator[str]:
    decoder = None
    try:
        for block in _unpacked(path):
            if not (decoder or encoding) and block.isascii():  # says nothing yet about the encoding
                yield block.decode("ascii")
                continue
            encoding = encoding or _encoding_of(block)
            decoder = decoder or codecs.getincrementaldecoder(encoding)()
            yield decoder.decode(block)
        if decoder:
            yield decoder.decode(b"", final=True)
    except UnicodeError as error:
        raise CostfitError(
            f"{path} is not {encoding} text throughout. "
            "Save it as UTF-8, or name its encoding with --encoding."
        ) from error


def _encoding_of(block: bytes) -> str:
    from charset_normalizer import from_bytes

    # Zeros complete the line end of UTF-16, which reading up to a line feed cuts in half.
    whole = block + b"\0" * (-len(block) % 4)
    matches = from_bytes(whole, cp_isolation=_ENCODINGS, threshold=1e9, preemptive_behaviour=False)
    possible = {name for match in matches for name in match.could_be_from_charset}
    return min(possible, key=_ENCODINGS.index, default="utf_8")


def _unpacked(path: Path) -> Iterator[bytes]:
    with path.open("rb") as file, _unpacking(path, file) as stream:
        size = 0
        while block := stream.read(BLOCK_BYTES) + stream.readline(BLOCK_BYTES):
            size += len(block)
            if stream is not file and size > FREE_UNPACKED_BYTES and size > MAX_PACKING_RATIO * file.tell():
                raise CostfitError(
                    f"{path} unpacks to more than {MAX_PACKING_RATIO} times its size, which is the limit. "
                    "If it is a real table, unpack it first."
                )
            yield block


@contextmanager
def _unpacking(path: Path, file: io.BufferedReader) -> Iterator[io.BufferedIOBase]:
    try:
        yield gzip.GzipFile(fileobj=file) if file.peek(2)[:2] == b"\x1f\x8b" else file
    except (EOFError, zlib.error, gzip.BadGzipFile) as error:
        raise CostfitError(f"{path} is damaged or cut short ({error}). Fetch or save it again.") from error
