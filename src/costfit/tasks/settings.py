"""The choices that steer a fit, checked before any work starts."""

from collections.abc import Iterable
from dataclasses import dataclass
from numbers import Integral, Real
from typing import Any, Literal, get_args

from costfit.errors import CostfitError
from costfit.support.checks import as_cost, as_share, flag, within

ModelName = Literal["linear", "splines", "trees", "network", "blend", "points", "auto"]
SolverName = Literal["auto", "gd", "momentum", "sgd", "cd", "exact"]
TrainingLoss = Literal["auto", "weighted", "plain"]
CalibrationName = Literal["auto", "none", "platt", "isotonic"]
ValidationName = Literal["auto", "nested", "holdout", "none"]
PenaltyRule = float | Literal["min", "1se"]

MAX_FOLDS = 100  # each fold is one more fit, and more than this gain nothing
MAX_DROPOUT = 0.9
MAX_TERMS = 20  # more do not fit on a card of one page


@dataclass(frozen=True, kw_only=True)
class Settings:
    """The keywords of `costfit.fit` that concern the method. None means that one was not given."""

    miss_cost: float | str | None = None
    false_alarm_cost: float | str | None = None
    event_cost: float | str | None = None
    action_cost: float | str | None = None
    prevents: float | str | None = None
    capacity: float | str | None = None
    prevalence: float | str | None = None
    under_cost: float | None = None
    over_cost: float | None = None
    loss: str | None = None
    power: float | None = None
    exposure: str | None = None
    interval: float | str | None = None
    classes: bool = False
    cost_matrix: Any = None
    duration: str | None = None
    horizon: float | None = None
    competing: Any = None
    model: ModelName = "linear"
    terms: int | None = None
    increasing: Any = ()
    decreasing: Any = ()
    interact: Any = ()
    l1_ratio: float = 0.0
    penalty: PenaltyRule = "min"
    folds: int = 10
    training_loss: TrainingLoss = "auto"
    solver: SolverName = "auto"
    rate: float | None = None
    decay: float | None = None
    steps: int | None = None
    batch_size: int | None = None
    dropout: float | None = None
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
        if self.terms is not None and self.model != "points":
            raise CostfitError(
                "--terms counts the conditions of a points score. Add --model points, or leave it out."
            )
        if self.terms is not None and not within(self.terms, Integral, 1, MAX_TERMS):
            raise self._refusal("terms", f"a whole number from 1 to {MAX_TERMS}")
        if not within(self.l1_ratio, Real, 0, 1):
            raise self._refusal("l1_ratio", "a number from 0 (ridge) to 1 (lasso)")
        if self.penalty not in ("min", "1se") and not within(self.penalty, Real, 0):
            raise self._refusal("penalty", "min, 1se, or a number that is 0 or more")
        if not within(self.folds, Integral, 2, MAX_FOLDS):
            raise self._refusal("folds", f"a whole number from 2 to {MAX_FOLDS}")
        if not within(self.seed, Integral, 0, 2**32 - 1):
            raise self._refusal("seed", f"a whole number from 0 to {2**32 - 1}")
        if self.threads is not None and not within(self.threads, Integral, 1):
            raise self._refusal("threads", "a whole number that is 1 or more")
        if self.interval_share in (0, 1):
            raise self._refusal("interval", "a share above 0 and below 1, such as 0.9")
        self._check_shape()
        self._check_network()

    def _check_network(self) -> None:
        if self.model != "network":
            if self.dropout is not None:
                raise CostfitError("--dropout is for a neural network. Add --model network, or leave it out.")
            return
        if self.dropout is not None and not within(self.dropout, Real, 0, MAX_DROPOUT):
            raise self._refusal("dropout", f"a share from 0 to {MAX_DROPOUT}")
        if self.rate is not None and not (within(self.rate, Real, 0, 1) and self.rate > 0):
            raise self._refusal("rate", "a number above 0 and at most 1, such as 0.02")
        for name in ("steps", "batch_size"):
            if getattr(self, name) is not None and not within(getattr(self, name), Integral, 1):
                raise self._refusal(name, "a whole number that is 1 or more")
        if self.decay is not None:
            raise CostfitError(
                "A network's rate falls to 0 over its --steps, so it takes no --decay. Leave it out."
            )

    def _check_shape(self) -> None:
        for name in ("increasing", "decreasing", "interact"):  # one may be given without a list
            value = () if (given := getattr(self, name)) is None else given
            is_many = isinstance(value, Iterable) and not isinstance(value, str)
            object.__setattr__(self, name, tuple(value) if is_many else (value,))
        if (direction := self.direction_flag) and self.model in ("network", "points"):
            raise CostfitError(
                f"--model {self.model} cannot be held to {direction}. Give --model linear, splines, trees or "
                "blend."
            )
        if direction and self.solver != "auto":
            raise CostfitError(f"--solver {self.solver} cannot be held to {direction}. Leave --solver out.")
        if self.interact and self.model in ("trees", "network", "points"):
            why = "has none" if self.model == "points" else "finds its own"
            raise CostfitError(
                f"--interact adds interactions to --model linear or splines, and --model {self.model} {why}. "
                "Leave one of the two flags out."
            )

    @property
    def direction_flag(self) -> str | None:
        """For a message, one of the flags that gave a column a direction."""
        return "--increasing" if self.increasing else "--decreasing" if self.decreasing else None

    @property
    def interval_share(self) -> float | None:
        return as_share("interval", self.interval)

    def states(self, name: str) -> bool:
        """Whether a keyword was given. A miss or a false alarm of 1 says no more than leaving it out."""
        value = getattr(self, name)
        if name in ("miss_cost", "false_alarm_cost"):
            return as_cost(name, value) not in (None, 1)
        return value is not None and value is not False

    def _check_choice(self, name: str, choices: object) -> None:
        if getattr(self, name) not in get_args(choices):
            raise self._refusal(name, "one of " + ", ".join(get_args(choices)))

    def _refusal(self, name: str, wanted: str) -> CostfitError:
        return CostfitError(f"{flag(name)} is {getattr(self, name)!r}. Give {wanted}.")
