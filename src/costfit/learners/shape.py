"""What the user knows of the model's form beforehand."""

from collections.abc import Mapping
from dataclasses import dataclass, field


@dataclass(frozen=True)
class Shape:
    directions: Mapping[str, int] = field(default_factory=dict)
    """1 for a number with which the score may only rise, and −1 for one with which it may only fall."""
    interactions: tuple[tuple[str, str], ...] = ()
    """Pairs of columns whose effects differ with each other."""
