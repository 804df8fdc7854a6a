"""Turns what people did into the rows that a site would log."""

import numpy as np
import polars as pl
from numpy.random import Generator

from maylike.simulate import cities
from maylike.simulate.catalogue import NO_ITEM, PAGE_LENGTH
from maylike.simulate.clock import DAYS, START, hour_online
from maylike.simulate.draws import Floats, Ints
from maylike.simulate.hidden import DEVICES, People
from maylike.simulate.runs import running_total
from maylike.simulate.vocabulary import KIND_NAME, Kind

SECONDS_PER_HOUR = 3600
SECONDS_PER_DAY = 24 * SECONDS_PER_HOUR
USER = pl.format("user-{}", "user")
TIME = pl.lit(START) + pl.duration(milliseconds=(pl.col("second") * 1000).cast(pl.Int64))


def schedule(random: Generator, people: People, events: pl.DataFrame) -> pl.DataFrame:
    """Time the events, and keep those that the log covers, by person and then time.

    All that a person does in one day is one session. The columns stay small numbers until
    `publish`, since text would multiply the memory that the final sort needs.
    """
    events = events.select(
        *("item", "action", "dwell", "price", "phase", "position"),
        pl.col("person", "search").cast(pl.Int64),
        pl.col("day", "starts", "ends").cast(pl.Int16),
        pl.col("kind", "market", "city", "home").cast(pl.UInt8),
    ).sort("person", "day", "search", "phase", "position", "action", "item")
    person, day, city = (events[name].to_numpy() for name in ("person", "day", "city"))
    pause = random.lognormal(2, 0.6, len(events))
    # Scanning a list to its end, writing and paying all take longer than a tap.
    slowness = {"search": 4, "chat": 5, "review": 10, "book": 12}
    lead_in = pl.col("pause") * pl.col("action").replace_strict(slowness, default=1)
    dwell = pl.col("dwell").fill_null(0)
    second = pl.col("opened") + running_total(lead_in + dwell, "person", "day") - dwell
    return (
        events.with_columns(
            opened=opening_second(people, person, day.astype(np.int64), city),
            pause=pause,
            device=people.device[person].astype(np.uint8),
        )
        .with_columns(second=second)
        .filter(pl.col("opened") >= 0, pl.col("second") < DAYS * SECONDS_PER_DAY)
        .drop("phase", "position", "opened", "pause")
    )


def opening_second(people: People, person: Ints, day: Ints, city: Ints) -> Floats:
    """When a person opens the site on a local day, counted from the start of the log."""
    hour = hour_online(people.token[person], day) - cities.UTC_OFFSET[city]
    second: Floats = day * SECONDS_PER_DAY + hour * SECONDS_PER_HOUR
    return second


def publish(events: pl.DataFrame, pages: Ints, item_ids: pl.Series) -> pl.DataFrame:
    """The public table, in time order.

    It takes scheduled events with a `user` and a `session` number, and the pages that they index.
    """
    events = events.sort("second", maintain_order=True)
    action, kind = pl.col("action"), pl.col("kind")
    describes_trip = action.is_in(["search", "book"])
    listed = events.select(pl.when(action.is_in(["search", "click"])).then("search")).to_series()
    market = _name(cities.NAME, "market")
    origin = pl.when(describes_trip & (kind == Kind.FLIGHT)).then(_name(cities.NAME, "home"))
    query = pl.coalesce(
        pl.format("{} to {} flights", origin, market),
        pl.format("{} {}s", market, _name(KIND_NAME, "kind")),
    )
    return events.select(
        user=USER,
        item=_name(item_ids, "item"),
        time=TIME,
        action=action.cast(pl.String),
        session=pl.format("session-{}", "session"),
        dwell=pl.col("dwell").round(1),
        query=pl.when(action == "search").then(query),
        shown=_shown_lists(pages, item_ids).gather(listed),
        kind=pl.when(describes_trip).then(_name(KIND_NAME, "kind")),
        market=pl.when(describes_trip).then(market),
        origin=origin,
        starts=pl.when(describes_trip).then(_date("starts")),
        ends=pl.when(describes_trip).then(_date("ends")),
        price="price",
        **_context(),
    )


def publish_visits(visits: pl.DataFrame) -> pl.DataFrame:
    """What the site sees of each visit. Its `day` is in UTC, so that it rises with the time."""
    return visits.select(
        "visit",
        user=USER,
        time=TIME,
        day=(pl.col("second") // SECONDS_PER_DAY).cast(pl.Int64),
        **_context(),
    )


def _context() -> dict[str, pl.Expr]:
    return {
        "city": _name(cities.NAME, "city"),
        "home": _name(cities.NAME, "home"),
        "device": _name(pl.Series(list(DEVICES)), "device"),
        "timezone": _name(cities.TIMEZONE, "city"),
    }


def _name(names: pl.Series, column: str) -> pl.Expr:
    return pl.lit(names).gather(pl.col(column))


def _date(column: str) -> pl.Expr:
    return pl.lit(START.date()) + pl.duration(days=column)


def _shown_lists(pages: Ints, item_ids: pl.Series) -> pl.Series:
    ids = item_ids.gather(pl.Series(pages.ravel()).replace(NO_ITEM, None))
    return ids.reshape((-1, PAGE_LENGTH)).arr.to_list().list.drop_nulls()
