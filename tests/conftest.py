import gc
import importlib
import importlib.util
import os
import subprocess

import pytest

# As in the command. Otherwise one worker's idle BLAS threads spin on the other's core.
os.environ.setdefault("OPENBLAS_THREAD_TIMEOUT", "20")
os.environ.setdefault("OMP_WAIT_POLICY", "passive")  # the same for LightGBM


def pytest_addoption(parser):
    parser.addoption("--all-pairings", action="store_true", help="fit the whole matrix of test_pairings.py")


def pytest_configure(config):
    # `uv run` installs only pytest, so that a first demo does not wait for all that the tests need.
    if "UV" in os.environ and not importlib.util.find_spec("hypothesis"):
        sync = [os.environ["UV"], "sync", "--inexact", "--group", "dev"]
        subprocess.run(sync, cwd=config.rootpath, check=True)
        importlib.invalidate_caches()
    from hypothesis import settings

    settings.register_profile("seeded", derandomize=True, deadline=None, database=None, max_examples=25)
    settings.load_profile("seeded")


def pytest_collection_finish():
    gc.freeze()  # all that the tests import stays, and sweeping it would take a tenth of their time


@pytest.fixture
def one_run(monkeypatch):
    """Trees from one run of boosting, with every refit stopped where the tuning curve is lowest."""
    from costfit.learners.trees.learner import _runs
    from costfit.learners.trees.search import BoostingRun

    best_stage = BoostingRun.best_stage
    monkeypatch.setattr(BoostingRun, "best_stage", lambda run, without=None: best_stage(run))
    monkeypatch.setattr("costfit.learners.trees.learner._runs", lambda *given: _runs(*given)[:1])
    monkeypatch.setattr("costfit.learners.trees.learner.FEW_CASES", 0)
    monkeypatch.setattr("costfit.learners.trees.learner.MANY_CASES", 0)
