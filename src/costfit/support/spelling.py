"""What a user may have meant by a misspelt keyword, column or choice."""

import inspect
from collections.abc import Callable, Collection, Iterable
from difflib import get_close_matches
from functools import wraps
from typing import ParamSpec, TypeVar

from costfit.support.wording import clipped

P = ParamSpec("P")
Returned = TypeVar("Returned")
Class = TypeVar("Class", bound=type)


def did_you_mean(given: object, known: Iterable[str], key: Callable[[str], str] = str.casefold) -> str:
    """A question to add to a message, with its leading space, or nothing if no known name is near."""
    by_key = {key(name): name for name in known}
    nearest = get_close_matches(key(str(given)), by_key, n=1)
    return f" Did you mean {clipped(by_key[nearest[0]], 60)!r}?" if nearest else ""


def refuse_unknown(function: str, keywords: Iterable[str], known: Collection[str]) -> None:
    """Python's own error for an unexpected keyword, with the nearest one."""
    for name in keywords:
        if name not in known:
            hint = did_you_mean(name, known)
            raise TypeError(f"{function}() got an unexpected keyword argument {name!r}.{hint}")


def suggests_keywords(function: Callable[P, Returned]) -> Callable[P, Returned]:
    """Apply `refuse_unknown` to each call. This adds one to the `stacklevel` that a warning needs."""
    known = inspect.signature(function).parameters

    @wraps(function)
    def checked(*arguments: P.args, **keywords: P.kwargs) -> Returned:
        refuse_unknown(function.__qualname__.removesuffix(".__init__"), keywords, known)
        return function(*arguments, **keywords)

    return checked


def constructor_suggests_keywords(cls: Class) -> Class:
    """As `suggests_keywords`, for a dataclass."""
    setattr(cls, "__init__", suggests_keywords(vars(cls)["__init__"]))  # noqa: B010  (mypy forbids assigning)
    return cls
