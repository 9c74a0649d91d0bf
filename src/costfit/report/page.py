"""A summary as one offline page. The templates hold the words and the layout; this file hands them tools."""

import re
import zlib
from collections import ChainMap
from contextlib import suppress
from functools import cache
from importlib import import_module
from inspect import getfile
from io import BytesIO
from pathlib import Path, PurePath
from typing import IO, BinaryIO

import jinja2
from jinja2 import Environment, FileSystemLoader, StrictUndefined
from jinja2.bccache import Bucket, BytecodeCache, FileSystemBytecodeCache
from markupsafe import Markup, escape

import costfit
from costfit.report import figures, forest, sections
from costfit.report.charts import svg
from costfit.report.methods import check_phrase, methods_paragraph, validation_phrase
from costfit.report.notices import by_subject
from costfit.report.presentation import Presentation
from costfit.report.recommendation import differing_choices, range_lines
from costfit.support import wording
from costfit.support.links import LINKS

_FILTERS = ("capital", "clipped", "count", "fixed", "number", "percent", "share", "short", "with_span")


def render(presentation: Presentation) -> str:
    """The whole of report.html."""
    return _fill("page.html", presentation)


def render_snippet(presentation: Presentation) -> str:
    """The decision, the warnings and the main charts, with styles that touch nothing else in a notebook."""
    return _fill("snippet.html", presentation)


def _fill(template: str, p: Presentation) -> str:
    lineage = [kind for kind in type(p).__mro__ if issubclass(kind, Presentation)]
    charts = ChainMap(*(vars(import_module(kind.chart_module)) for kind in lineage))
    folders = tuple(Path(getfile(kind)).with_name("templates") for kind in lineage)
    fit_warnings, reading_notes = by_subject(p.s.warnings)
    page = environment(folders).get_template(template)
    return page.render(
        s=p.s,
        p=p,
        names=p.names,
        link=LINKS[p.s.link],
        recommendation=p.recommendation(),
        contents=p.contents(),
        fit_warnings=fit_warnings,
        reading_notes=reading_notes,
        chart=lambda name, marks=(), **options: figures.as_image(
            charts[name](p.data, **options), marks=marks
        ),
    )


def _whole_flags(text: str) -> Markup:
    """Escaped text in which no line breaks inside a flag such as --miss-cost."""
    escaped = str(escape(text))  # joined as Markup, the inserted tags would be escaped too
    return Markup(re.sub(r"(?<!\S)--[a-z][a-z1-]{0,20}", r'<span class="flag">\g<0></span>', escaped))


def _css_string(text: str) -> str:
    """Text as a string in a style attribute, with nothing in it that CSS could act on."""
    return "'" + "".join(c if c.isalnum() or c == " " else f"\\{ord(c):06x} " for c in text) + "'"


class _CheckedBucket(Bucket):
    """Jinja's checksum covers only the source, so damaged code would be run. That of zlib covers the code."""

    def load_bytecode(self, f: BinaryIO) -> None:
        super().load_bytecode(BytesIO(zlib.decompress(f.read())))

    def write_bytecode(self, f: IO[bytes]) -> None:
        super().write_bytecode(code := BytesIO())
        f.write(zlib.compress(code.getvalue(), level=0))


class _CompiledTemplates(BytecodeCache):
    """Jinja's cache, in the user's own temporary folder. Compiling would add a tenth to a small fit.

    Whatever goes wrong with it, the cost is one more compilation.
    """

    _PATTERN = f"costfit-{costfit.__version__}-jinja-{jinja2.__version__}-%s"

    def get_bucket(self, environment: Environment, name: str, filename: str | None, source: str) -> Bucket:
        bucket = _CheckedBucket(
            environment, self.get_cache_key(name, filename), self.get_source_checksum(source)
        )
        self.load_bytecode(bucket)
        return bucket

    def load_bytecode(self, bucket: Bucket) -> None:
        with suppress(Exception):
            FileSystemBytecodeCache(pattern=self._PATTERN).load_bytecode(bucket)

    def dump_bytecode(self, bucket: Bucket) -> None:
        with suppress(OSError, RuntimeError):  # the folder is full, or is another user's
            FileSystemBytecodeCache(pattern=self._PATTERN).dump_bytecode(bucket)


@cache
def environment(folders: tuple[Path, ...]) -> Environment:
    tools = Environment(
        loader=FileSystemLoader(folders),
        bytecode_cache=_CompiledTemplates(),
        optimized=False,  # folding constants is a sixth of compiling, and saves nothing here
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
        differing_choices=differing_choices,
        forest=forest,
        methods_paragraph=methods_paragraph,
        range_lines=range_lines,
        sections=sections,
        svg=svg,
        validation_phrase=validation_phrase,
        wording=wording,
    )
    return tools
