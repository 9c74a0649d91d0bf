"""What every policy can do. Policies are plain data, and are saved in model.json as its `decision`."""

from collections.abc import Sequence
from typing import Any, ClassVar

import numpy as np
import polars as pl
from msgspec import Struct, field

from costfit.columns.sample import DecisionInputs, Sample
from costfit.support.arrays import Floats, Mask


class Scored(Struct, frozen=True):
    """All that a policy may know of some rows."""

    prediction: Floats
    score: Floats
    """Before calibration. It orders rows whose predictions are equal."""
    decision_inputs: DecisionInputs = field(default_factory=dict)


class Policy(Struct, frozen=True, tag_field="kind", forbid_unknown_fields=True, omit_defaults=True):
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
    def columns(self) -> dict[str, str]:
        """The columns that hold costs, each with the flag that named it."""
        return {}

    @property
    def threshold(self) -> float | None:
        """The one prediction at which the action changes, if there is one."""
        return None

    @property
    def is_rationed(self) -> bool:
        """Whether only a share of the rows can be acted on."""
        return False

    def admitted(self, rows: Scored) -> Mask:
        """The rows that there is room to act on."""
        return np.ones(len(rows.score), bool)

    def counted(
        self, rows: Scored, saved: Any, as_saved: Scored, sample: Sample
    ) -> tuple[Floats | None, dict[str, Floats]]:
        """`flags` and `admitted` of a `HeldOut`, where a refit stands in for the saved model."""
        return None, {}

    def results(self, rows: Scored) -> list[pl.Series]:
        """The columns that `predict` gives."""
        raise NotImplementedError

    def outlook(self, rows: Scored) -> dict[str, Floats]:
        """What is expected of each row before its target is known."""
        return {"prediction": rows.prediction}

    def disagree(self, versions: Sequence[Scored]) -> Mask | None:
        """Where several models lead to different actions; None if the prediction is itself the action."""
        return None
