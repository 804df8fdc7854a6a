"""A store's events less its bots, walked a shard at a time."""

from dataclasses import dataclass, replace

import polars as pl

from maylike.config import Config
from maylike.data.bots import people_in
from maylike.data.shards import Shards, read_shards
from maylike.reading.events import Events
from maylike.store.contract import Store


@dataclass(frozen=True)
class Ledger:
    shards: Shards

    @staticmethod
    def of(store: Store, config: Config) -> Ledger:
        return Ledger(people_in(read_shards(store.location, config, allow_empty=True)))

    def __len__(self) -> int:
        return self.shards.tables.total(len)

    def time_before(self, count: int) -> int:
        """Of the event just before the latest `count`, or 0 if there is none."""
        latest = self.shards.tables.map(lambda table: table["time"].tail(count + 1))
        times = latest.reduce(lambda one, other: pl.concat([one, other]).top_k(count + 1))
        return int(times.sort()[0]) if len(times) > count else 0

    def until(self, time: int) -> Ledger:
        tables = self.shards.tables.map(lambda table: table.filter(pl.col("time") <= time))
        return Ledger(replace(self.shards, tables=tables))

    def active_after(self, time: int) -> Events:
        """The whole histories of the users who have a later event."""
        return self.where((pl.col("time").max() > time).over("user"))

    def where(self, condition: pl.Expr) -> Events:
        table = pl.concat(self.shards.tables.map(lambda table: table.filter(condition)))
        return Events(table.sort("time", maintain_order=True))
