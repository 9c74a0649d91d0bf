"""Templates are compiled once, and again whenever the stored code cannot be trusted."""

import pytest
from jinja2 import Environment, FileSystemLoader

from costfit.report.template_cache import TemplateCache


@pytest.fixture
def template(tmp_path):
    (tmp_path / "page.html").write_text("{{ 2 * x }}")
    return tmp_path / "page.html"


def fill(template, stamp=b""):
    """The text, and whether it had to be compiled."""
    compiled = []

    class Watched(Environment):
        def compile(self, *arguments):
            compiled.append(arguments)
            return super().compile(*arguments)

    tools = Watched(loader=FileSystemLoader(template.parent), bytecode_cache=TemplateCache(stamp))
    return tools.get_template(template.name).render(x=21), bool(compiled)


def test_a_template_is_compiled_again_only_after_a_change(template):
    assert [fill(template), fill(template)] == [("42", True), ("42", False)]
    template.write_text("{{ 3 * x }}")
    assert fill(template) == ("63", True)
    assert fill(template, b"other filters") == ("63", True)


@pytest.mark.parametrize("kept", [0, 70, -5])
def test_a_file_that_is_cut_short_is_replaced(template, kept):
    fill(template)
    (file,) = template.with_name("__pycache__").iterdir()
    file.write_bytes(file.read_bytes()[:kept])
    assert [fill(template), fill(template)] == [("42", True), ("42", False)]


def test_a_folder_that_cannot_be_written_costs_only_the_cache(template):
    template.with_name("__pycache__").touch()
    assert [fill(template), fill(template)] == [("42", True), ("42", True)]
