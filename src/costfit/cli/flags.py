"""From declared options to a command's flags and its help."""

from collections.abc import Callable
from functools import wraps
from inspect import Parameter, Signature, signature
from pathlib import Path
from typing import Any

import typer
from typer.core import TyperCommand

from costfit.options.declaring import Heading, Option, options_of
from costfit.options.settings_file import Recorded
from costfit.support.checks import flag

LONG_HELP = 30  # options, past which --help lists only the common ones
_PARSED_AS = {bool: bool, int: int, int | None: int, float: float, float | None: float}


def with_flags(command: Callable[[Any], None]) -> Callable[..., None]:
    """A function for Typer, with a flag for each option of the class that `command` takes."""
    (cls,) = (parameter.annotation for parameter in signature(command).parameters.values())
    options = [each for each in options_of(cls).values() if each.heading != Heading.PYTHON]
    is_long, is_recorded = len(options) > LONG_HELP, issubclass(cls, Recorded)
    parameters = [
        Parameter("context", Parameter.KEYWORD_ONLY, annotation=typer.Context),
        *(_parameter(each, hidden=is_long and not each.common, is_recorded=is_recorded) for each in options),
    ]
    if is_long:
        help = f"Show all {sum(each.heading != Heading.ARGUMENTS for each in options)} flags."
        info = typer.Option(False, "--help-all", callback=_help_all, is_eager=True, help=help)
        parameters.append(Parameter("help_all", Parameter.KEYWORD_ONLY, default=info, annotation=bool))

    @wraps(command)
    def run(context: Any, help_all: bool = False, **values: Any) -> None:
        if context.args:
            context.fail(
                f"No flag takes {' '.join(context.args)!r}. Put quotes around a name that has spaces, as in "
                '--target "Called Back". For several columns, repeat the flag.'
            )
        given = {
            name: value
            for name, value in values.items()
            if context.get_parameter_source(name).name == "COMMANDLINE"
        }
        if not is_recorded:
            return command(cls(**given))
        given = cls.with_settings(given)
        for each in options:
            if each.required and each.name not in given:
                context.fail(f"Missing option '{flag(each.name)}'.")
        return command(cls.of(**given))

    vars(run)["__signature__"] = Signature(parameters)
    run.__annotations__ = {parameter.name: parameter.annotation for parameter in parameters}
    return run


def _help_all(context: typer.Context, wanted: bool) -> None:
    if wanted:
        for parameter in context.command.params:
            vars(parameter)["hidden"] = False
        typer.echo(context.get_help())
        raise typer.Exit


def _parameter(option: Option, hidden: bool, is_recorded: bool) -> Parameter:
    kind = list[str] if option.repeatable else option.flag_type or _PARSED_AS.get(option.type, str)
    default = ... if option.required else None if option.repeatable else option.default
    metavar = option.metavar or "|".join(option.choices) or None
    help = option.help.partition(" In Python,")[0] + (" Repeatable." if option.repeatable else "")
    if option.heading == Heading.ARGUMENTS:
        info = typer.Argument(default, metavar=metavar, help=help, rich_help_panel=option.heading)
    else:
        if option.required and is_recorded:
            default, help = None, f"{help} Required, here or in --settings."
        info = typer.Option(
            default,
            flag(option.name),
            metavar=metavar,
            help=help,
            rich_help_panel=option.heading,
            hidden=hidden,
        )
    return Parameter(option.name, Parameter.KEYWORD_ONLY, default=info, annotation=kind)


def input_paths(flags: object) -> list[Path]:
    """The files that a command reads, and so must not replace. A model may be given as its folder."""
    paths = {name: value for name, value in vars(flags).items() if isinstance(value, Path) and name != "out"}
    return [*paths.values(), *([paths["model"] / "model.json"] if "model" in paths else [])]


class GroupedHelp(TyperCommand):
    """Lists flags under the question that they answer. Typer's own groups need rich, which loads slowly."""

    allow_extra_args = True  # `with_flags` refuses them, with the way out

    def format_options(self, ctx: Any, formatter: Any) -> None:
        groups: dict[str, list[tuple[str, str]]] = {name: [] for name in (*Heading, "Options")}
        for parameter in self.get_params(ctx):
            if record := parameter.get_help_record(ctx):
                groups[getattr(parameter, "rich_help_panel", None) or "Options"].append(record)
        for heading, records in groups.items():
            if records:
                formatter.write_paragraph()
                formatter.write(f"{heading}{'' if heading.endswith('?') else ':'}\n")
                with formatter.indentation():
                    formatter.write_dl(records)
        if any(getattr(parameter, "hidden", False) for parameter in self.params):
            formatter.write_paragraph()
            formatter.write_text("These are the flags that most people need. --help-all shows every one.")
