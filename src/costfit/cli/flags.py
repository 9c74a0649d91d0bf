"""From declared options to a command's flags and its help."""

from collections.abc import Callable
from inspect import getdoc, signature
from pathlib import Path
from typing import Any

import click
from click.core import ParameterSource

from costfit.options.declaring import Heading, Option, options_of
from costfit.options.settings_file import Recorded
from costfit.support.checks import flag

LONG_HELP = 30  # options, past which --help lists only the common ones
_PARSED_AS: dict[Any, Any] = {
    int: int,
    int | None: int,
    float: float,
    float | None: float,
    Path: click.Path(path_type=Path),
}


class Command(click.Command):
    """A flag for each option of the class that `function` takes."""

    allow_extra_args = True  # `invoke` refuses them, with the way out

    def __init__(self, function: Callable[[Any], None]) -> None:
        (cls,) = (parameter.annotation for parameter in signature(function).parameters.values())
        self._function, self._class, self._is_recorded = function, cls, issubclass(cls, Recorded)
        self._options = {name: it for name, it in options_of(cls).items() if it.heading != Heading.PYTHON}
        options, is_long = self._options.values(), len(self._options) > LONG_HELP
        parameters = [_parameter(each, is_long and not each.common, self._is_recorded) for each in options]
        if is_long:
            help = f"Show all {sum(each.heading != Heading.ARGUMENTS for each in options)} flags."
            parameters.append(
                click.Option(["--help-all"], is_flag=True, callback=_help_all, is_eager=True, help=help)
            )
        super().__init__(function.__name__, params=parameters, help=getdoc(function))

    def invoke(self, ctx: click.Context) -> None:
        if ctx.args:
            ctx.fail(
                f"No flag takes {' '.join(ctx.args)!r}. Put quotes around a name that has spaces, as in "
                '--target "Called Back". For several columns, repeat the flag.'
            )
        given = {
            name: list(value) if isinstance(value, tuple) else value
            for name, value in ctx.params.items()
            if ctx.get_parameter_source(name) == ParameterSource.COMMANDLINE
        }
        if not self._is_recorded:
            return self._function(self._class(**given))
        given = self._class.with_settings(given)
        for name, option in self._options.items():
            if option.required and name not in given:
                ctx.fail(f"Missing option '{flag(name)}'.")
        return self._function(self._class.of(**given))

    def format_arguments(self, ctx: click.Context, formatter: click.HelpFormatter) -> None:
        """They are listed with the flags."""

    def format_options(self, ctx: click.Context, formatter: click.HelpFormatter) -> None:
        """Under the question that they answer."""
        groups: dict[str, list[tuple[str, str]]] = {name: [] for name in (*Heading, "Options")}
        for parameter in self.get_params(ctx):
            option = self._options.get(parameter.name or "")
            if option and option.heading == Heading.ARGUMENTS:
                default = "" if option.required else f"  [default: {option.default}]"
                groups[option.heading].append((parameter.human_readable_name, _help(option) + default))
            elif record := parameter.get_help_record(ctx):
                groups[option.heading if option else "Options"].append(record)
        for heading, records in groups.items():
            if records:
                formatter.write_paragraph()
                formatter.write(f"{heading}{'' if heading.endswith('?') else ':'}\n")
                with formatter.indentation():
                    formatter.write_dl(records)
        if any(getattr(parameter, "hidden", False) for parameter in self.params):
            formatter.write_paragraph()
            formatter.write_text("These are the flags that most people need. --help-all shows every one.")


def _help_all(context: click.Context, _: click.Parameter, wanted: bool) -> None:
    if wanted:
        for parameter in context.command.params:
            vars(parameter)["hidden"] = False
        click.echo(context.get_help())
        context.exit()


def _parameter(option: Option, hidden: bool, is_recorded: bool) -> click.Parameter:
    kind, help = option.flag_type or option.type, _help(option)
    shared: dict[str, Any] = {"metavar": option.metavar or "|".join(option.choices) or None}
    shared |= {"is_flag": True} if kind is bool else {"type": _PARSED_AS.get(kind, str)}
    if option.required and is_recorded and option.heading != Heading.ARGUMENTS:
        shared, help = shared | {"default": None}, f"{help} Required, here or in --settings."
    elif option.required:
        shared["required"] = True
    else:
        shared["default"] = None if option.repeatable else option.default
    if option.heading == Heading.ARGUMENTS:
        return click.Argument([option.name], **shared)
    names, multiple = [flag(option.name), option.name], option.repeatable or kind == list[str]
    return click.Option(names, multiple=multiple, help=help, hidden=hidden, show_default=True, **shared)


def _help(option: Option) -> str:
    return option.help.partition(" In Python,")[0] + (" Repeatable." if option.repeatable else "")


def input_paths(flags: object) -> list[Path]:
    """The files that a command reads, and so must not replace. A model may be given as its folder."""
    paths = {name: value for name, value in vars(flags).items() if isinstance(value, Path) and name != "out"}
    return [*paths.values(), *([paths["model"] / "model.json"] if "model" in paths else [])]
