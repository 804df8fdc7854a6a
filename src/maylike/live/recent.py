"""Who has been active lately."""

import polars as pl
from msgspec import Struct

from maylike.data.histories import SECOND
from maylike.store.contract import Store

MOST_USERS = 300
# A window with more events than this is narrowed, so that the next ones stay cheap.
_CROWDED = 20_000


class Visitor(Struct):
    """A user, and their latest event. `time` is in microseconds since 1970."""

    user: str
    time: int
    action: str
    city: str | None


def recent_users(store: Store, now: int) -> list[Visitor]:
    """The latest first. A store is read forward, so this goes back by windows that double."""
    found: dict[str, Visitor] = {}
    end = now + 1
    span = SECOND
    while len(found) < MOST_USERS and end > 0:
        events = next(store.events(end - span, end), None)
        if events is not None and len(events) > _CROWDED and span > SECOND:
            span //= 16
            continue
        if events is not None:
            city = pl.col("city") if "city" in events.columns else pl.lit(None)
            last = events.unique("user", keep="last", maintain_order=True).tail(MOST_USERS)
            for row in last.reverse().select("user", "time", "action", city).iter_rows():
                found.setdefault(row[0], Visitor(*row))
        end -= span
        span *= 2
    return list(found.values())[:MOST_USERS]
