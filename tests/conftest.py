import pytest
from hypothesis import settings

settings.register_profile("seeded", derandomize=True, deadline=None, database=None, max_examples=25)
settings.load_profile("seeded")


@pytest.fixture
def best_cuts_only(monkeypatch):
    """Trees from one run of boosting, which is the run that the tuning curve shows."""
    monkeypatch.setattr("costfit.learners.trees.learner.CASES_FOR_RANDOM_CUTS", 0)
