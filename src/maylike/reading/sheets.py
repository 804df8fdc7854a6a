"""One file or frame as it was given, and how to point at its rows."""

from dataclasses import dataclass, field

import polars as pl

from maylike.errors import InputError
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
    notes: list[str] = field(default_factory=list)

    def place(self, row: int) -> str:
        if self.lines is None:
            return f"{self.name}, row {row + 1}"
        return f"{self.name}, line {self.lines[row]}"


def counted(count: int, noun: str) -> str:
    return f"{count:,} {noun}{'' if count == 1 else 's'}"


def quoted(value: object) -> str:
    """A value as a message shows it: short, and on one line."""
    text = "".join(c if c.isprintable() else repr(c)[1:-1] for c in str(value)[:61])
    return f'"{text[:60]}..."' if len(text) > 60 else f'"{text}"'


def skip_or_raise(problem: str, count: int, settings: DataSettings, advice: str = "") -> str:
    """The note for bad rows that the user chose to skip; `problem` describes the first one."""
    problem = f"{problem} ({counted(count, 'row')})"
    if settings.skip_bad_rows:
        return f"{problem}: left out."
    those, them = ("that row", "it") if count == 1 else ("those rows", "them")
    remedy = f"Fix {those}, or pass --skip-bad-rows to leave {them} out."
    raise InputError("\n".join(filter(None, [f"{problem}.", advice, remedy])))
