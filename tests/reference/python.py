"""The public API, from its signatures and its NumPy-style docstrings."""

import inspect
import re
import textwrap
from dataclasses import fields

from reference.markdown import code, field_docs, heading, prose, table, text
from released.record import is_error, public_objects

import costfit
from costfit.api.result import Result
from costfit.model.fitted import Model
from costfit.solvers.results import CVPath, Solution

# A public name goes to the first section that matches it.
SECTIONS = {
    "Functions": r"costfit\.(fit|audit|check|update|load)$",
    "Results and models": r"Result|Model",
    "scikit-learn": r"costfit\.(CostClassifier|CostRegressor|cost_scorer)",
    "Solvers": r"costfit\.(solve|cv_path)|Solution|CVPath",
    "Losses": r"costfit\.losses",
    "Plots": r"costfit\.plots",
    "Example data": r"costfit\.demos",
    "Errors": r".*(Error|Warning)",
}
INTRODUCTIONS = {"Losses": costfit.losses, "Plots": costfit.plots}
MOST_KEYWORDS = 6  # that a signature shows


def page():
    public = public_objects() | {each.__name__: each for each in (Result, Model, Solution, CVPath)}
    del public["costfit.errors.CostfitError"]  # it is costfit.CostfitError too
    yield "# Python"
    yield (
        "These keep working in later releases: the names on this page, the commands and their "
        "[flags](flags.md), the [warning codes](warnings.md) and the documented keys of summary.json. "
        "All else is internal."
    )
    for title, pattern in SECTIONS.items():
        yield f"## {title}"
        if title in INTRODUCTIONS:
            yield from prose(INTRODUCTIONS[title].__doc__)
        for name in sorted(filter(re.compile(pattern).match, public), key=lambda name: name != "costfit.fit"):
            yield from entry(name, public.pop(name))
    assert not public, f"no section takes {list(public)}"


def entry(name, value, level=3):
    yield heading(level, code(name.rpartition(".")[2]), name)
    if not (is_error(value) or value in (Result, Model, Solution, CVPath)):
        call = textwrap.fill(name + parameters(value), 80, subsequent_indent="    ")
        yield f"```py\n{call}\n```"
    summary, *sections = re.split(r"\n\n(\w[\w ]*)\n-{3,}\n", inspect.getdoc(value))
    yield from prose(summary)
    for title, body in zip(sections[::2], sections[1::2], strict=True):
        yield from section(title, body)
    if value in (Solution, CVPath):
        docs = field_docs(value)
        rows = [(code(each.name), text(docs.get(each.name, ""))) for each in fields(value)]
        yield table(["attribute", "meaning"], rows)
    if inspect.isclass(value):
        for method, function in vars(value).items():
            if is_public_method(method, function):
                yield from entry(f"{name}.{method}", function, level + 1)


def is_public_method(name, function):
    """A public method's docstring has sections."""
    return not name.startswith("_") and inspect.isfunction(function) and "-----" in (function.__doc__ or "")


def parameters(value):
    """Without their types, and without the keywords where those are many."""
    given = [each for each in inspect.signature(value).parameters.values() if each.name != "self"]
    given = [each.replace(annotation=each.empty) for each in given]
    if sum(each.kind == each.KEYWORD_ONLY for each in given) > MOST_KEYWORDS:
        given = [each for each in given if each.kind != each.KEYWORD_ONLY or each.default is each.empty]
        given.append(inspect.Parameter("keywords", inspect.Parameter.VAR_KEYWORD))
    return str(inspect.Signature(given))


def section(title, body):
    if title == "Examples":
        yield "```pycon\n" + re.sub(r" *# doctest:.*|<BLANKLINE>", "", body) + "\n```"
        return
    entries = [each.partition("\n") for each in re.split(r"\n+(?=\S)", body)]
    if title in ("Parameters", "Attributes"):
        rows = []
        for head, _, meaning in entries:
            names, _, kind = head.partition(" : ")
            kind, _, default = kind.partition(", default=")
            notes = f"{meaning} Default: `{default}`." if default not in ("", "None", "()") else meaning
            rows.append([", ".join(map(code, names.split(", "))), type_of(kind), text(notes)])
        yield table([title.lower().removesuffix("s"), "type", "meaning"], rows)
    elif title in ("Returns", "Raises", "Warns"):
        yield from (f"**{title}** {code(head)}. {text(meaning)}".strip() for head, _, meaning in entries)
    else:
        yield f"**{title}.** {text(body)}"


def type_of(annotation):
    """In few words, and the same in every version of Python."""
    annotation = re.sub(r"(?:\w+\.)+(?=\w)|Literal\[(.*?)\]", lambda found: found[1] or "", annotation)
    annotation = re.sub(r"^Optional\[(.*)\]$", r"\1 | None", annotation)
    annotation = re.sub(r"^Union\[(.*?), (.*)\]$", r"\1 | \2", annotation)
    return text(annotation.replace(" | ", " or "))
