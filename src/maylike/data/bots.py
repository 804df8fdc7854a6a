"""Finds the users who are too busy to be people."""

from dataclasses import replace
from typing import NamedTuple

import numpy as np
import polars as pl

from maylike.data.shards import Shards
from maylike.kernels.arrays import Int64s
from maylike.reading.cells import distinct

# Nobody with fewer events than this is a bot.
LEAST_EVENTS = 50
# A bot has this many times the events of the 99th percentile, or of the median if it also
# touches most of the catalogue.
FACTOR = 10
MOST_ITEMS = 0.9


class _Activity(NamedTuple):
    """`users` has how many users have each `count` of acts; `busy`, each suspect's own."""

    users: pl.DataFrame
    busy: pl.DataFrame
    items: pl.Series

    @staticmethod
    def of(table: pl.DataFrame) -> _Activity:
        acts = table.select("user", "item").drop_nulls()
        counts = acts.group_by("user").len("count")
        busy = acts.join(counts.filter(pl.col("count") >= LEAST_EVENTS), "user")
        breadth = busy.group_by("user", "count").agg(pl.col("item").n_unique())
        return _Activity(counts.group_by("count").len("users"), breadth, distinct(acts["item"]))

    def merged(self, other: _Activity) -> _Activity:
        return _Activity(
            pl.concat([self.users, other.users]).group_by("count").sum(),
            pl.concat([self.busy, other.busy]),
            distinct(self.items, other.items),
        )


def people_in(log: Shards) -> Shards:
    """The log less its bots, with a note if there were any."""
    users, busy, items = log.tables.map(_Activity.of).reduce(_Activity.merged)
    if busy.is_empty():
        return log
    counts, frequencies = users.sort("count").to_numpy().astype(np.int64).T
    count = pl.col("count")
    is_outlier = count > FACTOR * quantile(counts, frequencies, 0.99)
    is_crawler = pl.col("item") >= MOST_ITEMS * len(items)
    bots = busy.filter(count > FACTOR * quantile(counts, frequencies, 0.5), is_outlier | is_crawler)
    if bots.is_empty():
        return log
    is_bot = pl.col("user").is_in(bots["user"].implode())
    note = (
        f"Left out as bots, for acting far more than anyone else: {len(bots):,} of "
        f"{frequencies.sum():,} users, with {bots['count'].sum():,} events."
    )
    tables = log.tables.map(lambda table: table.filter(~is_bot))
    return replace(log, tables=tables, notes=(*log.notes, note))


def quantile(values: Int64s, frequencies: Int64s, share: float) -> int:
    """Of rising values that each occur several times; the lower where it falls between two."""
    place = int(share * (frequencies.sum() - 1))
    return int(values[frequencies.cumsum().searchsorted(place, "right")])
