"""What the user knows of the model's form beforehand."""

from collections.abc import Mapping
from dataclasses import dataclass, field, replace
from typing import Self


@dataclass(frozen=True)
class Shape:
    directions: Mapping[str, int] = field(default_factory=dict)
    """1 for a number with which the score may only rise, and −1 for one with which it may only fall."""
    interactions: tuple[tuple[str, str], ...] = ()
    """Pairs of columns whose effects differ with each other."""
    dates: Mapping[str, str | None] = field(default_factory=dict)
    """Columns that get a trend only on evidence, each with the name of its month if that is a feature."""
    time: str | None = None
    """The column of --time."""

    def __bool__(self) -> bool:
        return bool(self.directions or self.interactions)

    def reversed(self) -> Self:
        """With each direction turned round."""
        return replace(self, directions={name: -sign for name, sign in self.directions.items()})
