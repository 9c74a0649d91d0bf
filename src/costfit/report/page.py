"""A summary as one offline page. The templates hold the words and the layout; this file hands them tools."""

import re
from functools import cache
from pathlib import PurePath
from typing import Any

from jinja2 import ChainableUndefined, Environment, PackageLoader
from markupsafe import Markup, escape

from costfit.report import answers, figures, sketches
from costfit.report import presentation as statements
from costfit.report.methods import methods_paragraph, validation_phrase
from costfit.support import wording

_FILTERS = ("clipped", "count", "fixed", "number", "percent", "share", "short", "span", "with_span")


def render(summary: dict[str, Any]) -> str:
    """The whole of report.html. Any section of the summary may be absent."""
    return _fill("page.html", summary)


def render_snippet(summary: dict[str, Any]) -> str:
    """The decision, the warnings and the main charts, with styles that touch nothing else in a notebook."""
    return _fill("snippet.html", summary)


def _fill(template: str, summary: dict[str, Any]) -> str:
    def chart(name: str, **options: Any) -> str:
        return figures.as_image(name, summary, **options)

    return (
        _environment()
        .get_template(template)
        .render(s=summary, outcome=summary["task"] == "classification", chart=chart)
    )


def _whole_flags(text: str) -> Markup:
    """Escaped text in which no line breaks inside a flag such as --miss-cost."""
    escaped = str(escape(text))  # joined as Markup, the inserted tags would be escaped too
    return Markup(re.sub(r"(?<!\S)--[a-z][a-z1-]{0,20}", r'<span class="flag">\g<0></span>', escaped))


@cache
def _environment() -> Environment:
    environment = Environment(
        loader=PackageLoader("costfit.report"),
        autoescape=True,
        undefined=ChainableUndefined,
        trim_blocks=True,
        lstrip_blocks=True,
    )
    environment.filters.update({name: getattr(wording, name) for name in _FILTERS})
    environment.filters.update(whole_flags=_whole_flags, file_name=lambda path: PurePath(path).name or path)
    environment.globals.update(
        answers=answers,
        methods_paragraph=methods_paragraph,
        sketches=sketches,
        statements=statements,
        validation_phrase=validation_phrase,
        wording=wording,
    )
    return environment
