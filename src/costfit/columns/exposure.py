"""The rows of a count or an amount: which values are possible, and the exposure that each rests on."""

from collections.abc import Mapping

import numpy as np

from costfit.columns.sample import Amounts
from costfit.errors import CostfitError
from costfit.support.arrays import Floats, Mask
from costfit.tables.table import Table

EXPOSURE = "--exposure"


def exposure_among(amounts: Amounts, flags: Mapping[str, str]) -> Floats | None:
    return next((amounts[name] for name, flag in flags.items() if flag == EXPOSURE), None)


def check_amounts(table: Table, column: str, y: Floats, loss: str) -> None:
    """Refuse a target that the loss cannot hold."""
    if (y < 0).any():
        raise CostfitError(
            f"{table.place(column, y < 0)}, but --loss {loss} needs a target that is never negative. "
            "Correct it, or leave out --loss."
        )
    if loss == "gamma" and (y == 0).any():
        raise CostfitError(
            f"{table.place(column, y == 0)}, but --loss gamma needs a target above 0. For an amount that can "
            "be 0, give --loss tweedie."
        )


def exposed_rows(table: Table, column: str, y: Floats, exposure: Floats) -> Mask:
    """The rows that carry information: with no exposure, nothing could have happened."""
    if (faulty := (exposure == 0) & (y > 0)).any():
        raise CostfitError(
            f"{table.place(column, faulty)}, but the target there is {y[np.argmax(faulty)]:g}, and nothing "
            "can happen without exposure. Correct one of the two."
        )
    return exposure > 0
