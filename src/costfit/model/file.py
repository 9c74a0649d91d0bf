"""model.json: plain data, checked on the way out and on the way in.

Every field's type is checked, an unknown field is refused, and the parts must agree: one effect for each
level, rising knots, trees without loops. A file that is cut short, is not a model, or comes from a newer
format gets a message that says which. Nothing may be nested more deeply than the schema is.
"""

import os
import re
from pathlib import Path
from typing import TypeVar

import msgspec

from costfit.errors import CostfitError
from costfit.model.migration import FORMAT, migrate
from costfit.support.files import replacing
from costfit.support.limits import MAX_MODEL_BYTES

Saved = TypeVar("Saved", bound=msgspec.Struct)

_WAY_OUT = "Give the model.json that `costfit fit` wrote, or fit the model again."
# A line break is never inside a JSON string, so this cannot touch a user's text.
_BREAK_IN_NUMBERS = re.compile(r"\n(?: ++(?=[-\dtfn])|(?<=[\del]\n) ++(?=]))")


class _Header(msgspec.Struct):
    """The one field that every format has."""

    format: int


def to_json(model: msgspec.Struct) -> str:
    """The text of model.json. What could not be loaded again is never written."""
    text = readable_json(model)
    _parse(text.encode(), "The fitted model", type(model))
    return text


def readable_json(value: object) -> str:
    """Indented JSON, with each list of numbers on one line."""
    return _BREAK_IN_NUMBERS.sub("", msgspec.json.format(msgspec.json.encode(value)).decode()) + "\n"


def _file(path: str | os.PathLike[str]) -> Path:
    return Path(path) / "model.json" if Path(path).is_dir() else Path(path)


def write_model(model: msgspec.Struct, path: str | os.PathLike[str]) -> None:
    text = to_json(model)
    with replacing(_file(path)) as stream:
        stream.write(text.encode())


def read_model(path: str | os.PathLike[str], kind: type[Saved]) -> Saved:
    file = _file(path)
    try:
        with file.open("rb") as stream:
            text = stream.read(MAX_MODEL_BYTES + 1)
    except OSError as error:
        raise CostfitError(f"The model {file} cannot be read: {error.strerror}. {_WAY_OUT}") from error
    return _parse(text, str(file), kind)


def _parse(text: bytes, name: str, kind: type[Saved]) -> Saved:
    if len(text) > MAX_MODEL_BYTES:
        raise CostfitError(f"{name} is over the limit of {MAX_MODEL_BYTES >> 20} MB for a model. {_WAY_OUT}")
    text = text.removeprefix(b"\xef\xbb\xbf")  # Windows editors add a byte-order mark
    try:
        version = msgspec.json.decode(text, type=_Header).format
    except RecursionError as error:
        raise CostfitError(f"{name} is nested far deeper than any costfit model. {_WAY_OUT}") from error
    except msgspec.ValidationError as error:
        raise CostfitError(f"{name} is not a costfit model: it has no format number. {_WAY_OUT}") from error
    except ValueError as error:
        raise CostfitError(f"{name} is cut short, damaged or not JSON ({error}). {_WAY_OUT}") from error
    if version > FORMAT:
        raise CostfitError(
            f"{name} has format {version}, from a newer costfit; this one reads up to format {FORMAT}. "
            "Upgrade costfit."
        )
    if version < 1:
        raise CostfitError(f"{name} is not a costfit model: there is no format {version}. {_WAY_OUT}")
    try:
        if version < FORMAT:
            text = msgspec.json.encode(migrate(msgspec.json.decode(text)))
        return msgspec.json.decode(text, type=kind)
    except (ValueError, RecursionError) as error:
        raise CostfitError(f"{name} is not a whole costfit model: {error}. {_WAY_OUT}") from error
