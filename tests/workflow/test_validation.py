"""Reported figures come from rows that had no part in the model that predicted them."""

import numpy as np
import polars as pl
import pytest
from helpers import SHARED_DATA, fit_quickly, metric, mixed_table, needs_shared_data, warnings_of
from msgspec import structs
from sklearn.metrics import log_loss, roc_auc_score

import costfit

TABLE = mixed_table(600).select("x", "z", "ward", "y")


def fitted_part(result):
    """The profile also records how the model was validated."""
    return structs.replace(result.model, profile=None)


def test_nested_judges_every_row_and_holdout_a_fifth_and_both_save_the_same_model():
    nested, holdout = costfit.fit(TABLE, "y"), costfit.fit(TABLE, "y", validation="holdout")
    assert (nested.summary["validation"]["method"], nested.summary["validation"]["rows"]) == ("nested", 600)
    assert (holdout.summary["validation"]["method"], holdout.summary["validation"]["rows"]) == (
        "holdout",
        120,
    )
    assert fitted_part(nested) == fitted_part(holdout) == fitted_part(fit_quickly(TABLE))


def test_a_large_table_with_many_events_gets_a_holdout():
    result = costfit.fit(mixed_table(21_000).select("x", "y"), "y", penalty=0.01, folds=2)
    assert result.summary["validation"]["method"] == "holdout"


def test_a_test_table_is_judged_by_the_saved_model():
    result = costfit.fit(TABLE[:400], "y", miss_cost=3, test=TABLE[400:])
    risk, y = result.model.predict(TABLE[400:])["risk"], TABLE["y"][400:]
    assert result.summary["validation"]["method"] == "external"
    assert metric(result, "auc") == pytest.approx(roc_auc_score(y, risk))
    assert metric(result, "log_loss") == pytest.approx(log_loss(y, risk))


def test_time_judges_the_latest_rows_by_a_model_of_the_earlier_ones():
    dated = TABLE.with_columns(day=np.random.default_rng(0).permutation(600))
    result = costfit.fit(dated, "y", time="day")
    earlier, later = dated.filter(pl.col("day") < 480), dated.filter(pl.col("day") >= 480)
    risk = fit_quickly(earlier.drop("day")).model.predict(later)["risk"]
    assert (result.summary["validation"]["method"], result.summary["validation"]["rows"]) == ("time", 120)
    assert metric(result, "log_loss") == pytest.approx(log_loss(later["y"], risk))
    assert fitted_part(result) == fitted_part(fit_quickly(TABLE))


def test_late_rows_of_known_groups_are_left_out_unless_few_would_remain():
    day = np.arange(600)
    returning = TABLE.with_columns(day=day, person=np.where(day >= 560, day - 560, day))
    assert costfit.fit(returning, "y", time="day", group="person").summary["validation"]["rows"] == 80
    sites = costfit.fit(TABLE.with_columns(day=day, site=day % 12), "y", time="day", group="site")
    assert sites.summary["validation"]["rows"] == 120
    assert "groups_span_time" in warnings_of(sites)


def test_the_number_of_threads_changes_nothing():
    one, two = (fit_quickly(TABLE, miss_cost=4, threads=threads).summary for threads in (1, 2))
    assert one["coefficients"] == pytest.approx(two["coefficients"], abs=1e-10)


def test_progress_only_moves_forward_and_the_library_prints_nothing(capfd):
    shares = []
    costfit.fit(TABLE, "y", validation="holdout", progress=lambda stage, share: shares.append(share))
    assert len(shares) > 20
    assert 0.9 < max(shares) <= 1
    assert (np.diff(shares) > -1e-12).all()
    assert capfd.readouterr() == ("", "")


@needs_shared_data
@pytest.mark.filterwarnings("ignore::costfit.errors.CostfitWarning")
def test_readmission_beats_its_marks_on_a_fifth_of_the_patients():
    stays = pl.read_csv(SHARED_DATA / "readmission.csv.gz", infer_schema=False)
    held = stays["patient_nbr"].cast(pl.Int64) % 5 == 0
    result = fit_quickly(stays.filter(~held), "readmitted", positive="<30", miss_cost=4, group="patient_nbr")
    risk, flag = result.model.predict(stays.filter(held)).to_numpy().T
    y = (stays.filter(held)["readmitted"] == "<30").to_numpy()
    assert log_loss(y, risk) <= 0.3285
    assert roc_auc_score(y, risk) >= 0.665
    assert np.where(flag == 1, ~y, 4 * y).mean() <= 0.416
    assert "discharge_disposition_id" in warnings_of(result)["outcome_never_occurs"]
