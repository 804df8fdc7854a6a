"""How long jobs report progress, without knowing what shows it."""

from collections.abc import Callable

# Called with a stage's name and the share of it that is done.
type Progress = Callable[[str, float], None]
# The same, for a job that does not know which stage it is.
type Report = Callable[[float], None]


def silent(*_: object) -> None:
    """Show nothing."""


def part_of(report: Report, part: int, parts: int) -> Report:
    return lambda share: report((part + share) / parts)
