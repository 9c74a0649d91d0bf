"""A summary as one offline page. The templates hold the words and the layout; this file hands them tools."""

import re
import sys
from functools import cache
from importlib import import_module
from pathlib import Path, PurePath
from typing import Any

from jinja2 import Environment, FileSystemLoader, StrictUndefined
from markupsafe import Markup, escape

from costfit.report import figures, findings, ranges, shape, sketches
from costfit.report.charts import ranges as range_charts
from costfit.report.charts import search
from costfit.report.methods import check_phrase, methods_paragraph, validation_phrase
from costfit.report.presentation import Presentation
from costfit.support import wording

_FILTERS = (
    "capital",
    "clipped",
    "count",
    "fixed",
    "number",
    "percent",
    "share",
    "short",
    "span",
    "with_span",
)


def render(presentation: Presentation) -> str:
    """The whole of report.html."""
    return _fill("page.html", presentation)


def render_snippet(presentation: Presentation) -> str:
    """The decision, the warnings and the main charts, with styles that touch nothing else in a notebook."""
    return _fill("snippet.html", presentation)


def _fill(template: str, p: Presentation) -> str:
    charts = vars(search) | vars(range_charts)
    for kind in reversed(type(p).__mro__):
        charts |= vars(import_module(kind.chart_module)) if hasattr(kind, "chart_module") else {}

    def chart(name: str, **options: Any) -> figures.Image:
        return figures.as_image(charts[name], p.data, **options)

    modules = [sys.modules.get(each.__module__) for each in type(p).__mro__]
    folders = tuple(
        Path(file).with_name("templates") for each in modules if (file := getattr(each, "__file__", None))
    )
    return environment(folders).get_template(template).render(s=p.s, p=p, names=p.names, chart=chart)


def _whole_flags(text: str) -> Markup:
    """Escaped text in which no line breaks inside a flag such as --miss-cost."""
    escaped = str(escape(text))  # joined as Markup, the inserted tags would be escaped too
    return Markup(re.sub(r"(?<!\S)--[a-z][a-z1-]{0,20}", r'<span class="flag">\g<0></span>', escaped))


def _css_string(text: str) -> str:
    """Text as a string in a style attribute, with nothing in it that CSS could act on."""
    return "'" + "".join(c if c.isalnum() or c == " " else f"\\{ord(c):06x} " for c in text) + "'"


@cache
def environment(folders: tuple[Path, ...]) -> Environment:
    tools = Environment(
        loader=FileSystemLoader(folders),
        autoescape=True,
        undefined=StrictUndefined,
        trim_blocks=True,
        lstrip_blocks=True,
    )
    tools.filters.update({name: getattr(wording, name) for name in _FILTERS})
    tools.filters.update(
        css_string=_css_string,
        zip=lambda *lists: list(zip(*lists, strict=True)),
        whole_flags=_whole_flags,
        file_name=lambda path: PurePath(path).name or path,
    )
    tools.globals.update(
        check_phrase=check_phrase,
        findings=findings,
        shape=shape,
        methods_paragraph=methods_paragraph,
        ranges=ranges,
        sketches=sketches,
        validation_phrase=validation_phrase,
        wording=wording,
    )
    return tools
