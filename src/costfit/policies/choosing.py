"""Choosing, for each row, the action that is cheapest in expectation over its classes."""

from collections.abc import Sequence
from typing import ClassVar, Self

import numpy as np
import polars as pl

from costfit.policies.policy import Policy, Scored
from costfit.support.arrays import Floats, Ints, Mask


class Choosing(Policy, frozen=True, tag="choose"):
    """`costs` has a row for each true class, and a column for each action. A tie goes to the first."""

    tasks: ClassVar[tuple[str, ...]] = ("multiclass",)
    takes: ClassVar[str] = "risks"

    classes: tuple[str, ...]
    actions: tuple[str, ...]
    costs: tuple[tuple[float, ...], ...]

    def __post_init__(self) -> None:
        if list(map(len, self.costs)) != [len(self.actions)] * len(self.classes):
            raise ValueError("each class needs a cost for each action")

    @classmethod
    def equal(cls, classes: Sequence[str]) -> Self:
        """Naming a class is the action, and every mistake costs 1."""
        return cls(tuple(classes), tuple(classes), tuple(map(tuple, (1 - np.eye(len(classes))).tolist())))

    @property
    def prices(self) -> dict[str, object]:
        rows = (dict(zip(self.actions, row, strict=True)) for row in self.costs)
        return {"matrix": dict(zip(self.classes, rows, strict=True))}

    def choose(self, risks: Floats) -> Ints:
        return np.argmin(risks @ np.array(self.costs), axis=1)

    def case_for_actions(self, risks: Floats, usual: Floats) -> Floats:
        """For each row, weights on its classes' scores that add up to the case for its action.

        The alternative is the action at the `usual` risks or, where that is the row's own, the next cheapest.
        The weights are the gradient of log(what the action is expected to gain on it / to lose on it).
        """
        costs, chosen = np.array(self.costs).T, self.choose(risks)
        ever_cheaper = np.asarray((costs[None] < costs[:, None]).any(axis=2))[chosen]
        expected = np.where(ever_cheaper, risks @ costs.T, np.inf)
        (typical,) = self.choose(usual)
        other = np.where(ever_cheaper[:, typical], typical, expected.argmin(axis=1))
        gain = risks * (costs[other] - costs[chosen])
        won, lost = (
            part / part.sum(axis=1, keepdims=True).clip(1e-300) for part in (gain.clip(0), (-gain).clip(0))
        )
        return np.where(ever_cheaper.any(axis=1, keepdims=True), won - lost, 0.0)

    def cost(self, y: Floats, risks: Floats) -> Floats:
        return np.array(self.costs)[y.astype(int), self.choose(risks)]

    def results(self, rows: Scored) -> list[pl.Series]:
        risks = [
            pl.Series(f"risk_{label}", risk)
            for label, risk in zip(self.classes, rows.prediction.T, strict=True)
        ]
        return [*risks, pl.Series("action", self.actions).gather(self.choose(rows.prediction))]

    def outlook(self, rows: Scored) -> dict[str, Floats]:
        return {"cost": (rows.prediction @ np.array(self.costs)).min(axis=1)}

    def disagree(self, versions: Sequence[Scored]) -> Mask:
        return np.ptp([self.choose(rows.prediction) for rows in versions], axis=0) > 0
