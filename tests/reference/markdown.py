"""Plain text and docstrings as Markdown."""

import ast
import html
import inspect
import re
from functools import cache
from itertools import pairwise


def text(plain):
    """On one line. Backticks mark code; every other mark stands for itself."""
    parts = re.split(r"`([^`]+)`", " ".join(plain.split()))
    return "".join(code(part) if place % 2 else _escaped(part) for place, part in enumerate(parts))


def _escaped(plain):
    return re.sub(r"[\\*|\[\]`]|(?<![^\W_])_", r"\\\g<0>", html.escape(plain, quote=False))


def code(plain):
    # Markdown's dialects disagree about a bar between backticks in a table.
    return f"<code>{_escaped(plain)}</code>".replace("\\|", "&#124;") if "|" in plain else f"`{plain}`"


def prose(docstring):
    return [text(paragraph) for paragraph in (docstring or "").split("\n\n") if paragraph.strip()]


def heading(level, title, anchor):
    return f"{'#' * level} {title} {{#{anchor}}}"


def table(header, rows):
    """Of cells that are Markdown already. A column with nothing in it is left out."""
    columns = [column for column in zip(header, *rows, strict=True) if any(column[1:])]
    header, *rows = zip(*columns, strict=True)
    return "\n".join(f"| {' | '.join(row)} |" for row in (header, ["---"] * len(header), *rows))


@cache
def attribute_docs(owner):
    """For each name that a class or a module assigns, the string that follows it."""
    if not inspect.getmodule(owner).__name__.startswith("costfit"):
        return {}
    source = ast.parse(inspect.getsource(owner))
    docs = {}
    for before, after in pairwise(source.body if inspect.ismodule(owner) else source.body[0].body):
        if isinstance(before, ast.Assign | ast.AnnAssign) and isinstance(after, ast.Expr):
            target = before.target if isinstance(before, ast.AnnAssign) else before.targets[0]
            docs[ast.unparse(target)] = ast.literal_eval(after.value)
    return docs


def field_docs(cls):
    return {name: doc for base in reversed(cls.__mro__) for name, doc in attribute_docs(base).items()}
