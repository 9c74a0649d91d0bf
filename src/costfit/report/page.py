"""A summary as one offline page."""

from html import escape
from typing import Any

from costfit.assess.statements import closing_lines


def render(summary: dict[str, Any]) -> str:
    """The whole of report.html."""
    return f'<!doctype html><meta charset="utf-8"><title>costfit</title>{render_snippet(summary)}'


def render_snippet(summary: dict[str, Any]) -> str:
    """The decision, for a notebook."""
    return "".join(f"<p>{escape(line)}</p>" for line in closing_lines(summary))
