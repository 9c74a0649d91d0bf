"""The options of each public function: the groups that it takes, and those that only it has."""

from collections.abc import Iterable, Mapping, Sequence
from dataclasses import field
from numbers import Integral, Real
from pathlib import Path
from typing import Any, Literal

from costfit.errors import CostfitError
from costfit.options import groups
from costfit.options.declaring import Checked, Heading, group, option
from costfit.options.groups import Columns, Cost
from costfit.options.settings_file import Recorded
from costfit.support.checks import as_cost, as_one_score, as_share, bad_value, between, within
from costfit.support.progress import Listener

MAX_DROPOUT = 0.9
MAX_REASONS = 100


def _as_bands(name: str, cuts: Any) -> str:
    """As the flag is written."""
    if cuts is None:
        return name
    is_many = isinstance(cuts, Iterable) and not isinstance(cuts, str)
    return f"{name}={','.join(map(str, cuts)) if is_many else cuts}"


@group
class ReadOptions(groups.Reading, Checked):
    """For the readers of tables. The separator and the decimal mark are characters."""

    def refuse(self, source: object, *names: str) -> None:
        """Refuse these options if they were given, since they cannot apply to the source."""
        for name in names:
            if getattr(self, name) is not None:
                raise CostfitError(f"--{name} does not apply to {source}. Leave it out.")


@group
class Settings(groups.ClassifierOptions, groups.RegressorOptions, groups.Judging, Checked):
    """All that steers a fit. None means that an option was not given."""

    classes: bool = option(
        Heading.CLASSES,
        "",
        "Each of the target's labels is a class.",
        default=False,
        only_for=groups.CLASSES,
        common=True,
    )
    drop: Columns = option(Heading.COLUMNS, "COLUMN", "Leave this column out.", default=(), common=True)
    categorical: Columns = option(Heading.COLUMNS, "COLUMN", "Read this column as a category.", default=())
    numeric: Columns = option(Heading.COLUMNS, "COLUMN", "Read this column as numbers.", default=())
    unpenalized: Columns = option(Heading.COLUMNS, "COLUMN", "Never shrink this column.", default=())
    bands: Sequence[str] | Mapping[str, Sequence[float] | None] | str = option(
        Heading.MODEL,
        "COLUMN[=CUTS]",
        "Cut this number into bands: at round values, or as in age=30,45,60.",
        default=(),
        flag_type=list[str],
    )
    validation: Literal["auto", "nested", "holdout", "none"] = option(
        Heading.CHECKS, "", "How the figures are checked.", default="auto"
    )
    test: Any = option(Heading.CHECKS, "TABLE", "Validate on this other table.", default=None, flag_type=Path)
    time: str | None = option(
        Heading.CHECKS, "COLUMN", "Validate on the rows that are latest by this.", default=None, common=True
    )
    solver: Literal["auto", "gd", "momentum", "sgd", "cd", "exact"] = option(
        Heading.OPTIMISER, "", "The optimiser.", default="auto"
    )
    rate: float | None = option(
        Heading.OPTIMISER, "NUMBER", "The step size of gd, momentum, sgd or a network.", default=None
    )
    decay: float | None = option(
        Heading.OPTIMISER, "NUMBER", "Step t has the size rate / (1 + decay * t).", default=None
    )
    steps: int | None = option(
        Heading.OPTIMISER,
        "N",
        "Stop the optimiser after this many steps.",
        default=None,
        check=between(Integral, 1),
    )
    batch_size: int | None = option(
        Heading.OPTIMISER,
        "N",
        "Rows in each batch of sgd or a network.",
        default=None,
        check=between(Integral, 1),
    )
    dropout: float | None = option(
        Heading.OPTIMISER,
        "SHARE",
        "Of a network's units, at first; 0.15 unless given.",
        default=None,
        check=between(Real, 0, MAX_DROPOUT, f"a share from 0 to {MAX_DROPOUT}"),
    )
    threads: int | None = option(
        Heading.RUNNING,
        "N",
        "The most threads to use; OMP_NUM_THREADS or all cores, unless given.",
        default=None,
        check=between(Integral, 1),
    )

    def __post_init__(self) -> None:
        if isinstance(self.bands, Mapping):
            self.bands = [_as_bands(name, cuts) for name, cuts in self.bands.items()]
        super().__post_init__()
        rate = self.rate
        if self.model == "network" and rate is not None and not (within(rate, Real, 0, 1) and rate > 0):
            raise bad_value("rate", rate, "a number above 0 and at most 1, such as 0.02")

    def states(self, name: str) -> bool:
        """Whether an option says more than leaving it out, which a miss or a false alarm of 1 does not."""
        value, default = getattr(self, name), getattr(Settings, name)
        if name in ("miss_cost", "false_alarm_cost"):
            return as_cost(name, value) not in (None, 1)
        return value is not None and value is not False and (default is None or value != default)

    @property
    def some_acted(self) -> bool:
        return self.acted is not None or self.trial is not None

    @property
    def direction_flag(self) -> str | None:
        """For a message, one of the flags that gave a column a direction."""
        return "--increasing" if self.increasing else "--decreasing" if self.decreasing else None

    @property
    def interval_share(self) -> float | None:
        return as_share("interval", self.interval)


