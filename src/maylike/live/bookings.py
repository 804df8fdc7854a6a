"""Credits bookings to the cards that led to them, and takes back those that are cancelled."""

from collections.abc import Iterable, Sequence
from hashlib import blake2b

import polars as pl

from maylike.live.attribution import DAY
from maylike.store.contract import Store
from maylike.training.clicked import demands_named

BOOKING_WINDOW = 7 * DAY
# How far back in a user's events a cancellation looks for its booking.
LONGEST_HISTORY = 5000

DEALS = {"user": pl.String, "item": pl.String, "action": pl.String, "time": pl.Int64}


def credited(bookings: pl.DataFrame, clicks: pl.DataFrame, members: pl.DataFrame) -> pl.DataFrame:
    """For each booking that has one: its user's last click on the item, or on the item's group."""
    wanted = demands_named(bookings, members, "event", "person", "time")
    found = wanted.sort("time").join_asof(
        clicks.sort("clicked_at"),
        left_on="time",
        right_on="clicked_at",
        by=["person", "type", "item"],
        tolerance=BOOKING_WINDOW,
        check_sortedness=False,
    )
    # Of one click's item and group, the one that was on the card has the credit.
    order = ("clicked_at", "is_entry", pl.col("type") == "item")
    last = found.drop_nulls("clicked_at").sort(*order).unique("event", keep="last")
    credits = last.select("event", "day", "surface", "experiment", "arm", "sources")
    return credits.join(bookings.select("event", "item", "time"), "event")


def paired(deals: pl.DataFrame) -> pl.DataFrame:
    """Bookings and cancellations in time order, with `paired` for each that undoes the other.

    A cancellation undoes its user's latest standing booking of the item.
    """
    is_booking = pl.col("action") == "book"
    deals = deals.drop_nulls("item").with_columns(
        standing=(2 * is_booking.cast(pl.Int64) - 1).cum_sum().over("user", "item")
    )
    standing = pl.col("standing")
    is_undone = standing.cum_min(reverse=True) < standing
    undoes = standing >= standing.cum_min().shift(fill_value=0).clip(upper_bound=0)
    is_paired = pl.when(is_booking).then(is_undone).otherwise(undoes)
    return deals.with_columns(paired=is_paired.over("user", "item")).drop("standing")


def cancelled_by(store: Store, users: Sequence[str], now: int) -> pl.DataFrame:
    """All the cancelled bookings of some users, however old."""
    rows = [
        (user, record.item, record.action, record.time)
        for user in users
        for record in store.histories([user], LONGEST_HISTORY)[0]
        if record.action in ("book", "cancel")
    ]
    deals = pl.DataFrame(rows, DEALS, orient="row").filter(pl.col("time") <= now)
    return paired(deals).filter("paired", action="book")


def receipts(events: pl.DataFrame) -> Iterable[str]:
    """Names by which events can be found again, which say nothing of who made them."""
    for item, time in events.select("item", "time").iter_rows():
        yield blake2b(f"{time}/{item}".encode(), digest_size=8).hexdigest()
