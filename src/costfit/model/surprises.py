"""Warnings about new rows that are unlike those of training."""

from collections import Counter

from costfit.columns.schema import reading_notices
from costfit.errors import Notice
from costfit.model.profile import ROWS_SEEN

Surprises = Counter[tuple[str, str]]
"""Rows that were not as training's were, counted by warning code and column."""

MANY = 0.05  # of a column's values; fewer that lie far out are a long tail, not a change

_SURPRISES = {
    "unseen_level": ("a level that training never saw", "Such a level has no effect on the prediction."),
    "pooled_level": (
        "a level that training saw in few people or none",
        "It counts as '(other)'. If such rows are many, check their spelling or fit again.",
    ),
    "unseen_missing": (
        "a blank, where training had none",
        "A blank number was given the training median, and a blank level has no effect.",
    ),
    "out_of_range": (
        "a value far outside those of training",
        "Check its unit: the model can only extrapolate. costfit check shows what that does to predictions.",
    ),
    "unusable_score": ("a missing or impossible score", "Such rows get no risk and no flag."),
}


def surprise_notices(surprises: Surprises) -> list[Notice]:
    """One warning for each code, with the count in each column."""
    notices = reading_notices(
        Counter({key: rows for key, rows in surprises.items() if key[0] not in _SURPRISES})
    )
    for code, (what, advice) in _SURPRISES.items():
        places = [
            f"{rows:,} {'row' if rows == 1 else 'rows'} of {column!r}"
            for (kind, column), rows in surprises.most_common()
            if kind == code and (code != "out_of_range" or rows >= MANY * surprises[ROWS_SEEN])
        ]
        if places:
            notices.append(Notice(code, f"There is {what}, in {', '.join(places)}.", advice))
    return notices
