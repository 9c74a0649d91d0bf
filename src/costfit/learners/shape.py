from costfit.learners.protocol import Shape  # noqa: F401
