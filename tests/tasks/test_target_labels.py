"""Which label of a target means what, in training and in new rows."""

import msgspec
import pytest

from costfit import CostfitError
from costfit.columns.prepare import prepare
from costfit.columns.response import Companion
from costfit.columns.roles import Roles
from costfit.columns.target import Target
from costfit.tables.reading import read_table
from costfit.tasks.classes.task import ClassReader
from costfit.tasks.survival.reading import FollowUpReader


def trained(labels, name="y", **roles):
    return prepare(read_table({"x": range(len(labels)), name: labels}), Roles(name, **roles))


def ended(labels, name="y", competing=None, **roles):
    reader = FollowUpReader((Companion("duration", "t", ""),), competing=competing)
    table = {"x": range(len(labels)), "t": range(1, len(labels) + 1), name: labels}
    return prepare(read_table(table), Roles(name, reader=reader, **roles))


def read(target, labels):
    return target.read(read_table({"x": range(len(labels)), target.name: labels})).to_list()


@pytest.mark.parametrize(
    ("labels", "roles"),
    [
        (["a", "b"], {"positive": "a"}),
        (["yes", "no"], {}),
        ([1, 0], {}),
        (["a", "b", "c"], {"reader": ClassReader()}),
    ],
)
def test_a_label_that_training_never_saw_is_refused(labels, roles):
    target = trained(labels * 5, **roles).target
    assert read(target, [labels[1], None]) == [float("reader" in roles), None]
    with pytest.raises(CostfitError, match=r"'Y' \(1 row\), which training never saw"):
        read(target, [str(labels[0]), "Y"])


def test_rare_labels_are_not_saved_and_new_rare_ones_are_told():
    target = trained(["fraud", "ok"] * 5 + ["called Ann"], positive="fraud").target
    assert b"Ann" not in msgspec.json.encode(target)
    assert read(target, ["fraud", "called Bo"]) == [1, 0]
    [notice] = target.new_label_notices(read_table({"y": ["fraud", "called Bo"]}))
    assert "Bo" not in notice.message and "1 row" in notice.message
    with pytest.raises(CostfitError, match="'scam'"):
        read(target, ["scam", "ok"] * 5)


def test_a_model_without_the_list_still_notices_a_renamed_event():
    target = Target("y", "survival", "relapse", competing=("died",))
    assert read(target, ["alive", "relapse"]) == [0, 1]
    with pytest.raises(CostfitError, match=r"'dead'.*no 'died'"):
        read(target, ["alive", "relapse", "dead"])


@pytest.mark.parametrize(
    ("others", "is_a_class"),
    [(["EU", "APAC"], True), (["ZA", "BW"], True), (["HIGH", "LOW"], False), (["A", "B"], False)],
)
def test_na_is_a_class_beside_its_like(others, is_a_class):
    assert ("NA" in trained([*others, "NA"] * 3, reader=ClassReader()).target.class_labels) == is_a_class


def test_labels_that_differ_by_a_zero():
    codes = ["250.0", "250.00", "250.1", "250.10"]
    assert trained(codes * 3, reader=ClassReader()).sample.y.tolist() == [0, 1, 2, 3] * 3
    assert trained(codes * 3, positive="250.10").sample.y.tolist() == [0, 0, 0, 1] * 3


def test_blanks_are_the_cases_without_an_event_where_no_label_is():
    prepared = trained([1, None, 1, None])
    assert prepared.sample.y.tolist() == [1, 0, 1, 0] and prepared.notices[0].code == "blank_label"
    sample = ended(["relapse", "", "died", "NA"], positive="relapse", competing="died").sample
    assert (sample.y.tolist(), sample.response.competing.tolist()) == ([1, 0, 0, 0], [0, 0, 1, 0])


@pytest.mark.parametrize("competing", [["died", "graft"], "died,graft", ["Died, graft"]])
def test_several_competing_events(competing):
    sample = ended(
        ["relapse", "died", "graft", "alive", "lost"], positive="relapse", competing=competing
    ).sample
    assert sample.response.competing.tolist() == [0, 1, 1, 0, 0]


@pytest.mark.parametrize(
    ("labels", "roles", "message"),
    [
        ([0, 1, 2], {"positive": 1}, "still at risk after '2'"),
        (["relapse", "died"], {"positive": "relapse"}, "still at risk after 'died'"),
        (["a", "b", "graft", "alive"], {"positive": "a", "competing": "b"}, "after 'graft'"),
        ([0, 1], {"name": "is_censored"}, "--positive 0 if 1 means censored"),
        (["a", "lost", "", ""], {"positive": "a"}, "blank in 2 rows"),
    ],
)
def test_an_ending_of_unclear_meaning_is_refused(labels, roles, message):
    with pytest.raises(CostfitError, match=message):
        ended(labels, **roles)


def test_a_column_of_reasons_for_censoring():
    assert ended([0, 1, 2], "CNSR", positive=0).sample.y.tolist() == [1, 0, 0]


def test_a_stray_code_among_outcomes_is_refused_and_a_rare_count_is_not():
    with pytest.raises(CostfitError, match="row 41: column 'y' holds '9'"):
        trained([0, 1] * 20 + [9])
    assert trained([0, 1] * 20 + [2]).target.task == "regression"
