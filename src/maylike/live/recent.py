"""Who has been active lately."""

import polars as pl
from msgspec import Struct

from maylike.store.contract import Store

MOST_USERS = 300
# They are looked for among this many of the latest events, however long the log is.
MOST_EVENTS = 10_000


class Visitor(Struct):
    """A user, and their latest event. `time` is in microseconds since 1970."""

    user: str
    time: int
    action: str
    city: str | None


def recent_users(store: Store, now: int) -> list[Visitor]:
    """The latest first."""
    events = store.latest_events(now + 1, MOST_EVENTS)
    if events is None:
        return []
    city = pl.col("city") if "city" in events.columns else pl.lit(None)
    last = events.unique("user", keep="last", maintain_order=True).tail(MOST_USERS)
    return [Visitor(*row) for row in last.reverse().select("user", "time", "action", city).rows()]
