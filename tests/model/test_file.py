import json
from contextlib import suppress

import msgspec
import polars as pl
import pytest
from helpers import ROOT, fit_quickly, mixed_table
from hypothesis import given, settings
from hypothesis import strategies as st
from polars.testing import assert_frame_equal

import costfit
from costfit import CostfitError
from costfit.model import file as store
from costfit.model.fitted import Model
from costfit.model.migration import FORMAT

SAVED = ROOT / "tests" / "saved_models"
MODELS = sorted(SAVED.glob("format_*/*.json"))
LINEAR = (SAVED / "format_1" / "linear.json").read_text("utf-8")

pytestmark = pytest.mark.filterwarnings("ignore::costfit.errors.CostfitWarning")


def name_of(path):
    return f"{path.parent.name}/{path.stem}"


@pytest.mark.parametrize("path", MODELS, ids=name_of)
def test_a_model_of_any_release_predicts_as_it_did(path):
    expected = pl.read_csv(path.with_suffix(".csv"), schema_overrides={"action": pl.String})
    model = costfit.load(path)
    found = model.predict(path.parent / "rows.csv", explain="reason_1" in expected.columns)
    if model.target.never_negative:  # format 2 predicted such a target below 0, which was wrong
        was_negative = expected["prediction"] < 0
        assert (found["prediction"].filter(was_negative) == 0).all()
        found, expected = found.filter(~was_negative), expected.filter(~was_negative)
    assert_frame_equal(found, expected, check_dtypes=False, rel_tol=1e-10, abs_tol=1e-12)
    assert model.explain()


def test_every_kind_of_part_has_a_saved_model_in_the_current_format():
    schema = msgspec.json.schema(Model)
    parts = [each.get("properties", {}) for each in schema["$defs"].values()]
    kinds = {kind for fields in parts if "kind" in fields for kind in fields["kind"]["enum"]}
    saved = "".join(path.read_text("utf-8") for path in (SAVED / f"format_{FORMAT}").glob("*.json"))
    assert {"trees", "date", "isotonic"} <= kinds
    assert [kind for kind in kinds if f'"kind": "{kind}"' not in saved] == []


@settings(max_examples=8)
@given(st.integers(0, 1000), st.sampled_from(["none", "platt", "isotonic"]), st.floats(1e-9, 1e9))
def test_saving_and_loading_changes_no_prediction(tmp_path_factory, seed, calibration, scale):
    table = mixed_table(120, seed).select(pl.col("x") * scale, "z", "ward", "y")
    model = fit_quickly(table, miss_cost=4, folds=3, calibration=calibration).model
    path = tmp_path_factory.mktemp("saved") / "model.json"
    path.write_text(store.to_json(model), "utf-8")
    assert costfit.load(path.parent).predict(table, explain=True).equals(model.predict(table, explain=True))


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ("", "cut short"),
        (LINEAR[: len(LINEAR) // 2], "cut short"),
        ("age,ward\n1,A\n", "not JSON"),
        ('{"task": "classification", "penalty": 0.1}', "no format number"),
        ("[1, 2]", "no format number"),
        ('{"format": 0}', "no format 0"),
        ('{"format": 1}', "not a whole costfit model"),
        (json.dumps({"format": FORMAT + 1, "new": True}), "Upgrade costfit"),
        ('{"format": 1, "deep": ' + "[" * 200_000 + "]" * 200_000 + "}", "nested far deeper"),
        (LINEAR.replace('"miss_cost": 4.0', '"miss_cost": -4.0'), "cost"),
        (LINEAR.replace('"slopes": [', '"slopes": [1.0,'), "one slope"),
        (LINEAR.replace('"slopes": [', '"slopes": [NaN,'), "damaged"),
    ],
    ids=range(12),
)
def test_a_bad_file_gets_a_message_that_names_it(tmp_path, text, message):
    (tmp_path / "given.json").write_text(text, "utf-8")
    with pytest.raises(CostfitError, match=rf"given\.json.*{message}"):
        costfit.load(tmp_path / "given.json")


def test_a_missing_file_is_named(tmp_path):
    with pytest.raises(CostfitError, match=r"model\.json cannot be read"):
        costfit.load(tmp_path)


def test_a_file_past_the_limit_is_refused(monkeypatch):
    monkeypatch.setattr(store, "MAX_MODEL_BYTES", 100)
    with pytest.raises(CostfitError, match="over the limit"):
        costfit.load(MODELS[0])


def test_a_file_that_a_windows_editor_saved_opens(tmp_path):
    (tmp_path / "model.json").write_text(LINEAR, "utf-8-sig", newline="\r\n")
    assert costfit.load(tmp_path) == costfit.load(SAVED / "format_1" / "linear.json")


@settings(max_examples=150)
@given(st.sampled_from(MODELS), st.data())
def test_a_changed_value_gives_predictions_or_our_own_error(tmp_path_factory, path, data):
    saved = node = json.loads(path.read_text("utf-8"))
    while True:
        key = data.draw(st.sampled_from(list(node) if isinstance(node, dict) else range(len(node))))
        if not (isinstance(node[key], dict | list) and node[key]):
            break
        node = node[key]
    node[key] = data.draw(st.sampled_from([None, True, -1, 0, 0.5, 10**6, "", "age", [], [0], {}]))
    changed = tmp_path_factory.getbasetemp() / "changed.json"
    changed.write_text(json.dumps(saved), "utf-8")
    with suppress(CostfitError):
        model = costfit.load(changed)
        assert model.predict(path.parent / "rows.csv").to_series().is_finite().all()
        assert model.explain()


def test_format_1_keeps_its_spaces_and_its_century(tmp_path):
    (tmp_path / "model.json").write_text(LINEAR.replace('"B"', '"B\u00a0 wing"'), "utf-8")
    original, renamed = costfit.load(SAVED / "format_1" / "linear.json"), costfit.load(tmp_path)
    rows = pl.read_csv(SAVED / "format_1" / "rows.csv", infer_schema=False)

    def risks(model, **cells):
        return model.predict(rows.with_columns(**{name: pl.lit(cell) for name, cell in cells.items()}))

    assert renamed.format == FORMAT
    assert risks(renamed, ward="B\u00a0 wing").equals(risks(original, ward="B"))
    assert not risks(renamed, ward="unseen").equals(risks(original, ward="B"))
    for year in (1970, 2069):
        assert risks(original, admitted=f"3/15/{year % 100}").equals(
            risks(original, admitted=f"{year}-03-15")
        )
    (tmp_path / "model.json").write_text(store.to_json(renamed), "utf-8")
    assert costfit.load(tmp_path) == renamed
