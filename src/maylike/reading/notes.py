"""What reading involved, in a form that adds up over the pieces of a log."""

from collections.abc import Callable, Hashable, Iterable
from dataclasses import dataclass, replace
from typing import Any


@dataclass(frozen=True)
class Tally:
    """A note about a count or a set. Those with one key become one, worded as the first is."""

    key: Hashable
    amount: int | frozenset[str]
    # It may give no text, and then there is no note.
    word: Callable[[Any], str]

    def __str__(self) -> str:
        return self.word(self.amount) if self.amount else ""


type Note = str | Tally


def merged(notes: Iterable[Note]) -> list[Note]:
    found: dict[Hashable, Any] = {}
    for note in notes:
        if isinstance(note, str):
            found[note] = note
        elif earlier := found.get((note.key,)):
            is_count = isinstance(note.amount, int)
            amount = earlier.amount + note.amount if is_count else earlier.amount | note.amount
            found[note.key,] = replace(earlier, amount=amount)
        else:
            found[note.key,] = note
    return list(found.values())


def worded(notes: Iterable[Note]) -> tuple[str, ...]:
    return tuple(filter(None, map(str, merged(notes))))
