"""A validated log, divided so that each user's events lie together in one shard.

The steps are plain functions, so that Spark can map them too:

1. `pieces.check_piece` checks each piece, and `pieces.settled` sees that they agree.
2. `finishing.marks_of`, `split_marks` and `finishing.links_of` find what ties users together.
3. `numbered` records the rows' order. If the log `has_browsers`, `split_piece` divides it by
   `buckets_of(owners)`, and `finishing.ordered` gives each part's events their final users.
4. `bucket_sizes` add up to a `Plan`, and `split_piece` divides each piece by it.
5. `finishing.finish` makes a shard of its pieces, and `notes.worded` merges all the notes.
"""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass, field
from functools import partial, reduce
from itertools import chain
from operator import add

import numpy as np
import polars as pl

from maylike.config import Config
from maylike.kernels.arrays import Int64s
from maylike.parts import LocalParts, Parts, Spool, held
from maylike.reading.accounts import BROWSER
from maylike.reading.events import Events, events_of
from maylike.reading.files import Source
from maylike.reading.finishing import ROW, Links, finish, links_of, marks_of, ordered
from maylike.reading.frames import all_unpacked, packed, unpacked
from maylike.reading.notes import Note, worded
from maylike.reading.pieces import PIECE_ROWS, Findings, Piece, read_pieces

# Users are hashed into buckets before the log's length is known. A shard is a run of them.
BUCKETS = 256
_MARK_BUCKETS = 32
# The memory of an event with many columns. Smaller events are held in greater numbers.
_EVENT_BYTES = 256
# What Polars takes for each cell of text, besides the text.
_CELL_BYTES = 16


