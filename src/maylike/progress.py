"""How long jobs report progress, without knowing what shows it."""

from collections.abc import Callable
from typing import TypeAlias

# Called with a stage's name and the share of it that is done.
Progress: TypeAlias = Callable[[str, float], None]


def silent(stage: str, share: float) -> None:
    """Show nothing."""
