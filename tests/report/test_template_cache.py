"""Compiled templates are kept between commands, and a page never depends on them."""

import tempfile

import pytest
from jinja2 import Environment

from costfit.report.page import environment


@pytest.fixture
def fill(tmp_path, monkeypatch):
    """Fills a template as a new process would."""
    (tmp_path / "temporary").mkdir()
    monkeypatch.setattr(tempfile, "tempdir", str(tmp_path / "temporary"))
    (tmp_path / "a.html").write_text("{{ name }}!")
    return lambda: environment.__wrapped__((tmp_path,)).get_template("a.html").render(name="<b>")


def test_a_template_is_compiled_once_and_again_when_it_changes(fill, tmp_path, monkeypatch):
    fill()
    with monkeypatch.context() as patch:
        patch.delattr(Environment, "compile")
        assert fill() == "&lt;b&gt;!"
    (tmp_path / "a.html").write_text("{{ name }}?")
    assert fill() == "&lt;b&gt;?"


@pytest.mark.parametrize("kept", [0, 20, 200])
def test_a_file_that_was_cut_short_is_ignored(fill, tmp_path, kept):
    fill()
    (file,) = tmp_path.glob("temporary/*/*")
    file.write_bytes(file.read_bytes()[:kept])
    assert fill() == "&lt;b&gt;!"


def test_a_file_with_a_changed_byte_is_ignored(fill, tmp_path):
    (tmp_path / "a.html").write_text("Flag 25%")
    fill()
    (file,) = tmp_path.glob("temporary/*/*")
    assert b"Flag 25%" in file.read_bytes()
    file.write_bytes(file.read_bytes().replace(b"Flag 25%", b"Flag 35%"))
    assert fill() == "Flag 25%"


def test_a_page_needs_no_temporary_folder(fill, tmp_path):
    (tmp_path / "temporary").rmdir()
    assert fill() == "&lt;b&gt;!"
