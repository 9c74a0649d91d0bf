import errno
import os
import signal
import subprocess
import sys
import time
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import pytest

from costfit.errors import CostfitError
from costfit.support.files import check_output, replacing, replacing_folder, write_together

NAMES = ("model.json", "summary.json", "report.html")
OLD, NEW = dict.fromkeys(NAMES, "old"), dict.fromkeys(NAMES, "new")
RENAMES = 8  # one trial, three links in, one turned, three files in


def contents(folder):
    return {name: (folder / name).read_text() for name in NAMES if (folder / name).exists()}


def at_call(monkeypatch, owner, name, number, action):
    """Run `action` before a function's call of this number, counted from 0."""
    real, calls = getattr(owner, name), iter(range(1000))

    def replacement(*arguments):
        if next(calls) in number:
            action()
        return real(*arguments)

    monkeypatch.setattr(owner, name, replacement)


def fill_disk():
    raise OSError(errno.ENOSPC, "No space left on device")


def test_files_are_replaced_and_others_stay(tmp_path):
    write_together(tmp_path / "a" / "b", OLD | {"notes.txt": "mine"})
    (tmp_path / "a/b/model.json").chmod(0o600)
    write_together(tmp_path / "a" / "b", NEW)
    files = list((tmp_path / "a/b").iterdir())
    assert {file.name: file.read_text() for file in files} == NEW | {"notes.txt": "mine"}
    assert not any(file.is_symlink() for file in files)
    assert (tmp_path / "a/b/model.json").stat().st_mode & 0o777 == 0o600


@pytest.mark.parametrize("step", range(RENAMES))
def test_a_kill_at_any_step_leaves_all_old_or_all_new(tmp_path, step):
    write_together(tmp_path, OLD)
    script = f"""
import os, pathlib
from costfit.support.files import write_together
real, calls = pathlib.Path.replace, iter(range(99))
pathlib.Path.replace = lambda *paths: os._exit(9) if next(calls) == {step} else real(*paths)
write_together({str(tmp_path)!r}, {NEW})
"""
    assert subprocess.run([sys.executable, "-c", script]).returncode == 9
    assert contents(tmp_path) == (OLD if step < 5 else NEW)
    write_together(tmp_path, dict.fromkeys(NAMES, "next"))
    assert set(contents(tmp_path).values()) == {"next"}


@pytest.mark.parametrize("earlier", [OLD, {}])
@pytest.mark.parametrize("lasting", [False, True])
@pytest.mark.parametrize("step", range(1, 5))
def test_a_failing_rename_leaves_the_earlier_output(tmp_path, monkeypatch, step, lasting, earlier):
    if earlier:
        write_together(tmp_path, earlier)
    at_call(monkeypatch, Path, "replace", range(step, 99 if lasting else step + 1), fill_disk)
    with pytest.raises(CostfitError, match="No space left"):
        write_together(tmp_path, NEW)
    assert contents(tmp_path) == earlier


@pytest.mark.parametrize("step", range(3))
def test_a_full_disk_leaves_the_earlier_output_and_no_litter(tmp_path, monkeypatch, step):
    write_together(tmp_path, OLD)
    at_call(monkeypatch, os, "fsync", [step], fill_disk)
    with pytest.raises(CostfitError, match="No space left"):
        write_together(tmp_path, NEW)
    assert {file.name: file.read_text() for file in tmp_path.iterdir()} == OLD


def test_ctrl_c_waits_for_the_swap(tmp_path, monkeypatch):
    write_together(tmp_path, OLD)
    previous = signal.signal(signal.SIGINT, signal.default_int_handler)
    at_call(monkeypatch, Path, "replace", [6], lambda: signal.raise_signal(signal.SIGINT))
    with pytest.raises(KeyboardInterrupt):
        write_together(tmp_path, NEW)
    signal.signal(signal.SIGINT, previous)
    assert {file.name: file.read_text() for file in tmp_path.iterdir()} == NEW


def test_a_disk_without_links(tmp_path, monkeypatch):
    def refuse(*_, **__):
        raise PermissionError

    monkeypatch.setattr(Path, "symlink_to", refuse)
    write_together(tmp_path, OLD)
    write_together(tmp_path, NEW)
    assert {file.name: file.read_text() for file in tmp_path.iterdir()} == NEW


