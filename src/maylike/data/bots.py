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
    acts = events.table.filter(pl.col("item").is_not_null())
    users = acts.group_by("user").agg(count=pl.len(), items=pl.col("item").n_unique())
    count = pl.col("count")
    outlier = count > FACTOR * count.quantile(0.99, "lower")
    crawler = (count > FACTOR * count.median()) & (
        pl.col("items") >= MOST_ITEMS * acts["item"].n_unique()
    )
    bots = users.filter(count >= LEAST_EVENTS, outlier | crawler)["user"]
    if bots.is_empty():
        return events
    table = events.table.filter(~pl.col("user").is_in(bots.implode()))
    note = (
        f"Left out as bots, for acting far more than anyone else: {len(bots):,} of "
        f"{len(users):,} users, with {len(events.table) - len(table):,} events."
    )
    return replace(events, table=table, notes=(*events.notes, note))
