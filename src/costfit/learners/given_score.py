from costfit.learners.saved import GivenScore  # noqa: F401
