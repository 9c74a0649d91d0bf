import numpy as np
import pytest

import costfit
from costfit.model.explanations import SENTENCES_A_COLUMN, SHORT_LIST


@pytest.fixture(scope="module")
def table():
    rng = np.random.default_rng(0)
    level, dose = rng.integers(0, 30, 3000), rng.normal(500, 120, 3000)
    y = level / 3 + dose / 100 + rng.normal(size=3000)
    return {"ward": np.char.add("w", level.astype(str)), "dose": dose, "y": y}


@pytest.fixture(scope="module")
def result(table):
    return costfit.fit(table, "y", penalty=0, folds=3, validation="none")


def test_drivers_match_least_squares_by_hand(table, result):
    names, level, counts = np.unique(table["ward"], return_inverse=True, return_counts=True)
    *heights, slope = np.linalg.lstsq(np.column_stack([np.eye(30)[level], table["dose"]]), table["y"])[0]
    by_row = np.array(heights)[level]
    ward, dose = result.summary["drivers"]
    found = {each["level"]: each for each in ward["levels"]}
    assert [found[name]["cases"] for name in names] == pytest.approx(counts)
    changes = [found[name]["change"]["value"] for name in names]
    assert changes == pytest.approx(heights - by_row.mean(), abs=1e-4)
    assert ward["importance"] == pytest.approx(by_row.std(), rel=1e-4)
    assert ward["highest"]["value"] == names[np.argmax(heights)]
    assert ward["highest"]["prediction"] == pytest.approx(
        max(heights) + slope * np.median(table["dose"]), rel=1e-4
    )
    assert dose["importance"] == pytest.approx(slope * table["dose"].std(), rel=1e-4)
    assert dose["slope"]["step"] == 100
    assert dose["slope"]["change"]["value"] == pytest.approx(100 * slope, rel=1e-4)


def test_explain_gives_a_short_list_in_which_no_column_crowds_out_the_others(result):
    short, every = (
        [line for line in result.model.explain(all=all) if "goes with" in line] for all in (False, True)
    )
    assert len(short) < SHORT_LIST < len(every) == 30
    assert [line.startswith("ward") for line in short] == [True] * SENTENCES_A_COLUMN + [False]
    assert set(short) < set(every)
    assert any("26" in line and "--all" in line for line in result.model.explain())
