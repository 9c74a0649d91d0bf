"""The rules that packages state in their docstrings, which are Markdown, and the limits on size."""

from importlib import import_module
from inspect import getdoc

from reference.markdown import attribute_docs, heading, prose, table, text

from costfit.support import limits

PACKAGES = [
    *("tables", "columns", "policies"),
    *("tasks.outcome", "tasks.quantity", "tasks.amount", "tasks.classes", "tasks.survival"),
    *("learners", "report", "model.sql", "model.workbook", "workflow.after_fit", "sources.cluster"),
]


def page():
    yield "# Rules and limits"
    for package in PACKAGES:
        title, _, rules = getdoc(import_module(f"costfit.{package}")).partition("\n")
        yield heading(2, title.removesuffix("."), package)
        yield rules.strip()
    yield "## Limits"
    yield from prose(limits.__doc__)
    rows = []
    for name, limit in vars(limits).items():
        if name.startswith(("MAX_", "FREE_")):
            stated = limits.describe_size(limit) if "BYTES" in name else f"{limit:,}"
            rows.append([stated, text(attribute_docs(limits)[name])])
    yield table(["limit", "of what"], rows)
