"""Warnings ranked by how far they bear on the decision, merged by kind, and put into a manager's words."""

from collections.abc import Iterable

from costfit.errors import Notice
from costfit.report.summary import LeadingWarning, WarningLine
from costfit.report.warning_codes import DECISION, METHOD

# With this many events, or cases of a quantity, a small sample is a matter for the reviewer.
ENOUGH_TO_TRUST = 200

_RANKS = {code: rank for rank, code in enumerate(DECISION | METHOD)}


def ranked(notices: Iterable[Notice]) -> list[Notice]:
    return sorted(notices, key=lambda notice: _RANKS.get(notice.code, len(_RANKS)))


def merged(notices: Iterable[Notice]) -> list[Notice]:
    """One for each code, in order of rank."""
    by_code: dict[str, list[Notice]] = {}
    for notice in ranked(notices):
        by_code.setdefault(notice.code, []).append(notice)
    return [
        Notice(
            code,
            " ".join(dict.fromkeys(each.message for each in same)),
            " ".join(dict.fromkeys(each.advice for each in same)).strip(),
            tuple(place for each in same for place in each.places),
        )
        for code, same in by_code.items()
    ]


def by_subject(warnings: Iterable[WarningLine]) -> tuple[list[Notice], list[Notice]]:
    """A summary's warnings, merged: those about the fit, and those about how the table was read."""
    notices = merged(Notice(each.code, each.message, each.advice) for each in warnings)
    of_fit = [each for each in notices if each.code in _RANKS]
    return of_fit, notices[len(of_fit) :]


def warning_lines(notices: Iterable[Notice]) -> list[WarningLine]:
    return [WarningLine(each.code, each.message, each.advice) for each in notices]


def leading_warnings(notices: Iterable[Notice], scarce_cases: float) -> list[LeadingWarning]:
    """Those that lead the report."""
    minor = ("few_events", "few_rows") if scarce_cases >= ENOUGH_TO_TRUST else ()
    return [
        LeadingWarning(
            each.code,
            DECISION[each.code].headline,
            DECISION[each.code].plainly or each.message,
            sorted(each.places, key=lambda place: -(place.cases or 0)),
        )
        for each in merged(notices)
        if each.code in DECISION and each.code not in minor
    ]