def as_on_windows(monkeypatch, open_file=None):
    """A link to a folder cannot be replaced, and an open file can be neither moved nor replaced."""
    real = Path.replace

    def replace(source, destination):
        if (destination.is_symlink() and destination.is_dir()) or open_file in (source, destination):
            raise PermissionError(errno.EACCES, "Access is denied")
        return real(source, destination)

    monkeypatch.setattr(Path, "replace", replace)


def everything(folder):
    return {file.name: file.read_text() for file in folder.iterdir()}


def test_saving_on_windows(tmp_path, monkeypatch):
    as_on_windows(monkeypatch)
    for texts in (OLD, NEW):
        write_together(tmp_path, texts)
        assert everything(tmp_path) == texts


@pytest.mark.parametrize("name", NAMES)
def test_an_open_file_on_windows_leaves_the_earlier_output(tmp_path, monkeypatch, name):
    write_together(tmp_path, OLD)
    as_on_windows(monkeypatch, tmp_path / name)
    with pytest.raises(CostfitError, match="may have it open"):
        write_together(tmp_path, NEW)
    assert everything(tmp_path) == OLD


@pytest.mark.parametrize("lasting", [False, True])
@pytest.mark.parametrize("step", range(1, 10))
def test_a_failing_move_on_windows_loses_nothing(tmp_path, monkeypatch, step, lasting):
    write_together(tmp_path, OLD)
    as_on_windows(monkeypatch)
    at_call(monkeypatch, Path, "replace", range(step, 99 if lasting else step + 1), fill_disk)
    with pytest.raises(CostfitError, match="No space left") as failure:
        write_together(tmp_path, NEW)
    if lasting and step > 4:
        (kept,) = tmp_path.glob(".costfit-*/earlier")
        assert str(kept) in str(failure.value)
        assert contents(tmp_path) | contents(kept) == OLD
        assert len(set(contents(tmp_path).values())) <= 1
    else:
        assert everything(tmp_path) == OLD


@pytest.mark.parametrize("windows", [False, True])
def test_writers_take_turns(tmp_path, monkeypatch, windows):
    if windows:
        as_on_windows(monkeypatch)
    at_call(monkeypatch, Path, "replace", range(1000), lambda: time.sleep(0.002))
    with ThreadPoolExecutor(4) as pool:
        for _ in range(3):
            list(pool.map(lambda text: write_together(tmp_path, dict.fromkeys(NAMES, text)), "abcd"))
            assert everything(tmp_path) in [dict.fromkeys(NAMES, text) for text in "abcd"]


def test_a_link_is_written_through(tmp_path):
    (tmp_path / "link.csv").symlink_to("real.csv")
    with replacing(tmp_path / "link.csv") as file:
        file.write(b"x")
    assert (tmp_path / "real.csv").read_text() == "x"


def test_a_folder_is_replaced_whole_unless_it_holds_other_files(tmp_path):
    out = tmp_path / "out"
    for name in ("first.parquet", "second.parquet"):
        with replacing_folder(out) as folder:
            (folder / name).touch()
    with pytest.raises(KeyboardInterrupt), replacing_folder(out):
        raise KeyboardInterrupt
    assert sorted(tmp_path.rglob("*")) == [out, out / "second.parquet"]
    (out / "notes.txt").touch()
    with pytest.raises(CostfitError, match="holds more than"), replacing_folder(out):
        pass


def test_an_input_is_never_an_output(tmp_path):
    table = tmp_path / "model.json"
    table.touch()
    (tmp_path / "link").symlink_to(table)
    for output, inputs, names in [
        (tmp_path / "link", [None, str(table)], ()),
        (tmp_path, [table], NAMES),
        (tmp_path / "risks.parquet", [tmp_path], ()),
    ]:
        with pytest.raises(CostfitError, match="is an input"):
            check_output(output, inputs, names)
    check_output(tmp_path / "out", [tmp_path, table], NAMES)


def test_an_output_in_the_wrong_place(tmp_path):
    (tmp_path / "file").touch()
    with pytest.raises(CostfitError, match="is a folder"):
        check_output(tmp_path, [])
    with pytest.raises(CostfitError, match="is a file"):
        check_output(tmp_path / "file", [], NAMES)
