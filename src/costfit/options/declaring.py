"""How an option is declared, and how signatures and docstrings follow from that."""

import inspect
import re
import textwrap
from collections.abc import Callable, Iterable
from dataclasses import MISSING, dataclass, field, fields
from enum import StrEnum
from functools import cache, wraps
from typing import (
    Any,
    Concatenate,
    Literal,
    ParamSpec,
    Self,
    TypeVar,
    dataclass_transform,
    get_args,
    get_origin,
)

from costfit.support.checks import Check, bad_choice
from costfit.support.spelling import refuse_unknown

P = ParamSpec("P")
Given = TypeVar("Given")
Owner = TypeVar("Owner")
Returned = TypeVar("Returned")


class Heading(StrEnum):
    """Under which `--help` lists the options, in order."""

    ARGUMENTS = "Arguments"
    TARGET = "What is to be predicted?"
    COSTS = "What does a mistake cost?"
    ACTION = "Or: what do the event and the action cost?"
    LIMITS = "How many can you act on, and what do you use today?"
    QUANTITY = "For a quantity: what does an error cost?"
    CLASSES = "For several classes: what does each action cost?"
    FOLLOW_UP = "For a time to an event: by when?"
    OUTPUT = "What comes out?"
    CASES = "What does each row stand for?"
    COLUMNS = "Which columns may the model use?"
    MODEL = "Which model?"
    CHECKS = "How is it checked?"
    READING = "Was the file misread?"
    OPTIMISER = "Do you want to watch an optimiser?"
    RUNNING = "Where and how does it run?"
    PYTHON = "Only in Python"


@dataclass(frozen=True)
class Option:
    """One field of a group, as `option` declared it."""

    name: str
    type: Any
    default: Any
    kw_only: bool
    metavar: str
    help: str
    heading: Heading
    check: Check | None
    flag_type: Any
    only_for: str | None
    common: bool

    @property
    def required(self) -> bool:
        return self.default is inspect.Parameter.empty

    @property
    def repeatable(self) -> bool:
        return self.default == ()

    @property
    def choices(self) -> tuple[str, ...]:
        return get_args(self.type) if get_origin(self.type) is Literal else ()

    def checked(self, value: Any) -> Any:
        """The value as the code uses it. Checking it a second time changes nothing."""
        if self.repeatable:  # one may be given without a list
            is_many = isinstance(value, Iterable) and not isinstance(value, str)
            return tuple(value) if is_many else () if value is None else (value,)
        if self.choices and value not in self.choices:
            raise bad_choice(self.name, value, self.choices)
        if self.check is None or (value is None and self.default is None):
            return value
        return self.check(self.name, value)


def option(
    heading: Heading,
    metavar: str,
    help: str,
    *,
    default: Any = MISSING,
    kw_only: bool = True,
    check: Check | None = None,
    flag_type: Any = None,
    only_for: str | None = None,
    common: bool = False,
) -> Any:
    """Declare a field of a group. A default of `()` makes it repeatable, and a `Literal` lists its choices.

    `flag_type` is what the command line parses, where the annotation does not say. With `only_for`, a task
    refuses the option unless it is among the task's `keywords`, and the message says what it is for.
    A command with many flags lists only the `common` ones under `--help`.
    """
    about = {"heading": heading, "metavar": metavar, "help": help, "common": common}
    rules = {"check": check, "flag_type": flag_type, "only_for": only_for}
    return field(default=default, kw_only=kw_only, metadata=about | rules)


@dataclass_transform(kw_only_default=True, eq_default=False, field_specifiers=(option, field))
def group(cls: type[Given]) -> type[Given]:
    """A dataclass of options. It only stores them, as scikit-learn asks of an estimator that inherits it."""
    return dataclass(cls, kw_only=True, eq=False, repr=False)


def options_of(cls: Any) -> dict[str, Option]:
    """By name: the positional ones, and then the others by heading. A plain `field` restates a default."""
    return _options_of(cls)  # mypy takes a dataclass's type for unhashable


@cache
def _options_of(cls: Any) -> dict[str, Option]:
    about = {
        each.name: each.metadata
        for base in reversed(cls.__mro__)
        for each in getattr(base, "__dataclass_fields__", {}).values()
        if each.metadata
    }
    options = []
    for each in fields(cls):
        default = inspect.Parameter.empty if each.default is MISSING else each.default
        options.append(Option(each.name, each.type, default, bool(each.kw_only), **about[each.name]))
    options.sort(key=lambda each: list(Heading).index(each.heading) if each.kw_only else -1)
    return {each.name: each for each in options}


@group
class Checked:
    """Options that are checked as they are given."""

    def __post_init__(self) -> None:
        for name, each in options_of(type(self)).items():
            setattr(self, name, each.checked(getattr(self, name)))

    @classmethod
    def among(cls, others: object) -> Self:
        """Those of another object's options that this class has too."""
        own = options_of(cls)
        return cls(**{name: value for name, value in vars(others).items() if name in own})


def takes(options: Callable[P, Given]) -> Callable[[Callable[[Given], Returned]], Callable[P, Returned]]:
    """Give a function of one options object that class's parameters, in its signature and its docstring."""
    return lambda function: _with_parameters(function, options, leading=0)


def method_takes(
    options: Callable[P, Given],
) -> Callable[[Callable[[Owner, Given], Returned]], Callable[Concatenate[Owner, P], Returned]]:
    """As `takes`, for a method."""
    return lambda function: _with_parameters(function, options, leading=1)


def _with_parameters(function: Callable[..., Any], cls: Any, leading: int) -> Any:
    own, options = inspect.signature(function), options_of(cls)
    parameters = list(own.parameters.values())[:leading]
    for name, each in options.items():
        kind = inspect.Parameter.KEYWORD_ONLY if each.kw_only else inspect.Parameter.POSITIONAL_OR_KEYWORD
        parameters.append(inspect.Parameter(name, kind, default=each.default, annotation=each.type))

    @wraps(function)
    def public(*arguments: Any, **keywords: Any) -> Any:
        refuse_unknown(function.__name__, keywords, options)
        return function(*arguments[:leading], getattr(cls, "of", cls)(*arguments[leading:], **keywords))

    vars(public)["__signature__"] = own.replace(parameters=parameters)
    public.__doc__ = documented(function.__doc__, cls)
    return public


def documented(docstring: str | None, cls: Any) -> str:
    """A NumPy-style docstring, with a Parameters section for the options before its other sections."""
    lines = ["Parameters", "----------"]
    for name, each in options_of(cls).items():
        kind = re.sub(r"typing\.|collections\.abc\.", "", inspect.formatannotation(each.type))
        lines.append(f"{name} : {kind}" if each.required else f"{name} : {kind}, default={each.default!r}")
        lines.append(textwrap.indent(textwrap.fill(each.help, 100), "    "))
    summary, *sections = re.split(r"\n\n(?=[\w ]+\n---)", inspect.cleandoc(docstring or ""))
    return "\n\n".join([summary, "\n".join(lines), *sections])
