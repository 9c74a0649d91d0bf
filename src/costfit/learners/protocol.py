"""The two seams of the procedure: where the rows are kept, and what kind of model learns from them."""

from collections.abc import Callable, Mapping, Sequence
from typing import TYPE_CHECKING, Literal, Protocol, Self, TypeVar

import polars as pl
from msgspec import Struct, field
from msgspec.structs import replace

from costfit.columns.encoding import Summaries
from costfit.columns.response import Response
from costfit.columns.sample import Census, DecisionInputs, ResponseRows, Sample
from costfit.learners.scorer import Coefficient, Scorer
from costfit.losses import Loss
from costfit.solvers.design import Design
from costfit.solvers.problem import Problem, Solver, Start
from costfit.solvers.results import Search, Solution
from costfit.support.arrays import Floats, Ints, Mask
from costfit.support.progress import Progress

if TYPE_CHECKING:
    from costfit.learners.covariance import RidgeFit
    from costfit.solvers.signs import HeldFit

T = TypeVar("T")

PenaltyRule = float | Literal["min", "1se"]
"""A fixed penalty, or how to choose one by held-out loss."""


class OutOfFold(ResponseRows, Struct, frozen=True):
    """Each row's score from the refit that did not see it. A weighted row may stand for a bin of rows."""

    score: Floats
    """Without the response's offset."""
    response: Response
    weight: Floats
    fold: Ints
    decision_inputs: DecisionInputs = field(default_factory=dict)
    """Empty where the rows are bins."""


class Binning(Protocol):
    """How out-of-fold scores are summed into bins where they are too many to collect."""

    @property
    def note(self) -> str:
        """What a reader should know of it."""
        ...

    def place(self, y: Floats, score: Floats) -> tuple[Floats, Floats, Floats]:
        """Each row's side (a small whole number), its bin, and the value to average there."""
        ...

    def as_rows(self, side: Floats, place: Ints, total: Floats, weight: Floats) -> tuple[Floats, Floats]:
        """The score and the y that stand for each bin."""
        ...


class Basis(Protocol):
    """Turns typed columns into the columns of a penalised problem, and its solution into a scorer."""

    @property
    def standardize(self) -> Mask: ...

    @property
    def penalty_factor(self) -> Floats: ...

    @property
    def signs(self) -> Floats:
        """1 or −1 for a dense column whose coefficient may have only that sign, and 0 for the rest."""
        ...

    def design(self, features: pl.DataFrame) -> Design: ...

    def scorer(self, intercept: float, coef: Floats) -> Scorer: ...

    def plain_terms(self, coef: Floats) -> list[Coefficient]:
        """The scorer's terms whose value is one of the coefficients, as it stands."""
        ...


class Objective(Struct, frozen=True):
    """A penalised problem, less its rows."""

    basis: Basis
    loss: Loss
    l1_ratio: float
    held: Mask | None = None
    """Columns whose coefficients stay at 0."""

    def classes(self, of_target: int) -> int:
        """How many of a target's classes get a score of their own."""
        return of_target if self.loss.scores_each_class else 0

    def problem(self, sample: Sample) -> Problem:
        """The problem for some rows."""
        basis = self.basis
        design = basis.design(sample.features)
        return Problem(
            design if self.held is None else design.without(self.held),
            sample.loss_y,
            sample.weight,
            self.loss,
            self.l1_ratio,
            basis.standardize,
            basis.penalty_factor,
            sample.offset,
            classes=self.classes(sample.classes),
        )


