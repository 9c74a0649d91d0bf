"""settings.toml: the keywords of one fit or audit, from which another repeats it.

The table and the output folder are never in it, so a repeat cannot replace earlier results unasked. Paths are
written in full; a relative one is read from the file's own folder. A value that TOML cannot hold, such as a
frame, leaves a mark that is refused until the keyword is given again.
"""

import inspect
import os
import tomllib
from collections.abc import Collection, Mapping
from contextlib import suppress
from numbers import Integral
from pathlib import Path
from typing import Any, Self

import msgspec

from costfit.errors import CostfitError
from costfit.options.declaring import Heading, Option, group, option, options_of
from costfit.support.checks import bad_value, flag
from costfit.support.spelling import did_you_mean

SETTINGS_FILE = "settings.toml"
_OF_ONE_RUN = ("table", "out", "settings", "progress")
_MARK = "<given in Python>"
_HEADER = "# To repeat this run on another table, give this file to --settings. A flag overrides its key.\n"

_Label = str | int | float | bool
# Where the annotation allows more than a file can say. A test table's rows are people, and are never written.
_KINDS: dict[str, Any] = {
    "positive": _Label | list[_Label],
    "competing": _Label | list[_Label],
    "labels": str | dict[str, list[_Label]],
    "cost_matrix": str | dict[str, dict[str, _Label] | list[_Label]],
    "test": str,
    "cluster": str,
    "penalty": float | str,
}
_EXAMPLES = {"a number": 0.5, "true or false": True, "text in quotes": "a", 'a list like ["a", "b"]': ["a"]}


@group
class Recorded:
    """Options that can be read from a settings file, and written to one."""

    settings: str | os.PathLike[str] | None = option(
        Heading.RUNNING,
        "FILE",
        "Repeat an earlier run from its settings.toml. Any other option overrides the file.",
        default=None,
        flag_type=Path,
        common=True,
    )

    @classmethod
    def of(cls, *arguments: Any, **keywords: Any) -> Self:
        """As the constructor, but this reads the settings file and remembers what was given."""
        given = cls.with_settings(inspect.signature(cls).bind_partial(*arguments, **keywords).arguments)
        options = cls(**given)
        vars(options)["_given"] = given
        return options

    @classmethod
    def with_settings(cls, given: dict[str, Any]) -> dict[str, Any]:
        """These keywords, and the rest from the settings file, if they name one."""
        if (path := given.get("settings")) is None:
            return given
        if not isinstance(path, str | os.PathLike):
            raise bad_value("settings", path, "the path of a settings.toml")
        return _read(Path(path).expanduser(), options_of(cls), overridden=given) | given

    @property
    def given(self) -> dict[str, Any]:
        """The keywords that were given, in the call or the file, even at their default."""
        return dict(vars(self)["_given"])

    def to_toml(self) -> str:
        given, entries = self.given, {}
        for name, each in options_of(type(self)).items():
            if name in given and name not in _OF_ONE_RUN:
                # A list may have been given as a mapping, or as an iterator that is used up.
                value = getattr(self, name) if each.repeatable or name == "score" else given[name]
                if value is not None:
                    entries[name] = _written(each, value)
        return _HEADER + msgspec.toml.encode(entries).decode()


def _written(option: Option, value: Any) -> Any:
    if option.flag_type is Path and isinstance(value, str | os.PathLike):
        return str(Path(value).expanduser().absolute())
    if isinstance(value, str) and _fits(0.5, option) and option.type is not Any:
        with suppress(ValueError):  # the command line gives a cost as text
            value = int(value) if value.isdecimal() else float(value)
    if option.name == "test":
        return _MARK
    with suppress(TypeError):
        value = _plain(value, is_name=option.metavar in ("COLUMN", "A:B"))
        if _fits(value, option):
            return value
    return _MARK


def _plain(value: Any, is_name: bool = False) -> Any:
    """In TOML's types, or a `TypeError`. A frame's column may be named by a number."""
    if isinstance(value, Mapping):
        return {str(_plain(key)): _plain(each) for key, each in value.items()}
    if isinstance(value, list | tuple):
        return [_plain(each, is_name) for each in value]
    if getattr(value, "ndim", None) == 0:  # NumPy's scalars
        value = value.item()
    if not isinstance(value, _Label):
        raise TypeError
    return str(value) if is_name and isinstance(value, Integral) else value


def _fits(value: Any, option: Option) -> bool:
    try:
        msgspec.convert(value, str if option.choices else _KINDS.get(option.name, option.type))
    except msgspec.ValidationError:
        return False
    return True


def _read(path: Path, options: Mapping[str, Option], overridden: Collection[str]) -> dict[str, Any]:
    try:
        entries = tomllib.loads(path.read_text("utf-8-sig"))
    except OSError as error:
        raise CostfitError(
            f"{path} could not be read: {error.strerror}. Give --settings the path of a settings.toml."
        ) from error
    except UnicodeError as error:
        raise CostfitError(f"{path} is not UTF-8 text, as TOML must be. Save it as UTF-8.") from error
    except tomllib.TOMLDecodeError as error:
        raise CostfitError(
            f"{path} is not valid TOML: {error}. Write lines like miss_cost = 4 and target = 'readmitted'."
        ) from error
    try:
        return {
            name: _entry(name, value, options, path.parent)
            for name, value in entries.items()
            if name not in overridden or name in _OF_ONE_RUN
        }
    except CostfitError as error:
        raise CostfitError(f"In {path}, {error}") from error


def _entry(name: str, value: Any, options: Mapping[str, Option], folder: Path) -> Any:
    if name in _OF_ONE_RUN:
        raise CostfitError(f"{name} belongs to one run. Remove it, and give it with the command or call.")
    if name not in options:
        hint = did_you_mean(name, options.keys() - _OF_ONE_RUN)
        raise CostfitError(f"{name!r:.60} is not an option of this command.{hint} Correct it, or remove it.")
    option = options[name]
    if value == _MARK:
        raise CostfitError(
            f"{name} was a Python object, which the file cannot hold. Give {flag(name)} or {name}= again, or "
            "remove the line to do without it."
        )
    if not _fits(value, option):
        kinds = [words for words, example in _EXAMPLES.items() if _fits(example, option)]
        raise CostfitError(f"{name} is {value!r:.60}. Give {' or '.join(kinds) or 'a whole number'}.")
    option.checked(value)
    return folder / Path(value).expanduser() if option.flag_type is Path and isinstance(value, str) else value
