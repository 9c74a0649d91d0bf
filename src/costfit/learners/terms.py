from costfit.learners.scorer import MISSING_LEVEL, all_terms, term_names  # noqa: F401
