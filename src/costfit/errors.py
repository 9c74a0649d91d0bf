"""What goes wrong: errors that stop a run, and notices that travel with its result."""

from dataclasses import dataclass


class CostfitError(ValueError):
    """The base of costfit's errors. The message names the cause and the way out."""


class DivergenceError(CostfitError):
    """An optimiser's steps were so long that the objective grew."""


class ConvergenceWarning(UserWarning):
    """An optimiser stopped before it reached the optimum."""


class CostfitWarning(UserWarning):
    """A notice raised where there is no summary to carry it, as in prediction."""


@dataclass(frozen=True)
class Place:
    """Some cases of one column, such as a level."""

    column: str
    value: str | None = None
    cases: float | None = None


@dataclass(frozen=True)
class Notice:
    """One entry of a summary's warnings: a stable code, what was found, and what to do about it."""

    code: str
    message: str
    advice: str = ""
    places: tuple[Place, ...] = ()
    """What it concerns, for the report to put into its own words."""

    def __str__(self) -> str:
        return f"{self.message} {self.advice}".strip()
