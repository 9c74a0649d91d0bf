"""What the training rows of a count or an amount show, per unit of exposure."""

import numpy as np
import polars as pl
from msgspec.structs import replace

from costfit.columns.sample import Sample
from costfit.errors import Notice
from costfit.tasks.amount.reading import exposure_of, per_unit
from costfit.tasks.quantity.diagnostics import quantity_leaks
from costfit.tasks.task import Diagnostics

# Where the exposure alone correlates this well with the target, so does any honest measure of size.
SIZE_CORRELATION = 0.9


class AmountDiagnostics(Diagnostics):
    def leaks(self, sample: Sample, grouped: bool) -> list[Notice]:
        """Near copies of the rate or of the target. One that only measures size is neither."""
        if sample.offset is None or np.ptp(sample.offset) == 0:
            return quantity_leaks(sample)
        exposure, rates = exposure_of(sample), per_unit(sample)
        if np.ptp(rates.y) <= 1e-9 * rates.y.max():
            return []
        totals = sample
        if np.corrcoef(exposure, sample.y)[0, 1] >= SIZE_CORRELATION:
            numbers = {
                each.name: each / pl.Series(exposure) for each in sample.features if each.dtype.is_float()
            }
            totals = replace(rates, features=pl.DataFrame(numbers))
        found = [*quantity_leaks(totals), *quantity_leaks(rates)]
        return list({notice.places: notice for notice in found}.values())

    def as_one_number(self, sample: Sample) -> Sample:
        return per_unit(sample)