@group
class FitOptions(Settings, Recorded, groups.Distributed, groups.TargetArgument):
    """With what a task must not hold, since tasks travel to a cluster's workers."""

    progress: Listener | None = option(
        Heading.PYTHON,
        "",
        "Called with the stage's name and the share that is done.",
        default=None,
    )

    @property
    def on_cluster(self) -> bool:
        return self.cluster is not None or hasattr(type(self.table), "__dask_graph__")


@group
class AuditOptions(groups.Judging, Recorded, groups.TargetArgument, Checked):
    score: str = option(
        Heading.TARGET,
        "COLUMN",
        "The risks, or other scores, to judge.",
        kw_only=False,
        check=as_one_score,
        flag_type=list[str],
        common=True,
    )


@group
class CheckOptions(groups.Acting, groups.Reading, groups.TableArgument, groups.ModelArgument, Checked):
    time: str | None = option(
        Heading.CHECKS, "COLUMN", "Also draw the figures period by period.", default=None
    )


@group
class UpdateOptions(
    groups.Acting, groups.Seeded, groups.Reading, groups.TableArgument, groups.ModelArgument, Checked
):
    pass


@group
class PredictOptions(
    groups.DecisionCosts,
    groups.Seeded,
    groups.Labelled,
    groups.Keeping,
    groups.Reading,
    groups.TableArgument,
    Checked,
):
    explain: bool = option(Heading.OUTPUT, "", "Add each row's largest contributions.", default=False)
    reasons: int = option(
        Heading.OUTPUT,
        "N",
        "Add, in words, what raises each row's risk most.",
        default=0,
        check=between(Integral, 0, MAX_REASONS, f"a whole number up to {MAX_REASONS}, such as 3"),
    )
    top: int | None = option(
        Heading.LIMITS,
        "N",
        "Flag the N rows of this table that save most.",
        default=None,
        check=between(Integral, 0, wanted="the number of rows that can be acted on, such as 40"),
    )
    hold_back: groups.Share = option(
        Heading.LIMITS,
        "SHARE",
        "Draw this share of the flagged rows to go without the action, to measure its effect. Needs --keep.",
        default=None,
    )
    horizon: float | None = option(
        Heading.FOLLOW_UP, "TIME", "Give the risk by another time than the model's own.", default=None
    )
    output: groups.Output = option(
        Heading.PYTHON, "", "The kind of frame. A pandas frame keeps the input's index.", default="polars"
    )


@group
class ExplainOptions(groups.Labelled, Checked):
    all: bool = option(Heading.OUTPUT, "", "List every effect of a large model.", default=False)


@group
class ScorerOptions(groups.ErrorCosts, groups.FlagCosts, groups.EventLabel):
    miss_cost: Cost = field(default=None, kw_only=False)
    false_alarm_cost: Cost = field(default=None, kw_only=False)
