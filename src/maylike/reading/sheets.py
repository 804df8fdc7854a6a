"""One file or frame as it was given, or a piece of one, and how to point at its rows."""

from collections.abc import Hashable, Sequence
from dataclasses import dataclass, field
from functools import partial

import polars as pl

from maylike.errors import InputError
from maylike.reading.notes import Note, Tally
from maylike.reading.settings import DataSettings


@dataclass(frozen=True)
class Sheet:
    """`frame` holds the columns in the order of `headers`, which may be blank or repeated."""

    name: str
    headers: list[str]
    frame: pl.DataFrame
    # The line on which each row starts, in a text file.
    lines: pl.Series | None = None
    # The field separator, in a delimited file.
    separator: str | None = None
    notes: Sequence[Note] = ()
    # Which of the source's files this is, and how many of its rows came in earlier pieces.
    file: int = 0
    start: int = 0
    is_last: bool = True
    # Whether each row names its own fields, so that another piece may have other headers.
    is_keyed: bool = False
    # Whether it is known that no text, nor any part of one joined by `|`, has blanks around it.
    is_trimmed: bool = False
    # Whether it is known that all text is ASCII.
    is_ascii: bool = False
    may_have_quotes: bool = True

    def place(self, row: int) -> str:
        if self.lines is None:
            return f"{self.name}, row {self.start + row + 1}"
        return f"{self.name}, line {self.lines[row]}"


@dataclass(frozen=True)
class StoredSheet(Sheet):
    """A store's events, already under our names, and the hashed ids of some of its cards."""

    cards: pl.Series = field(default_factory=partial(pl.Series, dtype=pl.UInt64))


def counted(count: int, noun: str) -> str:
    return f"{count:,} {noun}{'' if count == 1 else 's'}"


def quoted(value: object) -> str:
    """A value as a message shows it: short, and on one line."""
    text = "".join(c if c.isprintable() else repr(c)[1:-1] for c in str(value)[:61])
    return f'"{text[:60]}..."' if len(text) > 60 else f'"{text}"'


def tallied(before: str, count: int, noun: str, after: str, key: Hashable = None) -> Tally:
    """The count between two texts. Give a key if the first describes one piece's example."""
    return Tally((key or before, noun, after), count, partial(_between, before, noun, after))


def _between(before: str, noun: str, after: str, count: int) -> str:
    return f"{before}{counted(count, noun)}{after}"


def skip_or_raise(
    problem: str,
    count: int,
    settings: DataSettings,
    advice: str = "",
    *,
    key: Hashable = None,
    is_last: bool = True,
) -> Tally:
    """The note for bad rows that the user chose to skip; `problem` describes the first one."""
    if settings.skip_bad_rows:
        return tallied(f"{problem} (", count, "row", "): left out.", key)
    problem = f"{problem} ({'' if is_last else 'at least '}{counted(count, 'row')})"
    those, them = ("that row", "it") if count == 1 and is_last else ("those rows", "them")
    remedy = f"Fix {those}, or pass --skip-bad-rows to leave {them} out."
    raise InputError("\n".join(filter(None, [f"{problem}.", advice, remedy])))
