"""Who may read an output."""

import os
from pathlib import Path

import pytest

from costfit.support.files import replacing

pytestmark = pytest.mark.skipif(os.name == "nt", reason="compares POSIX modes")


def test_a_file_is_made_in_an_ordinary_folder_whose_rights_it_inherits_on_windows(tmp_path):
    (tmp_path / "ordinary").mkdir()
    with replacing(tmp_path / "a.csv") as file:
        assert Path(file.name).parent.stat().st_mode == (tmp_path / "ordinary").stat().st_mode


def test_a_private_file_is_private_while_it_is_replaced(tmp_path):
    (tmp_path / "a.csv").touch(0o600)
    with replacing(tmp_path / "a.csv") as file:
        assert Path(file.name).stat().st_mode & 0o777 == 0o600
