"""What every policy can do. Policies are plain data, and are saved in model.json as its `decision`."""

from typing import ClassVar

import polars as pl
from msgspec import Struct

from costfit.support.arrays import Floats, Mask


class Policy(Struct, frozen=True, tag_field="kind", forbid_unknown_fields=True):
    """Calibrated predictions in; an action for each row, and its cost, out."""

    tasks: ClassVar[tuple[str, ...]]
    """The values of a target's `task` that it can serve."""
    takes: ClassVar[str]
    """What the calibrator must give it."""

    @property
    def prices(self) -> dict[str, object]:
        """The costs by name, for the summary."""
        raise NotImplementedError

    @property
    def threshold(self) -> float | None:
        """The one prediction at which the action changes, if there is one."""
        return None

    def cost(self, y: Floats, prediction: Floats) -> Floats:
        """What each row costs when its prediction is acted on."""
        raise NotImplementedError

    def results(self, prediction: Floats) -> list[pl.Series]:
        """The columns that `predict` gives."""
        raise NotImplementedError

    def disagree(self, low: Floats, high: Floats) -> Mask | None:
        """Where two predictions lead to different actions; None if the prediction is itself the action."""
        return None
