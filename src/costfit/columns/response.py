"""What a task predicts, as one value, and how a table's columns become it."""

from collections.abc import Mapping
from typing import ClassVar, NamedTuple

from msgspec import Struct

from costfit.columns.inference import Evidence, Guess
from costfit.columns.target import Target
from costfit.columns.target_inference import infer_target
from costfit.columns.value_labels import labelled_event
from costfit.errors import Notice
from costfit.support.arrays import Floats
from costfit.tables.table import Table


class Response(Struct, frozen=True):
    """One entry a row. A task's subclass adds arrays, which other code slices and joins without looking."""

    y: Floats
    """The number to stratify and count by: a class's number, or a quantity. NaN where it is unknown."""

    events_suffice: ClassVar[bool] = False
    """Whether rows that all have the event can still be learned from."""

    @property
    def loss_y(self) -> Floats:
        """What a loss takes as its y."""
        return self.y

    @property
    def offset(self) -> Floats | None:
        """What is added to each row's score before a loss sees it."""
        return None

    @property
    def weight_factor(self) -> Floats | None:
        """What each row's weight is multiplied by, once, as the row is read."""
        return None


class Companion(NamedTuple):
    """A column of the response beside the target. It holds numbers of 0 or more, and is no feature."""

    role: str
    """The keyword that named it."""
    name: str
    detail: str
    """For the report's list of columns."""

    @property
    def flag(self) -> str:
        return "--" + self.role.replace("_", "-")


class ResponseReader(Struct, frozen=True):
    """A task's part in reading a table. This one reads the target alone, as an outcome or a quantity."""

    companions: tuple[Companion, ...] = ()
    quantity: bool = False
    """Whether even a target of 0 and 1 is a quantity."""

    has_labels: ClassVar[bool] = False
    """Whether the target holds labels, even where they are written as numbers."""

    @property
    def flags(self) -> dict[str, str]:
        """Each companion's name, with the flag that gave it."""
        return {each.name: each.flag for each in self.companions}

    def infer(self, evidence: Evidence, column: str, positive: object) -> tuple[Target, list[Notice]]:
        """The rule for the target's cells, from a training table."""
        if not self.quantity or positive is not None:
            positive = labelled_event(evidence.table, column, positive)
        return infer_target(evidence, column, positive, self.quantity)

    def read(self, table: Table, target: Target, y: Floats, companions: Mapping[str, Floats]) -> Response:
        """The response of rows that have a target, with y NaN for any that say nothing.

        `companions` holds their values by role. The rows may be one block of a table, or none.
        """
        return Response(y)

    def revise(
        self, evidence: Evidence, target: Target, response: Response, guesses: Mapping[str, Guess]
    ) -> dict[str, Guess]:
        """New guesses for any of these columns that give the response away."""
        return {}

    def totals(self, response: Response) -> Floats | None:
        """How many cases each row sums up, where the response shows that rows are not single people."""
        return None
