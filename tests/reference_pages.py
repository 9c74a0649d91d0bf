"""Write the pages of the manual that follow from declarations: python tests/reference_pages.py"""

import re
from contextlib import suppress
from inspect import getdoc, signature
from pathlib import Path

from costfit.cli.app import COMMANDS
from costfit.options.calls import Settings
from costfit.options.declaring import Heading, options_of
from costfit.support.checks import flag
from costfit.tasks.catalogue import task_for
from costfit.tasks.pairings import CLUSTER_REFUSES, conflicts

DOCS = Path(__file__).parents[1] / "docs"
GENERATED = "<!-- Written by tests/reference_pages.py. -->"

KINDS = {
    "outcome": "--miss-cost 4",
    "quantity": "--loss squared",
    "quantile": "--under-cost 3",
    "amount": "--loss poisson",
    "classes": "--classes",
    "time to an event": "--duration d --horizon 5",
}
ROWS = [
    *(f"--model {name}" for name in options_of(Settings)["model"].choices if name != "linear"),
    "--increasing x",
    "--decreasing x --model splines",
    *(f"--increasing x --model {name}" for name in ("trees", "blend", "network", "points")),
    "--increasing x --solver gd",
    "--bands a",
    "--bands a --model splines",
    "--interact a:b",
    *(f"--interact a:b --model {name}" for name in ("splines", "trees", "network", "points")),
    *("--weight w", "--sampling-weight w", "--group g", "--time t", "--test other.csv", "--subgroup s"),
    *("--baseline b", "--capacity 0.2", "--prevalence 0.2", "--over-cost 2", "--interval 0.9"),
    *("--exclude c=1", "--acted a", "--trial a"),
    *("--exposure e", "--calibration isotonic", "--solver gd", "--cluster local"),
]


def line(*cells):
    return "| " + " | ".join(cell.replace("|", "\\|") for cell in cells) + " |"


def flags_page():
    lines = [
        GENERATED,
        "# Flags",
        "",
        "In Python each flag is a keyword: `--miss-cost 4` is `miss_cost=4`. A repeatable flag takes a list.",
        "[Another table](../pairings.md) says which flags combine.",
    ]
    for command in COMMANDS:
        (parameter,) = signature(command).parameters.values()
        lines += ["", f"## `costfit {command.__name__}`", "", getdoc(command).partition("\n")[0], ""]
        lines += ["| flag | default | meaning |", "|---|---|---|"]
        options = options_of(parameter.annotation).values()
        for heading in [each for each in Heading if each != Heading.PYTHON]:
            if rows := [flag_line(option) for option in options if option.heading == heading]:
                lines += [line(f"**{heading}**", "", ""), *rows]
    return "\n".join(lines) + "\n"


def flag_line(option):
    value = option.metavar or "|".join(option.choices)
    typed = value if option.heading == Heading.ARGUMENTS else f"{flag(option.name)} {value}".strip()
    is_unset = option.default is None or option.default is False or option.repeatable
    default = "required" if option.required else "" if is_unset else str(option.default)
    return line(f"`{typed}`", default, option.help + (" Repeatable." if option.repeatable else ""))


def keywords_of(flags):
    keywords = {}
    for name, value in re.findall(r"--([\w-]+) ?([\w.:]*)", flags):
        with suppress(ValueError):
            value = float(value)
        keywords[name.replace("-", "_")] = value or True
    return keywords


def reason_against(kind, row):
    """Why the task that the flags of `kind` choose refuses those of `row`; None if it takes them."""
    keywords = keywords_of(f"{kind} {row}")
    on_cluster = bool(keywords.pop("cluster", None))
    task = task_for(Settings(**keywords_of(kind)), "classification")
    task.settings = Settings(**keywords)
    return next((refusal.reason for _, _, refusal in conflicts(task, on_cluster)), None)


def pairings_page():
    lines = [
        GENERATED,
        "# What combines with what",
        "",
        "The flags at the head of each column choose the kind of target. A pairing marked *no* is refused by "
        "name before any work.",
        "",
        line("", *(f"{name}: `{flags}`" for name, flags in KINDS.items()), "why not"),
        "|---" * (len(KINDS) + 2) + "|",
    ]
    for row in ROWS:
        reasons = [reason_against(kind, row) for kind in KINDS.values()]
        why = reasons[0] if all(reasons) else "; ".join(dict.fromkeys(filter(None, reasons)))
        lines.append(line(f"`{row}`", *("no" if reason else "yes" for reason in reasons), why))
    lines += ["", "A [cluster](scale.md) also refuses:", ""]
    for refusal in CLUSTER_REFUSES:
        typed = f"{flag(refusal.option)} {'|'.join(refusal.values)}".strip()
        lines.append(f"- `{typed}`: {refusal.reason}.")
    lines += [
        "",
        "A column with a direction must be a number, and may not be in `--interact` too "
        "([directions](shape.md)).",
    ]
    return "\n".join(lines) + "\n"


PAGES = {"reference/flags.md": flags_page, "pairings.md": pairings_page}

if __name__ == "__main__":
    for name, page in PAGES.items():
        (DOCS / name).write_text(page(), "utf-8")
