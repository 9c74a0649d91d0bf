"""Names for coefficients: `age`, `ward=B`, `sodium=(missing)`."""

import json
from collections.abc import Sequence

from costfit.learners.scorer import Coefficient

MISSING_LEVEL = "(missing)"


def term_names(terms: Sequence[Coefficient]) -> list[str]:
    """A distinct name for each term. Where a column called `a=b` meets level b of a, the level is quoted."""
    taken = {term.column for term in terms if term.kind == "number"}
    names = []
    for term in terms:
        name = term.column
        if term.kind != "number":
            level = MISSING_LEVEL if term.level is None else term.level
            while (name := f"{term.column}={level}") in taken:
                level = json.dumps(level, ensure_ascii=False)
            taken.add(name)
        names.append(name)
    return names
