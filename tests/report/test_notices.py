from costfit.errors import Notice, Place
from costfit.report.notices import ENOUGH_TO_TRUST, leading_warnings, merged, ranked

SMALL, LARGE = Place("ward", "A", 20), Place("discharge", "11", 1642)
NOTICES = [
    Notice("read_as_codes", "Codes.", ""),
    Notice("few_events", "Few.", ""),
    Notice("outcome_never_occurs", "None in A.", "Drop them.", (SMALL,)),
    Notice("twin_columns", "Twins.", ""),
    Notice("outcome_never_occurs", "None in 11.", "Drop them.", (LARGE,)),
    Notice("leak", "A leak.", ""),
]


def codes(found):
    return [each.code for each in found]


def test_every_warning_is_kept_with_the_gravest_first_and_notes_on_reading_last():
    expected = ["leak", *["outcome_never_occurs"] * 2, "few_events", "twin_columns", "read_as_codes"]
    assert codes(ranked(NOTICES)) == expected


def test_warnings_of_one_kind_are_merged():
    assert merged(NOTICES)[1] == Notice(
        "outcome_never_occurs", "None in A. None in 11.", "Drop them.", (SMALL, LARGE)
    )


def test_worries_bear_on_the_decision_and_name_the_largest_place_first():
    worries = leading_warnings(NOTICES, 50)
    assert codes(worries) == ["leak", "outcome_never_occurs", "few_events"]
    assert [place.cases for place in worries[1].places] == [1642, 20]


def test_a_sample_of_fair_size_is_left_to_the_reviewer():
    assert "few_events" not in codes(leading_warnings(NOTICES, ENOUGH_TO_TRUST))
