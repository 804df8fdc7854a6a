"""A log checked piece by piece, and what the pieces add up to."""

from collections.abc import Callable, Iterator, Mapping, Sequence
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass, field
from typing import NamedTuple, Protocol

import polars as pl

from maylike.errors import InputError
from maylike.reading.accounts import BROWSER
from maylike.reading.files import Source, can_be_read_again, read_sheets
from maylike.reading.headers import EVENTS
from maylike.reading.notes import Note, merged
from maylike.reading.polls import DoubtError, Polls, Votes
from maylike.reading.settings import DataSettings
from maylike.reading.sheets import Sheet, StoredSheet
from maylike.reading.sources import batches, table_of
from maylike.reading.tables import Table, no_rows_error
from maylike.reading.validator import column_order, event_columns

# A frame's piece has this many rows, and a text file's has this many short lines' worth of bytes.
PIECE_ROWS = 250_000
# In a piece that has times: which file each row came from.
FILE = "#file"


@dataclass(frozen=True)
class Findings:
    """All that is known of some pieces, apart from their rows. Add them in the log's order."""

    rows: int = 0
    types: Mapping[str, pl.DataType] = field(default_factory=dict)
    # By the file's number: its name, and its first and last time.
    names: Mapping[int, str] = field(default_factory=dict)
    spans: Mapping[int, tuple[int, int]] = field(default_factory=dict)
    notes: Sequence[Note] = ()
    polls: Polls = field(default_factory=Polls)
    # What stopped a piece, unless the others settle it.
    doubt: str = ""

    def __add__(self, later: Findings) -> Findings:
        spans = {**self.spans, **later.spans}
        for file in self.spans.keys() & later.spans.keys():
            times = self.spans[file] + later.spans[file]
            spans[file] = (min(times), max(times))
        return Findings(
            self.rows + later.rows,
            {**self.types, **later.types},
            {**self.names, **later.names},
            spans,
            merged([*self.notes, *later.notes]),
            self.polls + later.polls,
            self.doubt or later.doubt,
        )

    @property
    def schema(self) -> pl.Schema:
        """That of the finished log."""
        names = sorted(self.types.keys() - {FILE, BROWSER}, key=column_order)
        # A file with no rows may have a time column that the others lack.
        if self.rows and not self.spans and "time" in names:
            names.remove("time")
        return pl.Schema({name: self.types[name] for name in names})


class Piece(NamedTuple):
    """Sound rows in the order given, and the hashed ids of cards that a store logged."""

    table: pl.DataFrame
    findings: Findings
    cards: Sequence[pl.Series] = ()


class Keeper(Protocol):
    def append(self, piece: Piece, /) -> None: ...


def read_pieces[Kept: Keeper](
    source: Source,
    settings: DataSettings,
    start: Callable[[], Kept],
    *,
    allow_empty: bool = False,
    rows: int = PIECE_ROWS,
) -> tuple[Kept, Findings]:
    """Check the log, and give each piece to the keeper that `start` makes for each reading."""

    def read(known: Votes) -> tuple[Kept, Findings]:
        if known and not can_be_read_again(source):
            raise InputError(
                "Later rows change how earlier ones are read, and a stream cannot be read twice.\n"
                "Save it as a file first."
            )
        keeper, found = start(), Findings()
        for sheets, is_last in _ahead(batches(read_sheets(source, EVENTS, settings, rows), rows)):
            votes = {**found.polls.cast, **known}
            piece = check_piece(sheets, settings, votes, allow_empty=allow_empty, is_last=is_last)
            found += piece.findings
            if not found.doubt:
                keeper.append(piece)
        return keeper, found

    return settled(read, allow_empty=allow_empty)


def _ahead[Result](values: Iterator[Result]) -> Iterator[Result]:
    """The next piece is read, in another thread, while this one is checked."""
    reader = ThreadPoolExecutor(1)
    try:
        coming = reader.submit(next, values, None)
        while (value := coming.result()) is not None:
            coming = reader.submit(next, values, None)
            yield value
    finally:
        reader.shutdown(wait=False)


def settled[Result](
    read: Callable[[Votes], tuple[Result, Findings]], *, allow_empty: bool = False
) -> tuple[Result, Findings]:
    """Have `read` check every piece with the given votes, until none goes by a wrong verdict.

    Nearly every log is read once.
    """
    result, found = read({})
    while not found.polls.is_settled:
        del result
        result, found = read(found.polls.cast)
    if found.doubt:
        raise InputError(found.doubt)
    if not found.rows and not allow_empty:
        raise no_rows_error(list(found.names.values()), found.notes)
    return result, found


def check_piece(
    sheets: Sequence[Sheet],
    settings: DataSettings,
    known: Votes,
    *,
    allow_empty: bool = False,
    is_last: bool = False,
) -> Piece:
    """`frames.sheet_of` makes a sheet of any frame."""
    table = table_of(sheets, EVENTS, settings, Polls(known), is_last=is_last)
    try:
        table.require("user")
        # A history file may lack a column that the model's log had, but in a log that is a slip.
        if not allow_empty and not all(isinstance(sheet, StoredSheet) for sheet in sheets):
            _require_chosen(table)
        return piece_of(table, table.ids("user", required=True))
    except DoubtError as doubt:
        return Piece(pl.DataFrame(), Findings(polls=Polls() + table.polls, doubt=str(doubt)))


def _require_chosen(table: Table) -> None:
    for column, header in table.settings.columns.items():
        is_chosen = header and column in EVENTS.columns
        if is_chosen and not table.polls.anywhere(("column", column), column in table):
            try:
                table.require(column)
            except InputError as error:
                raise DoubtError(str(error)) from None


def piece_of(table: Table, users: pl.Series) -> Piece:
    columns = event_columns(table, users)
    if "time" in columns:
        columns[FILE] = table.file_numbers()
    events = table.without_bad_rows(pl.DataFrame(columns), allow_empty=True)
    names = {sheet.file: sheet.name for sheet in table.sheets}
    polls = Polls() + table.polls
    found = Findings(events.height, events.schema, names, _spans(events, names), table.notes, polls)
    return Piece(events, found, [s.cards for s in table.sheets if isinstance(s, StoredSheet)])


def _spans(events: pl.DataFrame, names: Mapping[int, str]) -> dict[int, tuple[int, int]]:
    if FILE not in events.columns or events.is_empty():
        return {}
    ends = {"first": pl.col("time").min(), "last": pl.col("time").max()}
    if len(names) == 1:
        return dict.fromkeys(names, events.select(**ends).row(0))
    return {file: (first, last) for file, first, last in events.group_by(FILE).agg(**ends).rows()}
