import numpy as np
import pytest

import costfit
from costfit.columns.labels import Labels, read_labels


@pytest.fixture
def read(tmp_path):
    def read(*lines, header="column,value,label"):
        (file := tmp_path / "labels.csv").write_text("\n".join([header, *lines]), "utf-8")
        return read_labels(file)

    return read


def test_a_blank_value_names_the_column(read):
    labels = read("ward,,Last ward", "ward,1,Surgery", "ward,2,")
    assert labels == Labels({"ward": "Last ward"}, {"ward": {"1": "Surgery"}})
    assert (labels.column("age"), labels.value("ward", "2")) == ("age", "2")


@pytest.mark.parametrize(("written", "level"), [("7", "007"), ("007", "007"), ("1.0", "1"), ("1", "1.0")])
def test_a_code_is_found_as_a_spreadsheet_saved_it(read, written, level):
    assert read(f"ward,{written},Surgery", "ward,12,Medicine").value("ward", level) == "Surgery"


def test_codes_that_differ_in_leading_zeros_keep_their_own_labels(read):
    labels = read("ward,007,Surgery", "ward,7,Medicine")
    assert [labels.value("ward", level) for level in ("007", "7")] == ["Surgery", "Medicine"]


def test_two_labels_for_one_code_are_refused_but_a_repeat_is_not(read):
    assert read("ward,1,Surgery", "ward,1,Surgery").value("ward", "1") == "Surgery"
    with pytest.raises(costfit.CostfitError, match=r"row 3.*Medicine.*Surgery"):
        read("ward,1,Surgery", "ward,1.0,Medicine")


def test_a_table_without_any_label_is_refused(read):
    with pytest.raises(costfit.CostfitError, match="holds no label"):
        read("ward,1,", "ward,2,")


def test_a_missing_heading_is_named(read):
    with pytest.raises(costfit.CostfitError, match=r"lacks .value."):
        read("ward,1,Surgery", header="column,code,label")


def test_labels_of_an_absent_column_give_a_warning(read):
    labels, (notice,) = read("WARD,,Last ward", "wrad,1,Surgery").for_columns(["ward"])
    assert labels == Labels({"ward": "Last ward"})
    assert notice.code == "unused_labels" and "wrad" in notice.message


def test_a_saved_model_explains_and_gives_reasons_in_its_labels(tmp_path):
    rng = np.random.default_rng(0)
    ward = rng.choice(["a1", "b2"], 400, p=[0.7, 0.3])
    table = {"ward": ward, "y": rng.logistic(size=400) < 2 * (ward == "b2") - 1}
    labels = {"column": ["ward"] * 3, "value": ["", "a1", "b2"], "label": ["Last ward", "Eyes", "Hearts"]}
    costfit.fit(table, "y", labels=labels, folds=3, validation="none").model.save(tmp_path)
    model = costfit.load(tmp_path)
    assert model.explain()[0].startswith("Last ward: Hearts, rather than Eyes,")
    reason = model.predict({"ward": ["b2"]}, reasons=1)["why_1"][0]
    assert all(words in reason for words in ("Last ward", "Hearts", "Eyes"))
    assert "Lungs" in model.explain(labels=labels | {"label": ["Last ward", "Eyes", "Lungs"]})[0]
