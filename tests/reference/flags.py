"""Every flag of every command."""

from inspect import getdoc, signature

from reference.markdown import code, prose, table, text

from costfit.cli.app import COMMANDS
from costfit.options import settings_file
from costfit.options.declaring import Heading, options_of
from costfit.support.checks import flag


def page():
    yield "# Flags"
    yield (
        "In [Python](python.md) each flag is a keyword: `--miss-cost 4` is `miss_cost=4`. A repeatable flag "
        "takes a list. [Another page](pairings.md) says which flags combine. `costfit fit --help` shows "
        "those that most fits need, `costfit fit --help-all` every one, and `costfit --version` the version."
    )
    for command in COMMANDS:
        (parameter,) = signature(command).parameters.values()
        options = options_of(parameter.annotation).values()
        yield f"## `costfit {command.__name__}`"
        yield prose(getdoc(command))[0]
        for heading in Heading:
            rows = [row(option) for option in options if option.heading == heading]
            if rows and heading != Heading.PYTHON:
                yield f"**{heading}**"
                yield table(["argument" if heading == Heading.ARGUMENTS else "flag", "meaning"], rows)
    yield "## settings.toml"
    yield from prose(settings_file.__doc__)


def row(option):
    typed = option.metavar if option.heading == Heading.ARGUMENTS else f"{flag(option.name)} {option.metavar}"
    notes = [option.help]
    if not all(choice in f"{option.metavar} {option.help}" for choice in option.choices):
        notes.append(f"One of {', '.join(f'`{choice}`' for choice in option.choices)}.")
    if option.required:
        notes.append("Required.")
    elif option.repeatable:
        notes.append("Repeatable.")
    elif option.default is not None and option.default is not False:
        notes.append(f"Default: `{option.default}`.")
    return code(typed.strip()), text(" ".join(notes))
