"""A count or an amount: which values are possible, and the exposure that each rests on."""

from collections.abc import Mapping

import numpy as np
from msgspec.structs import replace

from costfit.columns.cases import LARGE_WEIGHT
from costfit.columns.response import Response, ResponseReader
from costfit.columns.sample import ResponseRows, Sample
from costfit.columns.target import Target
from costfit.errors import CostfitError
from costfit.support.arrays import Floats
from costfit.tables.table import Table


class Exposed(Response, frozen=True):
    """y is a total over the exposure."""

    exposure: Floats

    @property
    def offset(self) -> Floats:
        return np.log(self.exposure)


class AmountReader(ResponseReader, frozen=True, kw_only=True):
    """Its one companion, if it has any, is the exposure."""

    loss: str
    quantity: bool = True

    def read(self, table: Table, target: Target, y: Floats, companions: Mapping[str, Floats]) -> Response:
        column = table.find(target.name)
        if (y < 0).any():
            raise CostfitError(
                f"{table.place(column, y < 0)}, but --loss {self.loss} needs a target that is never "
                "negative. Correct it, or leave out --loss."
            )
        if self.loss == "gamma" and (y == 0).any():
            raise CostfitError(
                f"{table.place(column, y == 0)}, but --loss gamma needs a target above 0. For an amount that "
                "can be 0, give --loss tweedie."
            )
        if (exposure := companions.get("exposure")) is None:
            return Response(y)
        if (faulty := (exposure == 0) & (y > 0)).any():
            raise CostfitError(
                f"{table.place(table.find(self.companions[0].name), faulty)}, but the target there is "
                f"{y[np.argmax(faulty)]:g}, and nothing can happen without exposure. Correct one of the two."
            )
        # With no exposure nothing could have happened, so the row says nothing.
        return Exposed(np.where(exposure > 0, y, np.nan), exposure)

    def totals(self, response: Response) -> Floats | None:
        are_totals = self.companions and self.loss == "poisson" and np.median(response.y) >= LARGE_WEIGHT
        return response.y if are_totals else None


def exposure_of(rows: ResponseRows) -> Floats:
    return rows.response.exposure if isinstance(rows.response, Exposed) else np.ones(len(rows))


def per_unit(sample: Sample) -> Sample:
    """Rates, weighted by exposure, so that any weighted mean is a total over a total exposure."""
    if not isinstance(sample.response, Exposed):
        return sample
    exposure = sample.response.exposure
    weight = sample.weight * exposure / np.average(exposure, weights=sample.weight)
    return replace(sample, response=Response(sample.y / exposure), weight=weight, counts=sample.cases)
