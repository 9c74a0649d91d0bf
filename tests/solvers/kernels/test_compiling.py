"""Kernels are compiled once, and run even where nothing can be written."""

import ast
import os
import subprocess
import sys
from pathlib import Path

import pytest

from costfit.solvers import kernels

EVERY_METHOD = """
import numpy as np, scipy.sparse as sp, costfit
from costfit.support.progress import on_first_compile
from costfit.losses import Absolute, Huber, Logistic, Squared
from costfit.solvers import CoordinateDescent

rng = np.random.default_rng(0)
with on_first_compile(lambda: print("compiled")):
    for columns in (3, 410):
        X, y = rng.normal(size=(30, columns)), np.arange(30) % 2
        X.flags.writeable = {writeable}
        for form in {forms}:
            for loss in (Squared(), Logistic(), Huber(1)):
                costfit.cv_path(form(X), y, loss, l1_ratio=1, penalties=[0.2], fold=np.arange(30) % 3)
            costfit.solve(form(X), y, penalty=0.2, l1_ratio=1, solver=CoordinateDescent())
"""

ONE_KERNEL = """
from costfit.solvers.kernels.compiling import kernel
from costfit.support.progress import on_first_compile

@kernel
def double(x):
    return 2 * x

with on_first_compile(lambda: print("compiled")):
    print(double(21), double(0.5))
"""


def run(*arguments, **environment):
    kept = {name: value for name, value in os.environ.items() if name not in environment}
    given = {name: str(value) for name, value in environment.items() if value}
    done = subprocess.run([sys.executable, *arguments], env=kept | given, capture_output=True, text=True)
    assert done.returncode == 0, done.stderr
    return done.stdout.split()


def test_a_second_process_compiles_nothing_even_for_other_layouts(capsys):
    exec(EVERY_METHOD.format(writeable=True, forms="[np.asarray]"), {})
    forms = "[np.asarray, np.asfortranarray, np.float32, sp.csr_array, sp.csc_matrix]"
    assert run("-c", EVERY_METHOD.format(writeable=False, forms=forms)) == []


@pytest.fixture
def program(tmp_path):
    (tmp_path / "program.py").write_text(ONE_KERNEL)
    return tmp_path / "program.py"


def test_compiling_is_announced_once_and_only_when_it_happens(program):
    assert run(program) == ["compiled", "42", "1.0"]
    assert run(program) == ["42", "1.0"]


@pytest.mark.parametrize(
    "damage",
    [lambda data: b"", lambda data: data[:1000], lambda data: data[:900] + bytes(64) + data[964:][::-1]],
    ids=["empty", "cut short", "garbled"],
)
def test_a_damaged_cache_is_rebuilt(program, damage):
    folder = program.parent / "cache"
    run(program, NUMBA_CACHE_DIR=folder)
    for file in folder.rglob("*.nbc"):
        file.write_bytes(damage(file.read_bytes()))
    assert run(program, NUMBA_CACHE_DIR=folder) == ["compiled", "42", "1.0"]
    assert run(program, NUMBA_CACHE_DIR=folder) == ["42", "1.0"]


def test_a_change_to_a_subroutine_in_another_file_is_compiled(program):
    program.write_text("from piece import times\n" + ONE_KERNEL.replace("2 * x", "times(x)"))
    for factor in (2, 30):
        source = (
            "from costfit.solvers.kernels.compiling import subroutine\n"
            f"@subroutine\ndef times(x): return {factor} * x"
        )
        program.with_name("piece.py").write_text(source)
        assert run(program)[:2] == ["compiled", str(21 * factor)]


def test_a_full_disk_costs_only_the_cache(program):
    program.write_text("import resource\nresource.setrlimit(resource.RLIMIT_FSIZE, (99, 99))" + ONE_KERNEL)
    assert run("-B", program, NUMBA_CACHE_DIR=program.parent / "cache") == ["compiled", "42", "1.0"]
    assert not [file for file in (program.parent / "cache").rglob("*") if file.is_file()]


def test_a_read_only_install_runs(program):
    # A file where the cache's folder would go stops even an administrator from writing there.
    blocked = program.with_name("__pycache__")
    blocked.touch()
    homes = {"HOME": blocked, "XDG_CACHE_HOME": blocked, "NUMBA_CACHE_DIR": None}
    assert run(program, **homes) == ["compiled", "42", "1.0"]


def test_compiled_code_uses_nothing_of_the_package_that_the_cache_does_not_check():
    compiled = 0
    for file in Path(kernels.__file__).parent.glob("*.py"):
        nodes = list(ast.walk(ast.parse(file.read_text("utf-8"))))
        imports = [node for node in nodes if isinstance(node, ast.ImportFrom) and "costfit" in node.module]
        outside = {
            name.name for node in imports if kernels.__name__ not in node.module for name in node.names
        }
        for node in nodes:
            if {"kernel", "subroutine"} & set(map(ast.unparse, getattr(node, "decorator_list", []))):
                compiled += 1
                used = {n.id for line in node.body for n in ast.walk(line) if isinstance(n, ast.Name)}
                assert not used & outside, node.name
    assert compiled > 30
