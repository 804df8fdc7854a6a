"""From checked pieces to a log in order: all of it, or all that some of its users did."""

from collections.abc import Iterable, Sequence
from dataclasses import dataclass, field, replace
from functools import partial

import numpy as np
import polars as pl

from maylike.reading.accounts import with_accounts
from maylike.reading.notes import Note
from maylike.reading.pieces import FILE, Findings, Piece
from maylike.reading.sheets import quoted, tallied

# In pieces that may come back in another order: a number that rises through the log.
ROW = "#row"
_ID, _CARRIED, _ASKED = range(3)


def marks_of(piece: Piece) -> pl.DataFrame:
    """The hashes of what ties one user's events to another's: event ids and requests.

    `links_of` needs equal values of the column `mark` together, and nothing more.
    """
    table = piece.table
    marks = [(_CARRIED, cards) for cards in piece.cards]
    if "id" in table.columns:
        marks.append((_ID, table["id"].drop_nulls().hash()))
    if "request" in table.columns:
        is_impression = table["action"] == "impression"
        carried = table["request"].filter(is_impression).drop_nulls().hash()
        asked = table["request"].filter(~is_impression).drop_nulls().hash()
        marks += [(_CARRIED, carried), (_ASKED, asked)]
    frames = [
        hashes.to_frame("mark").with_columns(kind=pl.lit(kind, pl.UInt8)) for kind, hashes in marks
    ]
    return pl.concat([pl.DataFrame(schema={"mark": pl.UInt64, "kind": pl.UInt8}), *frames])


@dataclass(frozen=True)
class Links:
    """What the marks show of the whole log. Those of different marks add up."""

    distinct_ids: int = 0
    repeated_ids: int = 0
    # The sorted hashes of the requests that no impression carries.
    unknown: pl.Series = field(default_factory=partial(pl.Series, dtype=pl.UInt64))

    def __add__(self, other: Links) -> Links:
        unknown = self.unknown.to_frame("mark").merge_sorted(other.unknown.to_frame("mark"), "mark")
        return Links(
            self.distinct_ids + other.distinct_ids,
            self.repeated_ids + other.repeated_ids,
            unknown.to_series(),
        )

    @property
    def notes(self) -> list[Note]:
        """To follow the shards' own, which count every id as shared."""
        return [_shared(-self.distinct_ids)] if self.repeated_ids else []


def links_of(marks: Iterable[pl.DataFrame]) -> Links:
    joined = pl.concat(marks)
    ids, carried, asked = (
        joined["mark"].filter(joined["kind"] == kind) for kind in (_ID, _CARRIED, _ASKED)
    )
    distinct = ids.n_unique()
    unknown = asked.filter(~asked.is_in(carried.implode())).unique().sort()
    return Links(distinct, len(ids) - distinct, unknown)


def ordered(tables: Sequence[pl.DataFrame], found: Findings) -> tuple[pl.DataFrame, list[Note]]:
    """The tables as one, in the log's order, with anonymous events under their accounts.

    They hold every event of some browsers or, in a log that names none, of some users.
    """
    events = pl.concat([*tables, pl.DataFrame(schema=found.schema)], how="diagonal")
    order = _order(events, found)
    notes: list[Note] = []
    return with_accounts(events if order.is_sorted() else events.rechunk()[order], notes), notes


def finish(
    tables: Sequence[pl.DataFrame], found: Findings, links: Links
) -> tuple[pl.DataFrame, list[Note]]:
    """The table of an `Events`, from tables that hold every event of some users."""
    events, notes = ordered(tables, found)
    events = events[found.schema.names()]
    if links.repeated_ids:
        events = _without_resent(events, notes)
    if len(links.unknown):
        events = _without_unknown_requests(events, links.unknown, notes)
    return events, notes


def _order(events: pl.DataFrame, found: Findings) -> pl.Series:
    is_numbered = ROW in events.columns
    order = events[ROW].arg_sort() if is_numbered else pl.int_range(events.height, eager=True)
    if not found.spans or events.is_empty():
        return order
    # A tie across files goes to the file that starts first, whichever was given first.
    files = sorted(found.spans, key=lambda file: (found.spans[file], found.names[file]))
    if files != sorted(files):
        ranks = events[FILE].gather(order).replace_strict(files, range(len(files)))
        order = _sorted_by(ranks, order)
    times = events["time"]
    return _sorted_by(times if order.is_sorted() else times.rechunk().gather(order), order)


def _sorted_by(keys: pl.Series, order: pl.Series) -> pl.Series:
    if keys.is_sorted():
        return order
    return pl.select(pl.lit(order).sort_by(keys, maintain_order=True)).to_series()


def _without_resent(events: pl.DataFrame, notes: list[Note]) -> pl.DataFrame:
    """Exports often number each file's rows from 1, so an id alone does not prove a resend."""
    is_first = pl.struct("id", "user", "item", "action").is_first_distinct()
    kept = events.filter(is_first | pl.col("id").is_null())
    resent = events.height - kept.height
    notes.append(tallied("", resent, "resent event", " with an id already seen: counted once."))
    notes.append(_shared(kept["id"].count()))
    return kept


def _shared(count: int) -> Note:
    return tallied("", count, "event", " with the id of a different event: kept.")


def _without_unknown_requests(
    events: pl.DataFrame, unknown: pl.Series, notes: list[Note]
) -> pl.DataFrame:
    requests, known = events["request"], unknown.to_numpy()
    hashes = requests.hash().to_numpy()
    # A search, since a table of the whole log's hashes would be built again for each shard.
    nearest = known[np.searchsorted(known, hashes).clip(max=len(known) - 1)]
    rows = pl.Series(nearest == hashes) & requests.is_not_null()
    if not rows.any():
        return events
    example = quoted(requests.filter(rows)[0])
    after = f" from a request that no impression carries, such as {example}: kept, unattributed."
    note = tallied("", int(rows.sum()), "event", after)
    notes.append(replace(note, key="unknown requests"))
    return events.with_columns(requests.set(rows, None))
