from costfit.learners.class_scorer import OneScore  # noqa: F401