class Source(Protocol):
    """Training rows, in memory or on a cluster. What comes back from one is small."""

    @property
    def census(self) -> Census: ...

    @property
    def fold_count(self) -> int: ...

    @property
    def caveat(self) -> str:
        """What a reader should know if `inspect` or `out_of_fold` sees less than every row."""
        ...

    def with_folds(self, count: int, seed: int) -> Self:
        """The same rows, in `count` folds that keep groups whole."""
        ...

    def split(self, fold: int) -> tuple[Self, Self]:
        """The rows outside a fold, and those in it."""
        ...

    def reweighted(self, class_weights: Floats) -> Self:
        """The same cases, with the weight of each class multiplied by its own factor."""
        ...

    def changed(self, change: Callable[[Sample], Sample]) -> Self:
        """The rows as `change` makes them from all of these. Only for rows in memory."""
        ...

    def summaries(self) -> Summaries: ...

    def search(
        self, objective: Objective, rule: PenaltyRule, progress: Progress, exact: bool = True
    ) -> Search:
        """Cross-validate enough penalties over the folds to apply the rule.

        Unless `exact`, those far from its choice are only solved roughly.
        """
        ...

    def minimise(
        self,
        objective: Objective,
        penalty: float,
        solver: Solver | None = None,
        start: Start | None = None,
        exact: bool = True,
    ) -> Solution:
        """Solve on all rows. A `start` may save passes, and does not change the answer.

        Unless `exact`, it may stop where a point of `search` would.
        """
        ...

    def minimise_holding(self, objective: Objective, penalty: float, held: Mask) -> "HeldFit":
        """Solve with some coefficients held at 0, and say which way each of those would move."""
        ...

    def out_of_fold(self, refits: Sequence[Scorer]) -> OutOfFold: ...

    def inspect(self, look: Callable[[Sample], T]) -> T:
        """Call `look` where the rows are: on all of them, or on a fair sample if they are too many."""
        ...


class Shape(Struct, frozen=True):
    """What the user knows of the model's form beforehand."""

    directions: Mapping[str, int] = field(default_factory=dict)
    """1 for a number with which the score may only rise, and −1 for one with which it may only fall."""
    interactions: tuple[tuple[str, str], ...] = ()
    """Pairs of columns whose effects differ with each other."""
    dates: Mapping[str, str | None] = field(default_factory=dict)
    """Columns that get a trend only on evidence, each with the name of its month if that is a feature."""
    time: str | None = None
    """The column of --time."""
    bands: Mapping[str, tuple[float, ...]] = field(default_factory=dict)
    """Numbers that become bands, with their cuts, or none where the rows are to choose them."""

    def __bool__(self) -> bool:
        return bool(self.directions or self.interactions or self.bands)

    def reversed(self) -> Self:
        """With each direction turned round."""
        return replace(self, directions={name: -sign for name, sign in self.directions.items()})


class Tuning(Struct, frozen=True):
    """Training and held-out loss along the setting that controls how closely a model fits."""

    setting: str
    values: Floats
    training_loss: Floats
    held_out_loss: Floats
    held_out_error: Floats
    chosen: float
    coefficient_paths: Mapping[str, Floats] = field(default_factory=dict)


class MemberShare(Struct, frozen=True):
    """One kind of model in a blend."""

    kind: str
    share: float
    held_out_loss: float
    """Of this member alone."""


class Tuned(Struct, frozen=True):
    """A model fitted on all rows at the chosen settings, and once more without each fold."""

    scorer: Scorer
    refits: Sequence[Scorer]
    tuning: Tuning
    settings: Mapping[str, float] = field(default_factory=dict)
    """What was chosen, by name."""
    solution: Solution | None = None
    """The optimiser's account of the last fit, where there is one."""
    tuning_converged: bool = True
    extra_parameters: int | None = 0
    """Beyond one for each number, gap and level. None where they cannot be counted, as in trees."""
    members: Sequence[MemberShare] = ()
    ridge: "RidgeFit | None" = None
    """What intervals are computed from; None for a model that can give none."""
    competing: "RidgeFit | None" = None
    """The same for the hazard of a competing event."""


class Description(Struct, frozen=True):
    """A tuned model in the words of a methods paragraph."""

    model: str
    """What follows "We fitted"."""
    penalty: str = ""
    """What follows the name of the loss."""
    tuning: str = ""
    """A sentence on how the settings were chosen."""
    columns: str = ""
    """Sentences on how the columns were prepared."""


class Learner(Protocol):
    """A kind of model. It chooses its own settings by held-out loss on the source's folds."""

    @property
    def name(self) -> str: ...

    def tune(self, source: Source, loss: Loss, progress: Progress) -> Tuned: ...

    def describe(self, tuned: Tuned, folds: str) -> Description:
        """`folds` names the cross-validation, as in "10-fold cross-validation"."""
        ...
