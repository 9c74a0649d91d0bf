"""Names for coefficients: `age`, `ward=B`, `sodium=(missing)`, `age:ward=B`."""

import json
from collections.abc import Sequence

from costfit.learners.scorer import Coefficient, Scorer

MISSING_LEVEL = "(missing)"


def all_terms(scorer: Scorer) -> list[Coefficient]:
    return [*scorer.coefficients(), *scorer.products()]


def term_names(terms: Sequence[Coefficient]) -> list[str]:
    """A distinct name for each term. Where a column called `a=b` meets level b of a, the level is quoted."""
    taken = {term.column for term in terms if term.kind == "number"}
    names = []
    for term in terms:
        name = term.column
        if term.kind == "product":
            name = ":".join(term_names(term.factors))
            while name in taken:
                name = json.dumps(name, ensure_ascii=False)
            taken.add(name)
        elif term.kind != "number":
            level = MISSING_LEVEL if term.level is None else term.level
            while (name := f"{term.column}={level}") in taken:
                level = json.dumps(level, ensure_ascii=False)
            taken.add(name)
        names.append(name)
    return names
