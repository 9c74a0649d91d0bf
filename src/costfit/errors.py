"""What goes wrong: errors that stop a run, refused options, and notices that travel with a result."""

from collections import Counter
from typing import NamedTuple

from msgspec import Struct

Findings = Counter[tuple[str, str]]
"""How many rows each (warning code, column) concerns. Those of several batches add up."""


class CostfitError(ValueError):
    """A table, an option or a file that costfit refuses. The message names the cause and the way out.

    It is the base of costfit's errors, and a `ValueError`.

    Examples
    --------
    >>> import costfit
    >>> try:
    ...     costfit.fit("absent.csv", target="y")
    ... except costfit.CostfitError as error:
    ...     print(error)
    The file absent.csv does not exist. Check its name and folder.
    """


class DivergenceError(CostfitError):
    """An optimiser's steps were so long that the objective grew. The message names a rate that works.

    Examples
    --------
    >>> import costfit
    >>> steep = costfit.solvers.GradientDescent(rate=100)
    >>> try:
    ...     costfit.solve([[1.0], [2.0], [4.0]], [1.0, 3.0, 4.0], solver=steep)
    ... except DivergenceError:
    ...     print("diverged")
    diverged
    """


class ConvergenceWarning(UserWarning):
    """An optimiser stopped before it reached the optimum. Its solution has `converged` false.

    Examples
    --------
    >>> import warnings, costfit
    >>> brief = costfit.solvers.GradientDescent(rate=0.01, steps=2)
    >>> with warnings.catch_warnings(action="ignore", category=ConvergenceWarning):
    ...     costfit.solve([[1.0], [2.0], [4.0]], [1.0, 3.0, 4.0], solver=brief).converged
    False
    """


class CostfitWarning(UserWarning):
    """A notice raised where there is no summary to carry it, as in prediction.

    Examples
    --------
    >>> import warnings, costfit
    >>> from costfit.demos.cohort import simulate_cohort
    >>> table = simulate_cohort(rows=500).select("diagnosis", "length_of_stay")
    >>> model = costfit.fit(table, target="length_of_stay").model
    >>> with warnings.catch_warnings(record=True, action="always") as caught:
    ...     _ = model.predict({"diagnosis": ["asthma"]})
    >>> caught[0].category.__name__
    'CostfitWarning'
    """


class Place(Struct, frozen=True):
    """Some cases of one column, such as a level."""

    column: str
    value: str | None = None
    cases: float | None = None


class Notice(Struct, frozen=True):
    """One entry of a summary's warnings: a stable code, what was found, and what to do about it."""

    code: str
    message: str
    advice: str = ""
    places: tuple[Place, ...] = ()
    """What it concerns, for the report to put into its own words."""

    def __str__(self) -> str:
        return f"{self.message} {self.advice}".strip()


class Refusal(NamedTuple):
    """An option that is refused, and why. tasks/pairings.py applies every one."""

    option: str
    """Its keyword, such as "solver"."""
    reason: str
    """A clause that follows "--solver gd is not for a time to an event:", and fills the manual's table."""
    advice: str = "Leave it out."
    values: tuple[object, ...] = ()
    """Those that are refused. With none, every value but the default is."""
