"""A validated log, divided so that each user's events lie together in one shard."""

import math
from dataclasses import dataclass

import polars as pl

from maylike.config import Config
from maylike.parts import Parts, held
from maylike.reading.events import Events, read_events
from maylike.reading.files import Source


@dataclass(frozen=True)
class Shards:
    """Each table is that of an `Events`, and all have the same columns.

    A shard is a random sample of the users, and none is empty unless it is the only one.
    """

    tables: Parts[pl.DataFrame]
    notes: tuple[str, ...] = ()


def read_shards(source: Source | Events, config: Config, *, allow_empty: bool = False) -> Shards:
    events = read_events(source, config.data, allow_empty=allow_empty)
    count = math.ceil(len(events.table) / config.shard_events)
    if count <= 1:
        return Shards(held(events.table, threads=config.threads), events.notes)
    numbered = events.table.with_columns((pl.col("user").hash() % count).alias("#shard"))
    tables = numbered.partition_by("#shard", include_key=False)
    return Shards(held(*tables, threads=config.threads), events.notes)
