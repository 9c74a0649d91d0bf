"""A simulated cohort of hospital discharges. No row describes a real person."""

import numpy as np
import polars as pl

from costfit.support.numerics import sigmoid

# The share of discharges, the effect on the log odds of readmission, and the typical stay in days.
DIAGNOSES = {
    "heart failure": (0.16, 0.9, 5.5),
    "lung disease": (0.13, 0.6, 4.5),
    "kidney disease": (0.08, 0.7, 5.0),
    "sepsis": (0.10, 0.4, 7.0),
    "pneumonia": (0.15, 0.1, 4.5),
    "diabetes": (0.12, 0.2, 3.5),
    "stroke": (0.08, 0.0, 6.0),
    "joint replacement": (0.18, -0.9, 2.5),
}
NOISE_COLUMNS = 20


def simulate_cohort(seed: int = 0, rows: int = 4000) -> pl.DataFrame:
    """Simulate hospital discharges, of which about one in ten is `readmitted`.

    The log odds of readmission add up an effect of the diagnosis and linear effects of six numbers.
    `sex` and the `noise_` columns have no effect, and `sodium` is missing at random in 6% of the rows.

    Parameters
    ----------
    seed : int, default 0
        The same seed gives the same table.
    rows : int, default 4000
        The number of discharges.

    Returns
    -------
    polars.DataFrame
        Eight clinical columns, twenty of noise, and `readmitted` as 0 or 1.

    Examples
    --------
    >>> simulate_cohort(rows=100).shape
    (100, 29)
    """
    rng = np.random.default_rng(seed)
    shares, effects, typical_stays = np.array(list(DIAGNOSES.values())).T
    diagnosis = rng.choice(len(DIAGNOSES), rows, p=shares)
    frailty = rng.standard_normal(rows)  # never recorded: it is why the columns correlate

    age = (67 + 5 * frailty + rng.normal(0, 12, rows)).clip(18, 99).round()
    prior_admissions = rng.poisson(np.exp(-0.5 + 0.7 * frailty))
    usual_stay = typical_stays[diagnosis] + 0.04 * (age - 67) + 0.5 * prior_admissions
    length_of_stay = (usual_stay.clip(min=1) * rng.gamma(5, 1 / 5, rows)).clip(min=0.5).round(1)
    creatinine = np.exp(0.05 + 0.12 * frailty + rng.normal(0, 0.3, rows)).round(2)
    haemoglobin = (12.6 - 0.5 * frailty + rng.normal(0, 1.5, rows)).round(1)
    sodium = (138.5 - 0.7 * frailty + rng.normal(0, 3.3, rows)).round()

    log_odds = (
        -3.2
        + effects[diagnosis]
        + 0.42 * prior_admissions
        + 0.06 * (length_of_stay - 5)
        + 0.015 * (age - 67)
        + 0.6 * (creatinine - 1.1)
        - 0.14 * (haemoglobin - 12.6)
        - 0.04 * (sodium - 138.5)
    )
    return pl.DataFrame(
        {
            "age": age.astype(int),
            "sex": rng.choice(["female", "male"], rows),
            "diagnosis": np.array(list(DIAGNOSES))[diagnosis],
            "prior_admissions": prior_admissions,
            "length_of_stay": length_of_stay,
            "creatinine": creatinine,
            "haemoglobin": haemoglobin,
            "sodium": pl.Series(np.where(rng.random(rows) < 0.06, np.nan, sodium), nan_to_null=True),
            **{f"noise_{index + 1:02}": rng.standard_normal(rows).round(2) for index in range(NOISE_COLUMNS)},
            "readmitted": (rng.random(rows) < sigmoid(log_odds)).astype(int),
        }
    )
