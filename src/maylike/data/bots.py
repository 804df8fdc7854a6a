"""Finds the users who are too busy to be people."""

from dataclasses import replace

import polars as pl

from maylike.reading.events import Events

# Nobody with fewer events than this is a bot.
LEAST_EVENTS = 50
# A bot has this many times the events of the 99th percentile, or of the median if it also
# touches most of the catalogue.
FACTOR = 10
MOST_ITEMS = 0.9


def without_bots(events: Events) -> Events:
    """The log less its bots, with a note if there were any."""
    acts = events.table.select("user", "item").drop_nulls()
    users = acts.group_by("user").len("count")
    count = pl.col("count")
    busy = users.with_columns(is_outlier=count > FACTOR * count.quantile(0.99, "lower")).filter(
        count >= LEAST_EVENTS, count > FACTOR * count.median()
    )
    if busy.is_empty():
        return events
    breadth = acts.join(busy, "user").group_by("user", "is_outlier").agg(pl.col("item").n_unique())
    is_crawler = pl.col("item") >= MOST_ITEMS * acts["item"].n_unique()
    bots = breadth.filter(pl.col("is_outlier") | is_crawler)["user"]
    if bots.is_empty():
        return events
    table = events.table.filter(~pl.col("user").is_in(bots.implode()))
    note = (
        f"Left out as bots, for acting far more than anyone else: {len(bots):,} of "
        f"{len(users):,} users, with {len(events.table) - len(table):,} events."
    )
    return replace(events, table=table, notes=(*events.notes, note))
