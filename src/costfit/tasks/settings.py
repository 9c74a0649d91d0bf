"""The choices that steer a fit, checked before any work starts."""

import math
from dataclasses import dataclass
from numbers import Integral, Real
from typing import Literal, get_args

from costfit.costs import Costs, OutcomeCosts, QuantityCosts
from costfit.errors import CostfitError

LossName = Literal["squared", "absolute", "huber"]
ModelName = Literal["linear", "splines", "trees", "auto"]
SolverName = Literal["auto", "gd", "momentum", "sgd", "cd", "exact"]
TrainingLoss = Literal["auto", "weighted", "plain"]
CalibrationName = Literal["auto", "none", "platt", "isotonic"]
ValidationName = Literal["auto", "nested", "holdout", "none"]
PenaltyRule = float | Literal["min", "1se"]

MAX_FOLDS = 100


@dataclass(frozen=True, kw_only=True)
class Settings:
    """The keywords of `costfit.fit` that concern the method. None means that one was not given."""

    miss_cost: float | None = None
    false_alarm_cost: float | None = None
    under_cost: float | None = None
    over_cost: float | None = None
    loss: LossName | None = None
    model: ModelName = "linear"
    l1_ratio: float = 0.0
    penalty: PenaltyRule = "min"
    folds: int = 10
    training_loss: TrainingLoss = "auto"
    solver: SolverName = "auto"
    rate: float | None = None
    decay: float | None = None
    steps: int | None = None
    batch_size: int | None = None
    calibration: CalibrationName = "auto"
    validation: ValidationName = "auto"
    seed: int = 0
    threads: int | None = None

    def __post_init__(self) -> None:
        self._check_choice("model", ModelName)
        self._check_choice("training_loss", TrainingLoss)
        self._check_choice("solver", SolverName)
        self._check_choice("calibration", CalibrationName)
        self._check_choice("validation", ValidationName)
        if self.loss is not None:
            self._check_choice("loss", LossName)
        if not _within(self.l1_ratio, Real, 0, 1):
            raise self._refusal("l1_ratio", "a number from 0 (ridge) to 1 (lasso)")
        if self.penalty not in ("min", "1se") and not _within(self.penalty, Real, 0):
            raise self._refusal("penalty", "min, 1se, or a number that is 0 or more")
        if not _within(self.folds, Integral, 2, MAX_FOLDS):
            raise self._refusal("folds", f"a whole number from 2 to {MAX_FOLDS}")
        if not _within(self.seed, Integral, 0, 2**32 - 1):
            raise self._refusal("seed", f"a whole number from 0 to {2**32 - 1}")
        if self.threads is not None and not _within(self.threads, Integral, 1):
            raise self._refusal("threads", "a whole number that is 1 or more")
        self.costs(is_outcome=not self.wants_quantity)

    @property
    def wants_quantity(self) -> bool:
        """Whether a setting was given that only a quantity can have."""
        return (self.under_cost, self.over_cost, self.loss) != (None, None, None)

    @property
    def quantity_loss(self) -> LossName:
        """A cost for each unit of error calls for the absolute loss."""
        return self.loss or ("absolute" if self.wants_quantity else "squared")

    @property
    def wants_mean(self) -> bool:
        """Whether a quantity is to be modelled by its mean, with no cost to judge it by."""
        return self.quantity_loss == "squared" and self.under_cost is None and self.over_cost is None

    def costs(self, is_outcome: bool) -> Costs:
        """The costs of the task, refusing settings that belong to the other one."""
        if is_outcome:
            return OutcomeCosts(_or_one(self.miss_cost), _or_one(self.false_alarm_cost))
        misplaced = [name for name in ("miss_cost", "false_alarm_cost") if _or_one(getattr(self, name)) != 1]
        misplaced += ["calibration"] if self.calibration in ("platt", "isotonic") else []
        if misplaced:
            raise CostfitError(
                f"{flag(misplaced[0])} {getattr(self, misplaced[0])} is for a yes-or-no outcome, but the "
                "target is a quantity. For an outcome, name its label with --positive; for a quantity, "
                "price errors with --under-cost and --over-cost. Do not mix the two."
            )
        return QuantityCosts(_or_one(self.under_cost), _or_one(self.over_cost))

    def _check_choice(self, name: str, choices: object) -> None:
        if getattr(self, name) not in get_args(choices):
            raise self._refusal(name, "one of " + ", ".join(get_args(choices)))

    def _refusal(self, name: str, wanted: str) -> CostfitError:
        return CostfitError(f"{flag(name)} is {getattr(self, name)!r}. Give {wanted}.")


def flag(keyword: str) -> str:
    """A keyword as it is typed on the command line."""
    return "--" + keyword.replace("_", "-")


def _or_one(cost: float | None) -> float:
    return 1.0 if cost is None else cost


def _within(value: object, kind: type, low: float, high: float = math.inf) -> bool:
    if not isinstance(value, kind) or not isinstance(value, Real):
        return False
    return math.isfinite(value) and low <= float(value) <= high
