"""The event log, validated and in memory. `data.shards` reads one that may not fit."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from typing import Literal

import polars as pl

from maylike.reading.files import Source
from maylike.reading.finishing import finish, links_of, marks_of
from maylike.reading.notes import worded
from maylike.reading.pieces import PIECE_ROWS, Findings, Piece, piece_of, read_pieces
from maylike.reading.settings import DataSettings
from maylike.reading.tables import Table
from maylike.reading.validator import NOT_CONTEXT


@dataclass(frozen=True)
class Events:
    """A log in time order, or in row order if it has no times.

    `table` always has `user`, `item` and `action`, and the other columns where the source did.
    Times are Int64 microseconds in UTC. `notes` tell the user what reading it involved.
    """

    table: pl.DataFrame
    notes: tuple[str, ...] = ()

    @property
    def has_times(self) -> bool:
        return "time" in self.table.columns

    @property
    def context_columns(self) -> tuple[str, ...]:
        return tuple(column for column in self.table.columns if column not in NOT_CONTEXT)


def read_events(
    source: Source | Events,
    settings: DataSettings = DataSettings(),
    *,
    allow_empty: bool = False,
    cards: Literal["any"] | None = None,
    piece_rows: int = PIECE_ROWS,
) -> Events:
    """Read and check a log, from files, frames or a store.

    `allow_empty` accepts a header with no rows.
    With `cards="any"`, requests are believed even if no impression carries them.
    `piece_rows` is about how many rows are checked at a time. The result does not depend on it.
    """
    if isinstance(source, Events):
        return source
    pieces, found = read_pieces(
        source, settings, list[Piece], allow_empty=allow_empty, rows=piece_rows
    )
    return events_of(pieces, found, cards)


def check_events(table: Table, users: pl.Series) -> Events:
    """A table that is a whole source, and may be empty."""
    piece = piece_of(table, users)
    return events_of([piece], piece.findings)


def events_of(
    pieces: Sequence[Piece], found: Findings, cards: Literal["any"] | None = None
) -> Events:
    links = links_of(map(marks_of, pieces))
    if cards:
        links = replace(links, unknown=links.unknown.clear())
    table, notes = finish([piece.table for piece in pieces], found, links)
    return Events(table, worded([*found.notes, *notes, *links.notes]))