@dataclass(frozen=True)
class Plan:
    """The shard of each bucket."""

    shards: Int64s = field(default_factory=lambda: np.zeros(BUCKETS, np.int64))

    @classmethod
    def of(cls, sizes: Int64s, shard_events: int) -> Plan:
        """Shards of about equal size, none of them empty."""
        total = max(int(sizes.sum()), 1)
        count = -(-total // shard_events)
        # By the middle of each bucket, in halves of an event.
        wanted = (2 * sizes.cumsum() - sizes) * count // (2 * total)
        filled = np.unique(wanted[sizes > 0])
        return cls(np.maximum(np.searchsorted(filled, wanted, "right") - 1, 0))

    def __len__(self) -> int:
        return int(self.shards[-1]) + 1

    def shards_of(self, users: pl.Series) -> Int64s:
        """Where each of these ids, as text, has its events or would have them."""
        return self.shards[buckets_of(users, len(self.shards))]


@dataclass(frozen=True)
class Shards:
    """Each table is that of an `Events`, and all have the same columns.

    A shard is a random sample of the users, and none is empty unless it is the only one.
    """

    tables: Parts[pl.DataFrame]
    notes: tuple[str, ...] = ()
    plan: Plan = field(default_factory=Plan)


def read_shards(
    source: Source | Events,
    config: Config,
    *,
    allow_empty: bool = False,
    users: pl.Series | None = None,
    piece_rows: int = PIECE_ROWS,
) -> Shards:
    """A log no larger than a shard or a piece of wide events stays in memory; others wait on disk.

    With `users`, the events of others are checked but need not be kept.
    """
    if isinstance(source, Events):
        return _divided(source, config)
    most_held = max(config.shard_events, piece_rows)
    # A long list would cost more to look up in each piece than it saves.
    keeper = partial(
        _Keeper, most_held, None if users is None or len(users) > piece_rows else users
    )
    kept, found = read_pieces(source, config.data, keeper, allow_empty=allow_empty, rows=piece_rows)
    if not kept.has_spooled:
        return _divided(events_of(kept.waiting, found), config)
    return kept.shards(found, config)


def _divided(events: Events, config: Config) -> Shards:
    """A log that is in memory already stays there."""
    table = events.table
    if table.height <= config.shard_events:
        return Shards(held(table, threads=config.threads), events.notes)
    buckets = buckets_of(table["user"])
    plan = Plan.of(bucket_sizes(buckets), config.shard_events)
    numbers = pl.Series(plan.shards[buckets], dtype=pl.UInt16)
    tables = [table.filter(numbers == number) for number in range(len(plan))]
    return Shards(held(*tables, threads=config.threads), events.notes, plan)


def numbered(table: pl.DataFrame, start: int) -> pl.DataFrame:
    """`start` is above the numbers of all earlier rows."""
    return table.with_columns(pl.int_range(start, start + table.height).alias(ROW))


def has_browsers(found: Findings) -> bool:
    return BROWSER in found.types


def owners(table: pl.DataFrame) -> pl.Series:
    """Each row's browser, or else its user."""
    return table[BROWSER].fill_null(table["user"]) if BROWSER in table.columns else table["user"]


def buckets_of(users: pl.Series, count: int = BUCKETS) -> Int64s:
    return (users.hash() % count).to_numpy().astype(np.int64)


def bucket_sizes(buckets: Int64s) -> Int64s:
    return np.bincount(buckets, minlength=BUCKETS)


def split_piece(table: pl.DataFrame, numbers: Int64s) -> Iterator[tuple[int, bytes]]:
    """The rows under each number, in their order and packed."""
    table = table.rechunk()
    order = np.argsort(numbers.astype(np.uint16), kind="stable").astype(np.uint32)
    for number, rows in enumerate(np.split(order, np.bincount(numbers).cumsum())):
        if len(rows):
            yield number, packed(table[rows])


def split_marks(marks: pl.DataFrame, count: int) -> Iterator[tuple[int, bytes]]:
    return split_piece(marks, (marks["mark"] % count).to_numpy().astype(np.int64))


class _Buckets:
    """Rows on disk, under the bucket of their owner."""

    def __init__(self) -> None:
        self.sizes = np.zeros(BUCKETS, np.int64)
        self._spool = Spool()

    def add(self, table: pl.DataFrame) -> None:
        buckets = buckets_of(owners(table))
        self.sizes += bucket_sizes(buckets)
        for bucket, data in split_piece(table, buckets):
            self._spool.add(bucket, data)

    def tables(self, plan: Plan, shard: int) -> list[pl.DataFrame]:
        buckets = np.flatnonzero(plan.shards == shard).tolist()
        return all_unpacked(data for bucket in buckets for data in self._spool.pieces(bucket))


class _Keeper:
    """Holds pieces in memory, and spools them when they are both many and large."""

    def __init__(self, most_held: int, users: pl.Series | None) -> None:
        self.waiting: list[Piece] = []
        self.has_spooled = False
        self._most_held = most_held
        self._users = users
        self._buckets = _Buckets()
        self._marks = Spool()

    def append(self, piece: Piece) -> None:
        # Whose events a browser's are is known only at the end.
        if self._users is not None and BROWSER not in piece.table.columns:
            theirs = piece.table.filter(pl.col("user").is_in(self._users.implode()))
            piece = piece._replace(table=theirs)
        self.waiting.append(piece)
        tables = [each.table for each in self.waiting]
        size = sum(t.estimated_size() + _CELL_BYTES * t.height * t.width for t in tables)
        if min(sum(map(len, tables)), size / _EVENT_BYTES) > self._most_held:
            self._spool()

    def _spool(self) -> None:
        if not self.waiting:
            return
        for number, data in split_marks(pl.concat(map(marks_of, self.waiting)), _MARK_BUCKETS):
            self._marks.add(number, data)
        table = pl.concat([piece.table for piece in self.waiting], how="diagonal", rechunk=True)
        self.waiting, self.has_spooled = [], True
        self._buckets.add(numbered(table, int(self._buckets.sizes.sum())))

    def shards(self, found: Findings, config: Config) -> Shards:
        self._spool()
        notes = list(found.notes)
        if has_browsers(found):
            notes += self._move_to_accounts(found, config)
        buckets, links, finished = self._buckets, self._links(), Spool()
        plan = Plan.of(buckets.sizes, config.shard_events)

        def store(number: int) -> Sequence[Note]:
            table, notes = finish(buckets.tables(plan, number), found, links)
            finished.add(number, packed(table))
            return notes

        notes += chain.from_iterable(LocalParts(len(plan), store, config.threads))
        tables = LocalParts(len(plan), lambda n: unpacked(next(finished.pieces(n))), config.threads)
        return Shards(tables, worded([*notes, *links.notes]), plan)

    def _move_to_accounts(self, found: Findings, config: Config) -> list[Note]:
        by_browser, self._buckets = self._buckets, _Buckets()
        plan = Plan.of(by_browser.sizes, config.shard_events)
        notes = []
        for number in range(len(plan)):
            table, more = ordered(by_browser.tables(plan, number), found)
            self._buckets.add(table)
            notes += more
        return notes

    def _links(self) -> Links:
        groups = (list(self._marks.pieces(number)) for number in range(_MARK_BUCKETS))
        return reduce(add, (links_of(map(unpacked, group)) for group in groups if group), Links())
