"""A small table needs no kernel. A large one waits only for the kernels of its own task to compile."""

import json
import subprocess
import sys

import pytest
from helpers import mixed_table

# Prints how many versions of each kernel each fit asked for, whether compiled or found on disk.
AS_IF_LARGE = """
import json, sys
from numba.core.dispatcher import Dispatcher
import costfit
import costfit.solvers.problem

costfit.solvers.problem._SMALL_CELLS = 0

def kernels():
    modules = [module for name, module in list(sys.modules.items()) if name.startswith("costfit.")]
    return {each for module in modules for each in vars(module).values() if isinstance(each, Dispatcher)}

table, fits, used = sys.argv[1], json.loads(sys.argv[2]), {}
for name, flags in fits.items():
    costfit.fit(table, folds=2, validation="holdout", **flags)
    used[name] = {}
    for kernel in kernels():
        if kernel.signatures:
            used[name][f"{kernel.__module__.rpartition('.')[2]}.{kernel.__name__}"] = len(kernel.signatures)
            kernel._reset_overloads()
print(json.dumps(used))
"""
FITS = {
    "outcome": {"target": "y", "miss_cost": 4},
    "mean": {"target": "q"},
    "quantile": {"target": "q", "under_cost": 3},
    "classes": {"target": "ward", "classes": True},
    "survival": {"target": "y", "duration": "person", "horizon": 40},
    "coordinate descent": {"target": "q", "solver": "cd"},
}
# The files of kernels that serve one kind of fit alone.
OWN_FILES = {
    "quantile": {"dual_ascent", "pivoting"},
    "classes": {"multinomial_pass"},
    "survival": {"cox_pass"},
    "coordinate descent": {"sweep"},
}


@pytest.fixture(scope="module")
def used(tmp_path_factory):
    table = tmp_path_factory.mktemp("kernels") / "table.csv"
    mixed_table(200).write_csv(table)
    done = subprocess.run(
        [sys.executable, "-c", AS_IF_LARGE, table, json.dumps(FITS)], capture_output=True, text=True
    )
    assert done.returncode == 0, done.stderr
    return json.loads(done.stdout)


@pytest.mark.parametrize("kind", OWN_FILES)
def test_kernels_for_one_kind_of_fit_are_asked_for_by_no_other(used, kind):
    askers = [name for name in FITS if OWN_FILES[kind] & {each.partition(".")[0] for each in used[name]}]
    assert askers == [kind]


@pytest.mark.parametrize("name", FITS)
def test_a_fit_asks_for_one_version_of_each_kernel(used, name):
    assert set(used[name].values()) == {1}, used[name]


def test_a_middling_table_asks_for_none_of_the_passes_for_large_ones(used):
    assert {each.partition(".")[0] for each in used["outcome"]} == {
        "small_newton",
        "small_sums",
        "products",
    }


def test_no_kind_of_fit_on_a_small_table_imports_the_compiler(tmp_path):
    table = mixed_table(200)
    table.with_columns(count=table["copies"] - 1).write_csv(tmp_path / "table.csv")
    program = """
import json, sys
import costfit

for flags in json.loads(sys.argv[1]):
    costfit.fit("table.csv", folds=2, validation="holdout", **flags)
    assert "numba" not in sys.modules, flags
"""
    kinds = [
        {"target": "y", "miss_cost": 4, "l1_ratio": 1},
        {"target": "y", "model": "splines", "increasing": ["x"]},
        {"target": "y", "model": "points"},
        {"target": "q", "loss": "huber", "interval": 0.9},
        {"target": "count", "loss": "poisson", "exposure": "copies"},
        *(FITS[name] for name in ("mean", "quantile", "classes", "survival")),
    ]
    line = [sys.executable, "-c", program, json.dumps(kinds)]
    done = subprocess.run(line, cwd=tmp_path, capture_output=True, text=True)
    assert done.returncode == 0, done.stderr
