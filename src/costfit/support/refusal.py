"""How a task, a kind of model or a source says what it cannot be combined with."""

from typing import NamedTuple


class Refusal(NamedTuple):
    """An option that is refused, and why. workflow/pairings.py applies every one."""

    option: str
    """Its keyword, such as "solver"."""
    reason: str
    """A clause that follows "--solver gd is not for a time to an event:", and fills the manual's table."""
    advice: str = "Leave it out."
    values: tuple[object, ...] = ()
    """Those that are refused. With none, every value but the default is."""
