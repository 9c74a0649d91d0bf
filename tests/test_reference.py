"""docs/reference says what the code says."""

import pytest
from reference.markdown import text
from reference_pages import FILES, FOLDER


@pytest.mark.parametrize("name", FILES)
def test_the_file_is_current(name):
    assert (FOLDER / name).read_text("utf-8") == FILES[name](), "run python tests/reference_pages.py"


def test_marks_stand_for_themselves():
    assert text("age<18 | a*b*c [x](y) _z_") == r"age&lt;18 \| a\*b\*c \[x\](y) \_z_"
    assert text("`age<18`, `a|b`") == "`age<18`, <code>a&#124;b</code>"
