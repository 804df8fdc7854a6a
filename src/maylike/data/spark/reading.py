"""A log on Spark as shards, by the steps that `data.shards` takes on one machine."""

import os
from collections.abc import Callable, Iterator
from dataclasses import dataclass
from functools import partial, reduce
from itertools import accumulate, chain
from operator import add, itemgetter
from typing import Any

import numpy as np
import polars as pl
from pyspark.sql import DataFrame

from maylike.config import Config
from maylike.data.shards import (
    BUCKETS,
    Plan,
    Shards,
    buckets_of,
    has_browsers,
    numbered,
    owners,
    split_marks,
    split_piece,
)
from maylike.data.spark.scanning import Place, Scan, Stream, scan_frame, scan_parquet
from maylike.data.spark.session import session_for
from maylike.errors import InputError
from maylike.kernels.arrays import Int64s
from maylike.parts import Parts
from maylike.reading.finishing import Links, finish, links_of, marks_of, ordered
from maylike.reading.frames import packed, unpacked
from maylike.reading.notes import Note, worded
from maylike.reading.pieces import Findings, Piece, check_piece, settled
from maylike.reading.polls import Votes
from maylike.reading.settings import DataSettings

type Tables = Parts[Iterator[pl.DataFrame]]
type _Pieces = Parts[Iterator[tuple[Place, Piece]]]

# A log with more shards than one machine's buckets can make is hashed into this many.
FINE_BUCKETS = 64 * BUCKETS
# Below this, a piece costs more to send than to check.
_LEAST_PIECE_ROWS = 10_000


@dataclass(frozen=True)
class _Checked:
    """`starts` counts the rows before each piece, and `sizes` the rows in each fine bucket."""

    pieces: _Pieces
    starts: dict[Place, int]
    sizes: Int64s


def read_spark_shards(source: Any, config: Config, *, allow_empty: bool = False) -> Shards:
    """The driver gets counts, column types and notes, and no row."""
    scan = _scan_of(source, config)
    checked, found = settled(
        partial(_checked, scan, config.data, allow_empty), allow_empty=allow_empty
    )
    starts, notes = checked.starts, list(found.notes)
    plan = _plan_of(checked.sizes, config.shard_events)
    links = Links()
    if {"id", "request"} & found.types.keys():
        links = _links(checked.pieces, len(plan))
    tables: Tables = checked.pieces.map(
        lambda pieces: (numbered(piece.table, starts[place]) for place, piece in pieces)
    )
    if has_browsers(found):
        moved = _divided(tables, plan, partial(ordered, found=found))
        notes += _notes(moved)
        by_browser = moved.map(lambda pair: unpacked(pair[0]))
        plan = _plan_of(by_browser.total(_sizes), config.shard_events)
        tables = by_browser.map(lambda table: iter([table]))
    finished = _divided(tables, plan, partial(finish, found=found, links=links))
    notes += _notes(finished) + links.notes
    return Shards(finished.map(lambda pair: unpacked(pair[0])), worded(notes), plan)


def _scan_of(source: Any, config: Config) -> Scan:
    given = source if isinstance(source, list | tuple) else [source]
    rows = max(config.shard_events, _LEAST_PIECE_ROWS)
    if len(given) == 1 and isinstance(frame := given[0], DataFrame):
        session_for(config.master, frame.sparkSession)
        return scan_frame(frame, "events", rows)
    if not all(isinstance(each, str | os.PathLike) for each in given):
        raise InputError(
            "events: the Spark engine reads Parquet paths, or one Spark DataFrame.\n"
            "Join several with unionByName, and convert pandas-on-Spark with to_spark."
        )
    return scan_parquet(list(map(os.fspath, given)), config, rows)


def _checked(
    scan: Scan, settings: DataSettings, allow_empty: bool, known: Votes
) -> tuple[_Checked, Findings]:
    check = partial(check_piece, settings=settings, known=known, allow_empty=allow_empty)

    def checked(_: int, sheets: Stream) -> Iterator[tuple[Place, Piece]]:
        return ((place, check([sheet])) for place, sheet in sheets)

    pieces = scan.streams.numbered_map(checked).stored_in_turn()
    placed, sizes = pieces.total(_summary)
    placed.sort(key=itemgetter(0))
    places, findings = [place for place, _ in placed], [found for _, found in placed]
    starts = dict(
        zip(places, accumulate((each.rows for each in findings), initial=0), strict=False)
    )
    found = reduce(add, findings or [check([scan.blank]).findings])
    return _Checked(pieces, starts, sizes), found


def _summary(pieces: Iterator[tuple[Place, Piece]]) -> tuple[list[tuple[Place, Findings]], Int64s]:
    placed, sizes = [], np.zeros(FINE_BUCKETS, np.int64)
    for place, piece in pieces:
        placed.append((place, piece.findings))
        if piece.findings.rows:
            sizes += _sizes(piece.table)
    return placed, sizes


def _sizes(table: pl.DataFrame) -> Int64s:
    return np.bincount(buckets_of(owners(table), FINE_BUCKETS), minlength=FINE_BUCKETS)


def _plan_of(sizes: Int64s, shard_events: int) -> Plan:
    """The plan that one machine would make, unless its shards would be too large."""
    if sizes.sum() > BUCKETS * shard_events:
        return Plan.of(sizes, shard_events)
    return Plan.of(sizes.reshape(-1, BUCKETS).sum(axis=0), shard_events)


def _links(pieces: _Pieces, count: int) -> Links:
    def split(own: Iterator[tuple[Place, Piece]]) -> Iterator[tuple[int, bytes]]:
        return chain.from_iterable(split_marks(marks_of(piece), count) for _, piece in own)

    groups = pieces.regrouped(split, count)
    return groups.total(lambda group: links_of(map(unpacked, group)) if group else Links())


def _divided(
    tables: Tables,
    plan: Plan,
    join: Callable[[list[pl.DataFrame]], tuple[pl.DataFrame, list[Note]]],
) -> Parts[tuple[bytes, list[Note]]]:
    """Each shard's rows, joined and packed, with what there is to say of them."""

    def split(own: Iterator[pl.DataFrame]) -> Iterator[tuple[int, bytes]]:
        for table in own:
            yield from split_piece(table, plan.shards_of(owners(table)))

    def joined(group: list[bytes]) -> tuple[bytes, list[Note]]:
        table, notes = join(list(map(unpacked, group)))
        return packed(table), notes

    return tables.regrouped(split, len(plan)).map(joined).stored()


def _notes(shards: Parts[tuple[bytes, list[Note]]]) -> list[Note]:
    return shards.total(itemgetter(1))
