import numpy as np
import polars as pl
import pytest

from costfit.assess.diagnostics import twin_notices


def named(columns):
    return [notice.message for notice in twin_notices(pl.DataFrame(columns))]


@pytest.mark.parametrize(
    "convert",
    [
        lambda cm: (cm / 2.54).round(2),
        lambda cm: (cm / 2.54).round(),
        lambda cm: (300 - cm / 7).round(1),
        lambda cm: cm.astype(np.float32).astype(float) / 3,
    ],
)
def test_a_rounded_copy_is_found_among_many_columns(convert):
    rng = np.random.default_rng(0)
    cm, others = rng.normal(170, 10, 500), {f"x{k}": rng.normal(size=500) for k in range(200)}
    assert named({"cm": cm, **others, "copy": convert(cm)}) == [
        "Columns 'cm' and 'copy' hold the same information."
    ]


def test_three_units_make_one_set():
    kg = np.random.default_rng(0).normal(80, 15, 300).round(1)
    [message] = named({"kg": kg, "g": 1000 * kg, "lb": (2.20462 * kg).round(1)})
    assert all(f"'{name}'" in message for name in ("kg", "g", "lb"))


def test_close_columns_whose_gap_is_information_are_no_twins():
    rng = np.random.default_rng(0)
    came, wild = rng.integers(0, 3000, 500).astype(float), rng.normal(size=(2, 500))
    wild[:, 0] = 1000
    assert not named({"came": came, "left": came + rng.integers(1, 10, 500), "a": wild[0], "b": wild[1]})
