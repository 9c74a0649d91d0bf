"""Warnings ranked by how far they bear on the decision, merged by kind, and put into a manager's words."""

from collections.abc import Iterable

from costfit.errors import Notice
from costfit.report.summary import LeadingWarning, WarningLine

# With this many events, or cases of a quantity, a small sample is a matter for the reviewer.
ENOUGH_TO_TRUST = 200

HEADLINES = {
    "leak": (
        "A column may give the answer away",
        "It predicts almost perfectly. If it is only filled in afterwards, every figure here is too good.",
    ),
    "follow_up_time": ("A column may be the length of follow-up", ""),
    "reversed_score": ("The score runs backwards", "Its higher values go with fewer events."),
    "action_harms": (
        "Acting does harm",
        "The cases that got the action did clearly worse, so nobody is flagged.",
    ),
    "trial_imbalance": (
        "Chance may not have decided who got the action",
        "The two arms differed beforehand, so the trial may not show what acting does.",
    ),
    "high_risks_acted": ("The data cannot speak for the highest risks", ""),
    "nothing_learned": ("Nothing was learned", "On new cases it did no better than treating all alike."),
    "cannot_validate": ("It could not be checked", "Too few cases were left to check it on."),
    "not_validated": ("It could not be checked", "Too few cases were left to check it on."),
    "action_never_pays": ("Acting never pays at these costs", ""),
    "copies_across_folds": (
        "It was checked on rows that it had seen",
        "The table holds copies of rows, so the figures are too good.",
    ),
    "miscalibrated": (
        "Its predictions are too high or too low",
        "What happened differs clearly from what was predicted. Have that corrected before acting.",
    ),
    "ranges_too_narrow": (
        "The ranges are too narrow",
        "More real values will fall outside them than was asked for.",
    ),
    "weights_not_counts": (
        "The figures may claim too many cases",
        "The weights were taken for counts of cases, and do not look like counts.",
    ),
    "separation": (
        "Some cases always have the outcome",
        "If that is settled beforehand, they make the model look better than it is, and should be taken out.",
    ),
    "outcome_never_occurs": (
        "Some cases never have the outcome",
        "If they cannot have it, they make the model look better than it is, and should be taken out.",
    ),
    "exclusion_unmatched": ("A rule to leave cases out may be misspelled", ""),
    "short_follow_up": ("Few cases were followed for that long", ""),
    "not_proportional": (
        "An effect changes over time",
        "The model takes each effect to be steady, so its risks may be off for some cases.",
    ),
    "two_valued_target": ("The target may be a yes or no", ""),
    "few_values": (
        "The target may be a set of classes",
        "It holds only a few whole numbers, and was forecast as an amount.",
    ),
    "rare_class": ("A class is too rare to learn", ""),
    "capacity_unused": ("Most of the staff's time would go unused", ""),
    "tie_at_cutoff": (
        "It cannot tell many cases apart",
        "Many tie for the last places on the list, so those places stay empty.",
    ),
    "placeholder_value": ("A value was taken for a blank", ""),
    "extreme_value": ("A value looks like a slip", ""),
    "missing_target": ("Some rows were left out", ""),
    "blank_label": ("Blank outcomes were given a meaning", ""),
    "missing_score": ("Some rows were left out", ""),
    "count_or_amount": (
        "Another method may suit this target better",
        "It looks like a count or an amount with a few very large values, and was not forecast as one.",
    ),
    "trend_levels_off": ("It cannot follow the trend into the future", ""),
    "underfit": ("A more flexible model would do better", ""),
    "groups_span_time": ("It was checked on groups that it had seen", "It may do worse for new ones."),
    "few_groups": ("It was checked on few groups", "The ranges in brackets may be too narrow."),
    "few_events": (
        "There are few cases to learn from",
        "Another sample could give a rather different model.",
    ),
    "few_rows": ("There are few cases to learn from", "Another sample could give a rather different model."),
}
"""What the meeting must hear, the gravest first: a headline, and words in place of the warning's own."""

METHOD_NOTES = (
    "prevents_measured",
    "not_converged",
    "repeated_rows",
    "repeated_ids",
    "twin_columns",
    "reversed_baseline",
    "missing_baseline",
    "not_a_risk",
    "certain_risks",
    "turned_matrix",
    "trees_not_tried",
    "unused_setting",
)
"""These come next. All other codes say how the table was read."""

_RANKS = {code: rank for rank, code in enumerate((*HEADLINES, *METHOD_NOTES))}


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
            HEADLINES[each.code][0],
            HEADLINES[each.code][1] or each.message,
            sorted(each.places, key=lambda place: -(place.cases or 0)),
        )
        for each in merged(notices)
        if each.code in HEADLINES and each.code not in minor
    ]
