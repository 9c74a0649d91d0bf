"""A program written against a release keeps working: the package offers all that each release did.

tests/released holds each release's record. Saved models are opened in tests/model/test_file.py.
"""

import json

import pytest
from helpers import ROOT
from released.record import describe

RECORDS = sorted((ROOT / "tests" / "released").glob("*.json"))

# Defaults that were a number and are None, as {(function or command, parameter): reason}.
# The reason says why a call that leaves the parameter out still means what it did.
NUMBER_TO_NONE = {
    ("costfit.audit", name): "a cost that is not given is still 1"
    for name in ("miss_cost", "false_alarm_cost")
}

# Each has its upgrade step in CHANGELOG.md.
WITHDRAWN_KEYS = {
    ("summary.one_column", "by_lot"),  # no place on a list goes by lot
    ("summary.prediction_stability.points[]", "low"),  # these two read as a 95% interval, and were none
    ("summary.prediction_stability.points[]", "high"),
}


@pytest.fixture(scope="module")
def today():
    return describe()


@pytest.fixture(params=RECORDS, ids=lambda path: path.stem)
def released(request):
    return json.loads(request.param.read_text("utf-8"))


def missing(released, today):
    """The names in each released list that today's list lacks."""
    return [
        (key, name) for key, names in released.items() for name in names if name not in today.get(key, ())
    ]


def broken_defaults(owner, released, today):
    """The parameters that are gone, have another default, or have to be given and once did not."""
    broken = [
        f"{owner}: {name} is required" for name in today.keys() - released.keys() if is_required(today[name])
    ]
    for name, before in released.items():
        after = today.get(name, "gone")
        allowed = [before]
        if is_required(before):  # it may gain a default
            kind = before.removesuffix("required")
            kinds = (kind, kind.replace("value,", "values,", 1))
            allowed += [after] if after != "gone" and after.startswith(kinds) else []
        if before.startswith("value,"):  # a flag may become repeatable
            allowed.append(before.replace("value,", "values,", 1))
        if (owner, name) in NUMBER_TO_NONE:
            kind, space, _ = before.rpartition(" ")
            allowed.append(f"{kind}{space}None")
        if after not in allowed:
            broken.append(f"{owner}: {name} was {before} and is {after}")
    return broken


def is_required(default):
    return default.endswith("required")


def test_the_first_release_is_on_record():
    assert "0.1.0" in [path.stem for path in RECORDS]


def test_commands_keep_their_arguments_and_flags(released, today):
    broken = []
    for name, before in released["commands"].items():
        after = today["commands"][name]
        broken += broken_defaults(name, *(dict(enumerate(each["arguments"])) for each in (before, after)))
        broken += broken_defaults(name, before["flags"], after["flags"])
    assert broken == []


def test_functions_and_classes_keep_their_paths_parameters_and_defaults(released, today):
    broken = []
    for path, before in released["signatures"].items():
        after = today["signatures"][path]
        assert after["positional"][: len(before["positional"])] == before["positional"], path
        broken += broken_defaults(path, before["defaults"], after["defaults"])
    assert broken == []


@pytest.mark.parametrize("part", ["bases", "attributes", "files"])
def test_nothing_is_taken_away(released, today, part):
    assert missing(released[part], today[part]) == []


def test_a_loss_of_ones_own_needs_no_further_method(released, today):
    assert set(today["loss_must_define"]) <= set(released["loss_must_define"])


def test_predictions_keep_their_columns_in_order(released, today):
    for case, columns in released["predict_columns"].items():
        assert today["predict_columns"][case][: len(columns)] == columns, case


def test_summaries_keep_their_keys(released, today):
    for case, keys in released["summary_keys"].items():
        assert set(missing(keys, today["summary_keys"][case])) <= WITHDRAWN_KEYS, case
