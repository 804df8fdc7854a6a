"""Which entries of a card an event counts for."""

import polars as pl

from maylike.data.catalogue import Catalogue
from maylike.data.demands import GROUP_NAME

# An event that names a card's request is a click on it, unless it is one of these.
NO_CLICK = ("impression", "dislike", "cancel", "visit")


def group_members(catalogue: Catalogue) -> pl.DataFrame:
    """Each `item`, with the name of its `group` or null."""
    ids = catalogue.demands.ids
    groups = ids.extend_constant(None, 1).gather(catalogue.group_of)
    return pl.DataFrame({"item": ids, "group": groups}).filter(catalogue.is_item)


def demands_named(events: pl.DataFrame, members: pl.DataFrame, *kept: str) -> pl.DataFrame:
    """A row with `type` and `item` for each event's item, query and group, beside `kept` columns.

    An event's own kind and market override its item's.
    """
    absent = [name for name in ("query", "kind", "market") if name not in events]
    events = events.with_columns(**dict.fromkeys(absent, pl.lit(None, pl.String)))
    named = events.select(*kept, "item", pl.col("query").str.to_lowercase(), own=GROUP_NAME)
    named = named.join(members, "item", "left").with_columns(group=pl.coalesce("own", "group"))
    rows = named.unpivot(["item", "query", "group"], index=kept, variable_name="type")
    return rows.rename({"value": "item"}).drop_nulls("item")
