"""Which of a table's first rows is its header, as a title or a few notes may stand above it."""

from collections.abc import Mapping, Sequence
from typing import NamedTuple

from maylike.reading.headers import Layout

HEAD_ROWS = 40


class HeaderScore(NamedTuple):
    """The higher, the likelier that a row is the header."""

    is_complete: bool = False
    known: int = 0
    width: int = 0

    @property
    def is_certain(self) -> bool:
        # One known name could still be a title, such as "Product".
        return self.is_complete and self.known >= 2


def header_score(cells: Sequence[str], layout: Layout, chosen: Mapping[str, str]) -> HeaderScore:
    known = set(layout.claims(cells, chosen))
    is_complete = set(layout.required) <= known | ({"user"} if "session" in known else set())
    return HeaderScore(is_complete, len(known), len(cells) if any(cells) else 0)
